// A page describes what it shows, and Mithril changes only what differs. So focus, scrolling and a selection stay.

/** @typedef {object | string | number | boolean | null | undefined} Child A node, a text, nothing, or a list of these. */

/**
 * What a page is given when it is opened, and again for each drawing.
 * @typedef {object} View
 * @property {any} status
 * @property {any} app Its part of the status.
 * @property {string} page
 * @property {URLSearchParams} query
 * @property {string} window
 * @property {() => Promise<unknown>} refresh Asks again for all that is shown.
 */

/**
 * A page lasts as long as its address, so an answer for another app or search cannot reach it.
 * @typedef {{draw: (view: View) => Child, polls: import('./poll.js').Poll[], leave?: () => void}} Page
 */

const mithril = /** @type {any} */ (window).m;

/** Only these are drawn as nodes. Anything else is text, whatever an app has put in its place. */
const nodes = new WeakSet();

/** @param {Child} child @returns {any} */
function checked(child) {
  if (Array.isArray(child)) return child.map(checked);
  if (!child && child !== 0) return null;
  return typeof child === 'object' && nodes.has(child) ? child : String(child);
}

/** @param {unknown} tag @param {Record<string, unknown>} attributes @param {Child[]} children @returns {object} */
function node(tag, attributes, children) {
  const given = Object.fromEntries(Object.entries(attributes).filter(([, value]) => value !== undefined));
  // Mithril 1 looks keys up in a plain object, where a queue named `constructor` would be found.
  if ('key' in given) given.key = `:${given.key}`;
  const made = mithril(tag, given, checked(children));
  nodes.add(made);
  return made;
}

/** Mithril 1 reuses removed elements for other rows, unless they have a hook. */
const onremove = () => {};

/** @param {string} name A tag, with any classes after dots. @param {Record<string, unknown>} [attributes] @param {Child[]} children */
export const h = (name, attributes = {}, ...children) => node(name, { onremove, ...attributes }, children);

/**
 * For a part with a state of its own. `create` is called once for each place where it is shown.
 * @template {Record<string, any>} Properties
 * @param {() => (properties: Properties) => object} create Gives the function that draws it.
 * @returns {(properties: Properties, key?: string) => object}
 */
export function component(create) {
  const tag = () => {
    const draw = create();
    return { view: (/** @type {any} */ own) => draw(own.attrs.properties) };
  };
  return (properties, key) => node(tag, { properties, key }, []);
}

/** @param {Child} content */
export const render = (content) => mithril.render(document.body, checked(content));

let isDrawingDue = false;

/** Call after a change of anything that is shown. */
export function redraw() {
  if (isDrawingDue) return;
  isDrawingDue = true;
  queueMicrotask(() => {
    isDrawingDue = false;
    dispatchEvent(new Event('redraw'));
  });
}
