// A grid of hosts that is one stop for Tab, with the arrow keys moving inside it.

import { addressOf } from "./address.js";
import { el } from "./dom.js";
import { fullness, percent, usage } from "./format.js";
import { HEAT_STEPS, heatOf } from "./widgets.js";

/** With `named`, tiles show a name and a percentage; without, they are small squares that fill from the bottom. */
export function heatMap(title, trees, resourceClass, named, onPoint) {
  const tiles = trees.map((tree, at) => tile(tree, resourceClass, named, at === 0));
  const point = ({ target }) => onPoint(target.closest("a")?.ariaLabel);
  return el(
    named ? "div.tiles" : "div.squares",
    { role: "group", "aria-label": title, onkeydown: move, onmouseover: point, onfocusin: point },
    tiles,
  );
}

function tile(tree, resourceClass, named, isFirst) {
  const stock = tree.resources[resourceClass];
  const state = stock ? `${percent(stock)} full, ${usage(stock)} ${resourceClass}` : `no ${resourceClass}`;
  return el(
    "a",
    {
      href: addressOf("host", { uuid: tree.root_provider_uuid }),
      tabindex: isFirst ? 0 : -1,
      "aria-label": `${tree.name}: ${state}`,
      "data-heat": stock ? heatOf(stock) : "none",
      "--share": named && stock && Math.min(1, fullness(stock)),
    },
    named && [el("span", tree.name), el("strong", stock ? percent(stock) : "none")],
  );
}

function move(event) {
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  const tiles = [...event.currentTarget.children];
  const at = tiles.indexOf(event.target);
  const columns = getComputedStyle(event.currentTarget).gridTemplateColumns.split(" ").length;
  const to = {
    ArrowLeft: at - 1,
    ArrowRight: at + 1,
    ArrowUp: at - columns,
    ArrowDown: at + columns,
    Home: 0,
    End: tiles.length - 1,
  }[event.key];
  if (!tiles[to]) return;
  event.preventDefault();
  event.currentTarget.querySelector('[tabindex="0"]').tabIndex = -1;
  tiles[to].tabIndex = 0;
  tiles[to].focus();
}

export function legend() {
  const entry = (heat, text) => el("span", el("i", { "data-heat": heat }), text);
  return el(
    "div.legend",
    HEAT_STEPS.map((step, heat) => entry(heat, step.text)),
    entry("none", "has none"),
  );
}
