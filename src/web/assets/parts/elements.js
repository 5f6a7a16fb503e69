// The small parts that every page uses.

import { hrefOf } from '../address.js';
import { isReadOnly } from '../api.js';
import { component, h, redraw } from '../dom.js';
import { refusePress } from './toasts.js';

/** @typedef {import('../dom.js').Child} Child */

/** Longer than a double click. */
const REST_AFTER_PRESS = 600;

/** @type {Record<string, string>} */
const TONES = {
  running: 'good', done: 'good', finished: 'good', deploy: 'good', fine: 'good',
  busy: 'info', booting: 'info', starting: 'info', deploying: 'info', scale: 'info',
  paused: 'warn', released: 'warn', stopping: 'warn', cancelled: 'warn', skipped: 'warn', alert: 'warn', unknown: 'warn', maintenance: 'warn', warning: 'warn',
  ready: 'info', held: 'warn', hold: 'warn', pause: 'warn', rate: 'info', max_running: 'info', watch: 'info', watched: 'info', breaker: 'bad', rollback: 'bad',
  failed: 'bad', failing: 'bad', died: 'bad', missed: 'bad', stuck: 'bad', kill: 'bad', problem: 'bad', silent: 'bad', error: 'bad', 'no broker': 'bad',
};

/** @param {string} state */
export const pill = (state) => h(`span.pill.${Object.hasOwn(TONES, state) ? TONES[state] : ''}`, {}, state);

/** @param {string} tone @param {string} lead @param {Child[]} body */
export const notice = (tone, lead, ...body) => h(`div.notice.${tone}`, {}, lead && h('b', {}, lead), ...body);

/** @param {string} title @param {string} [hint] */
export const empty = (title, hint) => h('div.empty', {}, h('b', {}, title), hint);

/** @param {Child} head @param {Child[]} body */
export const card = (head, ...body) =>
  h('section.card', {}, head && h('header.row', {}, typeof head === 'string' ? h('h2', {}, head) : head), ...body);

/** The keyboard can scroll it. @param {string} text */
export const textBlock = (text) => h('pre', { tabindex: 0 }, text);

/**
 * It names the app, so that it can be shared, and Back returns to the same one.
 * @param {{app: any}} view @param {string} page @param {import('../address.js').Query} query @param {Child} text @param {string} [style]
 */
export const link = (view, page, query, text, style = '') => h(`a.${style}`, { href: hrefOf(page, { app: view.app?.name, ...query }) }, text);

/** @typedef {{label: string, action: () => unknown, style: string, isOff: boolean}} ButtonProperties */

/** A key that is held down presses once. @param {KeyboardEvent} event */
function onkeydown(event) {
  if (event.repeat && event.key === 'Enter') event.preventDefault();
}

/** It is never `disabled`, since that would take the focus from it. */
const actionButton = component(() => {
  /** @type {Element | null} */
  let element = null;
  let isBusy = false;
  let lastLabel = '';
  /** Its label has changed under the pointer or the focus, and not through a press of its own. */
  let hasChanged = false;
  /** It has been pressed, so the next change of its label is no surprise. */
  let awaitsEffect = false;
  const oncreate = (/** @type {any} */ own) => { element = own.dom; };
  // A finger does not rest on a button, though the browser goes on saying that it hovers.
  const ontouchstart = () => { hasChanged = false; };

  return (/** @type {ButtonProperties} */ { label, action, style, isOff }) => {
    const isControl = style.includes('control');
    const isAimedAt = Boolean(element?.matches(':hover, :focus-visible'));
    hasChanged = isAimedAt && !isBusy && (hasChanged || (label !== lastLabel && !awaitsEffect));
    awaitsEffect &&= label === lastLabel && (isAimedAt || isBusy);
    lastLabel = label;

    async function onclick(/** @type {MouseEvent} */ event) {
      if (isBusy || isOff || (isControl && event.detail > 1)) return;
      isBusy = true;
      awaitsEffect = !hasChanged;
      const rest = new Promise((resolve) => { setTimeout(resolve, isControl ? REST_AFTER_PRESS : 0); });
      try {
        const done = isControl && hasChanged ? refusePress() : action();
        redraw();
        await Promise.all([done, rest]);
      } finally {
        isBusy = false;
        redraw();
      }
    }
    return h(`button.${style}`, { type: 'button', 'aria-disabled': String(isBusy || isOff), oncreate, onclick, onkeydown, ontouchstart }, label);
  };
});

/** @param {string} label @param {() => unknown} action @param {string} [style] */
export const button = (label, action, style = '', isOff = false) => actionButton({ label, action, style, isOff });

/** A button that changes something, which a read-only token does not get. @type {(...parts: Parameters<typeof button>) => Child} */
export const control = (label, action, style = '', isOff = false) => !isReadOnly() && button(label, action, `control.${style}`, isOff);

/** @param {Record<string, string>} choices Labels, by their values. @param {string} chosen @param {(value: string) => void} choose */
export const segments = (choices, chosen, choose) => h('div.segments', {}, Object.entries(choices).map(([value, label]) =>
  h('button', { type: 'button', 'aria-pressed': String(value === chosen), onclick: () => choose(value) }, label)));
