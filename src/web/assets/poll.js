// Keeps one answer of the master up to date, and knows when it is not.

import { Refused } from './api.js';
import { redraw } from './dom.js';

/** Times are in milliseconds. */
export const LIVE = 2000;
/** For an answer that the master has at hand. */
export const FROM_MASTER = { every: LIVE, late: 1500, limit: 8000 };
/** For one that boots the app, or reads the history. It is asked for again only on request. */
export const FROM_APP = { every: 0, late: 10_000, limit: 300_000 };
const RETRY_OF_STILL = 10_000;

export class Poll {
  /** @type {any} Null until the first answer. It stays through an error. */
  value = null;
  /** @type {Refused | null} */
  error = null;
  answeredAt = 0;
  #timer = 0;
  /** @type {AbortController | null} */
  #request = null;
  #isStopped = false;

  /**
   * @param {(signal: AbortSignal) => Promise<any>} ask
   * @param {typeof FROM_MASTER} pace
   * @param {(value: any) => void} [onAnswer] May change `every`.
   */
  constructor(ask, pace, onAnswer) {
    this.ask = ask;
    this.pace = { ...pace };
    this.onAnswer = onAnswer;
  }

  get age() { return Date.now() - this.answeredAt; }

  get isAsking() { return this.#request !== null; }

  /** Whether what is shown of it can no longer pass for live. */
  get isOld() {
    const isLate = this.pace.every > 0 && this.age > this.pace.every + this.pace.late;
    return this.value !== null && (this.error !== null || isLate);
  }

  /** An answer that was still under way is dropped, since it may be from before an action. */
  async refresh() {
    if (this.#isStopped) return;
    this.#cancel();
    const request = new AbortController();
    this.#request = request;
    const limit = setTimeout(() => request.abort(), this.pace.limit);
    redraw();
    const outcome = await this.ask(request.signal).then((value) => ({ value, error: null }), (error) => ({ value: this.value, error }));
    clearTimeout(limit);
    if (this.#request !== request) return;
    this.#request = null;
    this.value = outcome.value;
    this.error = outcome.error;
    if (!outcome.error) {
      this.answeredAt = Date.now();
      this.onAnswer?.(this.value);
    }
    this.#schedule();
    redraw();
  }

  stop() {
    this.#isStopped = true;
    this.#cancel();
  }

  #cancel() {
    clearTimeout(this.#timer);
    this.#request?.abort();
    this.#request = null;
  }

  #schedule() {
    const mayPass = this.error instanceof Refused && ![400, 401, 403].includes(this.error.status);
    const pause = this.pace.every || (mayPass ? RETRY_OF_STILL : 0);
    if (pause > 0) this.#timer = setTimeout(() => (document.hidden ? this.#schedule() : this.refresh()), pause);
  }
}
