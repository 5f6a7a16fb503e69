import { get, isReadOnly } from '../api.js';
import { button, card, confirmed, control, empty, fill, h, link, notice, perform, searchBox, table } from '../dom.js';
import { filterForm, filtersOf, jobsLink } from '../filters.js';
import { countOf, time } from '../format.js';

/** @typedef {import('../dom.js').View} View */

/** @param {string[]} tags */
const tagLinks = (tags) => h('div', {}, tags.map((tag) => link('failed', { tag }, tag, 'tag')));

/**
 * @param {View} view @param {'Retry' | 'Forget'} verb
 * @param {Record<string, string | boolean>} which @param {number} many
 */
async function change(view, verb, which, many) {
  const effect = verb === 'Retry' ? 'Each goes back to its queue, and runs again.' : 'They are deleted for good.';
  if ((many > 1 || verb === 'Forget') && !await confirmed(`${verb} ${countOf(many, 'failed job')}?`, verb, h('p.muted', {}, effect))) return false;
  return perform(`failed-${verb.toLowerCase()}`, { target: view.app.name, ...which },
    (count) => `${verb === 'Retry' ? 'Retried' : 'Forgot'} ${countOf(count, 'job')}`);
}

/** @param {string} text */
function indented(text) {
  try {
    return JSON.stringify(JSON.parse(text), null, 2);
  } catch {
    return text;
  }
}

/** @param {string} id @returns {import('../dom.js').Page} */
function detail(id) {
  const body = h('div.stack', {}, empty('Asking the app…'));
  return {
    nodes: [h('div', {}, link('failed', {}, '← All failed jobs')), body],
    still: true,
    async update(view) {
      const job = await get('failed-show', { target: view.app.name, ids: id }).catch((error) => {
        fill(body);
        throw error;
      });
      /** @param {'Retry' | 'Forget'} verb */
      const act = (verb) => async () => { if (await change(view, verb, { ids: id }, 1)) location.hash = 'failed'; };
      fill(body,
        card([h('h2', {}, job.name), h('div.row.end', {}, job.uuid && jobsLink(view, { id: job.uuid }, 'Attempts'), control('Retry', act('Retry'), 'primary'), control('Forget', act('Forget'), 'danger'))],
          h('div.stack', {}, h('span.muted', {}, `${job.connection} · ${job.queue} · ${time(job.failed_at)} · ${job.id}`), job.tags.length > 0 && tagLinks(job.tags))),
        job.cut && notice('warn', '', 'Long parts are cut here. A retry uses the whole job.'),
        card('Arguments', isReadOnly() ? empty('This token does not show arguments') : h('pre', {}, job.arguments)),
        card('Exception', h('pre', {}, job.exception)),
        !isReadOnly() && card('Payload', h('pre', {}, indented(job.payload))));
    },
  };
}

/** @param {View} first @returns {import('../dom.js').Page} */
export function failed(first) {
  const id = first.query.get('id');
  if (id) return detail(id);
  const [bulk, list, paging] = [h('div.row'), h('div', {}, empty('Asking the app…')), h('div.row')];
  let before = first.query.get('before') ?? '';
  const search = searchBox(isReadOnly() ? 'Paste the id of a job or a batch' : 'Search arguments and exceptions', first, () => {
    before = '';
    first.refresh();
  });
  return {
    nodes: [h('div.row', {}, search, bulk), filterForm('failed', first.query, search), card(null, list), paging],
    still: true,
    async update(view) {
      // The buttons keep this very search and these very jobs, whatever is typed or fails meanwhile.
      const filter = { ...filtersOf(first.query), search: search.value };
      const isFiltered = Object.values(filter).some(Boolean);
      const { jobs, total, next, first: listed } = await get('failed-list', { target: view.app.name, before, ...filter }).catch((error) => {
        fill(list, empty('The failed jobs cannot be read'));
        fill(bulk, button('Try again', view.refresh));
        throw error;
      });
      /** @type {Map<string, HTMLInputElement>} */
      const boxes = new Map(jobs.map((/** @type {any} */ job) => [job.id, h('input', { type: 'checkbox', ariaLabel: 'Select', onchange: showBulk })]));
      /** @param {'Retry' | 'Forget'} verb @param {string} label @param {string[]} ids All that match, if empty. */
      const act = (verb, label, ids) => control(label, async () => {
        await change(view, verb, ids.length > 0 ? { ids: ids.join() } : { all: true, before: listed, ...filter }, ids.length || total);
        view.refresh();
      }, verb === 'Forget' ? 'danger' : '');
      function showBulk() {
        const ids = [...boxes].filter(([, box]) => box.checked).map(([each]) => each);
        const which = ids.length > 0 ? `${ids.length} selected` : isFiltered ? 'matching' : 'all';
        fill(bulk, button('Refresh', view.refresh), total > 0 && [act('Retry', `Retry ${which}`, ids), act('Forget', `Forget ${which}`, ids)]);
      }
      const all = h('input', { type: 'checkbox', ariaLabel: 'Select this page' });
      all.onchange = () => {
        boxes.forEach((box) => { box.checked = all.checked; });
        showBulk();
      };
      showBulk();
      fill(list, table([
        [!isReadOnly() && all, '', (job) => !isReadOnly() && boxes.get(job.id)],
        ['Job', 'wide', (job) => [link('failed', { id: job.id }, job.name || job.id), h('small', {}, job.error), tagLinks(job.tags)]],
        ['Queue', 'minor', (job) => job.queue],
        ['Failed', 'minor', (job) => (job.uuid ? jobsLink(view, { id: job.uuid }, time(job.failed_at)) : time(job.failed_at))],
        ['', '', (job) => h('div.row', {}, act('Retry', 'Retry', [job.id]), h('span.minor', {}, act('Forget', 'Forget', [job.id])))],
      ], jobs, isFiltered ? empty('No failed job matches') : empty('No failed jobs', 'A job appears here once it has used up its tries.')));
      fill(paging, total > 0 && h('span.muted', {}, countOf(total, 'failed job')),
        h('div.row.end', {}, before && link('failed', filter, '← Newest'), next && link('failed', { ...filter, before: next }, 'Older →')));
    },
  };
}
