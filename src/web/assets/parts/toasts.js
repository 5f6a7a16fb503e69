// Short messages about what an action has done.

import { h, redraw } from '../dom.js';

/** @typedef {{id: number, tone: string, body: () => import('../dom.js').Child, stays: boolean, endsAt: number}} Toast */

/** @type {Record<string, number>} In milliseconds. */
const LIFETIMES = { good: 6000, warn: 10_000, bad: 20_000 };

/** @type {Toast[]} */
let shown = [];
let lastId = 0;

/** @param {(toast: Toast) => boolean} isOver */
function remove(isOver) {
  shown = shown.filter((each) => !isOver(each));
  redraw();
}

/**
 * One with the tone `info` lasts until it is closed.
 * @param {string} tone @param {string | Toast['body']} body @param {boolean} [stays] Only its caller can close it.
 * @returns {() => void} Closes it.
 */
export function toast(tone, body, stays = false) {
  const id = ++lastId;
  // They would pile up over the page.
  if (tone !== 'bad' && tone !== 'info') shown = shown.filter((each) => each.tone !== tone);
  shown.push({ id, tone, body: typeof body === 'string' ? () => body : body, stays, endsAt: Date.now() + (LIFETIMES[tone] ?? Infinity) });
  redraw();
  return () => remove((each) => each.id === id);
}

export const refusePress = () => toast('warn', 'That button has changed since you aimed at it, so nothing was done. Look, and press again.');

/** For when their cause may be gone: at the next action, on another page, or when trouble has ended. */
export const clearErrors = () => remove((each) => each.tone === 'bad');

export function toasts() {
  const isBeingRead = document.querySelector('.toasts:is(:hover, :focus-within)');
  if (!isBeingRead) shown = shown.filter((each) => each.endsAt > Date.now());
  return h('div.toasts.stack', { role: 'status' }, shown.map(({ id, tone, body, stays }) => h(`div.notice.${tone}`, { key: id },
    h('div', {}, body()),
    !stays && h('button', { type: 'button', 'aria-label': 'Close', onclick: () => remove((each) => each.id === id) }, '×'))));
}
