// The list of failed jobs. failed-job.js shows one.

import { given } from '../address.js';
import { get, isReadOnly } from '../api.js';
import { h } from '../dom.js';
import { count, countOf, time } from '../format.js';
import { card, control, empty, link } from '../parts/elements.js';
import { describeFilter, filterForm, filtersOf, isBeingEdited, jobsLink, searchBox, tagLinks } from '../parts/filters.js';
import { leaveIfEmptied, missing, pageLinks, refreshButton, Selection } from '../parts/lists.js';
import { outageNotice } from '../parts/notices.js';
import { table } from '../parts/table.js';
import { FROM_APP, Poll } from '../poll.js';
import { changeFailed, describeFailed, failedJob } from './failed-job.js';

/** @typedef {import('../dom.js').View} View */
/** @typedef {import('./failed-job.js').Verb} Verb */

const PAGE_SIZE = 50;
/** @type {Verb[]} */
const VERBS = ['Retry', 'Forget'];

/** @param {Verb} verb */
const styleOf = (verb) => (verb === 'Forget' ? 'danger' : '');

/** @param {View} view @param {string[]} ids @param {Selection} selection */
const selectionButtons = (view, ids, selection) => VERBS.map((verb) => control(`${verb} ${ids.length || ''} selected`.replace('  ', ' '), async () => {
  if (await changeFailed(view, verb, { ids: ids.join() }, ids.length, 'Those that you have selected.')) selection.clear();
}, styleOf(verb), ids.length === 0));

/**
 * They take the very jobs that were counted: none that has failed since, and none that has grown into an age.
 * @param {View} view @param {Record<string, string>} filter @param {any} counted @param {boolean} isOff
 */
function bulkButtons(view, filter, counted, isOff) {
  const isFiltered = Object.keys(filter).length > 0;
  const which = { all: true, before: counted.first, ...given({ ...filter, since: counted.since, until: counted.until }) };
  const label = isFiltered ? `${count(counted.total)} matching` : `all ${count(counted.total)}`;
  const description = isFiltered ? `All with ${describeFilter(filter)}.` : 'All failed jobs, with no filter.';
  return VERBS.map((verb) => control(`${verb} ${label}`, () => changeFailed(view, verb, which, counted.total, description), styleOf(verb), isOff));
}

/** @param {View} view @param {any} answer @param {Selection} selection @param {boolean} isFiltered */
function failedTable(view, { jobs, next }, selection, isFiltered) {
  const act = (/** @type {Verb} */ verb, /** @type {any} */ job) =>
    control(verb, () => changeFailed(view, verb, { ids: job.id }, 1, describeFailed(job)), styleOf(verb));
  const name = (/** @type {any} */ job) =>
    [link(view, 'failed', { id: job.id }, job.name || job.id), h('small', {}, job.error), tagLinks(view, job.tags, {}, 'failed')];
  return table({
    name: 'failed jobs',
    rows: jobs,
    key: (job) => job.id,
    pageSize: PAGE_SIZE,
    isPart: Boolean(next || view.query.get('before')),
    otherwise: isFiltered ? empty('No failed job matches') : empty('No failed jobs', 'A job appears here once it has used up its tries.'),
    columns: [
      ...selection.columns(jobs),
      ['Job', 'wide', name, (job) => job.name],
      ['Queue', 'minor.wraps', (job) => job.queue, (job) => job.queue],
      ['Failed', 'number.minor', (job) => (job.uuid ? jobsLink(view, { id: job.uuid }, time(job.failed_at)) : time(job.failed_at)), (job) => job.failed_at],
      ['', 'actions', (job) => h('div.row', {}, VERBS.map((verb) => act(verb, job)))],
    ],
  });
}

/** @param {View} first @returns {import('../dom.js').Page} */
export function failed(first) {
  const id = first.query.get('id');
  if (id) return failedJob(first, id);
  const filter = filtersOf(first.query);
  const query = { target: first.app.name, ...filter };
  const selection = new Selection();

  // To count a search reads every row, so the page comes first.
  const total = new Poll(async (signal) => (list.value?.total === null ? get('failed-list', { ...query, limit: '1' }, signal) : null), FROM_APP);
  const place = { before: first.query.get('before') ?? '', limit: String(PAGE_SIZE), count: 'quick' };
  const list = new Poll((signal) => get('failed-list', { ...query, ...place }, signal), FROM_APP, (answer) => {
    total.value = null;
    total.refresh();
    leaveIfEmptied(first, answer.jobs, answer.next);
  });

  return {
    polls: [list],
    leave: () => total.stop(),
    draw(view) {
      const counted = list.value?.total === null ? total.value : list.value;
      const uncounted = total.error ? `They cannot be counted: ${total.error.message}` : 'Counting…';
      return [
        outageNotice(view),
        searchBox(view, isReadOnly() ? 'Paste the id of a job or a batch' : 'Search arguments and exceptions'),
        filterForm(view),
        h('div.row', {},
          refreshButton(view, list),
          list.value && h('b', {}, counted ? countOf(counted.total, 'failed job') : uncounted),
          h('div.row.end', {}, counted?.total > 0 && bulkButtons(view, filter, counted, isBeingEdited(view) || list.isAsking || list.isOld))),
        list.value?.jobs.length > 0 && !isReadOnly() && h('div.row', {}, selectionButtons(view, selection.among(list.value.jobs), selection)),
        card(null, list.value ? failedTable(view, list.value, selection, Object.keys(filter).length > 0) : missing(list, 'failed jobs')),
        h('div.row', {}, pageLinks(view, list.value?.next, ['Newer', 'Older'])),
      ];
    },
  };
}
