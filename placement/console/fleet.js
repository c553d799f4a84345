// The fleet: totals by resource class, and a heat map of hosts grouped by label.

import { remember } from "./address.js";
import { el, fill } from "./dom.js";
import { count, fullness, naturalOrder, percent, totalsOf, usage } from "./format.js";
import { heatMap, legend } from "./heatmap.js";
import * as widgets from "./widgets.js";

const MOST_NAMED_TILES = 240;
const HINT = "Point at a host for its numbers. Arrow keys move between hosts, and Enter opens one.";

export function fleetView(client, parameters) {
  return widgets.eventually(
    "the fleet",
    loadTrees(client).then((trees) => drawFleet(trees, parameters)),
  );
}

async function loadTrees(client) {
  const pages = [];
  let marker;
  do {
    const page = await client.get("provider_trees", { detail: false, limit: 10000, ...(marker && { marker }) });
    pages.push(page.provider_trees);
    marker = page.next_marker;
  } while (marker);
  return pages.flat().sort((one, other) => naturalOrder(one.name, other.name));
}

function drawFleet(trees, parameters) {
  if (!trees.length) {
    const advice = ["Describe your hosts in a fleet file, and run ", el("code", "placement apply FILE"), "."];
    return [widgets.heading("Fleet"), widgets.empty("There are no providers yet", advice)];
  }
  const totals = totalsOf(trees.map((tree) => tree.resources));
  const keys = [...new Set(trees.flatMap((tree) => Object.keys(tree.labels)))].sort(naturalOrder);
  const settings = {
    class: totals.has(parameters.get("class")) ? parameters.get("class") : ([...totals.keys()][0] ?? "inventory"),
    by: widgets.chosenLabelKey(keys, parameters.get("by")),
    order: parameters.get("order") ?? "name",
    find: parameters.get("find") ?? "",
  };
  const map = el("div.domains");
  const readout = el("span.readout", HINT);
  const redraw = () => drawMap(fill(map), trees, settings, (text) => fill(readout, text ?? HINT));
  const set = (name) => (value) => {
    settings[name] = value;
    remember(name, value);
    redraw();
  };
  redraw();
  const finder = el("input", { type: "search", value: settings.find, oninput: (e) => set("find")(e.target.value) });
  const controls = el(
    "div.controls",
    widgets.field("Find a host", finder),
    widgets.labelChoice("Group by", keys, settings.by, set("by")),
    widgets.choice(
      "Order",
      Object.entries({ name: "By name", fullest: "Fullest first" }),
      settings.order,
      set("order"),
    ),
  );
  return [
    widgets.heading("Fleet", census(trees), controls),
    classPicker(totals, settings.class, set("class")),
    map,
    el("footer.map-key", readout, legend()),
  ];
}

function census(trees) {
  const pools = trees.filter((tree) => tree.is_pool).length;
  return count(trees.length - pools, "host") + (pools ? ` and ${count(pools, "shared pool")}` : "");
}

function classPicker(totals, chosen, onChoice) {
  const option = ([name, stock]) =>
    el(
      "label.card.stat.option",
      el("input", { type: "radio", name: "class", checked: name === chosen, onchange: () => onChoice(name) }),
      widgets.total(name, stock),
    );
  return el("div.stats.picker", { role: "radiogroup", "aria-label": "Resource class" }, [...totals].map(option));
}

function drawMap(map, everyTree, settings, onPoint) {
  const sought = settings.find.trim().toLowerCase();
  const trees = everyTree.filter((tree) => tree.name.toLowerCase().includes(sought));
  if (!trees.length) return fill(map, widgets.empty("No host has such a name", "Try a shorter part of it."));
  if (settings.order === "fullest") {
    const share = ({ resources }) => (resources[settings.class] ? fullness(resources[settings.class]) : -1);
    trees.sort((one, other) => share(other) - share(one));
  }
  const valueOf = ({ labels }) => (Object.hasOwn(labels, settings.by) ? labels[settings.by] : "");
  const domains = [...Map.groupBy(trees, valueOf)].sort(([one], [other]) => !one - !other || naturalOrder(one, other));
  const named = trees.length <= MOST_NAMED_TILES;
  return widgets.inSteps(map, domains, 300, ([value, members]) => {
    const title = value ? `${settings.by}=${value}` : settings.by ? `No ${settings.by}` : "All hosts";
    return drawDomain(title, members, settings.class, named, onPoint);
  });
}

function drawDomain(title, trees, resourceClass, named, onPoint) {
  const stock = totalsOf(trees.map((tree) => tree.resources)).get(resourceClass);
  const tiles = trees.filter((tree) => !tree.is_pool || tree.resources[resourceClass]);
  const pools = trees.filter((tree) => tree.is_pool);
  const summary = stock ? `${percent(stock)} full · ${usage(stock)} ${resourceClass}` : `No ${resourceClass}`;
  return el(
    "section.card.domain",
    el("header", el("h2", title), el("span.muted", census(trees))),
    el("div.summary", el("span", summary), stock && widgets.bar(stock)),
    tiles.length > 0 && heatMap(title, tiles, resourceClass, named, onPoint),
    pools.length > 0 && widgets.inSteps(el("div.pools"), pools, 6, drawPool),
  );
}

function drawPool(tree) {
  const line = ([name, stock]) => el("span.muted", `${percent(stock)} of ${name}`);
  return el("div", widgets.hostLink(tree.root_provider_uuid, tree.name), Object.entries(tree.resources).map(line));
}
