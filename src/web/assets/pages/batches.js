import { get } from '../api.js';
import { button, card, confirmed, control, empty, fill, h, link, perform, pill, searchBox, table } from '../dom.js';
import { filterForm, filtersOf, jobsLink } from '../filters.js';
import { count, countOf, time } from '../format.js';

/** @param {any} batch */
function progress(batch) {
  const parts = [['good', batch.done], ['bad', batch.failed]].map(([tone, jobs]) => {
    const part = h(`i.${tone}`);
    part.style.width = `${(100 * jobs) / Math.max(1, batch.total)}%`;
    return part;
  });
  return h('div.bar', { role: 'progressbar', ariaValueNow: batch.done, ariaValueMax: batch.total }, parts);
}

/** @param {import('../dom.js').View} first @returns {import('../dom.js').Page} */
export function batches(first) {
  const [list, paging] = [h('div', {}, empty('Asking the app…')), h('div.row')];
  let before = first.query.get('before') ?? '';
  const search = searchBox('Search by name or id', first, () => {
    before = '';
    first.refresh();
  });
  return {
    nodes: [h('div.row', {}, search), filterForm('batches', first.query, search), card(null, list), paging],
    async update(view) {
      // Each look boots the app, so the page follows only a batch that runs.
      this.still = true;
      fill(paging, button('Refresh', view.refresh));
      const filter = { ...filtersOf(first.query), search: search.value };
      const answer = await get('batches-list', { target: view.app.name, before, ...filter }).catch((error) => {
        fill(list, empty('The batches cannot be read', 'An app that uses none may have no table for them.'));
        throw error;
      });
      this.still = !answer.batches.some((/** @type {any} */ batch) => batch.state === 'running');
      const retry = async (/** @type {any} */ batch) => {
        if (!await confirmed(`Retry ${countOf(batch.failed, 'failed job')}?`, 'Retry')) return;
        await perform('batches-retry', { target: view.app.name, ids: batch.id }, (jobs) => `Retried ${countOf(jobs, 'job')}`);
        view.refresh();
      };
      fill(list, table([
        ['Batch', 'wide', (batch) => [batch.name || 'Unnamed', h('small.minor', {}, batch.id)]],
        ['State', '', (batch) => pill(batch.state)],
        ['Progress', '', (batch) => [h('small', {}, jobsLink(view, { search: batch.id }, `${count(batch.done)} of ${count(batch.total)}`)), progress(batch)]],
        ['Failed', 'number.minor', (batch) => (batch.failed ? link('failed', { search: batch.id }, count(batch.failed)) : 0)],
        ['Created', 'minor', (batch) => time(batch.created_at)],
        ['Finished', 'minor', (batch) => time(batch.finished_at)],
        ['', '', (batch) => batch.failed > 0 && h('div.row', {}, control('Retry failed', () => retry(batch)))],
      ], answer.batches, Object.values(filter).some(Boolean) ? empty('No batch matches') : empty('No batches', 'What Bus::batch() dispatches appears here.')));
      paging.append(h('div.row.end', {}, before && link('batches', filter, '← Newest'), answer.next && link('batches', { ...filter, before: answer.next }, 'Older →')));
    },
  };
}
