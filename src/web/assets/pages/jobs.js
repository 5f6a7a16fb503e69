// The Jobs page: lists and counts. job.js shows one job, and job-changes.js changes waiting ones.

import { go } from '../address.js';
import { get, isReadOnly } from '../api.js';
import { h } from '../dom.js';
import { count, countOf, duration, time } from '../format.js';
import { card, control, empty, link, notice, pill, segments } from '../parts/elements.js';
import { filterForm, filtersOf, isBeingEdited, jobsLink, searchBox, tagLinks } from '../parts/filters.js';
import { leaveIfEmptied, missing, pageLinks, refreshButton, Selection } from '../parts/lists.js';
import { outageNotice } from '../parts/notices.js';
import { OTHER } from '../parts/queue-table.js';
import { table } from '../parts/table.js';
import { FROM_APP, LIVE, Poll } from '../poll.js';
import { changeButtons, restoreDialog } from './job-changes.js';
import { job as oneJob } from './job.js';

/** @typedef {import('../dom.js').View} View */
/** @typedef {import('../parts/table.js').Column} Column */

const STATES = { '': 'Not ended', ready: 'Ready', delayed: 'Delayed', running: 'Running', ended: 'Ended' };
const COUNTS = { '': 'List', class: 'By class', queue: 'By queue', tag: 'By tag' };
const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/;
const PAGE_SIZE = 50;

/** @param {any} job */
const isWaiting = (job) => ['ready', 'delayed'].includes(job.state);

/** @param {any} job */
function when(job) {
  if (job.state === 'running') return `for ${duration(job.run_seconds)}`;
  if (job.state === 'delayed') return `due ${time(job.due_at)}`;
  return job.dispatched_at ? `since ${time(job.dispatched_at)}` : '–';
}

/** @param {View} view @param {Record<string, string>} filter @returns {Column[]} */
function jobColumns(view, filter) {
  /** @type {Column} */
  const name = ['Job', 'wide', (job) => [
    jobsLink(view, { id: job.id }, job.class || job.id),
    job.error && h('small', {}, job.error),
    tagLinks(view, job.tags, { state: filter.state }),
  ], (job) => job.class];
  /** @type {Column} */
  const queue = ['Queue', 'minor.wraps', (job) => jobsLink(view, { ...filter, queue: job.queue }, job.queue), (job) => job.queue];
  /** @type {Column[]} */
  const host = view.app.fleet ? [['Host', 'minor', (job) => job.host, (job) => job.host]] : [];
  if (filter.state !== 'ended') {
    return [name, ['State', '', (job) => pill(job.held ? 'held' : job.state), (job) => job.state], queue, ...host, ['When', 'minor', when]];
  }
  return [
    name,
    ['Outcome', '', (job) => pill(job.outcome), (job) => job.outcome],
    queue,
    ...host,
    ['Attempt', 'number.minor', (job) => job.attempt, (job) => job.attempt],
    ['Run', 'number', (job) => duration(job.run_seconds), (job) => job.run_seconds],
    ['Ended', 'number.minor', (job) => time(job.ended_at), (job) => job.ended_at],
  ];
}

/** @param {any} answer @param {string} [hint] */
const noJob = (answer, hint) =>
  (answer.problems.length > 0 ? empty('None in what could be read', 'There may be some in the rest; see above.') : empty('No job matches', hint));

/** @param {View} view @param {Record<string, string>} filter @param {any} answer */
function counts(view, filter, answer) {
  const isBacklog = !['running', 'ended'].includes(filter.state);
  /** @type {Column[]} */
  const parts = [['Ready', 'number', (row) => count(row.ready), (row) => row.ready], ['Delayed', 'number.minor', (row) => count(row.delayed), (row) => row.delayed]];
  const label = (/** @type {any} */ row) =>
    (['', OTHER].includes(row.name) ? row.name || '(none)' : jobsLink(view, { ...filter, [answer.by]: row.name }, row.name));
  const total = countOf(answer.total, { running: 'running job', ended: 'attempt' }[filter.state] ?? 'waiting job');
  return card(answer.problems.length > 0 ? `${total} in what could be read` : total, table({
    name: 'names',
    rows: answer.groups,
    key: (row) => row.name,
    words: (row) => [row.name],
    otherwise: noJob(answer),
    columns: [['Name', 'wide', label, (row) => row.name], ['Jobs', 'number', (row) => count(row.count), (row) => row.count], ...(isBacklog ? parts : [])],
  }));
}

