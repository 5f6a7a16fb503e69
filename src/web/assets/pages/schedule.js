import { get } from '../api.js';
import { card, confirmed, control, empty, fill, h, link, notice, perform, pill, table } from '../dom.js';
import { countOf, duration, time } from '../format.js';

/** @param {any} task */
const expression = (task) =>
  [h('code', {}, task.expression), h('div.muted', {}, [task.repeat_seconds && `every ${task.repeat_seconds} s`, task.timezone].filter(Boolean).join(', '))];

/** @param {any} task */
const troubles = (task) => [
  task.missed && notice('bad', `${task.name} was missed`, task.missed),
  task.skips_in_a_row > 0 && notice('warn', `${task.name} was skipped`, `Its overlap mutex was held, ${countOf(task.skips_in_a_row, 'time')} in a row.`),
  task.last_run?.error && card(`${task.name} ${task.last_run.outcome} at ${time(task.last_run.started_at)}`,
    h('pre', {}, [task.last_run.error, task.last_run.output].filter(Boolean).join('\n\n'))),
];

/** @param {any} app */
const remarks = (app) => [
  !app.enabled && notice('info', 'Drover does not run this schedule', 'Set schedule: true for the app, in place of its cron line or its schedule:work program.'),
  app.other_host && notice('info', `${app.other_host} runs the tasks`, 'This is what it knew as the minute began.'),
  app.maintenance && notice('warn', 'The app is in maintenance mode', 'Only tasks with evenInMaintenanceMode() are due.'),
  app.problem && notice('bad', '', app.problem),
];

/** @returns {import('../dom.js').Page} */
export function schedule() {
  const body = h('div.stack');
  return {
    nodes: [body],
    async update({ app, refresh }) {
      const { apps, tasks } = await get('schedule', { target: app.name });
      const runNow = (/** @type {any} */ task) => control('Run now', async () => {
        if (!await confirmed(`Run ${task.name} now?`, 'Run', h('p.muted', {}, 'It runs on this host, whether or not it is due.'))) return;
        await perform('schedule-run', { target: app.name, task: task.name, wait: 'no' });
        refresh();
      });
      const history = (/** @type {any} */ task) => link('jobs', { app: app.name, state: 'ended', queue: '(schedule)', class: task.name }, task.name);
      fill(body, apps.flatMap(remarks), card(null, table([
        ['Task', 'wide', (task) => [history(task), task.command !== task.name && h('div.muted', {}, task.command)]],
        ['Expression', 'minor', expression],
        ['Last run', '', (task) => time(task.running_since ?? task.last_run?.started_at)],
        ['Duration', 'number.minor', (task) => duration(task.running_seconds ?? task.last_run?.seconds)],
        ['Outcome', '', (task) => (task.outcome ? pill(task.outcome) : '–')],
        ['Next run', '', (task) => time(task.next_run_at)],
        ['', '', runNow],
      ], tasks, empty('This app has no scheduled task'))), tasks.flatMap(troubles));
    },
  };
}
