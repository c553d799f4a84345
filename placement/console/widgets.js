// Small parts that the views share.

import { addressOf, visit } from "./address.js";
import { add, el, fill } from "./dom.js";
import { fullness, number, percent, usage } from "./format.js";

export const HEAT_STEPS = [
  { below: 0.25, text: "<25%" },
  { below: 0.5, text: "<50%" },
  { below: 0.75, text: "<75%" },
  { below: 0.9, text: "<90%" },
  { below: 1, text: "<100%" },
  { below: Infinity, text: "full" },
];

export function heatOf(stock) {
  const share = fullness(stock);
  return HEAT_STEPS.findIndex((step) => share < step.below);
}

export function heading(title, subtitle, ...beside) {
  document.title = `${title} · placement-engine`;
  return el("header.heading", el("div", el("h1", title), subtitle && el("p.muted", subtitle)), beside);
}

/** Bars repeat numbers that stand beside them, so screen readers skip them. `taken` is drawn after what is used. */
export function bar(stock, taken = 0) {
  const width = (share) => ({ "--share": Math.min(1, share) });
  return el(
    "span.bar",
    { "aria-hidden": "true", "data-heat": heatOf(stock) },
    fullness(stock) > 0 && el("span.used", width(fullness(stock))),
    taken > 0 && el("span.taken", width(taken / stock.capacity)),
  );
}

export function total(name, stock) {
  return [el("span.name", name), el("strong.figure", percent(stock)), bar(stock), el("span.muted", usage(stock))];
}

export function figure(name, value) {
  return el("div.card.stat", el("span.name", name), el("strong.figure", value));
}

export function hostLink(uuid, name) {
  return el("a", { href: addressOf("host", { uuid }) }, name);
}

export function labelChips(labels) {
  return Object.entries(labels).map(([key, value]) => el("span.chip.label", `${key}=${value}`));
}

export function field(label, control) {
  return el("label.field", el("span", label), control);
}

/** `options` are pairs of a value and its text. */
export function choice(label, options, chosen, onChoice) {
  const entries = options.map(([value, text]) => el("option", { value, selected: value === chosen }, text));
  return field(label, el("select", { "aria-label": label, onchange: ({ target }) => onChoice(target.value) }, entries));
}

/** A choice among label keys, in which "" is none. */
export function labelChoice(label, keys, chosen, onChoice) {
  return choice(label, [["", "Nothing"], ...keys.map((key) => [key, key])], chosen, onChoice);
}

export function chosenLabelKey(keys, asked) {
  return [asked, "zone", ""].find((key) => key === "" || keys.includes(key));
}

/** Fills `container` with `step` items, and a button for the next, so that no size of fleet stalls the page. */
export function inSteps(container, items, step, draw, start = 0) {
  const drawn = items.slice(start, start + step).map(draw);
  const left = items.length - start - step;
  const more = ({ target }) => {
    target.remove();
    inSteps(container, items, step, draw, start + step);
  };
  add(container, drawn, left > 0 && el("button.more", { onclick: more }, `Show more (${number(left)} left)`));
  if (start > 0) moveFocusTo(drawn[0]);
  return container;
}

export function moveFocusTo(element) {
  element.tabIndex = -1;
  element.focus({ preventScroll: true });
}

export function empty(title, ...advice) {
  return el("div.card.empty", { role: "status" }, el("h2", title), el("p.muted", advice));
}

export function warning(...text) {
  return el("p.warning", el("strong", "Note: "), text);
}

const REFUSALS = {
  0: "No connection",
  400: "The server refused this request",
  403: "This token may not see this",
  404: "Not found",
  422: "The search gave up",
};

function failure(error) {
  const worthRetrying = !error.status || error.status >= 500;
  return el(
    "div.card.failure",
    { role: "alert" },
    el("h2", REFUSALS[error.status] ?? "Something went wrong"),
    el("p", error.message),
    error.requestId && el("p.muted", `HTTP ${error.status}, request ${error.requestId}`),
    worthRetrying && el("button", { onclick: () => visit(location.hash || addressOf("fleet")) }, "Try again"),
  );
}

/** Says that it is loading, and then shows what `content` resolves to, or why it failed. */
export function eventually(what, content) {
  const holder = el("div.stack", { "aria-busy": "true" }, el("p.loading", { role: "status" }, `Loading ${what}…`));
  content.catch(failure).then((result) => fill(holder, result).removeAttribute("aria-busy"));
  return holder;
}