/** @param {View} view @param {Record<string, string>} filter @param {any} answer @param {Selection} selection */
function list(view, filter, answer, selection) {
  const waiting = answer.jobs.filter(isWaiting);
  const ids = selection.among(waiting);
  const mayBeDelayed = filter.state !== 'ready';
  const all = Object.keys(filter).length > 0 ? 'matching' : 'all waiting';
  return [
    waiting.length > 0 && !isReadOnly() && h('div.row', {},
      h('div.row', {}, changeButtons(view, { ids: ids.join() }, `${ids.length || ''} selected`.trim(), mayBeDelayed, ids.length === 0)),
      h('div.row.end', {}, changeButtons(view, { all: 'true', ...filter }, all, mayBeDelayed, isBeingEdited(view)))),
    card(null, table({
      name: 'jobs',
      rows: answer.jobs,
      key: (job) => [job.id, job.ended_at],
      pageSize: PAGE_SIZE,
      isPart: Boolean(answer.next || view.query.get('before')),
      otherwise: noJob(answer, filter.state ? undefined : 'Jobs that have run are under Ended.'),
      columns: [...selection.columns(waiting), ...jobColumns(view, filter)],
    })),
    h('div.row', {}, pageLinks(view, answer.next, ['Back', 'More'])),
  ];
}

/** @param {View} first @returns {import('../dom.js').Page} */
export function jobs(first) {
  const id = first.query.get('id');
  if (id) return oneJob(first, id);
  const app = first.app.name;
  const by = first.query.get('by') ?? '';
  const state = first.query.get('state') ?? (first.query.get('error') ? 'ended' : '');
  const filter = filtersOf(first.query, { state });
  const selection = new Selection();
  const place = { before: first.query.get('before') ?? '', limit: String(PAGE_SIZE) };
  // A look at the waiting jobs boots the app, and a search may read the whole history.
  const pace = state === 'running' && !filter.search ? { ...FROM_APP, every: LIVE, late: 4000 } : FROM_APP;
  const poll = by
    ? new Poll((signal) => get('jobs-count', { target: app, by, ...filter }, signal), pace)
    : new Poll((signal) => get('jobs-list', { target: app, ...place, ...filter }, signal), pace, (answer) => {
      if (answer.problems.length === 0) leaveIfEmptied(first, answer.jobs, answer.next);
    });

  /** @param {string} text */
  function openIfId(text) {
    if (UUID.test(text)) go('jobs', { app, id: text });
    return UUID.test(text);
  }

  return {
    polls: [poll],
    draw: (view) => [
      outageNotice(view),
      h('div.row', {},
        segments(STATES, state, (chosen) => go('jobs', { app, ...filter, by, error: '', state: chosen })),
        segments(COUNTS, by, (chosen) => go('jobs', { app, ...filter, by: chosen })),
        link(view, 'failed', { ...filter, state: '' }, 'Failed jobs', 'end')),
      searchBox(view, isReadOnly() && state !== 'ended' ? 'Paste a job’s id' : 'Search, or paste a job’s id', openIfId),
      filterForm(view),
      h('div.row', {}, refreshButton(view, poll), control('Restore', () => restoreDialog(view), 'end')),
      h('div.stack', {}, poll.value?.problems.map((/** @type {string} */ problem) => notice('warn', '', problem))),
      !poll.value && card(null, missing(poll, 'jobs')),
      poll.value && (by ? counts(view, filter, poll.value) : list(view, filter, poll.value, selection)),
    ],
  };
}
