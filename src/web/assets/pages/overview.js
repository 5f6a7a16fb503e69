import { get } from '../api.js';
import { h } from '../dom.js';
import { countOf } from '../format.js';
import { charts } from '../parts/charts.js';
import { card, link, notice } from '../parts/elements.js';
import { holdsCard } from '../parts/holds.js';
import { noticeList, noticesOf, worstNotices } from '../parts/notices.js';
import { OTHER, queuesOf, queueTable } from '../parts/queue-table.js';
import { tiles } from '../parts/tiles.js';
import { FROM_MASTER, Poll } from '../poll.js';

/** @typedef {import('../dom.js').View} View */

/** @param {View} view */
function otherAppsLine({ status, app }) {
  const others = [...worstNotices(status)].filter(([name, worst]) => name !== app.name && worst.level === 'error');
  return others.length > 0 && h('p', {}, link({ app: null }, 'apps', {}, `There is trouble in ${countOf(others.length, 'other app')}`, 'bad'));
}

/** @param {View} view @param {any} figures @param {string} queue */
function queueCharts(view, figures, queue) {
  const names = figures.apps[0].queues.map((/** @type {any} */ each) => each.name);
  const isPastLimit = names.includes(OTHER) && !names.includes(queue);
  return [
    h('div.row', {}, h('h2', {}, `Charts for ${queue}`), link(view, 'overview', {}, 'Show all queues')),
    isPastLimit ? notice('info', '', 'There are more queues than Drover keeps figures for, and this one has none of its own.') : charts(figures, true),
  ];
}

/** @param {View} first @returns {import('../dom.js').Page} */
export function overview(first) {
  const queue = first.query.get('queue') ?? '';
  const figures = new Poll((signal) => get('figures', { target: first.app.name, window: first.window, queue }, signal), FROM_MASTER);
  return {
    polls: [figures],
    draw(view) {
      const queues = queuesOf(view.app, figures.value?.apps[0]);
      return [
        noticeList(noticesOf(view.status, view.app.name)),
        otherAppsLine(view),
        tiles([view.app], queues, figures.value, view.status.max_workers),
        view.app.holds.length > 0 && holdsCard(view),
        figures.value && queue && queueCharts(view, figures.value, queue),
        card('Queues', queueTable(queues, { pageSize: 10 })),
        figures.value && !queue && charts(figures.value, true),
      ];
    },
  };
}
