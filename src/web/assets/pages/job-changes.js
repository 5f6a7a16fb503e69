// Deleting, moving and restoring waiting jobs, and making delayed ones ready.

import { get, post } from '../api.js';
import { button, confirmed, control, h, toast } from '../dom.js';
import { count, countOf } from '../format.js';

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
  answer.chains > 0 && `This cuts ${countOf(answer.chains, 'chain')}: ${countOf(answer.chained_jobs, 'job')} that would have followed will not run.`,
  answer.in_batches > 0 && `This takes ${countOf(answer.in_batches, 'job')} out of batches. A batch that then waits for no job finishes, and may run its callbacks.`,
  answer.unknown_class > 0 && `This release lacks the class of ${countOf(answer.unknown_class, 'job')}, so a unique lock that such a job may have is not freed.`,
  answer.unique > 0 && `${countOf(answer.unique, 'job')} with a unique lock, which a delete frees.`,
  answer.started_meanwhile > 0 && `${countOf(answer.started_meanwhile, 'job')} had left for a worker first.`,
  answer.restored_before > 0 && `${countOf(answer.restored_before, 'job')} had been restored before.`,
  answer.doubtful > 0 && `${countOf(answer.doubtful, 'job')} may also have run already.`,
  answer.stopped && 'Stopped before the end. The other jobs are untouched.',
  ...answer.notes, ...answer.problems ?? [], ...answer.errors,
].filter(Boolean);

/**
 * Shows its progress, and lets it be stopped. Gives null if it fails.
 * @param {string} action @param {Record<string, string>} body @returns {Promise<any>}
 */
async function send(action, body) {
  const which = { target: body.target, token: crypto.getRandomValues(new Uint32Array(2)).join('') };
  const progress = h('span', {}, 'Under way… ');
  const waiting = toast('info', '');
  waiting.onclick = null;
  waiting.append(progress, button('Stop', () => post('jobs-stop', which)));
  const timer = setInterval(async () => {
    const report = await get('jobs-progress', which).catch(() => null);
    if (report?.seen) progress.textContent = `${countOf(report.count, 'job')} so far; ${count(report.seen)} of ${count(report.total)} looked at `;
  }, BETWEEN_PROGRESS_LOOKS);
  try {
    return await post(`jobs-${action}`, { ...body, ...which });
  } catch (error) {
    toast('bad', /** @type {Error} */ (error).message);
    return null;
  } finally {
    clearInterval(timer);
    waiting.remove();
  }
}

/** @param {Record<string, string>} body */
function describeSelection(body) {
  const filters = Object.entries(body).filter(([name]) => !['target', 'all', 'ids', 'to', 'file'].includes(name));
  if (!body.all) return '';
  return filters.length > 0 ? `All with ${filters.map(([name, value]) => `${name} ${value}`).join(' and ')}` : 'All waiting jobs, with no filter';
}

/** Counts the jobs, asks, and then changes them. @param {View} view @param {string} action @param {Record<string, string>} which */
async function change(view, action, which) {
  const { verb, past, effect } = CHANGES[action];
  const body = { target: view.app.name, ...which };
  const trial = await send(action, { ...body, dry_run: 'true' });
  if (!trial) return;
  if (trial.count === 0 || trial.stopped) {
    toast(trial.error_count ? 'bad' : 'good', ['Nothing was changed.', ...consequences(trial)].join('\n'));
    return;
  }
  const queues = Object.entries(trial.queues).map(([name, jobs]) => `${name} (${count(jobs)})`).join(', ');
  const lines = [describeSelection(body), `Queues: ${queues}`, ...consequences(trial)].filter(Boolean).map((line) => h('p', {}, line));
  const title = `${verb} ${countOf(trial.count, 'job')} of ${view.app.name}${which.to ? ` to ${which.to}` : ''}?`;
  if (!await confirmed(title, verb, lines, h('p.muted', {}, effect))) return;
  const answer = await send(action, { ...body, ...trial.times });
  if (answer) {
    const saved = action === 'delete' && answer.file;
    const shown = toast(answer.error_count ? 'bad' : saved ? 'info' : 'good',
      [`${past} ${countOf(answer.count, 'job')}.`, ...consequences(answer), saved && `Saved in ${saved} `].filter(Boolean).join('\n'));
    if (saved) shown.append(button('Undo', () => change(view, 'restore', { file: saved.split('/').pop() })));
  }
  view.refresh();
}

/** @param {View} view @param {Record<string, string>} which */
async function move(view, which) {
  const to = h('input', { name: 'to', required: true });
  if (await confirmed('Move to which queue?', 'Count them', h('label', {}, 'Queue', to))) await change(view, 'move', { ...which, to: to.value.trim() });
}

/** @param {View} view */
export async function restoreDialog(view) {
  const file = h('input', { name: 'file', required: true });
  const hint = h('p.muted', {}, 'The timeline names the file in which each delete has saved its jobs.');
  if (await confirmed('Restore deleted jobs', 'Count them', h('label', {}, 'File', file), hint)) {
    await change(view, 'restore', { file: file.value.trim().split('/').pop() });
  }
}

/**
 * @param {View} view @param {Record<string, string>} which `ids`, or `all` with filters.
 * @param {string} label How the buttons name them. @param {boolean} mayBeDelayed
 */
export const changeButtons = (view, which, label, mayBeDelayed) => [
  mayBeDelayed && control(`Run ${label} now`.replace('  ', ' '), () => change(view, 'run-now', which)),
  control(`Move ${label}`.trim(), () => move(view, which)),
  control(`Delete ${label}`.trim(), () => change(view, 'delete', which), 'danger'),
];
