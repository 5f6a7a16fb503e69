import { get } from '../api.js';
import { card, empty, fill, h, pill, table } from '../dom.js';
import { time } from '../format.js';

const topics = { '': 'Everything', deploy: 'Deploys', scale: 'Scaling', kill: 'Kills', hold: 'Holds', alert: 'Alerts', command: 'Commands', problem: 'Problems' };

/** @param {import('../dom.js').View} first @returns {import('../dom.js').Page} */
export function timeline(first) {
  const list = h('div');
  const topic = h('select', { ariaLabel: 'Kind of event', onchange: first.refresh }, Object.entries(topics).map(([value, label]) => h('option', { value }, label)));
  return {
    nodes: [h('div.row', {}, topic), card(null, list)],
    async update(view) {
      const { events } = await get('timeline', { target: view.app.name });
      fill(list, table([
        ['Time', '', (event) => time(event.time)],
        ['Kind', '', (event) => pill(event.topic)],
        ['Of', 'minor', (event) => event.subject || 'Drover'],
        ['What happened', 'wide.lines', (event) => event.message],
      ], events.filter((/** @type {any} */ event) => ['', event.topic].includes(topic.value)), empty('Nothing of this kind in the last 24 hours')));
    },
  };
}
