// A table that sorts, filters and pages the rows that it is given.

import { component, h, redraw } from '../dom.js';
import { count } from '../format.js';
import { button, empty } from './elements.js';

/** @typedef {import('../dom.js').Child} Child */
/** @typedef {string | number | null | undefined} Value */
/** @typedef {[heading: Child, classes: string, cell: (row: any) => Child, sortBy?: (row: any) => Value]} Column */

/**
 * @typedef {object} Table
 * @property {string} name What its rows are, such as "queues".
 * @property {Column[]} columns
 * @property {any[]} rows In the order in which they are shown at first.
 * @property {(row: any) => unknown} key What a row is about, so that it keeps its element as others come and go.
 * @property {(row: any) => Value[]} [words] What the filter looks at.
 * @property {Child} [otherwise] For no rows.
 * @property {number} [pageSize]
 * @property {boolean} [isPart] The server has further rows, which a sort does not reach.
 */

const PAGE_SIZE = 25;
const ROWS_WITHOUT_FILTER = 10;
const { compare } = new Intl.Collator('en', { numeric: true });

/** What is not known comes last, in either direction. @param {Value} one @param {Value} other @param {number} direction */
function order(one, other, direction) {
  const isUnknown = (/** @type {Value} */ value) => Number(value === null || value === undefined);
  if (isUnknown(one) || isUnknown(other)) return isUnknown(one) - isUnknown(other);
  return direction * (typeof one === 'number' ? one - Number(other) : compare(String(one), String(other)));
}

/** Rows with the same key are numbered. @param {Table} table */
function withKeys({ rows, key }) {
  const seen = new Map();
  return rows.map((row) => {
    const name = JSON.stringify(key(row));
    seen.set(name, (seen.get(name) ?? 0) + 1);
    return { row, key: `${name} ${seen.get(name)}` };
  });
}

const sortableTable = component(() => {
  /** @type {{heading: Child, direction: number} | null} */
  let sort = null;
  let filter = '';
  let page = 0;
  /** @type {Map<string, number>} Each row's place at the last drawing. */
  let places = new Map();
  /** @type {Element | null} */
  let body = null;

  /** @param {() => void} change */
  const onChange = (change) => {
    change();
    places = new Map();
    redraw();
  };

  /** @param {Table} table */
  function arrange(table) {
    const words = filter.toLowerCase().split(' ');
    const rows = withKeys(table).filter(({ row }) => {
      const text = filter && table.words?.(row).join('\n').toLowerCase();
      return words.every((word) => text?.includes(word));
    });
    const sortBy = table.columns.find(([heading]) => heading === sort?.heading)?.[3];
    if (sortBy) rows.sort((one, other) => order(sortBy(one.row), sortBy(other.row), sort?.direction ?? 1));
    // Rows keep their order while the pointer or the keyboard is among them.
    const isInUse = body?.matches(':hover') || body?.querySelector(':focus-visible');
    const placeOf = (/** @type {{key: string}} */ { key }) => places.get(key) ?? places.size;
    const shown = isInUse ? rows.toSorted((one, other) => placeOf(one) - placeOf(other)) : rows;
    places = new Map(shown.map(({ key }, place) => [key, place]));
    return { rows: shown, isHeld: shown.some((each, place) => each !== rows[place]) };
  }

  /** @param {Column} column */
  function header([heading, classes, , sortBy]) {
    if (!sortBy) return h(`th.${classes}`, { scope: 'col' }, heading);
    const direction = sort?.heading === heading ? sort?.direction : undefined;
    const first = classes.includes('number') ? -1 : 1;
    const next = direction === -first ? null : { heading, direction: direction ? -first : first };
    const onclick = () => onChange(() => {
      sort = next;
      page = 0;
    });
    const ariaSort = direction && (direction > 0 ? 'ascending' : 'descending');
    return h(`th.${classes}`, { scope: 'col', 'aria-sort': ariaSort }, h('button.sort', { type: 'button', onclick }, heading));
  }

  /** @param {string} name */
  function filterBox(name) {
    const oninput = (/** @type {any} */ event) => onChange(() => {
      filter = event.target.value;
      page = 0;
    });
    return h('div.row.tools', {}, h('input', { type: 'search', 'aria-label': `Filter ${name}`, placeholder: `Filter ${name}`, value: filter, oninput }));
  }

  /** @param {Table} table @param {number} matching @param {number} size @param {boolean} isHeld */
  function footer({ name, rows, isPart }, matching, size, isHeld) {
    const hasPages = matching > size;
    const range = hasPages ? `${count(page * size + 1)}–${count(Math.min(matching, (page + 1) * size))} of ` : '';
    const notes = [
      (hasPages || filter) && `${range}${count(matching)} ${name}${filter ? ` that match, of ${count(rows.length)}` : ''}`,
      isPart && sort && 'Only the rows on this page are sorted',
      isHeld && 'The order is held while you point at the rows',
    ].filter(Boolean);
    const turn = (/** @type {number} */ step) => () => onChange(() => { page += step; });
    return notes.length > 0 && h('div.row.tools', {}, h('span.muted', {}, notes.join(' · ')), hasPages && h('div.row.end', {},
      button('Previous', turn(-1), '', page === 0), button('Next', turn(1), '', (page + 1) * size >= matching)));
  }

  return (/** @type {Table} */ table) => {
    const { rows, isHeld } = arrange(table);
    const size = table.pageSize ?? PAGE_SIZE;
    page = Math.max(0, Math.min(page, Math.ceil(rows.length / size) - 1));
    const rowOf = (/** @type {{row: any, key: string}} */ { row, key }) =>
      h('tr', { key }, table.columns.map(([, classes, cell]) => h(`td.${classes}`, {}, cell(row))));
    return h('div.table', {},
      table.words && (filter || table.rows.length > ROWS_WITHOUT_FILTER) && filterBox(table.name),
      rows.length > 0 && h('div.scroll', {}, h('table', { 'aria-label': table.name },
        h('thead', {}, h('tr', {}, table.columns.map(header))),
        h('tbody', { oncreate: (/** @type {any} */ own) => { body = own.dom; } }, rows.slice(page * size, (page + 1) * size).map(rowOf)))),
      rows.length === 0 && (table.rows.length > 0 ? empty(`No ${table.name} match the filter`) : table.otherwise),
      footer(table, rows.length, size, isHeld));
  };
});

/** @param {Table} properties */
export const table = (properties) => sortableTable(properties);

/** Puts the highest first. Each figure decides only where those before it agree. @param {any[]} rows @param {(row: any) => number[]} figures */
export function worstFirst(rows, figures) {
  const ranked = rows.map((row) => ({ row, rank: figures(row) }));
  ranked.sort((one, other) => other.rank.map((figure, i) => figure - one.rank[i]).find(Boolean) ?? 0);
  return ranked.map(({ row }) => row);
}
