// What stands in the place of an answer: that it is loading, or why it failed.

import { mayOpen } from "../core/access.js";
import { addressOf } from "../core/address.js";
import { useAnswer } from "../core/answers.js";
import { NO_ANSWER, Refusal, TOO_SLOW } from "../core/api.js";
import { el } from "../core/dom.js";
import { refresh } from "../core/navigation.js";
import { useErrorBoundary } from "../vendor/hooks.js";
import { h } from "../vendor/preact.js";
import { TokenForm } from "./token-form.js";

/** @type {Record<number, string>} */
const TITLES = {
  [NO_ANSWER]: "No connection",
  400: "The server refused this request",
  403: "This token may not see this",
  404: "Not found",
  [TOO_SLOW]: "The server is taking too long",
  422: "The search gave up",
};

/**
 * @param {Error} error
 * @param {() => void} retry
 * @param {string} [what]
 */
export function failure(error, retry, what) {
  const refusal = error instanceof Refusal ? error : null;
  const status = refusal?.status ?? 500;
  const mayPass = [NO_ANSWER, TOO_SLOW, 429].includes(status) || status >= 500;
  const onClick = (/** @type {Event} */ { target }) => {
    // The button is about to go, and the keyboard should carry on from here.
    const around = /** @type {HTMLElement} */ (target).closest("section, main");
    if (around instanceof HTMLElement) Object.assign(around, { tabIndex: -1 }).focus({ preventScroll: true });
    retry();
  };
  return el(
    "div.card.failure",
    { role: "alert" },
    el("h2", TITLES[status] ?? "Something went wrong"),
    el("p", what && mayPass && `Could not load ${what}. `, error.message),
    refusal?.error.request_id && el("p.muted", `HTTP ${status}, request ${refusal.error.request_id}`),
    mayPass && el("button", { onClick }, "Try again"),
  );
}

/**
 * @template T
 * @param {string} what
 * @param {import("../core/answers.js").Answer<T>} answer
 * @param {(value: T) => Content} draw
 */
export function whenLoaded(what, { value, error, retry }, draw) {
  if (error) return failure(error, retry, what);
  return value === undefined ? pending(what) : draw(value);
}

/** @param {string} what */
export function pending(what) {
  return el("p.loading", { role: "status", "aria-busy": "true" }, `Loading ${what}…`);
}

/**
 * For the answer that a whole view rests on. Where tokens are believed, a mistyped one is only a user without roles, so
 * a refusal by policy asks for another.
 * @type {typeof whenLoaded}
 */
export function whenViewLoaded(what, answer, draw) {
  const isDenied = answer.error instanceof Refusal && answer.error.status === 403;
  if (!isDenied) return whenLoaded(what, answer, draw);
  const advice = mayOpen("project")
    ? ["Enter another token, or open ", el("a", { href: addressOf("project") }, "your project"), "."]
    : "Enter another token. A project's readers can see the project, and so can its members once it has a quota.";
  return el("div.stack.denied", whenLoaded(what, answer, draw), el("div.card", el("p", advice), h(TokenForm, null)));
}

/**
 * A part of a view that loads, and fails, by itself.
 * @template T
 * @param {string} what
 * @param {unknown} question All that `ask` depends on.
 * @param {(client: import("../core/api.js").Client) => Promise<T>} ask
 * @param {(value: T) => Content} draw
 */
export function loaded(what, question, ask, draw) {
  return h(Part, { draw: () => whenLoaded(what, useAnswer([what, question], ask), draw) });
}

/** @param {{draw: () => Content}} props */
function Part({ draw }) {
  return draw();
}

/**
 * An answer that cannot be drawn must not leave the last view, or half of this one, on show.
 * @param {{children?: Content}} props
 */
export function Guard({ children }) {
  const [error] = useErrorBoundary();
  return error ? failure(error, refresh) : children;
}
