// Deleting, moving and restoring waiting jobs, and making delayed ones ready.

import { get, post } from '../api.js';
import { h, redraw } from '../dom.js';
import { count, countOf } from '../format.js';
import { ask, claimNextDialog, confirmed, field } from '../parts/actions.js';
import { button, control } from '../parts/elements.js';
import { describeFilter } from '../parts/filters.js';
import { clearErrors, toast } from '../parts/toasts.js';

/** @typedef {import('../dom.js').View} View */

const BETWEEN_PROGRESS_LOOKS = 500;

/** @type {Record<string, {verb: string, past: string, effect: string}>} */
const CHANGES = {
  delete: { verb: 'Delete', past: 'Deleted', effect: 'Their payloads are first saved on the host, so that they can be restored.' },
  move: { verb: 'Move', past: 'Moved', effect: 'They keep their order and their delays.' },
  'run-now': { verb: 'Run now', past: 'Made ready', effect: 'Their delay ends, and they wait for a worker like any other job.' },
  restore: { verb: 'Restore', past: 'Restored', effect: 'They go to the end of their queues.' },
};

/** @param {any} answer */
const consequences = (answer) => [
  answer.chains > 0 && `This breaks ${countOf(answer.chains, 'chain')}: ${countOf(answer.chained_jobs, 'job')} that would have followed will not run.`,
  answer.in_batches > 0 && `This takes ${countOf(answer.in_batches, 'job')} out of batches. A batch that then waits for no job finishes, and may run its callbacks.`,
  answer.unknown_class > 0 && `This release lacks the class of ${countOf(answer.unknown_class, 'job')}, so a unique lock that such a job may have is not freed.`,
  answer.unique > 0 && `${countOf(answer.unique, 'job')} with a unique lock, which a delete frees.`,
  answer.started_meanwhile > 0 && `${countOf(answer.started_meanwhile, 'job')} had already been taken by a worker.`,
  answer.restored_before > 0 && `${countOf(answer.restored_before, 'job')} had been restored before.`,
  answer.doubtful > 0 && `${countOf(answer.doubtful, 'job')} may have run already, because an earlier delete or restore was killed half-way.`,
  answer.stopped && 'Stopped before the end. The other jobs are untouched.',
  ...answer.notes, ...answer.problems ?? [], ...answer.errors,
].filter(Boolean);

/**
 * Shows its progress, and lets it be stopped. It throws if it fails.
 * @param {string} action @param {Record<string, string>} body @returns {Promise<any>}
 */
async function send(action, body) {
  const which = { target: body.target, token: crypto.getRandomValues(new Uint32Array(2)).join('') };
  let progress = 'Under way… ';
  // It may have ended by itself meanwhile.
  const stop = () => post('jobs-stop', which).catch(() => {});
  const closeToast = toast('info', () => [progress, button('Stop', stop)], true);
  const timer = setInterval(async () => {
    const report = await get('jobs-progress', which).catch(() => null);
    if (report?.seen) progress = `${countOf(report.count, 'job')} so far; ${count(report.seen)} of ${count(report.total)} looked at `;
    redraw();
  }, BETWEEN_PROGRESS_LOOKS);
  try {
    return await post(`jobs-${action}`, { ...body, ...which });
  } finally {
    clearInterval(timer);
    closeToast();
  }
}

/** @param {Record<string, string>} body */
function describeSelection(body) {
  const filter = Object.fromEntries(Object.entries(body).filter(([name]) => !['target', 'all', 'to'].includes(name)));
  if (!body.all) return '';
  return Object.keys(filter).length > 0 ? `All with ${describeFilter(filter)}` : 'All waiting jobs, with no filter';
}

/** @param {View} view @param {string} action @param {Record<string, string>} which */
const dryRun = (view, action, which) => send(action, { target: view.app.name, ...which, dry_run: 'true' });

/** @param {View} view @param {string} action @param {any} answer */
function report(view, action, answer) {
  const saved = action === 'delete' && answer.file;
  const text = [`${CHANGES[action].past} ${countOf(answer.count, 'job')}.`, ...consequences(answer), saved && `Saved in ${saved} `].filter(Boolean).join('\n');
  const undo = () => change(view, 'restore', { file: saved.split('/').pop() });
  // One that names a file stays until it is closed, even after an error.
  if (saved) toast('info', () => [text, button('Undo', undo)]);
  else toast(answer.error_count ? 'bad' : 'good', text);
}

/**
 * Counts the jobs, asks, and then changes them.
 * @param {View} view @param {string} action @param {Record<string, string>} which @param {any} [counted] The answer to a dry run.
 */
async function change(view, action, which, counted) {
  const { verb, effect } = CHANGES[action];
  const body = { target: view.app.name, ...which };
  clearErrors();
  try {
    const isStillWanted = claimNextDialog();
    const trial = counted ?? await dryRun(view, action, which);
    if (!isStillWanted()) {
      toast('warn', `Nothing was changed by “${verb}”, since you went on while it counted.`);
      return;
    }
    if (trial.count === 0 || trial.stopped) {
      toast(trial.error_count ? 'bad' : 'good', ['Nothing was changed.', ...consequences(trial)].join('\n'));
      return;
    }
    const queues = Object.entries(trial.queues).map(([name, jobs]) => `${name} (${count(jobs)})`).join(', ');
    const title = `${verb} ${countOf(trial.count, 'job')} of ${view.app.name}${which.to ? ` to ${which.to}` : ''}?`;
    if (!await confirmed(title, verb, describeSelection(body), `Queues: ${queues}`, ...consequences(trial), effect)) return;
    report(view, action, await send(action, { ...body, ...trial.times, ...(which.all && { at_most: String(trial.count) }) }));
  } catch (error) {
    toast('bad', /** @type {Error} */ (error).message);
  }
  await view.refresh();
}

/**
 * For a change that needs a name. A name that its dry run refuses leaves the dialog open.
 * @param {View} view @param {string} action @param {string} title @param {() => import('../dom.js').Child} body
 * @param {(fields: Record<string, string>) => Record<string, string>} whichOf
 */
async function askAndChange(view, action, title, body, whichOf) {
  let [which, counted] = [{}, null];
  async function submit(/** @type {Record<string, string>} */ fields) {
    which = whichOf(fields);
    counted = await dryRun(view, action, which);
  }
  if (await ask({ title, verb: 'Count them', body, submit })) await change(view, action, which, counted);
}

/** @param {View} view @param {Record<string, string>} which */
const move = (view, which) =>
  askAndChange(view, 'move', 'Move to which queue?', () => field('Queue', { name: 'to', required: true }), ({ to }) => ({ ...which, to }));

/** @param {View} view */
export function restoreDialog(view) {
  const body = () => [field('File', { name: 'file', required: true }), h('p.muted', {}, 'The timeline names the file in which each delete has saved its jobs.')];
  return askAndChange(view, 'restore', 'Restore deleted jobs', body, ({ file }) => ({ file: file.split('/').pop() ?? '' }));
}

/**
 * @param {View} view @param {Record<string, string>} which `ids`, or `all` with filters.
 * @param {string} label How the buttons name them. @param {boolean} mayBeDelayed @param {boolean} isOff
 */
export const changeButtons = (view, which, label, mayBeDelayed, isOff) => [
  mayBeDelayed && control(`Run ${label} now`.replace('  ', ' '), () => change(view, 'run-now', which), '', isOff),
  control(`Move ${label}`.trim(), () => move(view, which), '', isOff),
  control(`Delete ${label}`.trim(), () => change(view, 'delete', which), 'danger', isOff),
];
