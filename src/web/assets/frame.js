// What stands around every page.

import { go, hrefOf } from './address.js';
import { isReadOnly } from './api.js';
import { h, redraw } from './dom.js';
import { duration, time } from './format.js';
import { button, notice, segments } from './parts/elements.js';
import { brand } from './sign-in.js';

/** @typedef {import('./dom.js').View} View */
/** @typedef {import('./poll.js').Poll} Poll */
/** @typedef {{title: string, open: (view: View) => import('./dom.js').Page, hasWindow?: boolean, isForAll?: boolean}} Route */

const WINDOWS = { '5m': '5m', '1h': '1h', '24h': '24h' };

export function applyTheme() {
  const theme = localStorage.getItem('drover.theme');
  document.documentElement.classList.toggle('dark', theme ? theme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches);
  redraw();
}

function switchTheme() {
  localStorage.setItem('drover.theme', document.documentElement.classList.contains('dark') ? 'light' : 'dark');
  applyTheme();
}

/** @param {View} view @param {Map<string, Route>} routes @param {() => void} signOut */
export function sidebar({ status, app, page }, routes, signOut) {
  const links = [...routes].filter(([, route]) => !route.isForAll || status.apps.length > 1);
  const worst = status.notices[0];
  // The first page is the one that has all the notices.
  const badge = () => worst && h(`span.pill.${worst.level === 'error' ? 'bad' : 'warn'}`, { title: worst.title, 'aria-hidden': 'true' }, status.notices.length);
  return h('aside', {},
    button('Skip to the page', () => document.querySelector('main')?.focus(), 'skip'),
    brand(),
    h('nav', {}, links.map(([name, route], place) =>
      h('a', { key: name, href: hrefOf(name, { app: route.isForAll ? '' : app?.name }), 'aria-current': name === page ? 'page' : undefined },
        route.title, place === 0 && badge()))),
    h('footer', {},
      h('span.muted', {}, `${status.host} · ${status.version} · up ${duration(status.uptime_seconds)}${isReadOnly() ? ' · read-only' : ''}`),
      h('div.row', {}, button('Theme', switchTheme), button('Sign out', signOut))));
}

/** @param {View} view @param {Route} route @param {(window: string) => void} chooseWindow */
export function heading({ status, app, page, window }, route, chooseWindow) {
  // The filters of one app mean nothing for another, so they are left behind.
  const onchange = (/** @type {any} */ event) => go(page, { app: event.target.value });
  const options = status.apps.map((/** @type {any} */ each) => h('option', { key: each.name, value: each.name }, each.name));
  return h('div.row', {}, h('h1', {}, route.title), h('div.row.end', {},
    !route.isForAll && options.length > 0 && h('select', { 'aria-label': 'App', value: app?.name ?? '', onchange }, options),
    route.hasWindow && segments(WINDOWS, window, chooseWindow)));
}

/** It lies over the page, so that nothing moves as it comes and goes. @param {Poll} poll One that is old. */
export function outOfDateBanner(poll) {
  const cause = poll.error?.isOutOfReach ? poll.error.message : poll.error ? 'This page cannot be updated.' : 'Drover is slow to answer.';
  const age = duration(Math.round(poll.age / 1000));
  return h('div.banner', { role: 'alert' },
    notice('bad', cause, `What you see is out of date: it is from ${time(new Date(poll.answeredAt).toISOString())}`, h('span', { 'aria-hidden': 'true' }, `, ${age} ago.`)));
}
