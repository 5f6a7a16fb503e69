import { get } from '../api.js';
import { h } from '../dom.js';
import { countOf, duration, time } from '../format.js';
import { confirmed, perform } from '../parts/actions.js';
import { card, control, empty, notice, pill, textBlock } from '../parts/elements.js';
import { jobsLink } from '../parts/filters.js';
import { missing } from '../parts/lists.js';
import { table, worstFirst } from '../parts/table.js';
import { FROM_APP, LIVE, Poll } from '../poll.js';

/** @typedef {import('../dom.js').View} View */

/** @param {any} task */
const expression = (task) =>
  [h('code', {}, task.expression), h('div.muted', {}, [task.repeat_seconds && `every ${task.repeat_seconds} s`, task.timezone].filter(Boolean).join(', '))];

/** @param {any} task */
const troubles = (task) => [
  task.missed && notice('bad', `${task.name} was missed`, task.missed),
  task.skips_in_a_row > 0 && notice('warn', `${task.name} was skipped`, `Its overlap mutex was held, ${countOf(task.skips_in_a_row, 'time')} in a row.`),
  task.last_run?.error && card(`${task.name} ${task.last_run.outcome} at ${time(task.last_run.started_at)}`,
    textBlock([task.last_run.error, task.last_run.output].filter(Boolean).join('\n\n'))),
];

/** @param {any} app */
const remarks = (app) => [
  !app.enabled && notice('info', 'Drover does not run this schedule', 'Set schedule: true for the app, in place of its cron line or its schedule:work program.'),
  app.other_host && notice('info', `${app.other_host} runs the tasks`, 'These are its results as of the start of this minute.'),
  app.maintenance && notice('warn', 'The app is in maintenance mode', 'Only tasks with evenInMaintenanceMode() are due.'),
  app.problem && notice('bad', '', app.problem),
];

/** @param {View} view @param {any} task */
async function runNow(view, task) {
  if (!await confirmed(`Run ${task.name} of ${view.app.name} now?`, 'Run', 'It runs on this host, whether or not it is due.')) return;
  await perform(view, 'schedule-run', { target: view.app.name, task: task.name, wait: 'no' });
}

/** @param {View} view @param {any} answer */
function taskTable(view, { apps, tasks }) {
  const name = (/** @type {any} */ task) =>
    [jobsLink(view, { state: 'ended', queue: '(schedule)', class: task.name }, task.name), task.command !== task.name && h('small', {}, task.command)];
  const began = (/** @type {any} */ task) => task.running_since ?? task.last_run?.started_at;
  const seconds = (/** @type {any} */ task) => task.running_seconds ?? task.last_run?.seconds;
  return table({
    name: 'tasks',
    rows: worstFirst(tasks, (task) => [Number(Boolean(task.missed || task.last_run?.error)), task.skips_in_a_row]),
    key: (task) => task.name,
    words: (task) => [task.name, task.command, task.outcome],
    otherwise: empty(apps[0]?.problem ? 'The tasks are not known' : 'This app has no scheduled task'),
    columns: [
      ['Task', 'wide', name, (task) => task.name],
      ['Expression', 'minor', expression],
      ['Last run', 'minor', (task) => time(began(task)), began],
      ['Duration', 'number.minor', (task) => duration(seconds(task)), seconds],
      ['Outcome', '', (task) => (task.outcome ? pill(task.outcome) : '–'), (task) => task.outcome],
      ['Next run', 'minor', (task) => time(task.next_run_at), (task) => task.next_run_at],
      ['', 'actions', (task) => control('Run now', () => runNow(view, task))],
    ],
  });
}

/** @param {View} first @returns {import('../dom.js').Page} */
export function schedule(first) {
  const poll = new Poll((signal) => get('schedule', { target: first.app.name }, signal), { ...FROM_APP, every: LIVE });
  return {
    polls: [poll],
    draw: (view) => (poll.value
      ? [poll.value.apps.map(remarks), card(null, taskTable(view, poll.value)), poll.value.tasks.map(troubles)]
      : card(null, missing(poll, 'tasks'))),
  };
}
