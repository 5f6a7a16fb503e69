import { get } from '../api.js';
import { card, confirmed, control, fill, h, link, notice, perform, pill, table } from '../dom.js';
import { jobsLink } from '../filters.js';
import { count, duration, size } from '../format.js';
import { holdsCard, rollbackNotice } from '../holds.js';

/** @typedef {import('../dom.js').View} View */

/** @param {View} view @param {any[]} queues Each with its `pool`. @param {any} past */
export function queueTable(view, queues, past) {
  const history = new Map(past.queues.map((/** @type {any} */ each) => [`${each.pool} ${each.name}`, each]));
  const rows = queues.map((queue) => ({ ...queue, past: history.get(`${queue.pool} ${queue.name}`) }));
  return table([
    ['Queue', '', (row) => [row.name.includes('*') ? row.name : link('overview', { queue: row.name }, row.name), ' ', row.paused && pill('paused')]],
    ['Ready', 'number', (row) => jobsLink(view, { queue: row.name, state: 'ready' }, count(row.waiting) + (row.waiting_capped ? '+' : ''))],
    ['Oldest', 'number', (row) => duration(row.oldest_wait_seconds, row.oldest_wait_estimated)],
    ['Delayed', 'number.minor', (row) => jobsLink(view, { queue: row.name, state: 'delayed' }, count(row.delayed))],
    ['Held', 'number.minor', (row) => count(row.held)],
    ['Running', 'number', (row) => jobsLink(view, { queue: row.name, state: 'running' }, count(row.running))],
    ['A minute', 'number.minor', (row) => count(row.past?.per_minute ?? 0)],
    ['Failed', 'number.minor', (row) => h(`span.${row.past?.jobs.failed ? 'bad' : ''}`, {}, count(row.past?.jobs.failed ?? 0))],
    ['Wait p95', 'number.minor', (row) => duration(row.past?.wait_seconds.p95, row.past?.wait_estimated)],
    ['Run p95', 'number.minor', (row) => duration(row.past?.run_seconds.p95)],
  ], rows);
}

/** @param {View} view @param {string} command @param {Record<string, string | number | boolean>} body */
const steer = (view, command, body) => perform(command, body).then(view.refresh);

/** @param {View} view @param {any} pool @param {string} target */
async function scale(view, pool, target) {
  const [least, most] = [pool.min_workers, pool.max_workers].map((value) => h('input', { type: 'number', min: 0, max: 10000, required: true, value }));
  if (await confirmed(`Scale ${target}`, 'Scale', h('label', {}, 'At least', least), h('label', {}, 'At most', most),
    h('p.muted', {}, 'This lasts until the next reload. Running jobs finish.'))) {
    await steer(view, 'scale', { target, min_workers: least.value, max_workers: most.value });
  }
}

/** @param {View} view @param {any} pool @param {any} past @param {(worker: any) => string} cpuOf */
function poolCard(view, pool, past, cpuOf) {
  const target = `${view.app.name}/${pool.name}`;
  const paused = pool.state === 'paused';
  const exits = Object.entries(pool.exits).map(([reason, times]) => `${reason} ${count(times)}`).join(', ');
  const range = pool.min_workers === pool.max_workers ? pool.max_workers : `${pool.min_workers} to ${pool.max_workers}`;
  return card([
    h('h2', {}, pool.name),
    pill(pool.state),
    h('span.muted', {}, [`${pool.workers.length} of ${range} workers${pool.scaled ? ' (scaled)' : ''}`, pool.balance, pool.connection].filter(Boolean).join(' · ')),
    h('div.row.end', {},
      control(pool.fleet_paused ? 'Resume everywhere' : paused ? 'Resume' : 'Pause', () => steer(view, pool.fleet_paused ? 'fleet-resume' : paused ? 'resume' : 'pause', { target })),
      control('Scale', () => scale(view, pool, target))),
  ],
  h('div.stack', {}, pool.problems.map((/** @type {string} */ problem) => notice('warn', '', problem)), exits && h('span.muted', {}, `Exits: ${exits}`)),
  queueTable(view, pool.queues.map((/** @type {any} */ queue) => ({ ...queue, pool: pool.name })), past),
  table([
    ['Worker', '', (worker) => worker.pid ?? '–'],
    ['State', '', (worker) => [pill(worker.state), worker.leaving && h('span.muted', {}, ` leaving: ${worker.leaving}`)]],
    ['Job', 'wide', ({ job, queue }) => (job ? [jobsLink(view, { id: job.id }, job.name), h('small', {}, `${job.queue} · ${duration(job.seconds)} · attempt ${job.attempt}`)] : h('span.muted', {}, queue && `waits for one in ${queue}`))],
    ['CPU', 'number.minor', cpuOf],
    ['Memory', 'number.minor', (worker) => size((worker.job ?? worker).memory_bytes)],
    ['Jobs', 'number.minor', (worker) => count(worker.jobs)],
    ['Age', 'number.minor', (worker) => duration(worker.age_seconds)],
  ], pool.workers));
}

