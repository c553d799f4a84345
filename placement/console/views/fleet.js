// The fleet: totals by resource class, and a heat map of hosts grouped by label.

import { addressOf, addressWith, setting, settingAmong } from "../core/address.js";
import { useAnswer } from "../core/answers.js";
import { el } from "../core/dom.js";
import { count, dotted, naturalOrder, number, percent } from "../core/format.js";
import { fullness, isOverCapacity, isReserved, roomUsage, totalsOf } from "../core/room.js";
import { choice, groupingKey, labelChoice, option, textSetting } from "../parts/controls.js";
import { heatMap, MapKey, MOST_NAMED_TILES } from "../parts/heatmap.js";
import { inSteps } from "../parts/lists.js";
import { whenLoaded, whenViewLoaded } from "../parts/loading.js";
import { bar, empty, heading, hostLink, total, warning } from "../parts/widgets.js";
import { useMemo } from "../vendor/hooks.js";
import { h } from "../vendor/preact.js";

const MOST_CHILDREN = 1000;
const ORDERS = { name: "By name", fullest: "Fullest first" };
const STATE_NAMES = { all: "All", disabled: "Disabled", cordoned: "Cordoned", over: "Over capacity" };
/** @type {Record<string, (tree: Api.LightTree) => boolean>} */
const STATES = {
  all: () => true,
  disabled: (tree) => tree.disabled,
  cordoned: (tree) => tree.cordon !== null,
  over: isOverCapacity,
};

export function FleetView() {
  return whenViewLoaded("the fleet", useAnswer("fleet", loadTrees), (trees) => {
    const advice = ["Describe your hosts in a fleet file, and run ", el("code", "placement apply FILE"), "."];
    return trees.length ? h(Fleet, { trees }) : [heading("Fleet"), empty("There are no providers yet", advice)];
  });
}

/**
 * Reads the totals of every host and pool, in the order of their names.
 * @param {import("../core/api.js").Client} client
 * @param {string[]} labels Only the trees whose roots have all these labels are read.
 */
export async function loadTrees(client, labels = []) {
  /** @type {Api.LightTree[][]} */
  const pages = [];
  let marker = "";
  do {
    const page = await client.get("provider_trees", [
      ...Object.entries({ detail: "false", limit: "10000", ...(marker && { marker }) }),
      ...labels.map((label) => ["root_label", label]),
    ]);
    pages.push(page.provider_trees);
    marker = page.next_marker;
  } while (marker);
  return pages.flat().sort((one, other) => naturalOrder(one.name, other.name));
}

/** @param {{trees: Api.LightTree[]}} props */
function Fleet({ trees }) {
  const { totals, keys, counted } = useMemo(() => {
    const keys = [...new Set(trees.flatMap((tree) => Object.keys(tree.labels)))].sort(naturalOrder);
    return { totals: totalsOf(trees), keys, counted: census(trees) };
  }, [trees]);
  const resourceClass = settingAmong("class", Object.fromEntries(totals)) ?? "inventory";
  const [by, order, state] = [groupingKey(keys), settingAmong("order", ORDERS), settingAmong("state", STATES)];
  const controls = el(
    "div.controls",
    textSetting("Find a host", "find", "Name, child or UUID", {}, ".domains a"),
    choice("Show", "state", Object.entries(STATE_NAMES), state),
    labelChoice("Group by", "by", keys, by),
    choice("Order", "order", Object.entries(ORDERS), order),
  );
  const classes = [...totals].map(([name, room]) =>
    option("card.stat", "class", name, name === resourceClass, total(name, room)),
  );
  const failures = el("a", { href: addressOf("failures", by ? { by } : {}) }, `Could it lose a ${by || "host"}?`);
  return [
    heading("Fleet", [counted, " · ", failures], controls),
    el("div.stats.picker", { role: "radiogroup", "aria-label": "Resource class" }, classes),
    el("p.muted", "These are the whole fleet's totals. Free leaves out disabled hosts and whatever is cordoned."),
    h(HostMap, { trees, resourceClass, by, order, state }),
    h(MapKey, {}),
  ];
}

/** @param {Api.LightTree[]} trees */
function census(trees) {
  const pools = trees.filter((tree) => tree.is_pool).length;
  const unusual = Object.entries(STATE_NAMES)
    .slice(1)
    .map(([state, name]) => {
      const found = trees.filter(STATES[state]).length;
      return found && `${number(found)} ${name.toLowerCase()}`;
    });
  const hosts = trees.length - pools;
  return dotted(hosts && count(hosts, "host"), ...unusual, pools && count(pools, "shared pool"));
}

