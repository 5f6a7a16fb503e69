// The Jobs page: lists and counts. job.js shows one job, and job-changes.js changes waiting ones.

import { get, isReadOnly } from '../api.js';
import { button, card, control, empty, fill, h, link, notice, pill, searchBox, table } from '../dom.js';
import { filterForm, filtersOf, jobsLink, tagLinks } from '../filters.js';
import { count, countOf, duration, time } from '../format.js';
import { changeButtons, restoreDialog } from './job-changes.js';
import { job as oneJob } from './job.js';

/** @typedef {import('../dom.js').View} View */
/** @typedef {[import('../dom.js').Child, string, (row: any) => import('../dom.js').Child]} Column */

const STATES = { '': 'Not ended', ready: 'Ready', delayed: 'Delayed', running: 'Running', ended: 'Ended' };
const COUNTS = { '': 'List', class: 'By class', queue: 'By queue', tag: 'By tag' };

/** @param {View} view @param {Record<string, string>} address @param {string} name @param {Record<string, string>} choices */
function tabs(view, address, name, choices) {
  return h('div.segments', {}, Object.entries(choices).map(([value, label]) => h('button', {
    ariaPressed: value === (address[name] ?? ''),
    onclick: () => { location.href = jobsLink(view, { ...address, [name]: value }, '').href; },
  }, label)));
}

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
  ]];
  /** @type {Column} */
  const queue = ['Queue', 'minor', (job) => jobsLink(view, { ...filter, queue: job.queue }, job.queue)];
  /** @type {Column[]} */
  const host = view.app.fleet ? [['Host', 'minor', (job) => job.host]] : [];
  if (filter.state !== 'ended') {
    return [name, ['State', '', (job) => pill(job.held ? 'held' : job.state)], queue, ...host, ['When', 'minor', when]];
  }
  return [
    name,
    ['Outcome', '', (job) => pill(job.outcome)],
    queue,
    ...host,
    ['Attempt', 'number.minor', (job) => job.attempt],
    ['Run', 'number', (job) => duration(job.run_seconds)],
    ['Ended', 'number.minor', (job) => time(job.ended_at)],
  ];
}

/** @param {View} view @param {Record<string, string>} filter @param {any} answer */
function countTable(view, filter, answer) {
  const isBacklog = !['running', 'ended'].includes(filter.state);
  /** @type {Column[]} */
  const parts = [['Ready', 'number', (row) => count(row.ready)], ['Delayed', 'number', (row) => count(row.delayed)]];
  const label = (/** @type {any} */ row) =>
    (['', '(other)'].includes(row.name) ? row.name || '(none)' : jobsLink(view, { ...filter, [answer.by]: row.name }, row.name));
  return table([['Name', 'wide', label], ['Jobs', 'number', (row) => count(row.count)], ...(isBacklog ? parts : [])],
    answer.groups, empty('No job matches'));
}

/** @param {View} first @returns {import('../dom.js').Page} */
export function jobs(first) {
  const id = first.query.get('id');
  if (id) return oneJob(id);
  const by = first.query.get('by') ?? '';
  const before = first.query.get('before') ?? '';
  const state = first.query.get('state') ?? (first.query.get('error') ? 'ended' : '');
  const filter = filtersOf(first.query, { state, search: first.query.get('search') ?? '' });
  const [bulk, problems, list, paging] = [h('div.row'), h('div.stack'), h('div', {}, empty('Looking…')), h('div.row')];
  const search = searchBox(isReadOnly() && state !== 'ended' ? 'Paste a job’s id' : 'Search, or paste a job’s id', first, () => {});
  const searchForm = h('form.row', {
    onsubmit(/** @type {Event} */ event) {
      event.preventDefault();
      const text = search.value.trim();
      const isId = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/.test(text);
      location.href = jobsLink(first, isId ? { id: text } : { ...filter, by, search: text }, '').href;
    },
  }, search, h('button', {}, 'Search'));

  /** @param {View} view @param {any} answer */
  function showJobs(view, answer) {
    const isWaiting = (/** @type {any} */ job) => ['ready', 'delayed'].includes(job.state);
    /** @type {Map<any, HTMLInputElement>} */
    const boxes = new Map(answer.jobs.filter(isWaiting).map((/** @type {any} */ job) =>
      [job, h('input', { type: 'checkbox', ariaLabel: 'Select', onchange: showBulk })]));
    function showBulk() {
      const ids = [...boxes].filter(([, box]) => box.checked).map(([job]) => job.id);
      /** @type {Record<string, string>} */
      const which = ids.length > 0 ? { ids: ids.join() } : { all: 'true', ...filter };
      const label = ids.length > 0 ? `${ids.length} selected` : Object.keys(filter).length > 0 ? 'matching' : 'all waiting';
      fill(bulk, button('Refresh', view.refresh), boxes.size > 0 && changeButtons(view, which, label, state !== 'ready'),
        control('Restore', () => restoreDialog(view), 'end'));
    }
    showBulk();
    /** @type {Column[]} */
    const select = boxes.size > 0 && !isReadOnly() ? [['', '', (job) => boxes.get(job)]] : [];
    const hint = state === '' ? 'Jobs that have run are under Ended.' : undefined;
    fill(list, table([...select, ...jobColumns(view, filter)], answer.jobs, empty('No job matches', hint)));
    fill(paging, h('div.row.end', {}, before && jobsLink(view, filter, '← First page'),
      answer.next && jobsLink(view, { ...filter, before: answer.next }, 'More →')));
  }

  return {
    nodes: [
      h('div.row', {}, tabs(first, { ...filter, by, error: '' }, 'state', STATES), tabs(first, { ...filter, by }, 'by', COUNTS),
        link('failed', filtersOf(first.query), 'Failed jobs', 'end')),
      searchForm,
      filterForm('jobs', first.query, search, { app: first.app.name, state, by }),
      bulk, problems, card(null, list), paging,
    ],
    // A look at the waiting jobs boots the app, and a search may read the whole history.
    still: state !== 'running' || Boolean(filter.search),
    async update(view) {
      const asked = by ? get('jobs-count', { target: view.app.name, by, ...filter }) : get('jobs-list', { target: view.app.name, before, ...filter });
      const answer = await asked.catch((error) => {
        fill(list, empty('The jobs cannot be read'));
        fill(bulk, button('Try again', view.refresh));
        throw error;
      });
      fill(problems, answer.problems.map((/** @type {string} */ problem) => notice('warn', '', problem)));
      if (!by) return showJobs(view, answer);
      fill(bulk, button('Refresh', view.refresh));
      fill(list, countTable(view, filter, answer));
      fill(paging, h('span.muted', {}, countOf(answer.total, { running: 'running job', ended: 'attempt' }[state] ?? 'waiting job')));
    },
  };
}
