import { get } from '../api.js';
import { h } from '../dom.js';
import { count, countOf, time } from '../format.js';
import { confirmed, perform } from '../parts/actions.js';
import { card, control, empty, link, pill } from '../parts/elements.js';
import { filterForm, filtersOf, jobsLink, searchBox } from '../parts/filters.js';
import { leaveIfEmptied, missing, pageLinks, refreshButton } from '../parts/lists.js';
import { table } from '../parts/table.js';
import { FROM_APP, LIVE, Poll } from '../poll.js';

/** @typedef {import('../dom.js').View} View */

const PAGE_SIZE = 50;
/** Each look boots the app, so it is rare while no batch can be moving. */
const BETWEEN_QUIET_LOOKS = 15_000;

/** A job that is being retried cannot be told from a forgotten one, so it is followed only for this long after a change. */
const PATIENCE_FOR_RETRIES = 30_000;

/** @param {any[]} all @param {number} unchangedFor */
const mayBeMoving = (all, unchangedFor) =>
  all.some((batch) => batch.state === 'running' || (batch.retried_or_forgotten > 0 && unchangedFor < PATIENCE_FOR_RETRIES));

/** @param {View} view @param {any} batch */
function progress(view, batch) {
  const share = (/** @type {number} */ jobs) => ({ style: { width: `${(100 * jobs) / Math.max(1, batch.total)}%` } });
  const done = `${count(batch.done)} of ${count(batch.total)}${batch.done_includes_skipped ? ' ran or were skipped' : ''}`;
  return [
    h('small', {}, jobsLink(view, { search: batch.id }, done)),
    h('div.bar', { role: 'progressbar', 'aria-label': done, 'aria-valuenow': batch.done, 'aria-valuemax': batch.total },
      h(`i.${batch.done_includes_skipped ? 'unsure' : 'good'}`, share(batch.done)), h('i.bad', share(batch.failed))),
    batch.retried_or_forgotten > 0 && h('small.muted', {}, `${count(batch.retried_or_forgotten)} being retried, or forgotten`),
  ];
}

/** @param {View} view @param {any} batch */
async function retry(view, batch) {
  const title = `Retry ${countOf(batch.retryable, 'failed job')} of ${view.app.name}?`;
  if (!await confirmed(title, 'Retry', `Those of the batch ${batch.name || batch.id}.`)) return;
  await perform(view, 'batches-retry', { target: view.app.name, ids: batch.id, at_most: batch.retryable }, (jobs) => `Retried ${countOf(jobs, 'job')}`);
}

/** @param {View} view @param {any} answer @param {boolean} isFiltered */
const batchTable = (view, answer, isFiltered) => table({
  name: 'batches',
  rows: answer.batches,
  key: (batch) => batch.id,
  pageSize: PAGE_SIZE,
  isPart: Boolean(answer.next || view.query.get('before')),
  otherwise: isFiltered ? empty('No batch matches') : empty('No batches', 'What Bus::batch() dispatches appears here.'),
  columns: [
    ['Batch', 'wide', (batch) => [batch.name || 'Unnamed', ' ', pill(batch.state), h('small.minor', {}, batch.id)], (batch) => batch.name],
    ['Progress', 'wraps', (batch) => progress(view, batch), (batch) => batch.done / Math.max(1, batch.total)],
    ['Failed', 'number.minor', (batch) => (batch.failed ? link(view, 'failed', { search: batch.id }, count(batch.failed)) : 0), (batch) => batch.failed],
    ['Created', 'number.minor', (batch) => time(batch.created_at), (batch) => batch.created_at],
    ['Finished', 'number.minor', (batch) => time(batch.finished_at), (batch) => batch.finished_at],
    ['', 'actions', (batch) => batch.retryable > 0 && control('Retry failed', () => retry(view, batch))],
  ],
});

/** @param {View} first @returns {import('../dom.js').Page} */
export function batches(first) {
  const filter = filtersOf(first.query);
  const query = { target: first.app.name, before: first.query.get('before') ?? '', limit: String(PAGE_SIZE), ...filter };
  let last = { text: '', changedAt: 0 };
  const list = new Poll((signal) => get('batches-list', query, signal), FROM_APP, (answer) => {
    const text = JSON.stringify(answer);
    if (text !== last.text) last = { text, changedAt: Date.now() };
    list.pace.every = mayBeMoving(answer.batches, Date.now() - last.changedAt) ? LIVE : BETWEEN_QUIET_LOOKS;
    leaveIfEmptied(first, answer.batches, answer.next);
  });
  const unreadable = () => (list.error ? empty('The batches cannot be read', 'An app that uses none may have no table for them.') : missing(list, 'batches'));
  return {
    polls: [list],
    draw: (view) => [
      searchBox(view, 'Search by name or id'),
      filterForm(view),
      card(null, list.value ? batchTable(view, list.value, Object.keys(filter).length > 0) : unreadable()),
      h('div.row', {}, refreshButton(view, list), pageLinks(view, list.value?.next, ['Newer', 'Older'])),
    ],
  };
}
