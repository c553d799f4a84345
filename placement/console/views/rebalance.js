// A rebalance: the moves that improve one goal, and the fleet before and after those moves.

import { addressOf, countSetting, setting, settingAmong } from "../core/address.js";
import { useAnswer } from "../core/answers.js";
import { el } from "../core/dom.js";
import { count, number } from "../core/format.js";
import { change } from "../core/navigation.js";
import { HEAT_STEPS, heatOf, isReserved, totalsOf } from "../core/room.js";
import { command } from "../parts/command.js";
import { choice, numberChoice } from "../parts/controls.js";
import { heatMap, MapKey, MOST_NAMED_TILES } from "../parts/heatmap.js";
import { whenLoaded, whenViewLoaded } from "../parts/loading.js";
import { applyCommand, keptLabel, movesTable, scopeLabel } from "../parts/plan.js";
import { empty, figure, heading, panel, stretch, verdict, warning } from "../parts/widgets.js";
import { h } from "../vendor/preact.js";
import { loadTrees } from "./fleet.js";

/** @type {Record<string, {title: string, aim: string, measure: string}>} */
const GOALS = {
  balance: { title: "Balance", aim: "Lower the load of the most loaded hosts.", measure: "Highest load" },
  consolidate: { title: "Consolidate", aim: "Empty as many hosts as possible.", measure: "Empty hosts" },
  defragment: { title: "Defragment", aim: "Make more copies of a request fit.", measure: "Copies that fit" },
  repair: {
    title: "Repair",
    aim: "Move consumers off cordoned and over-full providers, and mend broken constraints.",
    measure: "Faults and unmet preferences",
  },
};
const USUAL_MOVES = [1, 2, 5, 10, 20, 50, 100, 200, 500, 1000];
const DEFAULT_MOVES = 50;
const load = new Intl.NumberFormat("en", { style: "percent", maximumFractionDigits: 1 }).format;

export function RebalanceView() {
  const goal = settingAmong("goal", GOALS);
  const moves = setting("moves") === null ? DEFAULT_MOVES : countSetting("moves", 1);
  const text = goal === "defragment" ? (setting("request") ?? "") : null;
  const [scope, keep] = [scopeLabel(), keptLabel()];
  const body = { goal, max_moves: moves, ...scope.terms, ...keep.terms };
  const fleet = useAnswer("fleet", loadTrees);
  const answer = useAnswer([body, text], async (client) => {
    if (text === "") return null;
    const request = text && (await client.queryIn(text));
    /** @type {Api.RebalancePlan} */
    const plan = await client.plan("rebalance", { ...body, ...(request && { request }) });
    return { plan, request };
  });
  const controls = el(
    "div.controls.pairs",
    choice(
      "Goal",
      "goal",
      Object.entries(GOALS).map(([name, { title }]) => [name, title]),
      goal,
    ),
    numberChoice("Most moves", "moves", USUAL_MOVES, moves),
    scope.control,
    keep.control,
  );
  const words = ["plan", "rebalance", goal, "--max-moves", String(moves), ...scope.options, ...keep.options];
  return [
    heading(
      "Rebalance",
      [GOALS[goal].aim, " ", el("a", { href: addressOf("roll") }, "Plan a rolling upgrade")],
      controls,
    ),
    text !== null && requestForm(text),
    whenViewLoaded("the plan", answer, (found) => {
      if (!found) return empty("Which request should fit more often?", "Enter a query above.");
      const { plan, request } = found;
      return [
        drawFigures(plan, goal),
        drawMoves(plan, [...words, ...(request ? ["--request", request] : [])]),
        plan.changed_trees.length > 0 && whenLoaded("the fleet", fleet, (trees) => drawSides(trees, plan, scope.label)),
      ];
    }),
  ];
}

/** @param {string} text */
function requestForm(text) {
  const onSubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    change(
      { request: String(new FormData(/** @type {HTMLFormElement} */ (event.target)).get("request")) || null },
      { keepsPlace: true },
    );
  };
  const input = el("input", {
    name: "request",
    defaultValue: text,
    placeholder: "resources=VCPU:32,MEMORY_MB:131072",
    spellcheck: false,
    autocapitalize: "off",
    "aria-label": "Request",
  });
  return el(
    "form.card.request",
    { key: text, onSubmit },
    el("label.field", el("span", "Request"), input),
    el("button.primary", "Plan"),
  );
}

