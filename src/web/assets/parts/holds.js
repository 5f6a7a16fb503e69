import { given } from '../address.js';
import { h } from '../dom.js';
import { countOrUnknown, duration } from '../format.js';
import { ask, field, perform, send } from './actions.js';
import { card, control, pill } from './elements.js';
import { jobsLink } from './filters.js';
import { table } from './table.js';

/** @typedef {import('../dom.js').View} View */

/** @param {any} hold */
const subjectOf = (hold) =>
  [hold.class, hold.queue && `queue ${hold.queue}`, hold.pool && `pool ${hold.pool}`].filter(Boolean).join(' · ') || 'Every pool';

/** @param {View} view @param {any} hold */
function resume(view, hold) {
  const target = hold.pool ? `${view.app.name}/${hold.pool}` : view.app.name;
  return perform(view, hold.fleet ? 'fleet-resume' : 'resume', given({ target, queue: hold.queue, class: hold.class }));
}

/** Asks what to pause, and pauses it. @param {View} view @param {string} [jobClass] */
export async function pauseDialog(view, jobClass = '') {
  await ask({
    title: `Pause part of ${view.app.name}`,
    verb: 'Pause',
    body: () => [
      field('Class', { name: 'class', defaultValue: jobClass, placeholder: 'App\\Jobs\\Charge' }),
      field('Queue', { name: 'queue', placeholder: 'any' }),
      field('For, such as 10m', { name: 'for', placeholder: 'until it is resumed' }),
      view.app.fleet && field('On every host', { name: 'everywhere', type: 'checkbox' }),
      h('p.muted', {}, 'Name a class, a queue or both. Running jobs finish, and held jobs spend no attempt.'),
    ],
    async submit({ everywhere, ...what }) {
      if (!what.class && !what.queue) throw new Error('Name a class, a queue or both.');
      await send(everywhere ? 'fleet-pause' : 'pause', { target: view.app.name, ...given(what) });
    },
  });
  await view.refresh();
}

/** @param {View} view */
export function holdsCard(view) {
  const endsByHand = (/** @type {any} */ hold) => ['pause', 'breaker'].includes(hold.reason);
  const head = [
    h('h2', {}, 'Holds'),
    view.app.holds.length === 0 && h('span.muted', {}, 'No class or queue is held'),
    control('Pause a class or queue', () => pauseDialog(view), 'end'),
  ];
  return card(head, table({
    name: 'holds',
    rows: view.app.holds,
    key: (hold) => [hold.reason, hold.class, hold.queue, hold.pool, hold.fleet],
    words: (hold) => [subjectOf(hold), hold.reason],
    columns: [
      ['Held', 'wide', (hold) => [subjectOf(hold), h('small', {}, hold.detail)], subjectOf],
      ['By', 'minor', (hold) => pill(hold.reason), (hold) => hold.reason],
      ['Jobs', 'number', (hold) => jobsLink(view, { class: hold.class, queue: hold.queue, state: 'ready' }, countOrUnknown(hold.jobs)), (hold) => hold.jobs],
      ['Since', 'number.minor', (hold) => `${duration(hold.seconds)} ago`, (hold) => hold.seconds],
      ['Until', 'number.minor', (hold) => (hold.seconds_left === null ? '–' : `in ${duration(hold.seconds_left)}`), (hold) => hold.seconds_left],
      ['', 'actions', (hold) => endsByHand(hold) && control(hold.fleet ? 'Resume everywhere' : 'Resume', () => resume(view, hold))],
    ],
  }));
}
