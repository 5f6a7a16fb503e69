import { h } from './dom.js';

const FIELDS = {
  class: 'App\\Jobs\\*', queue: 'default', tag: 'order:7', error: 'Part of a message', since: '2h, or 2030-01-31', until: '2030-01-31T14:00Z',
};

/** The filters in a page's address, but for the search. @param {URLSearchParams} query @returns {Record<string, string>} */
export const filtersOf = (query) => Object.fromEntries([...query].filter(([name, value]) => Object.hasOwn(FIELDS, name) && value));

/**
 * Puts the filters in the address, so that a filtered view can be shared.
 * @param {string} page @param {URLSearchParams} query @param {HTMLInputElement} search
 */
export function filterForm(page, query, search) {
  const inputs = Object.entries(FIELDS).map(([name, placeholder]) => h('input', { name, placeholder, value: query.get(name) ?? '' }));
  /** @param {Event} event */
  function onsubmit(event) {
    event.preventDefault();
    const entries = [...inputs.map((input) => [input.name, input.value.trim()]), ['search', search.value]];
    location.hash = `${page}?${new URLSearchParams(entries.filter(([, value]) => value))}`;
  }
  return h('details.filters', { open: Object.keys(filtersOf(query)).length > 0 },
    h('summary.muted', {}, 'Filters'),
    h('form.row', { onsubmit }, inputs.map((input) => h('label', {}, input.name, input)), h('button', {}, 'Apply')));
}
