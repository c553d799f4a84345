// Ties a question to the part of the page that asks it, so that no part ever shows the answer to another question.

import { useLayoutEffect, useState } from "../vendor/hooks.js";
import { Client } from "./api.js";

/**
 * Neither `value` nor `error` is there while it loads.
 * @template T
 * @typedef {{value?: T, error?: Error, retry: () => void}} Answer
 */

/**
 * Asks again whenever `question` changes, and drops the calls that this overtakes.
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
    setOutcome((old) => (old.key ? {} : old));
    ask(new Client(calls.signal)).then(
      (value) => calls.signal.aborted || setOutcome({ key, value }),
      (error) => calls.signal.aborted || setOutcome({ key, error }),
    );
    return () => calls.abort();
  }, [key]);
  return { ...(outcome.key === key && outcome), retry: () => setAttempt(attempt + 1) };
}
