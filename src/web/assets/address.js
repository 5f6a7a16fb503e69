// The address holds the page, its app and its filters: `#failed?app=shop&search=timeout`.

/** @typedef {Record<string, string | null | undefined>} Query Empty values are left out. */

/** @param {Query} values @returns {Record<string, string>} */
export const given = (values) => Object.fromEntries(Object.entries(values).flatMap(([name, value]) => (value ? [[name, value]] : [])));

/** @param {string} page @param {Query} query */
export const hrefOf = (page, query) => `#${page}?${new URLSearchParams(given(query))}`.replace(/\?$/, '');

export function currentAddress() {
  const [page, ...query] = location.hash.slice(1).split('?');
  return { page, query: new URLSearchParams(query.join('?')) };
}

/**
 * Takes effect at once, so that no press can land on the page that is being left.
 * @param {string} page @param {Query} query @param {'push' | 'replace'} [how]
 */
export function go(page, query, how = 'push') {
  history[`${how}State`](null, '', hrefOf(page, query));
  dispatchEvent(new Event('hashchange'));
}
