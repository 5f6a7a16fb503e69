import { get } from '../api.js';
import { charts } from '../charts.js';
import { card, control, empty, fill, h, link, table } from '../dom.js';
import { jobsLink } from '../filters.js';
import { count, duration } from '../format.js';
import { pauseDialog } from '../holds.js';

/** @param {import('../dom.js').View} first @returns {import('../dom.js').Page} */
export function classes(first) {
  const list = h('div');
  const name = first.query.get('class') ?? '';
  const plots = name ? charts(false) : null;
  const scope = name && h('div.row', {}, h('h2', {}, name), jobsLink(first, { class: name }, 'Waiting and running', 'end'), '·',
    jobsLink(first, { class: name, state: 'ended' }, 'Ended'), '·', link('failed', { class: name }, 'Failed jobs'),
    control('Pause', () => pauseDialog(first, name)));
  return {
    nodes: [scope, plots?.node, card(null, list)],
    leave: plots?.leave,
    async update(view) {
      const figures = await get('figures', { target: view.app.name, window: view.window, class: name });
      /** @type {any[]} */
      const rows = figures.apps[0].classes;
      fill(list, table([
        ['Class', 'wide', (row) => link('classes', { class: row.name }, row.name)],
        ['Done', 'number', (row) => jobsLink(view, { class: row.name, state: 'ended', since: view.window }, count(row.jobs.done))],
        ['Released', 'number.minor', (row) => count(row.jobs.released)],
        ['Failed', 'number', (row) => h(`span.${row.jobs.failed ? 'bad' : ''}`, {}, count(row.jobs.failed))],
        ['Died', 'number.minor', (row) => count(row.jobs.died)],
        ['Run median', 'number.minor', (row) => duration(row.run_seconds.p50)],
        ['Run p95', 'number', (row) => duration(row.run_seconds.p95)],
        ['Run p99', 'number.minor', (row) => duration(row.run_seconds.p99)],
        ['Wait p95', 'number.minor', (row) => duration(row.wait_seconds.p95, row.wait_estimated)],
      ], rows.sort((a, b) => b.per_minute - a.per_minute), empty('No job has run in this period', 'Each class appears here once one of its jobs has ended.')));
      plots?.show(figures);
    },
  };
}
