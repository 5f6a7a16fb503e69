// The token is kept for this origin alone. A cookie would also go to every other port of the host.

export class Refused extends Error {
  /** @param {number} status 0 if the server was not reached. @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

const keptToken = () => localStorage.getItem('drover.token') ?? '';

/** What the server has last said of a token. */
let access = { token: '', readOnly: false };

/** @param {string} token Empty to sign out. */
export function keepToken(token) {
  localStorage.setItem('drover.token', token);
}

export const isReadOnly = () => access.readOnly;

/** Asks once for each token what it may do. */
export async function learnAccess() {
  const token = keptToken();
  if (token === access.token) return;
  const answer = await call('access', { signal: AbortSignal.timeout(8000) }, token);
  access = { token, readOnly: answer.read_only };
}

/**
 * A link's token replaces the one that is kept only if the server takes it. Returns whether it has.
 * @param {string} token
 */
export async function offerToken(token) {
  const isTaken = !keptToken() || await call('access', { signal: AbortSignal.timeout(8000) }, token).then(() => true, () => false);
  if (isTaken) keepToken(token);
  return isTaken;
}

/** @param {string} path @param {RequestInit} init @returns {Promise<any>} */
async function call(path, init, token = keptToken()) {
  const headers = { Authorization: `Bearer ${encodeURIComponent(token)}` };
  const response = await fetch(`api/${path}`, { ...init, headers }).catch(() => {
    throw new Refused(0, 'Drover does not answer.');
  });
  const answer = await response.json().catch(() => null);
  if (!response.ok || answer === null) {
    throw new Refused(response.status, answer?.error ?? `The server answered with ${response.status}.`);
  }
  return answer;
}

/** @param {string} command @param {Record<string, string>} [query] */
export const get = (command, query = {}) =>
  call(`${command}?${new URLSearchParams(query)}`, { signal: AbortSignal.timeout(/-|schedule/.test(command) ? 300_000 : 8000) });

/** @param {string} command @param {Record<string, string | number | boolean>} body */
export const post = (command, body) => call(command, { method: 'POST', body: JSON.stringify(body) });
