// The page that steers an app. Its buttons stand above the tables whose rows come and go.

import { get } from '../api.js';
import { h } from '../dom.js';
import { count, countOf, duration } from '../format.js';
import { ask, confirmed, field, perform, send } from '../parts/actions.js';
import { card, control, pill } from '../parts/elements.js';
import { holdsCard } from '../parts/holds.js';
import { noticeList, noticesOf } from '../parts/notices.js';
import { queuesOf, queueTable } from '../parts/queue-table.js';
import { table } from '../parts/table.js';
import { FROM_MASTER, Poll } from '../poll.js';
import { CpuShares, workerTable } from './workers.js';

/** @typedef {import('../dom.js').View} View */

/** @param {View} view @param {any} pool @param {string} target */
async function scale(view, pool, target) {
  const workers = { type: 'number', min: 0, max: 10000, required: true };
  await ask({
    title: `Scale ${target}`,
    verb: 'Scale',
    body: () => [
      field('At least', { ...workers, name: 'min_workers', defaultValue: pool.min_workers }),
      field('At most', { ...workers, name: 'max_workers', defaultValue: pool.max_workers }),
      h('p.muted', {}, 'This lasts until the next reload. Running jobs finish.'),
    ],
    async submit(fields) {
      const [least, most] = [Number(fields.min_workers), Number(fields.max_workers)];
      if (least > most) throw new Error('“At least” must not be above “At most”.');
      await send('scale', { target, min_workers: least, max_workers: most });
    },
  });
  await view.refresh();
}

/** @param {View} view @param {any} pool */
function poolButtons(view, pool) {
  const target = `${view.app.name}/${pool.name}`;
  const own = pool.state === 'paused' ? ['Resume', 'resume'] : ['Pause', 'pause'];
  const [label, command] = pool.fleet_paused ? ['Resume everywhere', 'fleet-resume'] : own;
  return pool.state !== 'removed' && h('div.row', {},
    control(label, () => perform(view, command, { target }), 'toggle'),
    control('Scale', () => scale(view, pool, target)));
}

/** @param {View} view */
function poolTable(view) {
  const state = (/** @type {any} */ pool) =>
    (pool.state === 'running' && ((pool.outage && 'no broker') || (pool.maintenance && 'maintenance'))) || pool.state;
  function workers(/** @type {any} */ pool) {
    const range = pool.min_workers === pool.max_workers ? pool.max_workers : `${pool.min_workers} to ${pool.max_workers}`;
    return `${countOf(pool.workers.length, 'worker')} · size ${range}${pool.scaled ? ' (scaled)' : ''}`;
  }
  const exits = (/** @type {any} */ pool) => Object.entries(pool.exits).map(([reason, times]) => `${reason} ${count(times)}`).join(', ');
  return table({
    name: 'pools',
    rows: view.app.pools,
    key: (pool) => pool.name,
    words: (pool) => [pool.name, state(pool), pool.connection],
    columns: [
      ['Pool', 'wide', (pool) => [pool.name, h('small', {}, workers(pool))], (pool) => pool.name],
      ['State', '', (pool) => pill(state(pool)), state],
      ['Balance', 'minor', (pool) => pool.balance],
      ['Connection', 'minor', (pool) => pool.connection ?? '–', (pool) => pool.connection],
      ['Workers that left', 'minor.wraps', (pool) => h('span.muted', {}, exits(pool))],
      ['', 'actions', (pool) => poolButtons(view, pool)],
    ],
  });
}

/** @param {View} view @param {string} title @param {any[]} programs @param {string} prefix */
function programCard(view, title, programs, prefix) {
  const rows = programs.flatMap((program) => program.processes.map((/** @type {any} */ each) => ({ ...each, program })));
  const name = (/** @type {any} */ row) => row.program.name + (row.program.count > 1 ? ` ${row.instance}` : '');
  /** @param {string} label @param {string} command @param {any} row */
  const action = (label, command, row) => control(label, async () => {
    const target = prefix + row.program.name;
    const reach = row.program.count > 1 && `This takes all ${row.program.count} of its processes.`;
    if (command === 'start' || await confirmed(`${label} ${target}?`, label, reach)) await perform(view, command, { target });
  });
  function buttons(/** @type {any} */ row) {
    const isStopped = ['stopped', 'exited'].includes(row.state);
    return h('div.row', {}, !isStopped && action('Restart', 'restart', row), isStopped ? action('Start', 'start', row) : action('Stop', 'stop-program', row));
  }
  return rows.length > 0 && card(title, table({
    name: 'programs',
    rows,
    key: name,
    words: (row) => [name(row), row.state],
    columns: [
      ['Program', 'wraps', name, name],
      ['State', '', (row) => pill(row.state), (row) => row.state],
      ['Last exit', 'wide.minor', (row) => h('span.muted', {}, row.last_exit)],
      ['Starts', 'number.minor', (row) => count(row.starts), (row) => row.starts],
      ['Age', 'number.minor', (row) => duration(row.age_seconds), (row) => row.age_seconds],
      ['', 'actions', buttons],
    ],
  }));
}

/** @param {View} view */
function releaseCard(view) {
  const { app } = view;
  async function restart() {
    const effect = `New workers boot from ${app.directory}, and replace the old ones. Running jobs finish.`;
    if (await confirmed(`Restart ${app.name}?`, 'Restart', effect)) await perform(view, 'restart', { target: app.name });
  }
  async function rollBack() {
    const effect = `The workers return to ${app.previous_release}. The app's symlink stays as it is.`;
    if (await confirmed(`Roll ${app.name} back?`, 'Roll back', effect)) await perform(view, 'rollback', { target: app.name });
  }
  return card([
    h('h2', {}, `Generation ${app.generation}`),
    app.deploying && pill('deploying'),
    app.watch_seconds_left !== null && pill('watched'),
    h('code.muted.minor', {}, app.release),
    h('div.row.end', {}, app.previous_release && control('Roll back', rollBack), control('Restart', restart, 'primary')),
  ]);
}

/** @param {View} first @returns {import('../dom.js').Page} */
export function queues(first) {
  const figures = new Poll((signal) => get('figures', { target: first.app.name, window: first.window, series: 'no' }, signal), FROM_MASTER);
  const cpu = new CpuShares();
  return {
    polls: [figures],
    draw: (view) => [
      // The table of pools shows which are paused.
      noticeList(noticesOf(view.status, view.app.name).filter((each) => each.kind !== 'paused')),
      releaseCard(view),
      view.app.pools.length > 0 && card('Pools', poolTable(view)),
      programCard(view, 'Programs', view.app.programs, `${view.app.name}/`),
      programCard(view, 'Programs of the host', view.status.programs, ''),
      holdsCard(view),
      card('Queues', queueTable(queuesOf(view.app, figures.value?.apps[0]))),
      card('Workers', workerTable(view, cpu)),
    ],
  };
}
