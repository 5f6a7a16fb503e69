// What is wrong. The master has gathered it into one notice for each kind of trouble, the worst first.

import { h } from '../dom.js';
import { count } from '../format.js';
import { notice } from './elements.js';

const CAUSES_SHOWN = 2;
const LINES_SHOWN = 4;
const SUBJECTS_SHOWN = 6;

/** @param {string} subject */
const appOf = (subject) => subject.split('/')[0];

/**
 * The part of the notices that concerns one app, or the host as a whole.
 * @param {any} status @param {string} app @returns {any[]}
 */
export function noticesOf(status, app) {
  const apps = new Set(status.apps.map((/** @type {any} */ each) => each.name));
  const concerns = (/** @type {string} */ subject) => appOf(subject) === app || !apps.has(appOf(subject));
  return status.notices.flatMap((/** @type {any} */ each) => {
    const causes = each.causes
      .filter((/** @type {any} */ cause) => cause.subjects.length === 0 || cause.subjects.some(concerns))
      .map((/** @type {any} */ cause) => ({ ...cause, subjects: cause.subjects.filter(concerns) }));
    return causes.length > 0 ? [{ ...each, causes }] : [];
  });
}

/** The worst notice that names each app. @param {any} status @returns {Map<string, any>} */
export function worstNotices(status) {
  const worst = new Map(status.apps.map((/** @type {any} */ app) => [app.name, null]));
  for (const each of status.notices) {
    for (const app of each.causes.flatMap((/** @type {any} */ cause) => cause.subjects.map(appOf))) {
      if (worst.get(app) === null) worst.set(app, each);
    }
  }
  return new Map([...worst].filter(([, each]) => each));
}

/** @param {{text: string, subjects: string[]}} cause */
function causeLine({ text, subjects }) {
  const more = subjects.length > SUBJECTS_SHOWN ? ` and ${count(subjects.length - SUBJECTS_SHOWN)} more` : '';
  const where = subjects.length > 0 && h('span.muted', {}, ` — ${subjects.slice(0, SUBJECTS_SHOWN).join(', ')}${more}`);
  // An app's error may come with its whole stack trace.
  const lines = text.split('\n').map((line) => line.trim()).filter(Boolean);
  if (lines.length <= LINES_SHOWN) return h('p', {}, text, where);
  return h('details', {}, h('summary', {}, lines.slice(0, LINES_SHOWN).join(' '), where), h('pre', {}, text));
}

/** For a page that reads the broker through the app, which may wait long for it. @param {import('../dom.js').View} view */
export const outageNotice = ({ status, app }) => noticeList(noticesOf(status, app.name).filter((each) => each.kind === 'broker_unreachable'));

/** @param {any[]} notices */
export const noticeList = (notices) => h('div.stack', {}, notices.map(({ kind, level, title, causes }) => {
  const rest = causes.slice(CAUSES_SHOWN);
  return h('div', { key: kind }, notice(level === 'error' ? 'bad' : 'warn', title,
    causes.slice(0, CAUSES_SHOWN).map(causeLine),
    rest.length > 0 && h('details', {}, h('summary.muted', {}, `${count(rest.length)} more`), rest.map(causeLine))));
}));
