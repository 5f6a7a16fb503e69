// The queues of one app or of all, with the worst first. One that several pools serve has one row.

import { h } from '../dom.js';
import { count, countOrUnknown, duration, sum } from '../format.js';
import { empty, link, pill } from './elements.js';
import { jobsLink } from './filters.js';
import { table, worstFirst } from './table.js';

/** What the master counts all names past its limit as. */
export const OTHER = '(other)';

/** @param {any[]} parts A queue's figures in each pool. @param {string} name */
function p95(parts, name) {
  const values = parts.map((part) => part[name].p95).filter((value) => value !== null);
  return { seconds: values.length > 0 ? Math.max(...values) : null, isBound: values.length > 1 };
}

/** @param {any} app @param {any} [past] Its figures, once they have come. @returns {any[]} */
export function queuesOf(app, past) {
  const figures = new Map(past?.queues.map((/** @type {any} */ each) => [`${each.pool}/${each.name}`, each]));
  // Past the limit, a queue without figures may have had jobs.
  const isComplete = past && !past.queues.some((/** @type {any} */ each) => each.name === OTHER);
  /** @type {Map<string, any[]>} */
  const shared = new Map();
  for (const pool of app.pools.filter((/** @type {any} */ each) => each.state !== 'removed')) {
    for (const queue of pool.queues) {
      const key = `${queue.counted_in ?? pool.name}/${queue.name}`;
      shared.set(key, [...shared.get(key) ?? [], { ...queue, pool: pool.name, past: figures.get(`${pool.name}/${queue.name}`) }]);
    }
  }
  return [...shared.values()].map((inPools) => {
    const parts = inPools.map((each) => each.past).filter(Boolean);
    const total = (/** @type {(part: any) => number} */ figure) => (parts.length > 0 || isComplete ? sum(parts, figure) : null);
    return {
      ...inPools.find((each) => !each.counted_in),
      app,
      pools: inPools.map((each) => each.pool),
      running: sum(inPools, (each) => each.running),
      perMinute: total((part) => part.per_minute),
      failed: total((part) => part.jobs.failed),
      wait: { ...p95(parts, 'wait_seconds'), isEstimated: parts.some((part) => part.wait_estimated) },
      run: p95(parts, 'run_seconds'),
    };
  });
}

/** The percentile of two pools together is at most the higher of theirs. @param {any} percentile */
const bounded = ({ seconds, isBound, isEstimated }) => (isBound ? '≤ ' : '') + duration(seconds, isEstimated);

/** @param {any[]} queues @param {{namesApp?: boolean, pageSize?: number}} [options] */
export function queueTable(queues, { namesApp = false, pageSize } = {}) {
  const origin = (/** @type {any} */ row) => row.pools.map((/** @type {string} */ pool) => (namesApp ? `${row.app.name}/${pool}` : pool)).join(', ');
  const name = (/** @type {any} */ row) => [
    row.name.includes('*') ? row.name : link(row, 'overview', { queue: row.name }, row.name),
    row.paused && [' ', pill('paused')],
    (namesApp || row.app.pools.length > 1) && h('small', {}, origin(row)),
  ];
  const jobs = (/** @type {any} */ row, /** @type {string} */ state, /** @type {string} */ text) => jobsLink(row, { queue: row.name, state }, text);
  return table({
    name: 'queues',
    rows: worstFirst(queues, (row) => [Number(row.waiting === null), row.oldest_wait_seconds ?? 0, row.waiting ?? 0, row.failed ?? 0]),
    key: (row) => [row.app.name, row.pools[0], row.name],
    words: (row) => [row.name, origin(row)],
    pageSize,
    otherwise: empty('No queues', 'There are only programs.'),
    columns: [
      ['Queue', 'wide', name, (row) => row.name],
      ['Ready', 'number', (row) => jobs(row, 'ready', countOrUnknown(row.waiting, row.waiting_capped)), (row) => row.waiting],
      ['Oldest', 'number', (row) => duration(row.oldest_wait_seconds, row.oldest_wait_estimated), (row) => row.oldest_wait_seconds],
      ['Delayed', 'number.minor', (row) => jobs(row, 'delayed', count(row.delayed)), (row) => row.delayed],
      ['Held', 'number.minor', (row) => count(row.held), (row) => row.held],
      ['Running', 'number.minor', (row) => jobs(row, 'running', count(row.running)), (row) => row.running],
      ['A minute', 'number.minor', (row) => count(row.perMinute), (row) => row.perMinute],
      ['Failed', 'number.minor', (row) => h(`span.${row.failed ? 'bad' : ''}`, {}, count(row.failed)), (row) => row.failed],
      ['Wait p95', 'number.minor', (row) => bounded(row.wait), (row) => row.wait.seconds],
      ['Run p95', 'number.minor', (row) => bounded(row.run), (row) => row.run.seconds],
    ],
  });
}
