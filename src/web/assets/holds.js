import { card, confirmed, control, h, notice, perform, pill, table } from './dom.js';
import { jobsLink } from './filters.js';
import { count, duration } from './format.js';

/** @typedef {import('./dom.js').View} View */

/** @param {any} hold */
const subjectOf = (hold) =>
  [hold.class, hold.queue && `queue ${hold.queue}`, hold.pool && `pool ${hold.pool}`].filter(Boolean).join(' · ') || 'Every pool';

/** Leaves out empty values, which the API refuses. @param {Record<string, string | null>} values @returns {any} */
const given = (values) => Object.fromEntries(Object.entries(values).filter(([, value]) => value));

/** @param {View} view @param {any} hold */
async function resume(view, hold) {
  const target = hold.pool ? `${view.app.name}/${hold.pool}` : view.app.name;
  await perform(hold.fleet ? 'fleet-resume' : 'resume', given({ target, queue: hold.queue, class: hold.class }));
  view.refresh();
}

/** Asks what to pause, and pauses it. @param {View} view @param {string} [jobClass] */
export async function pauseDialog(view, jobClass = '') {
  const name = h('input', { name: 'class', value: jobClass, placeholder: 'App\\Jobs\\Charge' });
  const queue = h('input', { name: 'queue', placeholder: 'any' });
  const length = h('input', { name: 'for', placeholder: 'until it is resumed' });
  const everywhere = h('input', { type: 'checkbox' });
  const requireOne = () => { name.required = !queue.value.trim(); };
  queue.oninput = requireOne;
  requireOne();
  const fields = [h('label', {}, 'Class', name), h('label', {}, 'Queue', queue), h('label', {}, 'For, such as 10m', length)];
  if (view.app.fleet) fields.push(h('label', {}, 'On every host', everywhere));
  const hint = h('p.muted', {}, 'Name a class, a queue or both. Running jobs finish, and held jobs spend no attempt.');
  if (!await confirmed(`Pause part of ${view.app.name}`, 'Pause', fields, hint)) return;
  const what = given({ class: name.value.trim(), queue: queue.value.trim(), for: length.value.trim() });
  await perform(everywhere.checked ? 'fleet-pause' : 'pause', { target: view.app.name, ...what });
  view.refresh();
}

/** @param {View} view */
export function holdsCard(view) {
  const endsByHand = (/** @type {any} */ hold) => ['pause', 'breaker'].includes(hold.reason);
  const head = [
    h('h2', {}, 'Holds'),
    view.app.holds.length === 0 && h('span.muted', {}, 'No class or queue is held'),
    control('Pause a class or queue', () => pauseDialog(view), 'end'),
  ];
  return card(head, table([
    ['Held', 'wide', (hold) => [subjectOf(hold), h('small', {}, hold.detail)]],
    ['By', '', (hold) => pill(hold.reason)],
    ['Jobs', 'number', (hold) => jobsLink(view, { class: hold.class, queue: hold.queue, state: 'ready' }, count(hold.jobs))],
    ['Since', 'number.minor', (hold) => `${duration(hold.seconds)} ago`],
    ['Until', 'number.minor', (hold) => (hold.seconds_left === null ? '–' : `in ${duration(hold.seconds_left)}`)],
    ['', '', (hold) => endsByHand(hold) && control(hold.fleet ? 'Resume everywhere' : 'Resume', () => resume(view, hold))],
  ], view.app.holds));
}

/** @param {any} app */
export const rollbackNotice = (app) => app.rollback && notice('bad', 'Rolled back',
  `The workers run ${app.release}, and not ${app.rollback.instead_of}. The next deploy ends that.`);
