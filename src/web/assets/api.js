// The token is kept for this origin alone. A cookie would also go to every other port of the host.

export class Refused extends Error {
  /** @param {number} status 0 if the server was not reached. @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }

  /** Whether the master was not reached at all, as behind a proxy. */
  get isOutOfReach() {
    return [0, 502, 503, 504].includes(this.status);
  }
}

/** One proxy may serve several masters, each under a path of its own. */
const folder = new URL('.', location.href).pathname;
const tokenKey = folder === '/' ? 'drover.token' : `drover.token ${folder}`;

const keptToken = () => localStorage.getItem(tokenKey) ?? '';

export const hasToken = () => keptToken() !== '';

/** What the server has last said of a token. */
let access = { token: '', readOnly: false };

/** @param {string} token Empty to sign out. */
export function keepToken(token) {
  localStorage.setItem(tokenKey, token);
}

export const isReadOnly = () => access.readOnly;

/** Asks once for each token what it may do. */
export async function learnAccess() {
  const token = keptToken();
  if (token === access.token) return;
  const answer = await call('access', { signal: AbortSignal.timeout(8000) }, token);
  access = { token, readOnly: answer.read_only };
}

/** Null if the server refuses the token. @param {string} token @returns {Promise<{read_only: boolean} | null>} */
const accessOf = (token) => call('access', { signal: AbortSignal.timeout(8000) }, token).catch((error) => {
  if (error.status === 401) return null;
  throw error;
});

/**
 * A link's token replaces the one that is kept, unless that would take rights away. It throws if the server cannot tell.
 * @param {string} token @returns {Promise<string>} Why it was not taken, or nothing.
 */
export async function offerToken(token) {
  const [kept, offered] = keptToken() ? await Promise.all([accessOf(keptToken()), accessOf(token)]) : [];
  if (kept && !offered) return 'That link’s token is not valid, so the one that you had is kept.';
  if (kept && !kept.read_only && offered?.read_only) return 'That link is read-only. You stay signed in with all rights; sign out to try it.';
  keepToken(token);
  return '';
}

/** @param {string} path @param {RequestInit} init @returns {Promise<any>} */
async function call(path, init, token = keptToken()) {
  const headers = { Authorization: `Bearer ${encodeURIComponent(token)}` };
  const response = await fetch(`api/${path}`, { ...init, headers }).catch(() => {
    throw new Refused(0, 'Drover does not answer.');
  });
  const answer = await response.json().catch(() => null);
  if (response.ok && answer !== null) return answer;
  if (response.ok) throw new Refused(0, 'Drover’s answer was cut off.');
  throw new Refused(response.status, answer?.error ?? `Drover does not answer; the server in front of it says ${response.status}.`);
}

/** @param {string} command @param {Record<string, string>} query @param {AbortSignal} [signal] */
export const get = (command, query, signal) => call(`${command}?${new URLSearchParams(query)}`, { signal });

/** @param {string} command @param {Record<string, string | number | boolean>} body */
export const post = (command, body) => call(command, { method: 'POST', body: JSON.stringify(body) });
