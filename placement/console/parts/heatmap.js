// A grid of hosts that is one stop for Tab, with the arrow keys moving inside it.

import { el } from "../core/dom.js";
import { number, percent, shortened } from "../core/format.js";
import { closures, fullness, HEAT_STEPS, heatOf, isReserved, roomUsage } from "../core/room.js";
import { useLayoutEffect, useState } from "../vendor/hooks.js";
import { h } from "../vendor/preact.js";

const HINT = "Point at a host, or use the arrow keys, for its figures.";

/** A map with more hosts than this draws small squares. */
export const MOST_NAMED_TILES = 240;

/**
 * With `named`, tiles show a name and figures; without, they are small squares that fill from the bottom.
 * @param {string} title
 * @param {Api.LightTree[]} trees
 * @param {string} resourceClass
 * @param {boolean} named
 */
export function heatMap(title, trees, resourceClass, named) {
  const tiles = trees.map((tree, at) => tile(tree, resourceClass, named, at === 0));
  // The stop for Tab moves without a redraw, so a grid of another length starts anew, lest it have lost that tile.
  const attributes = { key: trees.length, role: "group", "aria-label": title, onKeyDown: move, onFocusIn: makeTabStop };
  return el(named ? "div.tiles" : "div.squares", attributes, tiles);
}

/**
 * @param {Api.LightTree} tree
 * @param {string} resourceClass
 * @param {boolean} named
 * @param {boolean} isFirst
 */
function tile(tree, resourceClass, named, isFirst) {
  const room = tree.resources[resourceClass];
  const closed = closures(tree).join(", ");
  const state = room ? `${number(room.free)} ${resourceClass} free, ${roomUsage(room)}` : `no ${resourceClass}`;
  const reason = tree.cordon ? `. Reason for the cordon: ${shortened(tree.cordon, 120)}` : "";
  const isOffered = room && !isReserved(room);
  const attributes = {
    href: `#/host?uuid=${tree.root_provider_uuid}`,
    tabindex: isFirst ? 0 : -1,
    "aria-label": `${tree.name}: ${closed && `${closed}, `}${state}${reason}`,
    "data-heat": isOffered ? heatOf(room) : "none",
    "data-closed": closed || null,
  };
  if (!named) return h("a", attributes);
  return el(
    "a",
    { ...attributes, style: { "--share": room ? Math.min(1, fullness(room)) : 0 } },
    el("span.host", tree.name),
    isOffered ? el("span", el("strong", percent(room)), " used") : el("span", room ? "reserved" : "has none"),
    closed ? el("span.closed", `⊘ ${closed}`) : room && el("span", `${number(room.free)} free`),
    tree.cordon && el("span", shortened(tree.cordon, 32)),
  );
}

/** @param {FocusEvent} event */
function makeTabStop({ currentTarget, target }) {
  /** @type {HTMLElement} */ (currentTarget).querySelector('[tabindex="0"]')?.setAttribute("tabindex", "-1");
  /** @type {HTMLElement} */ (target).tabIndex = 0;
}

/** @param {KeyboardEvent} event */
function move(event) {
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  const grid = /** @type {HTMLElement} */ (event.currentTarget);
  const tiles = [...grid.querySelectorAll("a")];
  const at = tiles.indexOf(/** @type {HTMLAnchorElement} */ (event.target));
  const columns = getComputedStyle(grid).gridTemplateColumns.split(" ").length;
  const to = {
    ArrowLeft: at - 1,
    ArrowRight: at + 1,
    ArrowUp: at - columns,
    ArrowDown: at + columns,
    Home: 0,
    End: tiles.length - 1,
  }[event.key];
  if (to === undefined || !tiles[to]) return;
  event.preventDefault();
  tiles[to].focus();
}

/** The line under the map. It has a state of its own, so that pointing does not redraw the map. */
export function MapKey() {
  const [pointed, setPointed] = useState(/** @type {{text?: string | null, address?: string}} */ ({}));
  useLayoutEffect(() => {
    const listening = new AbortController();
    const point = (/** @type {Event} */ { target }) => {
      const tile = target instanceof Element && target.closest(".tiles a, .squares a");
      if (tile) setPointed({ text: tile.ariaLabel, address: location.hash });
    };
    for (const type of ["mouseover", "focusin"]) addEventListener(type, point, { signal: listening.signal });
    return () => listening.abort();
  }, []);
  const entry = (/** @type {Record<string, unknown>} */ look, /** @type {string} */ text) =>
    el("span", el("i", look), text);
  const text = pointed.address === location.hash && pointed.text;
  return el(
    text ? "footer.map-key.pointing" : "footer.map-key",
    el("span.readout", text || HINT),
    el(
      "div.legend",
      HEAT_STEPS.map((step, heat) => entry({ "data-heat": heat }, step.text)),
      entry({ "data-closed": "" }, "disabled or cordoned"),
      entry({ "data-heat": "none" }, "has none, or reserved"),
    ),
  );
}
