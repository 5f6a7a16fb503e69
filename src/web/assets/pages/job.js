// One job: its arguments, its attempts and, while it runs, what it is doing.

import { get, isReadOnly } from '../api.js';
import { h } from '../dom.js';
import { duration, size, time } from '../format.js';
import { confirmed, perform } from '../parts/actions.js';
import { card, control, empty, link, notice, pill, textBlock } from '../parts/elements.js';
import { jobsLink, tagLinks } from '../parts/filters.js';
import { missing, refreshButton } from '../parts/lists.js';
import { table } from '../parts/table.js';
import { FROM_APP, LIVE, Poll } from '../poll.js';
import { changeButtons } from './job-changes.js';

/** @typedef {import('../dom.js').View} View */

/** @param {View} view @param {any} job */
async function cancel(view, job) {
  const effect = 'Its worker and its subprocesses are killed. It is recorded as failed, and does not run again.';
  if (!await confirmed(`End ${job.class} for good?`, 'End the job', effect)) return;
  await perform(view, 'jobs-cancel', { target: view.app.name, ids: job.id });
}

/** @param {View} view @param {any} job */
function actions(view, job) {
  if (job.state === 'running') return [control('Cancel job', () => cancel(view, job), 'danger')];
  if (job.failed_job) return [link(view, 'failed', { id: job.failed_job }, isReadOnly() ? 'Exception' : 'Exception and retry')];
  return job.state === 'ended' ? [] : changeButtons(view, { ids: job.id }, '', job.state === 'delayed', false);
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

/** @param {any[]} rows */
const subprocessTable = (rows) => table({
  name: 'subprocesses',
  rows,
  key: (each) => each.pid,
  columns: [
    ['Program', 'wide', (each) => each.program],
    ['Pid', 'number', (each) => each.pid],
    ['For', 'number', (each) => duration(each.run_seconds)],
    ['CPU time', 'number.minor', (each) => duration(each.cpu_seconds)],
    ['Memory', 'number.minor', (each) => size(each.memory_bytes)],
  ],
});

/** @param {any[]} rows */
const attemptTable = (rows) => table({
  name: 'attempts',
  rows,
  key: (each) => each.ended_at,
  otherwise: empty('No attempt is on record'),
  columns: [
    ['Attempt', '', (each) => each.attempt],
    ['Outcome', 'wide', (each) => [pill(each.outcome), each.error && h('small', {}, each.error)]],
    ['Ended', 'minor', (each) => time(each.ended_at)],
    ['Wait', 'number.minor', (each) => duration(each.wait_seconds)],
    ['Run', 'number', (each) => duration(each.run_seconds)],
    ['Memory', 'number.minor', (each) => size(each.memory_bytes)],
    ['Where', 'minor', (each) => h('span', { title: each.release }, `${each.host} · ${each.release.split('/').pop()}`)],
  ],
});

/** @param {View} view @param {any} found */
function details(view, found) {
  const head = [
    h('h2', {}, jobsLink(view, { class: found.class }, found.class)),
    pill(found.held ? 'held' : found.outcome ?? (found.failed_job ? 'failed' : found.state)),
    h('div.row.end', {}, actions(view, found)),
  ];
  const list = facts(found).filter(([, value]) => value).flatMap(([name, value]) => [h('dt', {}, name), h('dd', {}, value)]);
  return [
    found.problems.map((/** @type {string} */ problem) => notice('warn', '', problem)),
    card(head, h('div.stack', {}, h('dl', {}, list), found.tags.length > 0 && tagLinks(view, found.tags))),
    found.subprocesses?.length > 0 && card('Subprocesses', subprocessTable(found.subprocesses)),
    found.arguments && card('Arguments', textBlock(found.arguments)),
    found.arguments === null && isReadOnly() && card('Arguments', empty('This token does not show arguments')),
    card('Attempts', attemptTable(found.attempts)),
  ];
}

/** @param {View} first @param {string} id @returns {import('../dom.js').Page} */
export function job(first, id) {
  const which = { target: first.app.name, ids: id };

  /** Its arguments boot the app, so they are read once for each attempt. @param {AbortSignal} signal @returns {Promise<any>} */
  async function read(signal) {
    const shown = poll.value;
    const brief = shown?.state === 'running' && await get('jobs-show', { ...which, brief: 'true' }, signal).catch(() => null);
    if (brief?.state !== 'running' || brief.attempt !== shown.attempt) return get('jobs-show', which, signal);
    return { ...shown, ...brief, attempts: shown.attempts, problems: shown.problems };
  }
  const poll = new Poll(read, FROM_APP, (found) => { poll.pace.every = found.state === 'running' ? LIVE : 0; });

  return {
    polls: [poll],
    draw: (view) => [
      h('div.row', {}, link(view, 'jobs', {}, '← All jobs'), h('div.end', {}, refreshButton(view, poll))),
      poll.value ? details(view, poll.value) : missing(poll, 'job'),
    ],
  };
}
