// Lists and tables that grow in steps, so that no size of fleet stalls the page. The address holds how far each has grown.

import { countSetting } from "../core/address.js";
import { el } from "../core/dom.js";
import { number } from "../core/format.js";
import { change } from "../core/navigation.js";

export const SHOWN_PREFIX = "show.";

/**
 * @template T
 * @param {string} name Tells this list from the view's others.
 * @param {T[]} items
 * @param {number} first How many it starts with.
 * @param {(item: T, at: number) => Content} draw
 * @returns {[drawn: Content, more: Content]}
 */
export function inSteps(name, items, first, draw, step = Math.max(first, 24)) {
  const shown = countSetting(SHOWN_PREFIX + name, first);
  const onClick = (/** @type {Event} */ { target }) => {
    const button = /** @type {HTMLElement} */ (target);
    const last = button.previousElementSibling?.querySelector(":scope > tbody")?.lastElementChild;
    const before = last ?? button.previousElementSibling;
    change({ [SHOWN_PREFIX + name]: String(shown + step) }, { replace: true });
    const firstNew = before?.nextElementSibling;
    if (!(firstNew instanceof HTMLElement)) return;
    (firstNew.querySelector("a") ?? Object.assign(firstNew, { tabIndex: -1 })).focus({ preventScroll: true });
  };
  const left = items.length - shown;
  return [
    items.slice(0, shown).map(draw),
    left > 0 && el("button.more", { onClick }, `Show more (${number(left)} left)`),
  ];
}

/**
 * On a narrow screen each row becomes a block, with its cells named.
 * @template T
 * @param {string} name
 * @param {T[]} items
 * @param {number} first
 * @param {Record<string, (item: T, at: number) => Content>} columns By title.
 */
export function table(name, items, first, columns) {
  const cells = Object.entries(columns);
  const [rows, more] = inSteps(name, items, first, (item, at) =>
    el(
      "tr",
      cells.map(([title, cell]) => el("td", { "data-title": title }, el("div", cell(item, at)))),
    ),
  );
  const titles = cells.map(([title]) => el("th", { scope: "col" }, title));
  return [el("table.rows", { "aria-label": name }, el("thead", el("tr", titles)), el("tbody", rows)), more];
}
