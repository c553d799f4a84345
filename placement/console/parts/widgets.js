// Small parts that the views share.

import { addressOf } from "../core/address.js";
import { el } from "../core/dom.js";
import { number } from "../core/format.js";
import { closures, fullness, heatOf, roomUsage } from "../core/room.js";
import { useLayoutEffect } from "../vendor/hooks.js";
import { h } from "../vendor/preact.js";

/**
 * @param {string} title
 * @param {Content} [subtitle]
 * @param {Content[]} beside
 */
export function heading(title, subtitle, ...beside) {
  return el("header.heading", el("div", h(Title, { title }), subtitle && el("p.muted", subtitle)), ...beside);
}

/** @param {{title: string}} props */
function Title({ title }) {
  useLayoutEffect(() => {
    document.title = `${title} · placement-engine`;
    return () => {
      document.title = "placement-engine";
    };
  }, [title]);
  return el("h1", title);
}

/**
 * @param {string} title
 * @param {Content} beside
 * @param {Content[]} content
 */
export function panel(title, beside, ...content) {
  return el("section.card", { "aria-label": title }, el("header", el("h2", title), beside), ...content);
}

/**
 * One stretch of a bar.
 * @param {"used" | "taken" | "lost"} kind
 * @param {number} share
 */
export function stretch(kind, share) {
  return share > 0 && el(`span.${kind}`, { style: { "--share": Math.min(1, share) } });
}

/**
 * Bars repeat numbers that stand beside them, so screen readers skip them. `taken` is drawn after what is used.
 * @param {Api.Usage} stock
 */
export function bar(stock, taken = 0) {
  const parts = [stretch("used", fullness(stock)), stretch("taken", taken / stock.capacity)];
  return el("span.bar", { "aria-hidden": "true", "data-heat": heatOf(stock) }, parts);
}

/**
 * A list of named values.
 * @param {Record<string, Content>} facts
 */
export function factList(facts, look = "facts") {
  return el(
    `dl.${look}`,
    Object.entries(facts).map(([name, value]) => el("div", el("dt", name), el("dd", value))),
  );
}

/**
 * @param {string} name
 * @param {Api.FreeRoom} room
 */
export function total(name, room) {
  return [
    el("span.name", name),
    el("span", el("strong.figure", number(room.free)), " free"),
    bar(room),
    el("span.muted", roomUsage(room)),
  ];
}

/**
 * @param {string} name
 * @param {string} value
 */
export function figure(name, value) {
  return el("div.card.stat", el("span.name", name), el("strong.figure", value));
}

/**
 * @param {string} uuid Of any provider in the host's tree.
 * @param {string} name
 */
export function hostLink(uuid, name) {
  return el("a", { href: addressOf("host", { uuid }) }, name);
}

/** @param {string} uuid */
export function consumerLink(uuid) {
  return el("a.uuid", { href: addressOf("consumer", { uuid }), title: uuid }, uuid.slice(0, 8));
}

/**
 * @param {string} name
 * @param {string} project
 */
export function clusterLink(name, project) {
  return el("a", { href: addressOf("cluster", { name, project }) }, name);
}

/** @param {Api.TreeHeading} tree */
export function closureMarks(tree) {
  return closures(tree).map((word) => el("span.mark", word));
}

/**
 * @param {"good" | "bad" | "unsure"} kind
 * @param {string} text
 */
export function verdict(kind, text, tag = "span") {
  return el(`${tag}.verdict.${kind}`, `${{ good: "✓", bad: "✕", unsure: "?" }[kind]} ${text}`);
}

/**
 * @param {string} title
 * @param {Content[]} advice
 */
export function empty(title, ...advice) {
  return el("div.card.empty", { role: "status" }, el("h2", title), el("p.muted", advice));
}

/** @param {Content[]} text */
export function warning(...text) {
  return el("p.warning", el("strong", "Note: "), text);
}

/**
 * A query that wraps at its punctuation.
 * @param {string} query
 */
export function breakable(query) {
  const pieces = query.split(/(?<=[=,&])/).map((piece) => [piece, el("wbr")]);
  return el("code", pieces);
}
