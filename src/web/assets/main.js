// Opens the page that the address names, keeps its answers up to date, and draws it.

import { currentAddress, hrefOf } from './address.js';
import { get, isReadOnly, keepToken, learnAccess } from './api.js';
import { h, redraw, render } from './dom.js';
import { applyTheme, heading, outOfDateBanner, sidebar } from './frame.js';
import { allApps } from './pages/all-apps.js';
import { batches } from './pages/batches.js';
import { classes } from './pages/classes.js';
import { failed } from './pages/failed.js';
import { hosts } from './pages/hosts.js';
import { jobs } from './pages/jobs.js';
import { overview } from './pages/overview.js';
import { queues } from './pages/queues.js';
import { recent } from './pages/recent.js';
import { schedule } from './pages/schedule.js';
import { timeline } from './pages/timeline.js';
import { closeDialog, dialog } from './parts/actions.js';
import { empty, notice } from './parts/elements.js';
import { forgetTyping } from './parts/filters.js';
import { clearErrors, toasts } from './parts/toasts.js';
import { drawInPlace } from './pointer.js';
import { FROM_MASTER, Poll } from './poll.js';
import { signInForm, takeLinksToken } from './sign-in.js';

/** @typedef {import('./dom.js').View} View */
/** @typedef {import('./frame.js').Route} Route */

/** Ages go on, and answers grow old, while nothing arrives. */
const BETWEEN_DRAWINGS = 500;

/** @type {Map<string, Route>} */
const routes = new Map([
  ['apps', { title: 'All apps', open: allApps, hasWindow: true, isForAll: true }],
  ['overview', { title: 'Overview', open: overview, hasWindow: true }],
  ['queues', { title: 'Queues and workers', open: queues, hasWindow: true }],
  ['classes', { title: 'Job classes', open: classes, hasWindow: true }],
  ['jobs', { title: 'Jobs', open: jobs }],
  ['recent', { title: 'Recent jobs', open: recent }],
  ['failed', { title: 'Failed jobs', open: failed }],
  ['batches', { title: 'Batches', open: batches }],
  ['schedule', { title: 'Schedule', open: schedule }],
  ['timeline', { title: 'Timeline', open: timeline }],
  ['hosts', { title: 'Hosts', open: hosts }],
]);

const status = new Poll(async (signal) => (await Promise.all([get('status', {}, signal), learnAccess()]))[0], FROM_MASTER);

/** @type {{identity: string, page: import('./dom.js').Page | null}} */
let opened = { identity: '', page: null };
/** @type {string[]} */
let troubles = [];

const pagePolls = () => opened.page?.polls ?? [];
const refresh = () => Promise.all([status, ...pagePolls()].map((poll) => poll.refresh()));

/** @param {string} identity @param {() => import('./dom.js').Page | null} open */
function showPage(identity, open) {
  if (opened.identity === identity) return;
  pagePolls().forEach((poll) => poll.stop());
  opened.page?.leave?.();
  opened = { identity, page: open() };
  pagePolls().forEach((poll) => poll.refresh());
}

/** Fills in the page and the app where the address lacks them. @returns {View} */
function currentView() {
  /** @type {any[]} */
  const apps = status.value.apps;
  const { page: wanted, query } = currentAddress();
  const page = routes.has(wanted) ? wanted : apps.length > 1 && !query.has('app') ? 'apps' : 'overview';
  const named = (/** @type {string | null} */ name) => apps.find((each) => each.name === name);
  const app = query.has('app') ? named(query.get('app')) : named(sessionStorage.getItem('app')) ?? apps[0];
  if (app) sessionStorage.setItem('app', app.name);
  if (app && !query.has('app') && !routes.get(page)?.isForAll) {
    query.set('app', app.name);
    history.replaceState(null, '', hrefOf(page, Object.fromEntries(query)));
  }
  return { status: status.value, app, page, query, window: sessionStorage.getItem('window') ?? '5m', refresh };
}

/** An error that an action met may have come from trouble that is now over. */
function clearErrorsAfterTrouble() {
  const before = troubles;
  troubles = status.isOld ? [...new Set([...before, 'no answer'])] : status.value.notices.map((/** @type {any} */ each) => each.kind);
  if (before.some((kind) => kind !== 'paused' && !troubles.includes(kind))) clearErrors();
}

/** @param {string} window */
function chooseWindow(window) {
  sessionStorage.setItem('window', window);
  redraw();
}

function signOut() {
  keepToken('');
  status.refresh();
}

/** @param {string | null} name */
const noApp = (name) => (name ? empty(`This host has no app named ${name}`) : empty('No app is configured', 'Add one under `apps`, and reload.'));

function shell() {
  const view = currentView();
  const route = /** @type {Route} */ (routes.get(view.page));
  showPage(JSON.stringify([view.page, [...view.query], Boolean(view.app), view.window, isReadOnly()]), () => (view.app ? route.open(view) : null));
  clearErrorsAfterTrouble();
  document.title = [route.title, view.query.get('app'), 'Drover'].filter(Boolean).join(' · ');
  const old = [status, ...pagePolls()].find((poll) => poll.isOld);
  const error = pagePolls().find((poll) => poll.error)?.error;
  // A search keeps the page's elements. Another page, app or job shares none with this one.
  const key = JSON.stringify([view.page, view.app?.name, view.query.get('id')]);
  return h('div.shell', {},
    sidebar(view, routes, signOut),
    h('main.stack', { tabindex: -1 },
      heading(view, route, chooseWindow),
      view.status.state === 'stopping' && notice('warn', 'Stopping', 'Running jobs finish, and no new one starts.'),
      error && !status.isOld && notice('bad', '', error.message),
      [h(`div.stack.${old ? 'stale' : ''}`, { key }, opened.page ? opened.page.draw(view) : noApp(view.query.get('app')))]),
    old && outOfDateBanner(old));
}

function content() {
  if (status.error?.status === 401) {
    showPage('', () => null);
    return signInForm(() => status.refresh());
  }
  if (status.value) return shell();
  return status.error ? empty(status.error.message, 'Trying again…') : empty('Waiting for Drover…');
}

const draw = () => render([content(), dialog(), toasts()]);

addEventListener('redraw', () => drawInPlace(draw));
addEventListener('hashchange', () => {
  forgetTyping();
  closeDialog();
  clearErrors();
  const before = document.querySelector('main')?.lastElementChild;
  draw();
  if (!before?.isConnected) scrollTo(0, 0);
});
document.addEventListener('visibilitychange', () => {
  for (const poll of [status, ...pagePolls()]) {
    if (!document.hidden && poll.pace.every > 0) poll.refresh();
  }
});
matchMedia('(prefers-color-scheme: dark)').addEventListener('change', applyTheme);
setInterval(() => document.hidden || redraw(), BETWEEN_DRAWINGS);
applyTheme();
await takeLinksToken();
status.refresh();
