// One failed job, and the retrying and forgetting of any number of them.

import { currentAddress, go } from '../address.js';
import { get, isReadOnly } from '../api.js';
import { h } from '../dom.js';
import { countOf, time } from '../format.js';
import { confirmed, perform } from '../parts/actions.js';
import { card, control, empty, link, notice, textBlock } from '../parts/elements.js';
import { jobsLink, tagLinks } from '../parts/filters.js';
import { missing } from '../parts/lists.js';
import { FROM_APP, Poll } from '../poll.js';

/** @typedef {import('../dom.js').View} View */
/** @typedef {'Retry' | 'Forget'} Verb */

const EFFECTS = { Retry: 'Each goes back to its queue, and runs again.', Forget: 'This cannot be undone.' };

/**
 * Only a retry of one job that is named goes ahead unasked.
 * @param {View} view @param {Verb} verb @param {Record<string, string | boolean>} which
 * @param {number} many @param {string} description Of the jobs.
 * @returns {Promise<boolean>} Whether all of it worked.
 */
export async function changeFailed(view, verb, which, many, description) {
  const title = `${verb} ${countOf(many, 'failed job')} of ${view.app.name}?`;
  const needsConsent = many > 1 || verb === 'Forget' || which.all;
  if (needsConsent && !await confirmed(title, verb, description, EFFECTS[verb])) return false;
  const describe = (/** @type {number} */ count) => `${verb === 'Retry' ? 'Retried' : 'Forgot'} ${countOf(count, 'job')}`;
  return perform(view, `failed-${verb.toLowerCase()}`, { target: view.app.name, ...which }, describe);
}

/** @param {any} job */
export const describeFailed = (job) => `${job.name || job.id}, which failed at ${time(job.failed_at)}.`;

/** @param {string} text */
function indented(text) {
  try {
    return JSON.stringify(JSON.parse(text), null, 2);
  } catch {
    return text;
  }
}

/** @param {View} view @param {any} job */
function details(view, job) {
  /** @param {Verb} verb */
  const act = (verb) => async () => {
    // Its record is gone afterwards, so there is nothing to ask for again.
    const hasWorked = await changeFailed({ ...view, refresh: async () => {} }, verb, { ids: job.id }, 1, describeFailed(job));
    if (hasWorked && currentAddress().query.get('id') === job.id) go('failed', { app: view.app.name }, 'replace');
  };
  const buttons = h('div.row.end', {},
    job.uuid && jobsLink(view, { id: job.uuid }, 'Attempts'), control('Retry', act('Retry'), 'primary'), control('Forget', act('Forget'), 'danger'));
  return [
    card([h('h2', {}, job.name), buttons], h('div.stack', {},
      h('span.muted.wraps', {}, `${job.connection} · ${job.queue} · ${time(job.failed_at)} · ${job.id}`),
      job.tags.length > 0 && tagLinks(view, job.tags, {}, 'failed'))),
    job.cut && notice('warn', '', 'Long parts are cut here. A retry uses the whole job.'),
    card('Arguments', isReadOnly() ? empty('This token does not show arguments') : textBlock(job.arguments)),
    card('Exception', textBlock(job.exception)),
    !isReadOnly() && card('Payload', textBlock(job.indentedPayload)),
  ];
}

/** @param {View} first @param {string} id @returns {import('../dom.js').Page} */
export function failedJob(first, id) {
  const job = new Poll(async (signal) => {
    const answer = await get('failed-show', { target: first.app.name, ids: id }, signal);
    return { ...answer, indentedPayload: indented(answer.payload) };
  }, FROM_APP);
  return {
    polls: [job],
    draw: (view) => [h('div', {}, link(view, 'failed', {}, '← All failed jobs')), job.value ? details(view, job.value) : missing(job, 'job')],
  };
}
