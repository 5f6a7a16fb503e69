import { get } from '../api.js';
import { h } from '../dom.js';
import { count, countOf, duration, sum } from '../format.js';
import { confirmed, perform } from '../parts/actions.js';
import { card, control, empty, pill } from '../parts/elements.js';
import { missing } from '../parts/lists.js';
import { table, worstFirst } from '../parts/table.js';
import { FROM_MASTER, Poll } from '../poll.js';

/** @typedef {import('../dom.js').View} View */

/** @type {Record<string, string>} */
const EFFECTS = {
  Pause: 'No new job starts on any host. Running jobs finish.',
  Resume: 'Ends a pause of the fleet. A host’s own pause stays.',
  Restart: 'This host goes first, and the others follow only if the release boots here.',
};

/** The master waits 10 s for Redis before it says why there is no answer. */
const PACE = { ...FROM_MASTER, limit: 15_000 };

/** @param {View} view @param {number} hosts */
const buttons = (view, hosts) => Object.entries(EFFECTS).map(([verb, effect]) => control(`${verb} all`, async () => {
  if (!await confirmed(`${verb} ${view.app.name} on ${countOf(hosts, 'host')}?`, verb, effect)) return;
  await perform(view, `fleet-${verb.toLowerCase()}`, { target: view.app.name });
}));

/** What an old answer said of the hosts may no longer hold. @param {View} view @param {Poll} fleet @returns {any[]} */
function hostsOf(view, fleet) {
  if (!fleet.isOld && !view.app.fleet.problem) return fleet.value.hosts;
  return fleet.value.hosts.map((/** @type {any} */ host) =>
    ({ ...host, state: 'unknown', workers: null, busy: null, last_contact_seconds: host.last_contact_seconds + fleet.age / 1000 }));
}

/** @param {View} view @param {any[]} rows */
function hostsCard(view, rows) {
  const unknown = rows.filter((host) => host.workers === null).length;
  const known = `${countOf(sum(rows, (host) => host.workers), 'worker')}, ${count(sum(rows, (host) => host.busy))} busy`;
  const summary = unknown === rows.length ? 'their state is not known' : known + (unknown > 0 ? `, and ${countOf(unknown, 'host')} silent` : '');
  const ago = (/** @type {number} */ seconds) => (seconds < 0.5 ? 'now' : `${duration(Math.round(seconds))} ago`);
  return card([h('h2', {}, countOf(rows.length, 'host')), h('span.muted', {}, summary), h('div.row.end', {}, buttons(view, rows.length))], table({
    name: 'hosts',
    rows: worstFirst(rows, (host) => [Number(host.state === 'silent'), Number(host.state !== 'running')]),
    key: (host) => host.name,
    words: (host) => [host.name, host.state, host.release, host.version],
    columns: [
      ['Host', 'wraps', (host) => [host.name, host.this_host && h('span.muted', {}, ' (this one)')], (host) => host.name],
      ['State', '', (host) => pill(host.state), (host) => host.state],
      ['Release', 'wide.minor', (host) => host.release, (host) => host.release],
      ['Workers', 'number', (host) => count(host.workers), (host) => host.workers],
      ['Busy', 'number.minor', (host) => count(host.busy), (host) => host.busy],
      ['Drover', 'minor', (host) => host.version, (host) => host.version],
      ['Last contact', 'number', (host) => ago(host.last_contact_seconds), (host) => host.last_contact_seconds],
    ],
  }));
}

/** @param {View} first @returns {import('../dom.js').Page} */
export function hosts(first) {
  let isInFleet = Boolean(first.app.fleet);
  const fleet = new Poll(async (signal) => (isInFleet ? get('fleet-status', { target: first.app.name }, signal) : null), PACE);
  return {
    polls: [fleet],
    draw(view) {
      isInFleet = Boolean(view.app.fleet);
      if (!isInFleet) return card(null, empty('This app runs on this host alone', 'Set fleet: true for it on each host, to see and steer them together.'));
      return fleet.value ? hostsCard(view, hostsOf(view, fleet)) : card(null, missing(fleet, 'hosts'));
    },
  };
}