/**
 * @param {Api.RebalancePlan} plan
 * @param {string} goal
 */
function drawFigures({ before, after, at_best: atBest }, goal) {
  const [{ measure }, format] = [GOALS[goal], goal === "balance" ? load : number];
  return el(
    "div.stats",
    figure(`${measure} before`, format(before)),
    figure(`${measure} after`, format(after)),
    atBest !== after && figure("No plan of this length can beat", format(atBest)),
  );
}

/**
 * @param {Api.RebalancePlan} plan
 * @param {string[]} words
 */
function drawMoves({ moves, notes, verdict: outcome }, words) {
  const steps = moves.length ? count(moves.length, "move") : "No moves";
  const summary = {
    complete: [
      verdict("good", steps),
      !moves.length && el("span", "The planner found no move that improves this goal."),
    ],
    impossible: [verdict("bad", steps), el("span", "Some faults remain. No plan within this limit mends them all.")],
    gave_up: [verdict("unsure", steps), el("span", "Some faults remain. A plan that mends them all may exist.")],
  }[outcome];
  return panel(
    "The plan",
    el("div.outcome", { role: "status" }, summary),
    notes.map((note) => warning(note)),
    moves.length > 0 && [
      movesTable("moves", moves, 5),
      applyCommand(words),
      command(
        "Plan again and move the workloads. Add --os-cloud for Nova's servers, or --run for other workloads",
        ...words,
        "--execute",
      ),
    ],
  );
}

/**
 * @param {Api.LightTree[]} fleet
 * @param {Api.RebalancePlan} plan
 * @param {string} label
 */
function drawSides(fleet, plan, label) {
  const changed = new Map(plan.changed_trees.map((tree) => [tree.root_provider_uuid, tree]));
  const takesPart = (/** @type {Api.LightTree} */ { labels, is_pool: isPool }) =>
    !isPool && (!label || Object.entries(labels).some((pair) => pair.join("=") === label));
  const hosts = fleet.filter(takesPart);
  const classes = [...totalsOf(hosts).keys()];
  const moved = classes.find((name) =>
    plan.changed_trees.some(({ before, after }) => before[name]?.used !== after[name]?.used),
  );
  const resourceClass = classes.find((name) => name === setting("class")) ?? moved ?? classes[0];
  const views = { changed: "Changed hosts", all: "All hosts" };
  const shown = setting("map") ? settingAmong("map", views) : hosts.length > MOST_NAMED_TILES ? "changed" : "all";
  const side = (/** @type {string} */ title, /** @type {"before" | "after"} */ when) => {
    const trees = hosts.map((tree) => ({
      ...tree,
      resources: changed.get(tree.root_provider_uuid)?.[when] ?? tree.resources,
    }));
    const tiles = shown === "all" ? trees : trees.filter((tree) => changed.has(tree.root_provider_uuid));
    return panel(
      title,
      el("span.muted", `${count(hosts.length, "host")}, by how much of their ${resourceClass} is used`),
      histogram(trees, resourceClass),
      heatMap(`Hosts ${when}`, tiles, resourceClass, tiles.length <= MOST_NAMED_TILES),
    );
  };
  return [
    el(
      "div.controls",
      choice(
        "Resource class",
        "class",
        classes.map((name) => [name, name]),
        resourceClass,
      ),
      choice("Map shows", "map", Object.entries(views), shown),
    ),
    el("div.stack", el("div.sides", side("Before", "before"), side("After", "after")), h(MapKey, {})),
  ];
}

/**
 * Counts the hosts at each level of fullness, with the unused hosts apart.
 * @param {Api.LightTree[]} trees
 * @param {string} resourceClass
 */
function histogram(trees, resourceClass) {
  const rooms = trees.map((tree) => tree.resources[resourceClass]).filter((room) => room && !isReserved(room));
  const levels = Map.groupBy(rooms, (room) => (room.used ? heatOf(room) : -1));
  const rows = ["unused", ...HEAT_STEPS.map((step) => step.text)].map((text, at) => {
    const hosts = levels.get(at - 1)?.length ?? 0;
    const look = { "aria-hidden": "true", "data-heat": Math.max(0, at - 1) };
    return el(
      "div.share",
      el("span", text),
      el("span.bar", look, stretch("used", hosts / rooms.length)),
      el("strong", number(hosts)),
    );
  });
  return el("div.shares", rows);
}
