// One job: its arguments, its attempts and, while it runs, what it is doing.

import { get, isReadOnly } from '../api.js';
import { button, card, confirmed, control, empty, fill, h, link, notice, perform, pill, table } from '../dom.js';
import { jobsLink, tagLinks } from '../filters.js';
import { duration, size, time } from '../format.js';
import { changeButtons } from './job-changes.js';

/** @typedef {import('../dom.js').View} View */

/** @param {View} view @param {any} job */
async function cancel(view, job) {
  const effect = h('p.muted', {}, 'Its worker and its subprocesses are killed. It is recorded as failed, and does not run again.');
  if (!await confirmed(`End ${job.class} for good?`, 'End the job', effect)) return;
  await perform('jobs-cancel', { target: view.app.name, ids: job.id });
  view.refresh();
}

/** @param {View} view @param {any} job */
function actions(view, job) {
  if (job.state === 'running') return [control('Cancel job', () => cancel(view, job), 'danger')];
  if (job.failed_job) return [link('failed', { id: job.failed_job }, isReadOnly() ? 'Exception' : 'Exception and retry')];
  return job.state === 'ended' ? [] : changeButtons(view, { ids: job.id }, '', job.state === 'delayed');
}

/** @param {any} job @returns {[string, any][]} Those without a value are left out. */
function facts(job) {
  const common = /** @type {[string, any][]} */ ([['Id', h('code', {}, job.id)], ['Queue', [job.connection, job.queue].filter(Boolean).join(' · ')]]);
  if (job.state !== 'running') {
    return [...common, ['Dispatched', job.dispatched_at && time(job.dispatched_at)], ['Due', job.due_at && time(job.due_at)], ['Error', job.error]];
  }
  const waiting = job.waiting_on;
  return [
    ['Waiting on', waiting ? waiting.text + (waiting.seconds ? ` (for ${duration(waiting.seconds)})` : '') : 'not known'],
    ['Running for', `${duration(job.run_seconds)}${job.timeout_seconds ? ` of ${duration(job.timeout_seconds)}` : ''} · attempt ${job.attempt}`],
    ['Memory', size(job.memory_bytes)],
    ['CPU time', duration(job.cpu_seconds)],
    ['Worker', `${job.pid} · ${job.pool} · ${job.host}`],
    ...common,
  ];
}

/** @param {any[]} subprocesses */
const subprocessTable = (subprocesses) => table([
  ['Program', 'wide', (each) => each.program],
  ['Pid', 'number', (each) => each.pid],
  ['For', 'number', (each) => duration(each.run_seconds)],
  ['CPU time', 'number.minor', (each) => duration(each.cpu_seconds)],
  ['Memory', 'number.minor', (each) => size(each.memory_bytes)],
], subprocesses);

/** @param {any[]} attempts */
const attemptTable = (attempts) => table([
  ['Attempt', '', (each) => each.attempt],
  ['Outcome', 'wide', (each) => [pill(each.outcome), each.error && h('small', {}, each.error)]],
  ['Ended', '', (each) => time(each.ended_at)],
  ['Wait', 'number.minor', (each) => duration(each.wait_seconds)],
  ['Run', 'number', (each) => duration(each.run_seconds)],
  ['Memory', 'number.minor', (each) => size(each.memory_bytes)],
  ['Where', 'minor', (each) => h('span', { title: each.release }, `${each.host} · ${each.release.split('/').pop()}`)],
], attempts, empty('No attempt has ended'));

/** @param {string} id @returns {import('../dom.js').Page} */
export function job(id) {
  const body = h('div.stack', {}, empty('Looking…'));
  /** @type {any} */
  let shown = null;

  /** Its arguments boot the app, so they are read once for each attempt. @param {View} view */
  async function read(view) {
    const which = { target: view.app.name, ids: id };
    const brief = shown?.state === 'running' && await get('jobs-show', { ...which, brief: 'true' }).catch(() => null);
    if (brief?.state !== 'running' || brief.attempt !== shown.attempt) return get('jobs-show', which);
    return { ...shown, ...brief, attempts: shown.attempts, problems: shown.problems };
  }

  return {
    nodes: [h('div', {}, link('jobs', {}, '← All jobs')), body],
    async update(view) {
      this.still = true;
      shown = await read(view).catch((error) => {
        fill(body, h('div', {}, button('Try again', view.refresh)));
        throw error;
      });
      const found = shown;
      this.still = found.state !== 'running';
      const head = [
        h('h2', {}, jobsLink(view, { class: found.class }, found.class)),
        pill(found.held ? 'held' : found.outcome ?? (found.failed_job ? 'failed' : found.state)),
        h('div.row.end', {}, this.still && button('Refresh', view.refresh), actions(view, found)),
      ];
      const list = facts(found).filter(([, value]) => value).flatMap(([name, value]) => [h('dt', {}, name), h('dd', {}, value)]);
      fill(body,
        found.problems.map((/** @type {string} */ problem) => notice('warn', '', problem)),
        card(head, h('div.stack', {}, h('dl', {}, list), found.tags.length > 0 && tagLinks(view, found.tags))),
        found.subprocesses?.length > 0 && card('Subprocesses', subprocessTable(found.subprocesses)),
        found.arguments && card('Arguments', h('pre', {}, found.arguments)),
        found.arguments === null && isReadOnly() && card('Arguments', empty('This token does not show arguments')),
        card('Attempts', attemptTable(found.attempts)));
    },
  };
}
