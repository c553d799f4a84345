// Lists that the server gives a page at a time. The address holds the page.

import { countSetting, setting } from "../core/address.js";
import { el } from "../core/dom.js";
import { number } from "../core/format.js";
import { change } from "../core/navigation.js";
import { loaded } from "./loading.js";

/**
 * Loads and draws one page of a route that takes `offset`. A page past the end shows the last page.
 * @template {{total: number}} T
 * @param {{what: string, path: string, filter: Record<string, string>, name: string, size: number}} list `name` is the
 *   setting that holds the page.
 * @param {(page: T) => Content} draw
 */
export function numberedPages({ what, path, filter, name, size }, draw) {
  const wanted = countSetting(name, 1);
  const ask = async (/** @type {import("../core/api.js").Client} */ client) => {
    /** @type {(page: number) => Promise<T>} */
    const read = (page) => client.get(path, { ...filter, limit: String(size), offset: String((page - 1) * size) });
    const found = await read(wanted);
    const last = Math.max(1, Math.ceil(found.total / size));
    return { found: wanted > last ? await read(last) : found, page: Math.min(wanted, last), last };
  };
  return loaded(what, [filter, wanted], ask, ({ found, page, last }) => [
    draw(found),
    last > 1 &&
      el(
        "div.pager",
        pageButton("Previous", name, String(page - 1), page > 1),
        el("span.muted", `Page ${number(page)} of ${number(last)}`),
        pageButton("Next", name, String(page + 1), page < last),
        pageButton("Last", name, String(last), page < last),
      ),
  ]);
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
