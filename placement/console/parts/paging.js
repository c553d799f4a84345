// Lists that the server gives a page at a time. The address holds the page.

import { countSetting, setting } from "../core/address.js";
import { el } from "../core/dom.js";
import { number } from "../core/format.js";
import { change } from "../core/navigation.js";
import { loaded } from "./loading.js";

/** @typedef {{path: string, filter: Record<string, string>, size: number}} PagedList */

/**
 * Loads and draws one page of a route that takes `offset`.
 * @template {{total: number}} T
 * @param {PagedList & {what: string, name: string}} list `name` is the setting that holds the page.
 * @param {(page: T) => Content} draw
 */
export function numberedPages(list, draw) {
  const wanted = countSetting(list.name, 1);
  const ask = (/** @type {import("../core/api.js").Client} */ client) => readPage(client, list, wanted);
  return loaded(list.what, [list.filter, wanted], ask, ({ found, page, last }) => [
    draw(found),
    numberedPager(list.name, page, last),
  ]);
}

/**
 * Reads one page of a route that takes `offset`. For a page past the end, it reads the last page.
 * @param {import("../core/api.js").Client} client
 * @param {PagedList} list
 * @param {number} wanted
 */
export async function readPage(client, { path, filter, size }, wanted) {
  const read = (/** @type {number} */ page) =>
    client.get(path, { ...filter, limit: String(size), offset: String((page - 1) * size) });
  const found = await read(wanted);
  const last = Math.max(1, Math.ceil(found.total / size));
  return { found: wanted > last ? await read(last) : found, page: Math.min(wanted, last), last };
}

/**
 * Draws the buttons of a list whose pages have numbers.
 * @param {string} name Of the setting that holds the page.
 * @param {number} page
 * @param {number} last
 */
export function numberedPager(name, page, last) {
  return (
    last > 1 &&
    el(
      "div.pager",
      pageButton("Previous", name, String(page - 1), page > 1),
      el("span.muted", `Page ${number(page)} of ${number(last)}`),
      pageButton("Next", name, String(page + 1), page < last),
      pageButton("Last", name, String(last), page < last),
    )
  );
}

/**
 * Draws the buttons of a list in which each page only says where the next page starts.
 * @param {string} name Of the setting that holds the start.
 * @param {string | null} next
 */
export function markerPager(name, next, [firstText, nextText] = ["First page", "Next"]) {
  const isLater = Boolean(setting(name));
  return (
    (isLater || next !== null) &&
    el("div.pager", pageButton(firstText, name, null, isLater), pageButton(nextText, name, next, next !== null))
  );
}

/**
 * @param {string} text
 * @param {string} name
 * @param {string | null} value
 * @param {boolean} isEnabled
 */
function pageButton(text, name, value, isEnabled) {
  const onClick = () => change({ [name]: value }, { keepsPlace: true });
  return el("button", { disabled: !isEnabled, onClick, "data-name": `${name} ${text}` }, text);
}
