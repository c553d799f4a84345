// Moves through the browser's history. A visit reads its data once; the entries that its settings add share that data.

import { addressWith } from "./address.js";
import { currentPlace, returnTo } from "./place.js";

/** @typedef {import("./place.js").Place} Place */
/** @typedef {{id: number, visit: number, typing?: string, place?: Place}} Entry */

/** @type {Map<number, Place>} */
const places = new Map();
/** @type {Entry} */
let entry;
/** @type {(visit: number) => void} */
let draw;
let refreshed = 0;

// Entries outlive a reload, so a counter would repeat itself.
const newId = Math.random;

/** @param {typeof draw} drawVisit */
export function startNavigation(drawVisit) {
  draw = drawVisit;
  history.scrollRestoration = "manual";
  addEventListener("popstate", () => {
    places.set(entry.id, currentPlace());
    arrive();
  });
  addEventListener("beforeunload", () => history.replaceState({ ...entry, place: currentPlace() }, ""));
  addEventListener("pageshow", ({ persisted }) => persisted && refresh());
  addEventListener("click", followLink);
  arrive();
}

/**
 * Opens an address with fresh data, also when it is the current one.
 * @param {string} address
 * @param {string} [typing] Names the field whose text led here. One field's keystrokes make one entry.
 */
export function visit(address, typing) {
  const isCurrent = address === location.hash;
  record(address, { id: newId(), visit: newId(), typing }, isCurrent || goesOnTyping(typing));
  draw(entry.visit);
  if (!typing) returnTo(null);
}

/** Reads the view's data again, and stays in place. */
export function refresh() {
  const place = currentPlace();
  refreshed = newId();
  record(location.href, { ...entry, visit: refreshed }, true);
  draw(entry.visit);
  returnTo(place);
}

/** Whether the view on show was drawn by `refresh`, and so should keep what the user was typing. */
export function isRefreshed() {
  return entry.visit === refreshed;
}

/**
 * Changes settings of the view, so that Back undoes it.
 * @param {Record<string, string | null>} settings
 * @param {{typing?: string, replace?: boolean, keepsPlace?: boolean}} how `keepsPlace` is for a control that is
 *   itself redrawn from the new answer.
 */
export function change(settings, { typing, replace = false, keepsPlace = false } = {}) {
  const address = addressWith(settings);
  if (address === location.hash) return;
  const place = keepsPlace && currentPlace();
  record(address, { id: newId(), visit: entry.visit, typing }, replace || goesOnTyping(typing));
  draw(entry.visit);
  if (place) returnTo(place);
}

/** @param {string | undefined} typing */
function goesOnTyping(typing) {
  return typing !== undefined && typing === entry.typing;
}

/**
 * @param {string} address
 * @param {Entry} next
 * @param {boolean} replace
 */
function record(address, next, replace) {
  if (!replace) {
    const place = currentPlace();
    places.set(entry.id, place);
    history.replaceState({ ...entry, place }, "");
  }
  history[replace ? "replaceState" : "pushState"](next, "", address);
  entry = next;
}

function arrive() {
  const { id = newId(), visit = newId(), place = null } = history.state ?? {};
  entry = { id, visit };
  refreshed = 0;
  history.replaceState({ ...entry, place }, "");
  draw(visit);
  returnTo(places.get(id) ?? place);
}

/** @param {MouseEvent} event */
function followLink(event) {
  const address = event.target instanceof Element ? event.target.closest("a")?.getAttribute("href") : null;
  if (!address?.startsWith("#/") || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  visit(address);
}
