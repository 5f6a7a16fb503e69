import { get } from '../api.js';
import { h } from '../dom.js';
import { count, duration, period } from '../format.js';
import { charts } from '../parts/charts.js';
import { card, control, empty, link } from '../parts/elements.js';
import { jobsLink } from '../parts/filters.js';
import { pauseDialog } from '../parts/holds.js';
import { missing } from '../parts/lists.js';
import { OTHER } from '../parts/queue-table.js';
import { table, worstFirst } from '../parts/table.js';
import { FROM_MASTER, Poll } from '../poll.js';

/** @typedef {import('../dom.js').View} View */

/** Of the jobs that have ended for good. A released attempt has not. @param {any} row */
const failureRate = ({ jobs }) => (jobs.done + jobs.failed > 0 ? jobs.failed / (jobs.done + jobs.failed) : null);

/** @param {number | null} rate */
function rateCell(rate) {
  if (rate === null) return '–';
  return h(`span.${rate > 0 ? 'bad' : ''}`, {}, rate > 0 && rate < 0.001 ? '< 0.1%' : `${count(100 * rate)}%`);
}

/** @param {View} view @param {any[]} rows */
function classTable(view, rows) {
  const linked = (/** @type {any} */ row, /** @type {string} */ page, /** @type {Record<string, string>} */ query, /** @type {string} */ text) =>
    (row.name === OTHER ? text : link(view, page, { class: row.name, ...query }, text));
  const name = (/** @type {any} */ row) =>
    [linked(row, 'classes', {}, row.name), row.name === OTHER && h('small', {}, 'The classes beyond the 200 or more that have figures of their own')];
  const since = view.window;
  return table({
    name: 'classes',
    rows: worstFirst(rows, (row) => [failureRate(row) ?? 0, row.jobs.failed, row.jobs.died + row.jobs.released, row.per_minute]),
    key: (row) => row.name,
    words: (row) => [row.name],
    otherwise: empty('No job has run in this period', 'Each class appears here once one of its jobs has ended.'),
    columns: [
      ['Class', 'wide', name, (row) => row.name],
      ['Failure rate', 'number', (row) => rateCell(failureRate(row)), failureRate],
      ['Failed', 'number', (row) => (row.jobs.failed ? linked(row, 'failed', { since }, count(row.jobs.failed)) : 0), (row) => row.jobs.failed],
      ['Done', 'number.minor', (row) => linked(row, 'jobs', { state: 'ended', since }, count(row.jobs.done)), (row) => row.jobs.done],
      ['Released', 'number.minor', (row) => count(row.jobs.released), (row) => row.jobs.released],
      ['Died', 'number.minor', (row) => count(row.jobs.died), (row) => row.jobs.died],
      ['Run median', 'number.minor', (row) => duration(row.run_seconds.p50), (row) => row.run_seconds.p50],
      ['Run p95', 'number.minor', (row) => duration(row.run_seconds.p95), (row) => row.run_seconds.p95],
      ['Run p99', 'number.minor', (row) => duration(row.run_seconds.p99), (row) => row.run_seconds.p99],
      ['Wait p95', 'number.minor', (row) => duration(row.wait_seconds.p95, row.wait_estimated), (row) => row.wait_seconds.p95],
    ],
  });
}

/** @param {View} view @param {string} name */
const classHeading = (view, name) => h('div.row', {},
  h('h2', {}, name),
  jobsLink(view, { class: name }, 'Waiting and running', 'end'), '·',
  jobsLink(view, { class: name, state: 'ended' }, 'Ended'), '·',
  link(view, 'failed', { class: name }, 'Failed jobs'),
  control('Pause', () => pauseDialog(view, name)));

/** @param {View} first @returns {import('../dom.js').Page} */
export function classes(first) {
  const name = first.query.get('class') ?? '';
  const query = { target: first.app.name, window: first.window, class: name, series: name ? 'yes' : 'no' };
  const figures = new Poll((signal) => get('figures', query, signal), FROM_MASTER);
  return {
    polls: [figures],
    draw: (view) => [
      name && classHeading(view, name),
      name && figures.value && charts(figures.value, false),
      figures.value ? card(`Attempts ${period(figures.value)}`, classTable(view, figures.value.apps[0].classes)) : card(null, missing(figures, 'figures')),
    ],
  };
}