/** @param {View} view @param {string} title @param {any[]} programs @param {string} prefix */
function programCard(view, title, programs, prefix) {
  const rows = programs.flatMap((program) => program.processes.map((/** @type {any} */ each) => ({ ...each, program })));
  /** @param {string} label @param {string} command @param {any} row */
  const action = (label, command, row) => control(label, async () => {
    const target = prefix + row.program.name;
    if (command === 'start' || await confirmed(`${label} ${target}?`, label)) await steer(view, command, { target });
  });
  return rows.length > 0 && card(title, table([
    ['Program', '', (row) => row.program.name + (row.program.count > 1 ? ` ${row.instance}` : '')],
    ['State', '', (row) => pill(row.state)],
    ['Last exit', 'wide.minor', (row) => h('span.muted', {}, row.last_exit)],
    ['Starts', 'number.minor', (row) => count(row.starts)],
    ['Age', 'number.minor', (row) => duration(row.age_seconds)],
    ['', '', (row) => h('div.row', {}, ['stopped', 'exited'].includes(row.state)
      ? action('Start', 'start', row)
      : [action('Restart', 'restart', row), action('Stop', 'stop-program', row)])],
  ], rows));
}

/** @param {View} view */
function releaseCard(view) {
  const { app } = view;
  const restart = async () => {
    const text = h('p.muted', {}, `New workers boot from ${app.directory}, and replace the old ones. Running jobs finish.`);
    if (await confirmed(`Restart ${app.name}?`, 'Restart', text)) await steer(view, 'restart', { target: app.name });
  };
  const rollBack = async () => {
    const text = h('p.muted', {}, `The workers return to ${app.previous_release}. The app's symlink stays as it is.`);
    if (await confirmed(`Roll ${app.name} back?`, 'Roll back', text)) await steer(view, 'rollback', { target: app.name });
  };
  return card([
    h('h2', {}, `Generation ${app.generation}`),
    app.deploying && pill('deploying'),
    app.watch_seconds_left !== null && pill('watched'),
    h('code.muted.minor', {}, app.release),
    h('div.row.end', {}, app.previous_release && control('Roll back', rollBack), control('Restart', restart, 'primary')),
  ], (app.refused || app.rollback) && h('div.stack', {}, app.refused && notice('bad', 'Deploy refused', app.refused.error), rollbackNotice(app)));
}

/** @returns {import('../dom.js').Page} */
export function queues() {
  const body = h('div.stack');
  let before = { at: 0, cpu: new Map() };
  return {
    nodes: [body],
    async update(view) {
      const { apps: [past] } = await get('figures', { target: view.app.name, window: view.window });
      const now = { at: view.status.uptime_seconds, cpu: new Map() };
      const cpuOf = (/** @type {any} */ worker) => {
        now.cpu.set(worker.pid, worker.cpu_seconds);
        const share = (worker.cpu_seconds - before.cpu.get(worker.pid)) / (now.at - before.at);
        return share >= 0 ? `${Math.round(100 * share)}%` : '–';
      };
      fill(body, releaseCard(view), holdsCard(view), view.app.pools.map((/** @type {any} */ pool) => poolCard(view, pool, past, cpuOf)),
        programCard(view, 'Programs', view.app.programs, `${view.app.name}/`), programCard(view, 'Programs of the host', view.status.programs, ''));
      before = now;
    },
  };
}
