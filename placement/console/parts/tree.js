// Draws a provider tree as boxes within boxes, and the pools that it shares beneath.

import { el } from "../core/dom.js";
import { amounts, classOrder, number, shortened, usage, withoutPrefix } from "../core/format.js";
import { isReserved } from "../core/room.js";
import { inSteps } from "./lists.js";
import { bar, closureMarks, consumerLink, factList, hostLink } from "./widgets.js";

/** @type {[Api.Rule, number][]} */
const INVENTORY_DEFAULTS = [
  ["reserved", 0],
  ["allocation_ratio", 1],
  ["min_unit", 1],
  ["max_unit", 2147483647],
  ["step_size", 1],
];

/** @param {Api.AllocationRequest} candidate */
export function providersOf({ allocations, mappings }) {
  return [...new Set([...Object.keys(allocations), ...Object.values(mappings).flat()])];
}

/**
 * With a `candidate`, the providers that serve it are marked, and detail is left out so that they stand out.
 * `consumers` are shown on the providers that they hold, and `sought` is a provider to mark.
 * @param {Api.Tree} tree
 * @param {{candidate?: Api.AllocationRequest, consumers?: Api.Consumer[], sought?: string}} shown
 */
export function drawTree(tree, { candidate, consumers = [], sought }) {
  const { providers, shared_pools: pools } = tree;
  const [root] = providers;
  const children = Map.groupBy(providers, (provider) => provider.parent_provider_uuid);
  const holdings = consumers.flatMap((consumer) =>
    Object.keys(consumer.allocations).map((uuid) => ({ uuid, consumer })),
  );
  const holders = Map.groupBy(holdings, ({ uuid }) => uuid);
  const marked = new Set(candidate ? providersOf(candidate) : [sought]);
  // Children follow their parents, so one pass backwards finds every branch that leads to a marked provider.
  /** @type {Set<unknown>} */
  const leading = new Set(marked);
  for (const one of providers.toReversed()) if (leading.has(one.uuid)) leading.add(one.parent_provider_uuid);
  // The root's cordon is shown above the tree. A child's cordon also closes the providers under the child.
  /** @type {Set<unknown>} */
  const closed = new Set();
  for (const one of [...providers.slice(1), ...pools])
    if (one.cordon !== null || closed.has(one.parent_provider_uuid)) closed.add(one.uuid);

  /**
   * @param {string} name
   * @param {Api.TreeProvider[]} siblings
   * @param {number} step
   * @param {(provider: Api.TreeProvider) => Content} title
   * @returns {Content}
   */
  function boxes(name, siblings, step, title) {
    // What is marked is never left behind "Show more".
    const [first, rest] = [true, false].map((used) => siblings.filter(({ uuid }) => leading.has(uuid) === used));
    const cordonedFirst = rest.toSorted((one, other) => Number(other.cordon !== null) - Number(one.cordon !== null));
    const ordered = siblings.length > step ? [...first, ...cordonedFirst] : siblings;
    return el(
      "div.children",
      inSteps(name, ordered, Math.max(step, first.length), (one) => box(one, title(one))),
    );
  }

  /**
   * @param {Api.TreeProvider} provider
   * @param {Content} title
   */
  function box(provider, title) {
    const { uuid, name, inventories, usages, cordon, attributes } = provider;
    const taken = candidate?.allocations[uuid]?.resources ?? {};
    const classes = Object.keys(inventories).sort(classOrder);
    const [below, held] = [children.get(uuid), holders.get(uuid)];
    return el(
      `div.provider${marked.has(uuid) ? ".serving" : ""}${below ? ".parent" : ""}${closed.has(uuid) ? ".cordoned" : ""}`,
      { key: uuid, role: "group", "aria-label": name },
      el(
        "header",
        el("strong", { title: `${name}\n${uuid}` }, title),
        candidate && provider === root && closureMarks(tree),
        candidate && marked.has(uuid) && badge(uuid, candidate),
      ),
      closed.has(uuid) &&
        el("p", el("span.mark", "⊘ cordoned"), " ", cordon === null ? "with its parent" : shortened(cordon, 120)),
      el(
        "div.stocks",
        classes.map((one) => stockLine(one, inventories[one], usages[one], taken[one], !candidate)),
      ),
      (!candidate || provider === root) && chips(provider),
      !candidate && Object.keys(attributes).length > 0 && factList(attributes, "attributes"),
      held && el("div.holders", inSteps(`holders.${short(uuid)}`, held, 4, holder)),
      below &&
        boxes(`children.${short(uuid)}`, below, 64, (one) => (candidate ? withoutPrefix(one.name, name) : one.name)),
    );
  }

  const link = (/** @type {Api.TreeProvider} */ { uuid, name }) => hostLink(uuid, name);
  return el(
    "div.tree",
    box(root, candidate ? link(root) : root.name),
    pools.length > 0 &&
      el("div.shared", el("h3", "Shared pools, with what all hosts use of them"), boxes("pools", pools, 12, link)),
  );
}

/** @param {string} uuid */
function short(uuid) {
  return uuid.slice(0, 4) + uuid.slice(-4);
}

/** @param {{uuid: string, consumer: Api.Consumer}} holding */
function holder({ uuid, consumer }) {
  const held = amounts(consumer.allocations[uuid].resources);
  return el("div.holder", el("span", consumerLink(consumer.uuid), " ", consumer.project_id), el("span.muted", held));
}

/**
 * @param {string} uuid
 * @param {Api.AllocationRequest} candidate
 */
function badge(uuid, { mappings }) {
  const suffixes = Object.keys(mappings).filter((suffix) => mappings[suffix].includes(uuid));
  return el("span.badge", `✓ ${suffixes.map((suffix) => suffix || "unsuffixed").join(", ")}`);
}

/** @param {Api.TreeProvider} provider */
function chips({ uuid, labels, traits, aggregates }) {
  const hasUnlabelled = aggregates.length > Object.keys(labels).length;
  const names = [...traits, ...(hasUnlabelled ? aggregates.map((one) => `aggregate ${one}`) : [])];
  return el(
    "div.chips",
    Object.entries(labels).map(([key, value]) => el("span.chip.label", `${key}=${value}`)),
    inSteps(`traits.${short(uuid)}`, names, 8, (name) => el("span.chip", name), 200),
  );
}

/**
 * @param {string} name
 * @param {Api.Inventory} inventory
 * @param {number} allocated
 * @param {number | undefined} taken
 * @param {boolean} withRules
 */
function stockLine(name, inventory, allocated, taken, withRules) {
  const rules = INVENTORY_DEFAULTS.filter(([rule, usual]) => inventory[rule] !== usual);
  const spelled = [`total ${number(inventory.total)}`, ...rules.map(([rule]) => `${rule} ${number(inventory[rule])}`)];
  return el(
    "div.stock",
    el("div", el("span.name", name), el("span.muted", isReserved(inventory) ? "all reserved" : usage(inventory))),
    bar(inventory, taken),
    taken && el("strong.takes", `takes ${number(taken)}`),
    inventory.used > allocated &&
      el("span.muted", `${number(inventory.used - allocated)} held for reservations or waiting jobs`),
    inventory.used > inventory.capacity && el("strong.complaint", "over capacity"),
    withRules && rules.length > 0 && el("span.muted", spelled.join(" · ")),
  );
}
