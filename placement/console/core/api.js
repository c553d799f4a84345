// Calls to the service. Each ends in an answer or a Refusal, in bounded time. None changes anything.

import { SERVICE, session } from "./session.js";

const READ_SECONDS = 30;
const PLAN_SECONDS = 120;
export const NO_ANSWER = 0;
export const TOO_SLOW = 408;
/** However they are escaped, browsers and servers read these as steps in a path, and another route would answer. */
export const NOT_IN_A_PATH = /\/|^\.\.?$/;
const LIKE_A_UUID = /^[\da-f-]+$/i;

let clockLead = 0;

/** The server's time, by which ages and leases are told, since the browser's clock may be wrong. */
export function serverNow() {
  return Date.now() + clockLead;
}

export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {{detail: string, request_id?: string, code?: string, explanation?: Api.Explanation,
   *   readings?: string[]}} error
   */
  constructor(status, error) {
    super(error.detail);
    this.status = status;
    this.error = error;
  }
}

export class Client {
  /** @param {AbortSignal} signal Ends the calls when their answers are no longer wanted. */
  constructor(signal) {
    this.signal = signal;
  }

  /**
   * @param {string} path
   * @param {import("./address.js").Settings} parameters
   */
  async get(path, parameters = {}) {
    return (await this.getWithHeaders(path, parameters)).answer;
  }

  /**
   * @param {string} path
   * @param {import("./address.js").Settings} parameters
   */
  getWithHeaders(path, parameters) {
    return this.#call(`${path}?${new URLSearchParams(parameters)}`, READ_SECONDS);
  }

  /**
   * @param {string} uuid Of any provider in the tree.
   * @returns {Promise<Api.Tree>}
   */
  tree(uuid) {
    return this.member("provider_trees", uuid);
  }

  /**
   * @param {string} collection
   * @param {string} uuid As the address gives it, so any text.
   */
  async member(collection, uuid) {
    // Other text could name another route, such as node_groups/summaries.
    if (!LIKE_A_UUID.test(uuid)) throw new Refusal(404, { detail: `Nothing has the UUID “${uuid}”.` });
    return this.get(`${collection}/${encodeURIComponent(uuid)}`);
  }

  /**
   * @param {"drain" | "make_room" | "survive" | "rebalance" | "rolling"} question
   * @param {object} body
   */
  async plan(question, body) {
    return (await this.#call(`plans/${question}`, PLAN_SECONDS, body)).answer;
  }

  /**
   * @param {string} request
   * @param {string} strategy
   * @returns {Promise<Api.Preview>}
   */
  async previewClaim(request, strategy) {
    return (await this.#call("claims?dry_run=true", READ_SECONDS, { request, strategy })).answer;
  }

  /**
   * @param {string} text
   * @returns {Promise<string>}
   */
  async queryIn(text) {
    return (await this.#call("queries/extract", READ_SECONDS, { text })).answer.query;
  }

  /**
   * @param {string} target
   * @param {number} seconds
   * @param {object} [body]
   * @returns {Promise<{answer: any, headers: Headers}>}
   */
  async #call(target, seconds, body) {
    const patience = new AbortController();
    const timer = setTimeout(() => patience.abort(), seconds * 1000);
    try {
      const response = await fetch(SERVICE + target, {
        method: body ? "POST" : "GET",
        body: body && JSON.stringify(body),
        headers: {
          "X-Auth-Token": session.token() ?? "",
          "OpenStack-API-Version": "placement 1.39",
          Accept: "application/json",
          ...(body && { "Content-Type": "application/json" }),
        },
        cache: "no-store",
        redirect: "error",
        signal: AbortSignal.any([this.signal, patience.signal]),
      });
      noteClock(response.headers);
      return { answer: answerIn(response, await response.text()), headers: response.headers };
    } catch (error) {
      if (error instanceof Refusal) throw error;
      if (patience.signal.aborted) throw new Refusal(TOO_SLOW, { detail: `No answer came within ${seconds} seconds.` });
      throw new Refusal(NO_ANSWER, { detail: "The server did not answer." });
    } finally {
      clearTimeout(timer);
    }
  }
}

/** @param {Headers} headers */
function noteClock(headers) {
  // The header is cut to whole seconds, so a small difference means nothing.
  const lead = Date.parse(headers.get("Date") ?? "") - Date.now();
  if (!Number.isNaN(lead)) clockLead = Math.abs(lead) > 5000 ? lead : 0;
}

/**
 * @param {Response} response
 * @param {string} text
 */
function answerIn({ ok, status }, text) {
  if (status === 401) session.end("The server did not accept the token. It may have expired.");
  let answer;
  try {
    answer = JSON.parse(text);
  } catch {
    // A proxy's page is not in our format, whatever its status.
    throw new Refusal(ok ? 502 : status, { detail: `The answer was HTTP ${status}, and not the service's JSON.` });
  }
  if (!ok) throw new Refusal(status, answer?.errors?.[0] ?? { detail: `The answer was HTTP ${status}.` });
  return answer;
}
