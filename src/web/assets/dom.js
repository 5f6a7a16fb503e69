// Pages are built from nodes and never from HTML, so that an app's text stays text.

import { isReadOnly, post } from './api.js';

/** @typedef {Node | string | number | null | undefined | false} Part */
/** @typedef {Part | Part[]} Child */
/**
 * What a page is given.
 * @typedef {{app: any, status: any, window: string, query: URLSearchParams, refresh: () => void}} View
 */
/**
 * `update` is called at once, and then every other second unless the page is `still`.
 * @typedef {{nodes: Child[], update: (view: View) => Promise<void>, still?: boolean, leave?: () => void}} Page
 */

/** @param {Child[]} children */
const nodesOf = (children) =>
  children.flat().filter((child) => child || child === 0).map((child) => (child instanceof Node ? child : String(child)));

/**
 * @param {string} name A tag, with any classes after dots.
 * @param {Record<string, unknown>} [properties]
 * @param {Child[]} children
 * @returns {any}
 */
export function h(name, properties = {}, ...children) {
  const [tag, ...classes] = name.split('.');
  const element = Object.assign(document.createElement(tag), properties);
  element.classList.add(...classes.filter(Boolean));
  element.append(...nodesOf(children));
  return element;
}

let pressing = false;
for (const type of ['pointerdown', 'pointerup', 'pointercancel']) {
  addEventListener(type, (event) => { pressing = type === 'pointerdown' && /** @type {PointerEvent} */ (event).button === 0; });
}

/**
 * Replaces what an element holds, and keeps scrolling and focus. It waits while a click or a selection is under way.
 * @param {HTMLElement} parent @param {Child[]} children
 */
export function fill(parent, ...children) {
  const selection = getSelection();
  if (pressing && parent.matches(':hover')) return;
  if (selection && !selection.isCollapsed && parent.contains(selection.anchorNode)) return;
  const controls = () => [...parent.querySelectorAll('a, button, input')];
  const focused = controls().findIndex((control) => control === document.activeElement);
  const label = document.activeElement?.textContent;
  const scrolled = [...parent.querySelectorAll('.scroll')].map((box) => box.scrollLeft);
  parent.replaceChildren(...nodesOf(children));
  parent.querySelectorAll('.scroll').forEach((box, i) => { box.scrollLeft = scrolled[i] ?? 0; });
  const successor = controls()[focused];
  if (successor instanceof HTMLElement && successor.textContent === label) successor.focus({ preventScroll: true });
}

/** @type {Record<string, string>} */
const tones = {
  running: 'good', done: 'good', finished: 'good', deploy: 'good',
  busy: 'info', booting: 'info', starting: 'info', deploying: 'info', scale: 'info',
  paused: 'warn', released: 'warn', stopping: 'warn', cancelled: 'warn', skipped: 'warn', alert: 'warn',
  ready: 'info', held: 'warn', hold: 'warn', pause: 'warn', rate: 'info', max_running: 'info', watch: 'info', watched: 'info', breaker: 'bad', rollback: 'bad',
  failed: 'bad', failing: 'bad', died: 'bad', missed: 'bad', stuck: 'bad', kill: 'bad', problem: 'bad', silent: 'bad',
};

/** @param {string} state */
export const pill = (state) => h(`span.pill.${tones[state] ?? ''}`, {}, state);

/** @param {string} tone @param {string} lead @param {string} text */
export const notice = (tone, lead, text) => h(`div.notice.${tone}`, {}, lead && h('b', {}, lead), text);

/** @param {string} title @param {string} [hint] */
export const empty = (title, hint) => h('div.empty', {}, h('b', {}, title), hint);

/** @param {Child} head @param {Child[]} body */
export const card = (head, ...body) =>
  h('section.card', {}, head && h('header.row', {}, typeof head === 'string' ? h('h2', {}, head) : head), ...body);

/** @param {string} page @param {Record<string, string>} query @param {Child} text @param {string} [style] */
export const link = (page, query, text, style = '') => h(`a.${style}`, { href: `#${page}?${new URLSearchParams(query)}` }, text);

/**
 * @param {[Child, string, (row: any) => Child][]} columns Each is a heading, its classes, and a cell.
 * @param {any[]} rows
 * @param {Node} [otherwise] For no rows.
 */
export function table(columns, rows, otherwise) {
  const shown = rows.slice(0, 300);
  return rows.length === 0 ? otherwise : h('div.scroll', {},
    h('table', {},
      h('thead', {}, h('tr', {}, columns.map(([heading, style]) => h(`th.${style}`, {}, heading)))),
      h('tbody', {}, shown.map((row) => h('tr', {}, columns.map(([, style, cell]) => h(`td.${style}`, {}, cell(row))))))),
    rows.length > shown.length && h('p.empty', {}, `and ${rows.length - shown.length} more`));
}

/** @param {string} placeholder @param {View} view @param {() => void} onChange */
export function searchBox(placeholder, view, onChange) {
  let timer = 0;
  const oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(onChange, 300);
  };
  return h('input', { type: 'search', placeholder, ariaLabel: 'Search', value: view.query.get('search') ?? '', oninput });
}

export const toasts = h('div.toasts.stack', { role: 'status' });

/** An error stays until it is clicked. @param {string} tone @param {string} text */
export function toast(tone, text) {
  const shown = toasts.appendChild(notice(tone, '', text));
  shown.onclick = () => shown.remove();
  if (tone === 'good') setTimeout(() => shown.remove(), 6000);
  return shown;
}

/** @param {string} title @param {string} verb @param {Child[]} body @returns {Promise<boolean>} */
export function confirmed(title, verb, ...body) {
  const dialog = h('dialog.card', {}, h('form.stack', { method: 'dialog' }, h('h2', {}, title), ...body,
    h('div.row', {},
      h('button.end', { type: 'button', onclick: () => dialog.close() }, 'Cancel'),
      h('button.primary', { value: 'yes' }, verb))));
  document.body.appendChild(dialog).showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === 'yes');
    };
  });
}

/**
 * Gives a command, and shows how it went. Returns whether all of it worked.
 * @param {string} command @param {Record<string, string | number | boolean>} body
 * @param {(count: number) => string} [describe] For a command that counts.
 */
export async function perform(command, body, describe) {
  const waiting = toast('info', 'Under way…');
  try {
    const answer = await post(command, body);
    toast(answer.error_count ? 'bad' : 'good', describe ? [describe(answer.count), ...answer.errors].join('\n') : answer.message);
    return !answer.error_count;
  } catch (error) {
    toast('bad', /** @type {Error} */ (error).message);
    return false;
  } finally {
    waiting.remove();
  }
}

/** @param {string} label @param {() => unknown} action @param {string} [style] */
export function button(label, action, style = '') {
  const element = h(`button.${style}`, { type: 'button' }, label);
  element.onclick = async () => {
    element.disabled = true;
    await action();
    element.disabled = false;
  };
  return element;
}

/** A button that changes something, which a read-only token does not get. @type {(...parts: Parameters<typeof button>) => Part} */
export const control = (...parts) => !isReadOnly() && button(...parts);
