import { get } from '../api.js';
import { charts } from '../charts.js';
import { card, empty, fill, h, link, notice } from '../dom.js';
import { count, duration, sum } from '../format.js';
import { holdsCard, rollbackNotice } from '../holds.js';
import { queueTable } from './queues.js';

/** @param {string} label @param {string} figure @param {string} note @param {string} [tone] */
const tile = (label, figure, note, tone = '') =>
  h('div.card.tile', {}, h('span.muted', {}, label), h(`b.${tone}`, {}, figure), h('small', {}, note));

/** @param {import('../dom.js').View} view */
function troubles({ app, status }) {
  const alerts = status.alerts.filter((/** @type {any} */ alert) => [null, app.name].includes(alert.app) && !['deploy_refused', 'rolled_back'].includes(alert.kind));
  return [
    app.refused && notice('bad', 'Deploy refused', `${app.refused.release}: ${app.refused.error}`),
    rollbackNotice(app),
    status.history_problem && notice('warn', 'Attempts are missing from the history', status.history_problem),
    app.fleet?.problem && notice('bad', app.name, app.fleet.problem),
    ...alerts.map((/** @type {any} */ alert) => notice('bad', `${alert.kind} · ${alert.subject}`, alert.message)),
    ...app.pools.flatMap((/** @type {any} */ pool) => [
      pool.state === 'paused' && notice('warn', pool.name, 'is paused, so no job starts'),
      ...pool.problems.map((/** @type {string} */ problem) => notice('warn', pool.name, problem)),
    ]),
  ];
}

/** @param {any[]} queues @param {any[]} pools @param {any} past @param {string} window */
function tiles(queues, pools, past, window) {
  // Two pools may serve one queue.
  const distinct = [...new Map(queues.map((queue) => [`${queue.connection} ${queue.name}`, queue])).values()];
  const oldest = queues.reduce((most, queue) => (queue.oldest_wait_seconds > (most?.oldest_wait_seconds ?? -1) && queue.waiting ? queue : most), null);
  const known = distinct.some((queue) => queue.waiting !== null);
  return [
    tile('Jobs a minute', count(past.per_minute), `${count(past.jobs.done)} done in ${window}`),
    tile('Ready', known ? count(sum(distinct, (queue) => queue.waiting)) : '–', known ? `${count(sum(distinct, (queue) => queue.delayed))} more delayed` : 'depth is not known'),
    tile('Oldest wait', oldest ? duration(oldest.oldest_wait_seconds, oldest.oldest_wait_estimated) : '–', oldest ? `in ${oldest.name}` : known ? 'nothing waits' : ''),
    tile('Workers', count(sum(pools, (pool) => pool.workers.length)), `${count(sum(queues, (queue) => queue.running))} busy, at most ${count(sum(pools, (pool) => pool.max_workers))}`),
    tile('Failed', count(past.jobs.failed), `and ${count(past.jobs.released + past.jobs.died)} to try again`, past.jobs.failed ? 'bad' : ''),
  ];
}

/** @param {import('../dom.js').View} first @returns {import('../dom.js').Page} */
export function overview(first) {
  const [problems, summary, list] = [h('div.stack'), h('div.tiles'), h('div')];
  const plots = charts(true);
  const queue = first.query.get('queue') ?? '';
  const scope = queue && h('div.row', {}, h('h2', {}, `Charts for ${queue}`), link('overview', {}, 'Show all queues'));
  return {
    nodes: [problems, summary, scope, plots.node, card('Queues', list)],
    leave: plots.leave,
    async update(view) {
      const figures = await get('figures', { target: view.app.name, window: view.window, queue });
      const queues = view.app.pools.flatMap((/** @type {any} */ pool) =>
        pool.queues.map((/** @type {any} */ each) => ({ ...each, pool: pool.name, connection: pool.connection })));
      fill(problems, troubles(view), view.app.holds.length > 0 && holdsCard(view));
      fill(summary, tiles(queues, view.app.pools, figures.apps[0], view.window));
      fill(list, queueTable(view, queues, figures.apps[0]) ?? empty('No queues', 'This app has only programs.'));
      plots.show(figures);
    },
  };
}
