// For the lists that the server reads a page at a time: their paging, their selection and their age.

import { go } from '../address.js';
import { isReadOnly } from '../api.js';
import { h, redraw } from '../dom.js';
import { time } from '../format.js';
import { button, empty, link } from './elements.js';

/** @typedef {import('../dom.js').View} View */

const PAGES_REMEMBERED = 20;

/** The address has the place where this page begins as `before`, and those of the pages before it as `earlier`. @param {View} view */
function pageBefore({ query }) {
  const earlier = query.get('earlier')?.split(' ') ?? [];
  const before = decodeURIComponent(earlier.pop() ?? '');
  return { ...Object.fromEntries(query), before, earlier: earlier.join(' ') };
}

/** @param {View} view @param {string} next */
function pageAfter({ query }, next) {
  const earlier = [...query.get('earlier')?.split(' ') ?? [], encodeURIComponent(query.get('before') ?? '')];
  return { ...Object.fromEntries(query), before: next, earlier: earlier.filter(Boolean).slice(-PAGES_REMEMBERED).join(' ') };
}

/** A page whose last row has gone gives way to the one before. @param {View} view @param {any[]} rows @param {string | null} next */
export function leaveIfEmptied(view, rows, next) {
  if (rows.length === 0 && !next && view.query.get('before')) go(view.page, pageBefore(view), 'replace');
}

/** @param {View} view @param {string | null} next @param {[back: string, onward: string]} labels */
export const pageLinks = (view, next, [back, onward]) => h('div.row.end', {},
  view.query.get('before') && link(view, view.page, pageBefore(view), `← ${back}`),
  next && link(view, view.page, pageAfter(view, next), `${onward} →`));

/** Says when an answer that does not renew itself was read. @param {View} view @param {import('../poll.js').Poll} poll */
export const refreshButton = (view, poll) => h('div.row', {},
  button(poll.error ? 'Try again' : 'Refresh', view.refresh),
  poll.value && h('span.muted', {}, poll.isAsking ? 'Reading…' : `As of ${time(new Date(poll.answeredAt).toISOString())}`));

/** In the place of an answer that has not come. @param {import('../poll.js').Poll} poll @param {string} what */
export function missing({ error }, what) {
  if (!error) return empty('Reading…');
  return empty([400, 403].includes(error.status) ? 'Change the search or the filters' : `The ${what} cannot be read`);
}

/** The rows that are ticked. It outlasts a refresh and a dialog, and covers only rows that are still shown. */
export class Selection {
  /** @type {Set<string>} */
  #ids = new Set();

  /** @param {any[]} rows @returns {string[]} */
  among(rows) {
    return rows.map((row) => row.id).filter((id) => this.#ids.has(id));
  }

  clear() {
    this.#ids.clear();
  }

  /** @param {any[]} rows Those that can be ticked. @returns {import('./table.js').Column[]} */
  columns(rows) {
    const box = (/** @type {string} */ label, /** @type {any[]} */ covered) => h('input', {
      type: 'checkbox',
      'aria-label': label,
      checked: covered.every((row) => this.#ids.has(row.id)),
      onchange: (/** @type {any} */ event) => {
        for (const row of covered) this.#ids[event.target.checked ? 'add' : 'delete'](row.id);
        redraw();
      },
    });
    const cell = (/** @type {any} */ row) => rows.includes(row) && box('Select', [row]);
    return isReadOnly() || rows.length === 0 ? [] : [[box('Select this page', rows), 'tick', cell]];
  }
}
