// Asking before a command, giving it, and saying how it went.

import { post } from '../api.js';
import { h, redraw } from '../dom.js';
import { countOf } from '../format.js';
import { notice } from './elements.js';
import { clearErrors, toast } from './toasts.js';

/** @typedef {import('../dom.js').Child} Child */

const ERRORS_SHOWN = 3;
/** In milliseconds. */
const USUAL_WAIT = 3000;

/**
 * @typedef {object} Question
 * @property {string} title
 * @property {string} verb
 * @property {() => Child} body
 * @property {(fields: Record<string, string>) => Promise<unknown>} submit If it throws, the dialog stays and shows why.
 */

/** @type {(Question & {id: number, error: string, isBusy: boolean, end: (isDone: boolean) => void}) | null} */
let open = null;
let lastId = 0;
let closings = 0;

/**
 * For a question that takes time to prepare. It must not take the place of another, or come up on another page.
 * @returns {() => boolean} Whether no dialog has been opened since, and no page left.
 */
export function claimNextDialog() {
  const before = ++closings;
  return () => closings === before;
}

/** @param {Question} question @returns {Promise<boolean>} Whether it was submitted, and that has worked. */
export function ask(question) {
  closeDialog();
  clearErrors();
  return new Promise((end) => {
    open = { ...question, id: ++lastId, error: '', isBusy: false, end };
    redraw();
  });
}

/** @param {string} title @param {string} verb @param {Child[]} lines */
export const confirmed = (title, verb, ...lines) =>
  ask({ title, verb, body: () => lines.filter(Boolean).map((line) => h('p', {}, line)), submit: async () => {} });

export function closeDialog(isDone = false) {
  // The browser then gives the focus back to the button that opened it.
  document.querySelector('dialog')?.close();
  open?.end(isDone);
  open = null;
  closings++;
  redraw();
}

/** @param {SubmitEvent} event */
async function submit(event) {
  event.preventDefault();
  const own = open;
  if (!own || own.isBusy) return;
  const form = new FormData(/** @type {HTMLFormElement} */ (event.target));
  Object.assign(own, { isBusy: true, error: '' });
  redraw();
  try {
    await own.submit(Object.fromEntries([...form].map(([name, value]) => [name, String(value).trim()])));
    if (open === own) closeDialog(true);
  } catch (error) {
    Object.assign(own, { isBusy: false, error: /** @type {Error} */ (error).message });
    if (open !== own) toast('bad', own.error);
    redraw();
  }
}

/** The second half of a double click must not answer a question that the first has opened. @param {MouseEvent} event */
function ignoreDoubleClick(event) {
  if (event.detail > 1) event.preventDefault();
}

export function dialog() {
  if (!open) return [];
  const { id, title, verb, body, error, isBusy } = open;
  const oncreate = (/** @type {any} */ own) => own.dom.showModal();
  const onclose = () => open?.id === id && closeDialog();
  return [h('dialog.card', { key: id, 'aria-label': title, oncreate, onclose },
    h('form.stack', { onsubmit: submit },
      h('h2', {}, title),
      body(),
      error && h('div', { role: 'alert' }, notice('bad', '', error)),
      h('div.row', {},
        isBusy && h('span.muted', {}, 'Under way…'),
        h('button.end', { type: 'button', onclick: () => closeDialog() }, isBusy ? 'Close' : 'Cancel'),
        h('button.primary', { 'aria-disabled': String(isBusy), onclick: ignoreDoubleClick }, verb))))];
}

/** A dialog's input. It keeps what is typed. @param {string} label @param {Record<string, unknown>} attributes */
export const field = (label, attributes) => h('label', {}, label, h('input', attributes));

/** The answer lists the first few errors, each as `ID: WHY`. @param {any} answer @returns {string[]} */
function errorLines({ errors, error_count: total }) {
  if (total <= ERRORS_SHOWN) return errors;
  const causes = new Set(errors.map((/** @type {string} */ error) => error.replace(/^\S+ /, '')));
  return [`${countOf(total, 'job')} met an error, such as:`, ...[...causes].slice(0, ERRORS_SHOWN)];
}

/**
 * Gives a command, and says that it has worked. It throws if the command is refused.
 * @param {string} command @param {Record<string, string | number | boolean>} body
 * @param {(count: number) => string} [describe] For a command that counts.
 * @returns {Promise<boolean>} Whether all of it worked.
 */
export async function send(command, body, describe) {
  const answer = await post(command, body);
  const text = describe ? [describe(answer.count), ...errorLines(answer)].join('\n') : answer.message;
  toast(answer.error_count ? 'bad' : 'good', text);
  return !answer.error_count;
}

/**
 * The same outside a dialog. It ends once the page shows the effect.
 * @param {import('../dom.js').View} view @param {Parameters<typeof send>} parts
 */
export async function perform(view, ...parts) {
  clearErrors();
  const began = Date.now();
  const closeToast = toast('info', () => `Under way…${Date.now() > began + USUAL_WAIT ? ' It has been sent, and takes effect even if you leave.' : ''}`);
  const hasWorked = await send(...parts).catch((error) => {
    toast('bad', error.message);
    return false;
  });
  closeToast();
  await view.refresh();
  return hasWorked;
}