/** @param {{trees: Api.LightTree[], resourceClass: string, by: string, order: string, state: string}} props */
function HostMap({ trees: everyTree, resourceClass, by, order, state }) {
  const sought = (setting("find") ?? "").trim();
  const children = useAnswer(sought, async (client) => {
    /** @type {Api.Matches} */
    const { matches, more } = sought
      ? await client.get("search", { q: sought, kind: "child", limit: String(MOST_CHILDREN) })
      : { matches: [], more: [] };
    return { roots: new Set(matches.map((match) => match.root_provider_uuid)), isCut: more.length > 0 };
  });
  const folded = sought.toLowerCase();
  const ownMatch = (/** @type {Api.LightTree} */ { name, root_provider_uuid: uuid }) =>
    name.toLowerCase().includes(folded) || (folded.length >= 4 && uuid.startsWith(folded));
  const candidates = everyTree.filter(STATES[state]);
  const trees = candidates.filter((tree) => ownMatch(tree) || children.value?.roots.has(tree.root_provider_uuid));
  // A keystroke or the answer about children often leaves the same hosts, and 10,000 tiles are not drawn again for that.
  const shown = [addressWith({ find: null }), trees.map((tree) => tree.root_provider_uuid).join()];
  const map = useMemo(() => drawMap(trees, resourceClass, by, order), shown);
  const isFiltered = sought !== "" || state !== "all";
  const status = (/** @type {{isCut: boolean}} */ { isCut }) => [
    isCut &&
      trees.length < candidates.length &&
      warning(`only the first ${number(MOST_CHILDREN)} children with such a name are counted. Type more of it.`),
    trees.length > 0
      ? el("p", { role: "status" }, `Matching: ${census(trees)}. The figures below count only these.`)
      : empty("No host matches", "Try a shorter part of a name, or show all hosts."),
  ];
  return [isFiltered && el("div.stack.filtered", whenLoaded("matching children", children, status)), map];
}

/**
 * @param {Api.LightTree[]} trees
 * @param {string} resourceClass
 * @param {string} by
 * @param {string} order
 */
function drawMap(trees, resourceClass, by, order) {
  const share = (/** @type {Api.LightTree} */ { resources }) =>
    resources[resourceClass] ? fullness(resources[resourceClass]) : -1;
  const ordered = order === "fullest" ? trees.toSorted((one, other) => share(other) - share(one)) : trees;
  const domains = [...Map.groupBy(ordered, ({ labels }) => (Object.hasOwn(labels, by) ? labels[by] : ""))];
  domains.sort(([one], [other]) => Number(!one) - Number(!other) || naturalOrder(one, other));
  const cards = inSteps("domains", domains, 300, ([value, members]) => {
    const title = value ? `${by}=${value}` : by ? `No ${by}` : "All hosts";
    return drawDomain(title, members, resourceClass, trees.length <= MOST_NAMED_TILES);
  });
  return el("div.domains", cards);
}

/**
 * @param {string} title
 * @param {Api.LightTree[]} trees
 * @param {string} resourceClass
 * @param {boolean} named
 */
function drawDomain(title, trees, resourceClass, named) {
  const room = totalsOf(trees).get(resourceClass);
  const tiles = trees.filter((tree) => !tree.is_pool || tree.resources[resourceClass]);
  const pools = trees.filter((tree) => tree.is_pool);
  const figures = room && [el("strong", `${number(room.free)} ${resourceClass} free`), ` · ${roomUsage(room)}`];
  return el(
    "section.card.domain",
    { key: title },
    el("header", el("h2", title), el("span.muted", census(trees))),
    el("div.summary", el("span", figures ?? `No ${resourceClass}`), room && bar(room)),
    tiles.length > 0 && heatMap(title, tiles, resourceClass, named),
    pools.length > 0 && el("div.pools", inSteps(`pools.${title}`, pools, 6, drawPool)),
  );
}

/** @param {Api.LightTree} tree */
function drawPool(tree) {
  const uses = Object.entries(tree.resources).map(([name, room]) =>
    el("span.muted", isReserved(room) ? `all ${name} reserved` : `${percent(room)} of ${name} used`),
  );
  return el("div", hostLink(tree.root_provider_uuid, tree.name), uses);
}
