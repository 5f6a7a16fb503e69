import { h, link } from './dom.js';

const FIELDS = {
  class: 'App\\Jobs\\*', queue: 'default', tag: 'order:7', error: 'Part of a message', since: '2h, or 2030-01-31', until: '2030-01-31T14:00Z',
};

/** @param {[string, string | undefined][]} entries @returns {Record<string, string>} */
const withValues = (entries) => Object.fromEntries(entries.flatMap(([name, value]) => (value ? [[name, value]] : [])));

/**
 * The filters in a page's address, but for the search, and those of `more` that have a value.
 * @param {URLSearchParams} query @param {Record<string, string>} [more]
 */
export const filtersOf = (query, more = {}) =>
  withValues([...[...query].filter(([name]) => Object.hasOwn(FIELDS, name)), ...Object.entries(more)]);

/**
 * A link to the Jobs page. It names the app, so that it can be shared.
 * @param {import('./dom.js').View} view @param {Record<string, string | undefined>} address
 * @param {import('./dom.js').Child} text @param {string} [style]
 */
export const jobsLink = (view, address, text, style) => link('jobs', withValues(Object.entries({ app: view.app.name, ...address })), text, style);

/** @param {import('./dom.js').View} view @param {string[]} tags @param {Record<string, string>} [address] */
export const tagLinks = (view, tags, address) => h('div', {}, tags.map((tag) => jobsLink(view, { ...address, tag }, tag, 'tag')));

/**
 * Puts the filters in the address, so that a filtered view can be shared.
 * @param {string} page @param {URLSearchParams} query @param {HTMLInputElement} search
 * @param {Record<string, string>} [kept] The rest of the address.
 */
export function filterForm(page, query, search, kept = {}) {
  const inputs = Object.entries(FIELDS).map(([name, placeholder]) => h('input', { name, placeholder, value: query.get(name) ?? '' }));
  /** @param {Event} event */
  function onsubmit(event) {
    event.preventDefault();
    const entries = [...Object.entries(kept), ...inputs.map((input) => [input.name, input.value.trim()]), ['search', search.value]];
    location.hash = `${page}?${new URLSearchParams(entries.filter(([, value]) => value))}`;
  }
  return h('details.filters', { open: Object.keys(filtersOf(query)).length > 0 },
    h('summary.muted', {}, 'Filters'),
    h('form.row', { onsubmit }, inputs.map((input) => h('label', {}, input.name, input)), h('button', {}, 'Apply')));
}
