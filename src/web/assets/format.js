/** Apps that start together have their first figures within so many seconds. */
const SAME_PERIOD = 30;

/** @param {number | null | undefined} value */
export const count = (value) => value?.toLocaleString('en', { maximumFractionDigits: value < 10 ? 1 : 0 }) ?? '–';

/** @param {number} value @param {string} noun */
export const countOf = (value, noun) => `${count(value)} ${noun}${value === 1 ? '' : 's'}`;

/** @param {number | null | undefined} seconds @param {boolean} [estimated] */
export function duration(seconds, estimated = false) {
  if (seconds === null || seconds === undefined) return '–';
  const whole = Math.floor(seconds);
  const text = seconds < 1 ? `${count(seconds * 1000)} ms`
    : seconds < 60 ? `${count(seconds)} s`
    : seconds < 3600 ? `${Math.floor(whole / 60)} m ${whole % 60} s`
    : seconds < 86400 ? `${Math.floor(whole / 3600)} h ${Math.floor(whole / 60) % 60} m`
    : `${Math.floor(whole / 86400)} d ${Math.floor(whole / 3600) % 24} h`;
  return estimated ? `≈ ${text}` : text;
}

/** @param {number} bytes */
export const size = (bytes) => (bytes ? `${count(bytes / 2 ** 20)} MB` : '–');

/** In the browser's zone, with the date unless it is today. @param {string | null} iso */
export function time(iso) {
  if (!iso) return '–';
  const date = new Date(iso);
  const clock = date.toLocaleTimeString('en-GB');
  return date.toDateString() === new Date().toDateString() ? clock : `${date.toLocaleDateString('en-GB', { dateStyle: 'medium' })}, ${clock}`;
}

/** @param {any[]} items @param {(item: any) => number | null} figure */
export const sum = (items, figure) => items.reduce((total, item) => total + (figure(item) ?? 0), 0);

/** For a count of waiting jobs. @param {number | null} value @param {boolean} [isCapped] More wait than were counted. */
export const countOrUnknown = (value, isCapped = false) => (value === null ? 'unknown' : count(value) + (isCapped ? '+' : ''));

/** The time that an answer to `figures` covers: "in 24h", or "since 14:03:12". @param {any} figures */
export function period({ apps, window }) {
  const longest = apps.toSorted((/** @type {any} */ one, /** @type {any} */ other) => other.known_seconds - one.known_seconds)[0];
  const span = !longest || longest.covers_window ? `in ${window}` : `since ${time(longest.known_since)}`;
  const watched = (/** @type {any} */ app) => app.known_seconds - app.unwatched_seconds;
  if (apps.some((/** @type {any} */ app) => watched(app) < watched(longest) - SAME_PERIOD)) return `${span}, and less for some apps`;
  return longest?.unwatched_seconds > 0 ? `${span}, less ${duration(longest.unwatched_seconds)} without figures` : span;
}
