import { get } from '../api.js';
import { card, confirmed, control, empty, fill, h, perform, pill, table } from '../dom.js';
import { count, countOf, duration } from '../format.js';

/** @type {Record<string, string>} */
const effects = {
  Pause: 'No new job starts on any host. Running jobs finish.',
  Resume: 'Ends a pause of the fleet. A host’s own pause stays.',
  Restart: 'This host goes first, and the others follow only if the release boots here.',
};

/** @returns {import('../dom.js').Page} */
export function hosts() {
  const body = h('div');
  return {
    nodes: [body],
    async update({ app, refresh }) {
      if (!app.fleet) return fill(body, card(null, empty('This app runs on this host alone', 'Set fleet: true for it on each host, to see and steer them together.')));
      const fleet = await get('fleet-status', { target: app.name });
      const actions = Object.entries(effects).map(([verb, effect]) => control(`${verb} all`, async () => {
        if (!await confirmed(`${verb} ${app.name} on every host?`, verb, h('p.muted', {}, effect))) return;
        await perform(`fleet-${verb.toLowerCase()}`, { target: app.name });
        refresh();
      }));
      fill(body, card([h('h2', {}, countOf(fleet.hosts.length, 'host')), h('div.row.end', {}, actions)], table([
        ['Host', '', (host) => [host.name, host.this_host && h('span.muted', {}, ' (this one)')]],
        ['State', '', (host) => pill(host.state)],
        ['Release', 'wide', (host) => host.release],
        ['Workers', 'number', (host) => count(host.workers)],
        ['Busy', 'number.minor', (host) => count(host.busy)],
        ['Drover', 'minor', (host) => host.version],
        ['Last contact', 'number', (host) => `${duration(Math.round(host.last_contact_seconds))} ago`.replace('0 ms ago', 'now')],
      ], fleet.hosts)));
    },
  };
}
