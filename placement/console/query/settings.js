// The query view's address holds the query and the view's own settings.

import { addressOf, currentAddress, readable } from "../core/address.js";
import { SHOWN_PREFIX } from "../parts/lists.js";

/** The settings that still hold when another query is run. */
const LASTING = ["by", "strategy", "keep", "evict"];
/** The view's own settings. All else in the address is the query. */
const SETTINGS = [...LASTING, "candidate"];

export function currentQuery() {
  const isSetting = (/** @type {string[]} */ [name]) => SETTINGS.includes(name) || name.startsWith(SHOWN_PREFIX);
  return readable([...currentAddress().parameters].filter((pair) => !isSetting(pair)));
}

/**
 * The address of a query. From within the query view, it keeps the view's settings.
 * @param {string} query
 */
export function addressFor(query) {
  const [given, { view, parameters }] = [new URLSearchParams(query), currentAddress()];
  const kept = [...parameters].filter(([name]) => view === "query" && LASTING.includes(name) && !given.has(name));
  return addressOf("query", [...given, ...kept]);
}
