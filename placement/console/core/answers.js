// Ties a question to the part of the page that asks it, so that no part ever shows the answer to another question.

import { useLayoutEffect, useState } from "../vendor/hooks.js";
import { Client } from "./api.js";

/**
 * Neither `value` nor `error` is there while it loads.
 * @template T
 * @typedef {{value?: T, error?: Error, retry: () => void}} Answer
 */

/** @typedef {{readAt?: number, askAgain?: () => void}} Shown An answer has `readAt`, and a failure has `askAgain`. */

/** @type {Set<Shown>} */
const shown = new Set();
/** @type {Set<() => void>} */
const watchers = new Set();

/** Asks every question on the page again that has failed, since they often fail for the same cause. */
function retry() {
  for (const { askAgain } of [...shown]) askAgain?.();
}

/** Returns when the oldest answer on the page was read, or null if the page shows no answer. */
export function useReadTime() {
  const [time, setTime] = useState(/** @type {number | null} */ (null));
  useLayoutEffect(() => {
    const update = () => {
      const times = [...shown].flatMap(({ readAt }) => readAt ?? []);
      setTime(times.length ? Math.min(...times) : null);
    };
    watchers.add(update);
    return () => watchers.delete(update);
  }, []);
  return time;
}

/**
 * Asks again whenever `question` changes. Ends its calls when the question changes, or the user leaves the view or the
 * page. The server then stops the work that it was doing for those calls.
 * @template T
 * @param {unknown} question All that `ask` depends on, as JSON.
 * @param {(client: Client) => Promise<T>} ask
 * @returns {Answer<T>}
 */
export function useAnswer(question, ask) {
  const [attempt, setAttempt] = useState(0);
  const [outcome, setOutcome] = useState(/** @type {{key?: string, value?: T, error?: Error}} */ ({}));
  const key = JSON.stringify([question, attempt]);
  useLayoutEffect(() => {
    const calls = new AbortController();
    /** @type {Shown} */
    const entry = {};
    const settle = (/** @type {typeof outcome} */ result, /** @type {Shown} */ state) => {
      if (calls.signal.aborted) return;
      shown.add(Object.assign(entry, state));
      setOutcome({ key, ...result });
      for (const watcher of watchers) watcher();
    };
    // A browser may keep a page that was left, and its calls, for the Back button.
    addEventListener("pagehide", () => calls.abort(), { signal: calls.signal });
    setOutcome((old) => (old.key ? {} : old));
    ask(new Client(calls.signal)).then(
      (value) => settle({ value }, { readAt: Date.now() }),
      (error) => settle({ error }, { askAgain: () => setAttempt(attempt + 1) }),
    );
    return () => {
      calls.abort();
      if (shown.delete(entry)) for (const watcher of watchers) watcher();
    };
  }, [key]);
  return { ...(outcome.key === key && outcome), retry };
}
