// The table of an app's workers.

import { h } from '../dom.js';
import { count, duration, size } from '../format.js';
import { empty, pill } from '../parts/elements.js';
import { jobsLink } from '../parts/filters.js';
import { table } from '../parts/table.js';

/** Each worker's share of a core, between the last two answers. */
export class CpuShares {
  #at = 0;
  /** @type {Map<number, {seconds: number, share: number | null}>} By pid. */
  #workers = new Map();

  /** @param {number} at The master's uptime. @param {any[]} workers */
  update(at, workers) {
    if (at === this.#at) return;
    this.#workers = new Map(workers.map(({ pid, cpu_seconds: seconds }) => {
      const share = (seconds - (this.#workers.get(pid)?.seconds ?? NaN)) / (at - this.#at);
      return [pid, { seconds, share: share >= 0 ? share : null }];
    }));
    this.#at = at;
  }

  /** @param {any} worker */
  of(worker) {
    return this.#workers.get(worker.pid)?.share ?? null;
  }
}

/** @param {import('../dom.js').View} view @param {CpuShares} cpu */
export function workerTable(view, cpu) {
  const rows = view.app.pools.flatMap((/** @type {any} */ pool) => pool.workers.map((/** @type {any} */ worker) => ({ ...worker, pool: pool.name })));
  cpu.update(view.status.uptime_seconds, rows);
  const memory = (/** @type {any} */ worker) => (worker.job ?? worker).memory_bytes;
  const percent = (/** @type {number | null} */ share) => (share === null ? '–' : `${Math.round(100 * share)}%`);
  const work = (/** @type {any} */ { job, queue }) => (job
    ? [jobsLink(view, { id: job.id }, job.name), h('small', {}, `${job.queue} · ${duration(job.seconds)} · attempt ${job.attempt}`)]
    : h('span.muted', {}, queue && `waits for one in ${queue}`));
  return table({
    name: 'workers',
    rows,
    key: (worker) => worker.pid,
    words: (worker) => [worker.pid, worker.pool, worker.state, worker.queue, worker.job?.name],
    otherwise: empty('No worker is running'),
    columns: [
      ['Worker', 'minor', (worker) => worker.pid ?? '–', (worker) => worker.pid],
      ['Pool', 'wraps', (worker) => worker.pool, (worker) => worker.pool],
      ['State', '', (worker) => [pill(worker.state), worker.leaving && h('span.muted.minor', {}, ` leaving: ${worker.leaving}`)], (worker) => worker.state],
      ['Job', 'wide', work, (worker) => worker.job && -worker.job.seconds],
      ['CPU', 'number.minor', (worker) => percent(cpu.of(worker)), (worker) => cpu.of(worker)],
      ['Memory', 'number.minor', (worker) => size(memory(worker)), memory],
      ['Jobs', 'number.minor', (worker) => count(worker.jobs), (worker) => worker.jobs],
      ['Age', 'number.minor', (worker) => duration(worker.age_seconds), (worker) => worker.age_seconds],
    ],
  });
}
