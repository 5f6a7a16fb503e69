// The filters and the search of a list. They take effect through the address, so that a view can be shared.

import { given, go } from '../address.js';
import { h, redraw } from '../dom.js';
import { link } from './elements.js';

/** @typedef {import('../dom.js').View} View */

const FIELDS = {
  class: 'App\\Jobs\\*', queue: 'default', tag: 'order:7', error: 'Part of a message', since: '2h, or 2030-01-31', until: '2030-01-31T14:00Z',
};
const PAUSE_IN_TYPING = 300;

/** @type {Map<string, string>} What is typed and not yet in the address. */
const typed = new Map();
let searchTimer = 0;

export function forgetTyping() {
  typed.clear();
  clearTimeout(searchTimer);
}

/** @param {View} view @param {string} name */
const textOf = (view, name) => typed.get(name) ?? view.query.get(name) ?? '';

/** Whether the form shows other filters than those of the rows. @param {View} view */
export const isBeingEdited = (view) => [...typed].some(([name, text]) => text !== (view.query.get(name) ?? ''));

/** @param {URLSearchParams} query @param {Record<string, string>} [more] @returns {Record<string, string>} Those that have a value. */
export function filtersOf(query, more = {}) {
  const fields = [...Object.keys(FIELDS), 'search'].map((name) => [name, query.get(name)?.trim()]);
  return given({ ...Object.fromEntries(fields), ...more });
}

/** @param {Record<string, string>} filter @returns {string} Such as `class “Flaky” and search “timeout”`. */
export const describeFilter = (filter) => Object.entries(filter).map(([name, value]) => `${name} “${value}”`).join(' and ');

/** @param {View} view @param {import('../address.js').Query} address @param {import('../dom.js').Child} text @param {string} [style] */
export const jobsLink = (view, address, text, style) => link(view, 'jobs', address, text, style);

/** @param {View} view @param {string[]} tags @param {import('../address.js').Query} [address] */
export const tagLinks = (view, tags, address, page = 'jobs') =>
  h('div', {}, tags.map((tag) => link(view, page, { ...address, tag }, tag, 'tag')));

/** Goes to the first page of what is typed. @param {View} view @param {'push' | 'replace'} how */
function apply(view, how) {
  go(view.page, { ...Object.fromEntries(view.query), ...Object.fromEntries(typed), before: '', earlier: '' }, how);
}

/** @param {View} view @param {string} name @param {Record<string, unknown>} attributes @param {() => void} [onTyping] */
function input(view, name, attributes, onTyping) {
  const oninput = (/** @type {any} */ event) => {
    typed.set(name, event.target.value);
    onTyping?.();
    redraw();
  };
  return h('input', { name, value: textOf(view, name), autocomplete: 'off', oninput, ...attributes });
}

/**
 * It searches as one types, unless it is given `onSubmit`. That returns whether it has dealt with the text itself.
 * @param {View} view @param {string} placeholder @param {(text: string) => boolean} [onSubmit]
 */
export function searchBox(view, placeholder, onSubmit) {
  function onTyping() {
    clearTimeout(searchTimer);
    if (!onSubmit) searchTimer = setTimeout(() => apply(view, 'replace'), PAUSE_IN_TYPING);
  }
  function onsubmit(/** @type {Event} */ event) {
    event.preventDefault();
    if (!onSubmit?.(textOf(view, 'search').trim())) apply(view, onSubmit ? 'push' : 'replace');
  }
  return h('form.row', { role: 'search', onsubmit },
    input(view, 'search', { type: 'search', placeholder, 'aria-label': 'Search' }, onTyping),
    onSubmit && h('button', {}, 'Search'));
}

/** @param {View} view */
export function filterForm(view) {
  function onsubmit(/** @type {Event} */ event) {
    event.preventDefault();
    apply(view, 'push');
  }
  // A filter that is in force is never out of sight.
  const showIfSet = (/** @type {any} */ own) => { own.dom.open ||= Object.keys(FIELDS).some((name) => view.query.get(name)); };
  return h('details.filters', { oncreate: showIfSet, onupdate: showIfSet },
    h('summary.muted', {}, 'Filters'),
    h('form.row', { onsubmit },
      Object.entries(FIELDS).map(([name, placeholder]) => h('label', {}, name, input(view, name, { placeholder }))),
      h('button', {}, 'Apply')));
}
