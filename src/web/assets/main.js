// The frame around the pages: signing in, navigation, and the refresh.

import { get, isReadOnly, keepToken, learnAccess, offerToken, Refused } from './api.js';
import { batches } from './pages/batches.js';
import { classes } from './pages/classes.js';
import { button, empty, fill, h, notice, toast, toasts } from './dom.js';
import { failed } from './pages/failed.js';
import { duration } from './format.js';
import { hosts } from './pages/hosts.js';
import { jobs } from './pages/jobs.js';
import { overview } from './pages/overview.js';
import { queues } from './pages/queues.js';
import { recent } from './pages/recent.js';
import { schedule } from './pages/schedule.js';
import { timeline } from './pages/timeline.js';

/** @type {Map<string, {title: string, open: (view: import('./dom.js').View) => import('./dom.js').Page, hasWindow?: boolean}>} */
const pages = new Map([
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

const brand = () => h('div.brand', {}, h('img', { src: 'icon.svg', alt: '' }), 'Drover');
const [nav, about, title, windows, trouble, content] = ['nav', 'span.muted', 'h1', 'div.segments', 'div.stack', 'div.stack'].map((name) => h(name));
const apps = h('select', { ariaLabel: 'App', hidden: true, onchange: chooseApp });
const shell = h('div.shell', {},
  h('aside', {}, brand(), nav, h('footer', {}, about, h('div.row', {}, button('Theme', switchTheme), button('Sign out', signOut)))),
  h('main.stack', {}, h('div.row', {}, title, h('div.row.end', {}, apps, windows)), trouble, content),
  toasts);

/** @type {import('./dom.js').Page | null} */
let page = null;
let shown = '';
let timer = 0;
let round = 0;
let pageError = '';

/** @param {string} name @param {string} value */
function choose(name, value) {
  sessionStorage.setItem(name, value);
  refresh();
}

/** An address that names an app is about that app's jobs, so it is left. */
function chooseApp() {
  const [name, query] = location.hash.split('?');
  if (new URLSearchParams(query).has('app')) history.pushState(null, '', name);
  choose('app', apps.value);
}

function applyTheme() {
  const theme = localStorage.getItem('drover.theme');
  document.documentElement.classList.toggle('dark', theme ? theme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches);
}

function switchTheme() {
  localStorage.setItem('drover.theme', document.documentElement.classList.contains('dark') ? 'light' : 'dark');
  applyTheme();
  refresh();
}

function signOut() {
  keepToken('');
  refresh();
}

function askForToken() {
  const token = h('input', { type: 'password', required: true, autocomplete: 'current-password' });
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    keepToken(token.value.trim().replace(/.*token=/, ''));
    refresh();
  };
  document.body.replaceChildren(h('form.card.stack.sign-in', { onsubmit }, brand(),
    localStorage.getItem('drover.token') && notice('bad', '', 'That is not this master’s token.'),
    h('p.muted', {}, 'Run ', h('code', {}, 'drover dashboard'), ' on the host, and open its link or paste it here.'),
    h('label', {}, 'Token', token), h('button.primary', {}, 'Sign in')));
  token.focus();
  shown = '';
}

/** @param {any} status @param {any} app @param {string} name @param {string} window */
function showFrame(status, app, name, window) {
  const names = status.apps.map((/** @type {any} */ each) => each.name);
  if (!shell.isConnected) document.body.replaceChildren(shell);
  if ([...apps.options].map((option) => option.value).join() !== names.join()) {
    apps.replaceChildren(...names.map((/** @type {string} */ each) => h('option', {}, each)));
  }
  Object.assign(apps, { hidden: names.length === 0, value: app?.name });
  title.textContent = pages.get(name)?.title;
  document.title = [title.textContent, app?.name, 'Drover'].filter(Boolean).join(' · ');
  about.textContent = `${status.host} · ${status.version} · up ${duration(status.uptime_seconds)}${isReadOnly() ? ' · read-only' : ''}`;
  fill(nav, [...pages].map(([key, each]) => h('a', { href: `#${key}`, ariaCurrent: key === name ? 'page' : null }, each.title)));
  fill(windows, pages.get(name)?.hasWindow && ['5m', '1h', '24h'].map((each) =>
    h('button', { ariaPressed: each === window, onclick: () => choose('window', each) }, each)));
}

/** @param {string | null} name */
const noApp = (name) => (name ? empty(`This host has no app named ${name}`) : empty('No app is configured', 'Add one under `apps`, and reload.'));

/** @param {any} status @param {boolean} routine */
async function showPage(status, routine) {
  const [wanted, query] = location.hash.slice(1).split('?');
  const name = pages.has(wanted) ? wanted : 'overview';
  const named = new URLSearchParams(query).get('app');
  if (named) sessionStorage.setItem('app', named);
  const app = status.apps.find((/** @type {any} */ each) => each.name === sessionStorage.getItem('app')) ?? (named ? undefined : status.apps[0]);
  const view = { app, status, window: sessionStorage.getItem('window') ?? '5m', query: new URLSearchParams(query), refresh: () => void refresh() };
  showFrame(status, app, name, view.window);
  const identity = `${app?.name} ${isReadOnly()} ${location.hash}`;
  if (shown !== identity) {
    shown = identity;
    page?.leave?.();
    page = app ? pages.get(name)?.open(view) ?? null : null;
    content.replaceChildren(...(page?.nodes.flat().filter(Boolean) ?? [noApp(named)]));
    pageError = '';
    nav.querySelector('[aria-current]')?.scrollIntoView({ block: 'nearest', inline: 'center' });
  } else if (routine && page?.still) {
    return;
  }
  const asked = page;
  const error = await asked?.update(view).then(() => '', (/** @type {Error} */ cause) => cause.message);
  if (asked === page) pageError = error ?? '';
}

/** @param {boolean} routine */
async function refresh(routine = false) {
  const own = ++round;
  clearTimeout(timer);
  try {
    if (!routine || !document.hidden) {
      const [status] = await Promise.all([get('status'), learnAccess()]);
      if (own !== round) return;
      await showPage(status, routine);
      content.classList.remove('stale');
      fill(trouble, status.state === 'stopping' && notice('warn', 'Stopping', 'Running jobs finish, and no new one starts.'), pageError && notice('bad', '', pageError));
    }
  } catch (error) {
    if (error instanceof Refused && error.status === 401) return askForToken();
    if (!shell.isConnected) document.body.replaceChildren(shell);
    content.classList.add('stale');
    fill(trouble, notice('bad', /** @type {Error} */ (error).message, 'What you see is out of date. Trying again…'));
  }
  if (own === round) timer = setTimeout(() => refresh(true), 2000);
}

/** The token stays in the address until the server has had its say. */
async function takeLinksToken() {
  const given = new URLSearchParams(location.search).get('token');
  if (!given) return;
  try {
    const objection = await offerToken(given);
    history.replaceState(null, '', location.pathname + location.hash);
    if (objection) toast('warn', objection);
  } catch {
    toast('warn', 'That link’s token could not be checked. Reload the page to try again.');
  }
}

applyTheme();
await takeLinksToken();
matchMedia('(prefers-color-scheme: dark)').addEventListener('change', applyTheme);
addEventListener('hashchange', () => refresh());
refresh();
