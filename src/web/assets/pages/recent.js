import { get } from '../api.js';
import { card, empty, fill, h, pill, searchBox, table } from '../dom.js';
import { jobsLink, tagLinks } from '../filters.js';
import { duration, time } from '../format.js';

/** @param {import('../dom.js').View} first @returns {import('../dom.js').Page} */
export function recent(first) {
  const list = h('div');
  const search = searchBox('Search by class, tag, queue, id, outcome or error', first, first.refresh);
  return {
    nodes: [h('div.row', {}, search), card(null, list)],
    async update(view) {
      const { jobs } = await get('recent', { target: view.app.name, search: search.value });
      fill(list, table([
        ['Job', 'wide', (job) => [jobsLink(view, { id: job.id }, job.name), job.error && h('small', {}, job.error), tagLinks(view, job.tags, { state: 'ended' })]],
        ['Outcome', '', (job) => pill(job.outcome)],
        ['Queue', 'minor', (job) => job.queue],
        ['Id', 'minor', (job) => jobsLink(view, { id: job.id }, h('code', { title: job.id }, job.id.slice(0, 8)))],
        ['Attempt', 'number.minor', (job) => job.attempt],
        ['Wait', 'number.minor', (job) => duration(job.wait_seconds, job.wait_estimated)],
        ['Run', 'number', (job) => duration(job.run_seconds)],
        ['Ended', 'number.minor', (job) => time(job.ended_at)],
      ], jobs, search.value
        ? empty('No recent job matches', 'The last 1,000 attempts since this master started are searched. The Jobs page has all.')
        : empty('No job has run yet', 'Jobs appear here as they end.')));
    },
  };
}
