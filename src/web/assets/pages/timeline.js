import { go } from '../address.js';
import { get } from '../api.js';
import { h } from '../dom.js';
import { time } from '../format.js';
import { card, empty, pill } from '../parts/elements.js';
import { missing } from '../parts/lists.js';
import { table } from '../parts/table.js';
import { FROM_MASTER, Poll } from '../poll.js';

const TOPICS = { '': 'Everything', deploy: 'Deploys', scale: 'Scaling', kill: 'Kills', hold: 'Holds', alert: 'Alerts', command: 'Commands', problem: 'Problems' };

/** @param {any[]} rows */
const eventTable = (rows) => table({
  name: 'events',
  rows,
  key: (event) => [event.time, event.subject],
  words: (event) => [event.subject, event.message],
  pageSize: 50,
  otherwise: empty('Nothing of this kind is on record', 'The timeline keeps 1,000 events of the last 24 hours.'),
  columns: [
    ['Time', 'wraps', (event) => time(event.time), (event) => event.time],
    ['Kind', 'minor', (event) => pill(event.topic), (event) => event.topic],
    ['Of', 'minor.wraps', (event) => event.subject || 'Drover', (event) => event.subject],
    ['What happened', 'wide.lines', (event) => event.message],
  ],
});

/** @param {import('../dom.js').View} first @returns {import('../dom.js').Page} */
export function timeline(first) {
  const topic = first.query.get('topic') ?? '';
  const poll = new Poll((signal) => get('timeline', { target: first.app.name }, signal), FROM_MASTER);
  const onchange = (/** @type {any} */ event) => go('timeline', { app: first.app.name, topic: event.target.value }, 'replace');
  const isOfTopic = (/** @type {any} */ event) => ['', event.topic].includes(topic);
  return {
    polls: [poll],
    draw: () => [
      h('div.row', {}, h('select', { 'aria-label': 'Kind of event', value: topic, onchange },
        Object.entries(TOPICS).map(([value, label]) => h('option', { value }, label)))),
      card(null, poll.value ? eventTable(poll.value.events.filter(isOfTopic)) : missing(poll, 'events')),
    ],
  };
}
