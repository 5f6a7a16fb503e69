import { get } from '../api.js';
import { h } from '../dom.js';
import { duration, time } from '../format.js';
import { card, empty, pill } from '../parts/elements.js';
import { jobsLink, searchBox, tagLinks } from '../parts/filters.js';
import { missing } from '../parts/lists.js';
import { table } from '../parts/table.js';
import { FROM_MASTER, Poll } from '../poll.js';

/** @typedef {import('../dom.js').View} View */

const LIMIT = 200;

/** @param {View} view @param {any[]} rows @param {string} search */
const attemptTable = (view, rows, search) => table({
  name: 'attempts',
  rows,
  key: (job) => [job.id, job.attempt, job.pid],
  pageSize: 50,
  otherwise: search
    ? empty('No recent job matches', 'The last 1,000 attempts since this master started are searched. The Jobs page has all.')
    : empty('No recent job', 'This page has the master’s last 1,000 attempts, of all apps. The Jobs page has earlier ones.'),
  columns: [
    ['Job', 'wide', (job) => [jobsLink(view, { id: job.id }, job.name), job.error && h('small', {}, job.error), tagLinks(view, job.tags, { state: 'ended' })], (job) => job.name],
    ['Outcome', '', (job) => pill(job.outcome), (job) => job.outcome],
    ['Queue', 'minor.wraps', (job) => job.queue, (job) => job.queue],
    ['Id', 'minor', (job) => jobsLink(view, { id: job.id }, h('code', { title: job.id }, job.id.slice(0, 8)))],
    ['Attempt', 'number.minor', (job) => job.attempt, (job) => job.attempt],
    ['Wait', 'number.minor', (job) => duration(job.wait_seconds, job.wait_estimated), (job) => job.wait_seconds],
    ['Run', 'number', (job) => duration(job.run_seconds), (job) => job.run_seconds],
    ['Ended', 'number.minor', (job) => time(job.ended_at), (job) => job.ended_at],
  ],
});

/** @param {View} first @returns {import('../dom.js').Page} */
export function recent(first) {
  const search = first.query.get('search') ?? '';
  const answer = new Poll((signal) => get('recent', { target: first.app.name, search, limit: String(LIMIT) }, signal), FROM_MASTER);
  return {
    polls: [answer],
    draw: (view) => [
      searchBox(view, 'Search by class, tag, queue, id, outcome or error'),
      card(null, answer.value ? attemptTable(view, answer.value.jobs, search) : missing(answer, 'jobs')),
      answer.value?.jobs.length === LIMIT && h('p.muted', {}, `These are the newest ${LIMIT}. `, jobsLink(view, { state: 'ended' }, 'The Jobs page has all.')),
    ],
  };
}
