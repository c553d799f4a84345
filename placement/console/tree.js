// Draws a provider tree as boxes within boxes, and the pools that it shares beneath.

import { el } from "./dom.js";
import { classOrder, count, number, usage } from "./format.js";
import { bar, hostLink, inSteps, labelChips } from "./widgets.js";

const SHOWN_TRAITS = 8;
const INVENTORY_DEFAULTS = { reserved: 0, allocation_ratio: 1, min_unit: 1, max_unit: 2147483647, step_size: 1 };

export function providersOf({ allocations, mappings }) {
  return [...new Set([...Object.keys(allocations), ...Object.values(mappings).flat()])];
}

/** With a `candidate`, the providers that serve it are marked, and detail is left out so that they stand out. */
export function drawTree({ providers, shared_pools: pools }, candidate) {
  const children = Map.groupBy(providers, (provider) => provider.parent_provider_uuid);
  const serving = new Set(candidate && providersOf(candidate));
  // Children follow their parents, so one pass backwards finds every branch that leads to a serving provider.
  const leading = new Set(serving);
  for (const one of providers.toReversed()) if (leading.has(one.uuid)) leading.add(one.parent_provider_uuid);

  function boxes(siblings, step, draw) {
    // What a candidate uses is never left behind "Show more".
    const [first, rest] = [true, false].map((used) => siblings.filter(({ uuid }) => leading.has(uuid) === used));
    const ordered = siblings.length > step ? [...first, ...rest] : siblings;
    return inSteps(el("div.children"), ordered, Math.max(step, first.length), draw);
  }

  function box(provider, title) {
    const { uuid, name, inventories } = provider;
    const taken = candidate?.allocations[uuid]?.resources ?? {};
    const stock = (one) => stockLine(one, inventories[one], taken[one], !candidate);
    const child = (one) => box(one, candidate ? withoutPrefix(one.name, name) : one.name);
    return el(
      `div.provider${serving.has(uuid) ? ".serving" : ""}${children.has(uuid) ? ".parent" : ""}`,
      { role: "group", "aria-label": name },
      el("header", el("strong", { title: `${name}\n${uuid}` }, title), serving.has(uuid) && badge(uuid, candidate)),
      el("div.stocks", Object.keys(inventories).sort(classOrder).map(stock)),
      (!candidate || provider === providers[0]) && chips(provider),
      children.has(uuid) && boxes(children.get(uuid), 64, child),
    );
  }

  const linked = (provider) => box(provider, hostLink(provider.uuid, provider.name));
  return el(
    "div.tree",
    candidate ? linked(providers[0]) : box(providers[0], providers[0].name),
    pools.length > 0 && el("div.shared", el("h3", "Shared pools"), boxes(pools, 12, linked)),
  );
}

function withoutPrefix(name, parentName) {
  return (name.startsWith(`${parentName}_`) && name.slice(parentName.length + 1)) || name;
}

function badge(uuid, { mappings }) {
  const suffixes = Object.keys(mappings).filter((suffix) => mappings[suffix].includes(uuid));
  return el("span.badge", `✓ ${suffixes.map((suffix) => suffix || "unsuffixed").join(", ")}`);
}

function chips({ labels, traits, aggregates }) {
  const plain = (names) => names.map((name) => el("span.chip", name));
  const folded = (names, noun) =>
    el("details", el("summary", count(names.length, noun)), el("div.chips", plain(names)));
  return el(
    "div.chips",
    labelChips(labels),
    traits.length > SHOWN_TRAITS ? folded(traits, "trait") : plain(traits),
    aggregates.length > Object.keys(labels).length && folded(aggregates, "aggregate"),
  );
}

function stockLine(name, inventory, taken, withRules) {
  const rules = Object.keys(INVENTORY_DEFAULTS).filter((rule) => inventory[rule] !== INVENTORY_DEFAULTS[rule]);
  const spelled = ["total", ...rules].map((rule) => `${rule} ${number(inventory[rule])}`).join(" · ");
  return el(
    "div.stock",
    el("div", el("span.name", name), el("span.muted", usage(inventory))),
    bar(inventory, taken),
    taken && el("strong.takes", `takes ${number(taken)}`),
    inventory.used > inventory.capacity && el("strong.complaint", "over capacity"),
    withRules && rules.length > 0 && el("span.muted", spelled),
  );
}
