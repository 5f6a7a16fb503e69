// The figures at the head of an overview, for one app or for all.

import { h } from '../dom.js';
import { count, countOf, duration, period, sum } from '../format.js';

/** @param {string} label @param {string} figure @param {string} note @param {string} [tone] */
const tile = (label, figure, note, tone = '') =>
  h('div.card.tile', { role: 'group', 'aria-label': label }, h('span.muted', {}, label), h(`b.${tone}`, {}, figure), h('small', {}, note));

/** @param {any[]} apps */
export function readyJobs(apps) {
  const totals = apps.map((app) => app.totals);
  const unknownQueues = sum(totals, (each) => each.unknown_queues);
  const jobs = sum(totals, (each) => each.waiting);
  const mayBeMore = unknownQueues > 0 || totals.some((each) => each.waiting_capped);
  const text = unknownQueues > 0 && jobs === 0 ? 'unknown' : count(jobs) + (mayBeMore ? '+' : '');
  return { jobs, unknownQueues, text, isAllUnknown: totals.every((each) => each.waiting === null) };
}

/** @param {any[]} queues @returns {any} Nothing if no job is known to wait. */
export const oldestOf = (queues) =>
  queues.reduce((most, queue) => (queue.waiting > 0 && queue.oldest_wait_seconds > (most?.oldest_wait_seconds ?? -1) ? queue : most), undefined);

/** @param {any[]} apps @param {any[]} queues */
function depthTiles(apps, queues) {
  const { text, unknownQueues, isAllUnknown } = readyJobs(apps);
  const doubt = isAllUnknown ? 'no queue can be read' : `some unknown: ${countOf(unknownQueues, 'queue')} cannot be read`;
  const knowsDelayed = apps.every((app) => app.totals.delayed !== null);
  const delayed = knowsDelayed ? `${count(sum(apps, (app) => app.totals.delayed))} more delayed` : 'delayed jobs are not counted';
  const oldest = oldestOf(queues);
  const wait = oldest ? duration(oldest.oldest_wait_seconds, oldest.oldest_wait_estimated) : '–';
  const where = oldest ? `in ${oldest.name}` : 'nothing waits';
  if (unknownQueues === 0) return [tile('Ready', text, delayed), tile('Oldest wait', wait, where)];
  return [tile('Ready', text, doubt, 'warn'), tile('Oldest wait', oldest ? wait : 'unknown', oldest ? `${where}; some unknown` : '', 'warn')];
}

/** @param {any[]} apps @param {any[]} queues @param {any} figures Null until they have come. @param {number} hostLimit Of workers. */
export function tiles(apps, queues, figures, hostLimit) {
  const pools = apps.flatMap((app) => app.pools);
  const workers = pools.flatMap((pool) => pool.workers);
  const most = Math.min(hostLimit, sum(pools, (pool) => pool.max_workers));
  const here = apps.some((app) => app.fleet) ? ', on this host' : '';
  const total = (/** @type {(past: any) => number} */ figure) => (figures ? sum(figures.apps, figure) : null);
  const [done, failed] = [total((past) => past.jobs.done), total((past) => past.jobs.failed)];
  const others = total((past) => past.jobs.released + past.jobs.died);
  return h('div.tiles', {},
    depthTiles(apps, queues),
    tile('Failed', count(failed), figures && `${period(figures)}${others ? `; ${countOf(others, 'other attempt')} did not finish` : ''}`, failed ? 'bad' : ''),
    tile('Jobs a minute', count(total((past) => past.per_minute)), figures && `${count(done)} done ${period(figures)}`),
    tile('Workers', count(workers.length), `${count(workers.filter((worker) => worker.job).length)} busy, at most ${count(most)}${here}`));
}
