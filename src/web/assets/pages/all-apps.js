// Every app on one page, with the worst first.

import { get } from '../api.js';
import { h } from '../dom.js';
import { count, duration, sum } from '../format.js';
import { card, link, pill } from '../parts/elements.js';
import { noticeList, worstNotices } from '../parts/notices.js';
import { queuesOf, queueTable } from '../parts/queue-table.js';
import { table, worstFirst } from '../parts/table.js';
import { oldestOf, readyJobs, tiles } from '../parts/tiles.js';
import { FROM_MASTER, Poll } from '../poll.js';

/** The figures of all apps cost the master more than those of one. */
const PACE = { ...FROM_MASTER, every: 5000, late: 3000 };

/** @param {any} status @param {any} figures @returns {any[]} */
function rowsOf(status, figures) {
  const troubles = worstNotices(status);
  return status.apps.map((/** @type {any} */ app) => {
    const past = figures?.apps.find((/** @type {any} */ each) => each.name === app.name);
    const queues = queuesOf(app, past);
    const trouble = troubles.get(app.name);
    const gravity = trouble ? status.notices.length - status.notices.indexOf(trouble) : 0;
    const workers = sum(app.pools, (pool) => pool.workers.length);
    return { app, past, queues, trouble, gravity, workers, ready: readyJobs([app]), oldest: oldestOf(queues) };
  });
}

/** @param {any[]} rows */
const appTable = (rows) => table({
  name: 'apps',
  rows: worstFirst(rows, (row) => [row.gravity, row.ready.unknownQueues, row.oldest?.oldest_wait_seconds ?? 0, row.past?.jobs.failed ?? 0]),
  key: (row) => row.app.name,
  words: (row) => [row.app.name, row.trouble?.title],
  pageSize: 10,
  columns: [
    ['App', 'wide', (row) => [link(row, 'overview', {}, row.app.name), row.trouble && h('small', {}, row.trouble.title)], (row) => row.app.name],
    ['State', 'minor', (row) => pill(row.trouble?.level ?? (row.ready.unknownQueues > 0 ? 'unknown' : 'fine')), (row) => -row.gravity],
    ['Ready', 'number', (row) => row.ready.text, (row) => row.ready.jobs],
    ['Oldest', 'number', ({ oldest }) => duration(oldest?.oldest_wait_seconds, oldest?.oldest_wait_estimated), (row) => row.oldest?.oldest_wait_seconds],
    ['Failed', 'number.minor', ({ past }) => h(`span.${past?.jobs.failed ? 'bad' : ''}`, {}, count(past?.jobs.failed)), (row) => row.past?.jobs.failed],
    ['A minute', 'number.minor', (row) => count(row.past?.per_minute), (row) => row.past?.per_minute],
    ['Workers', 'number.minor', (row) => count(row.workers), (row) => row.workers],
  ],
});

/** @param {import('../dom.js').View} first @returns {import('../dom.js').Page} */
export function allApps(first) {
  const figures = new Poll((signal) => get('figures', { window: first.window, series: 'no' }, signal), PACE);
  return {
    polls: [figures],
    draw({ status }) {
      const rows = rowsOf(status, figures.value);
      const queues = rows.flatMap((row) => row.queues);
      return [
        noticeList(status.notices),
        tiles(status.apps, queues, figures.value, status.max_workers),
        card('Apps', appTable(rows)),
        card('Queues', queueTable(queues, { namesApp: true })),
      ];
    },
  };
}
