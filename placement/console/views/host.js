// One host: its room, its cordon, its tree with those who hold it, its events, and what draining it would take.

import { addressOf, addressWith, setting } from "../core/address.js";
import { useAnswer } from "../core/answers.js";
import { Refusal } from "../core/api.js";
import { el } from "../core/dom.js";
import { amounts, count, dotted, withoutPrefix } from "../core/format.js";
import { totalsOf } from "../core/room.js";
import { hostWord } from "../core/shell.js";
import { command } from "../parts/command.js";
import { eventsPanel } from "../parts/events.js";
import { inSteps, table } from "../parts/lists.js";
import { loaded, whenLoaded, whenViewLoaded } from "../parts/loading.js";
import { drawPlan, keptLabel } from "../parts/plan.js";
import { age, lease } from "../parts/times.js";
import { drawTree } from "../parts/tree.js";
import { consumerLink, heading, panel, total } from "../parts/widgets.js";
import { h } from "../vendor/preact.js";

export function HostView() {
  const [uuid, name] = [setting("uuid") || "none", setting("name")];
  const answer = useAnswer([uuid, name], (client) => (name ? treeNamed(client, name) : client.tree(uuid)));
  return whenViewLoaded("the host", answer, (tree) => h(Host, { tree, sought: uuid.toLowerCase() }));
}

/**
 * @param {import("../core/api.js").Client} client
 * @param {string} name
 * @returns {Promise<Api.Tree>}
 */
async function treeNamed(client, name) {
  const [tree] = (await client.get("provider_trees", { name })).provider_trees;
  if (!tree) throw new Refusal(404, { detail: `No provider has the name “${name}”.` });
  return tree;
}

/** @param {{tree: Api.Tree, sought: string}} props */
function Host({ tree, sought }) {
  const uuid = tree.root_provider_uuid;
  const marker = setting("after");
  /** @type {import("../core/answers.js").Answer<Api.ConsumerPage>} */
  const consumers = useAnswer([uuid, marker], (client) =>
    client.get("consumers", { in_tree: uuid, ...(marker && { marker }) }),
  );
  const totals = [...totalsOf([tree])];
  const child = tree.providers.slice(1).find((provider) => provider.uuid === sought);
  const subtitle = [
    dotted(tree.is_pool && "Shared pool", count(tree.providers.length, "provider")),
    " · ",
    el("code", uuid),
  ];
  const query = totals.length > 0 && { resources: `${totals[0][0]}:1`, in_tree: uuid };
  return [
    heading(tree.name, subtitle, query && el("a.button", { href: addressOf("query", query) }, "Query this tree")),
    tree.cordon !== null && cordonNotice(tree),
    cordonedParts(tree),
    tree.disabled &&
      el(
        "div.card.notice",
        el(
          "p",
          el("strong", "⊘ Disabled. "),
          "It has the trait ",
          el("code", "COMPUTE_STATUS_DISABLED"),
          ", so claims, groups and moves pass it by, and none of its room counts as free.",
        ),
      ),
    el(
      "div.stats",
      totals.map(([name, room]) => el("div.card.stat", total(name, room))),
    ),
    child && el("p.muted", "Marked below: ", el("strong", child.name), " ", el("code", child.uuid)),
    drawTree(tree, { consumers: consumers.value?.consumers, sought: child?.uuid }),
    panel(
      "Consumers",
      consumers.value && el("span.muted", census(consumers.value)),
      whenLoaded("the consumers", consumers, (page) => drawConsumers(page, tree)),
    ),
    el(
      "div.answer.even",
      !tree.is_pool && drainPanel(tree),
      eventsPanel({ in_tree: uuid }, ["--host", hostWord(tree)]),
    ),
  ];
}

/** @param {Api.Tree} tree */
function cordonNotice(tree) {
  const origin = loaded(
    "who cordoned it",
    tree.root_provider_uuid,
    (client) => client.get("cordons"),
    (/** @type {{cordons: Api.Cordon[]}} */ { cordons }) => {
      const cordon = cordons.find((one) => one.provider_uuid === tree.root_provider_uuid);
      return el(
        "p.muted",
        cordon
          ? [
              `By ${cordon.user_id}, `,
              age(cordon.created_at, " ago"),
              ". No query finds it, and none of its room counts as free.",
            ]
          : "The cordon has just been lifted.",
      );
    },
  );
  return el(
    "section.card.notice",
    { "aria-label": "Cordon" },
    el("div", el("p", el("strong", "⊘ Cordoned: "), tree.cordon), origin),
    command("Lift the cordon", "cordon", "remove", hostWord(tree)),
  );
}

/** @param {Api.Tree} tree */
function cordonedParts({ providers }) {
  const parts = providers.slice(1).filter((provider) => provider.cordon !== null);
  const draw = (/** @type {Api.TreeProvider} */ { uuid, name, cordon }) =>
    el(
      "div.stack",
      el("p", el("strong", `⊘ ${name} is cordoned: `), cordon),
      command(`Lift the cordon of ${name}`, "cordon", "remove", hostWord({ name, root_provider_uuid: uuid })),
    );
  return (
    parts.length > 0 &&
    el("section.card.notice", { "aria-label": "Cordoned parts" }, inSteps("cordons", parts, 3, draw))
  );
}

/** @param {Api.ConsumerPage} page */
function census({ consumers, next_marker: next }) {
  const counted = count(consumers.length, "consumer");
  if (!next && !setting("after")) return counted;
  return `${counted} on this page, in the order of UUIDs. The tree shows only these`;
}

/**
 * @param {Api.ConsumerPage} page
 * @param {Api.Tree} tree
 */
function drawConsumers({ consumers, next_marker: next }, tree) {
  if (!consumers.length) return el("p.muted", setting("after") ? "There are no more." : "Nobody holds anything here.");
  const own = new Map(tree.providers.map(({ uuid, name }) => [uuid, withoutPrefix(name, tree.name)]));
  const holdings = (/** @type {Api.Consumer} */ { allocations }) =>
    Object.entries(allocations)
      .filter(([uuid]) => own.has(uuid))
      .map(([uuid, { resources }]) =>
        el("span.held", own.size > 1 && el("span.muted", `${own.get(uuid)} `), amounts(resources)),
      );
  return [
    table("consumers", consumers, 25, {
      Consumer: (one) => consumerLink(one.uuid),
      Type: ({ consumer_type: type, node_group_uuid: uuid }) =>
        uuid ? el("a", { href: addressOf("group", { uuid }), title: "Its node group" }, type) : (type ?? "unknown"),
      "Project / user": (one) => `${one.project_id} / ${one.user_id}`,
      Age: (one) => age(one.created_at),
      Lease: (one) => lease(one.expires_at),
      "Holds here": holdings,
    }),
    next && el("a.button.more", { href: addressWith({ after: next }) }, "Next page of consumers"),
  ];
}

/** @param {Api.Tree} tree */
function drainPanel(tree) {
  const keep = keptLabel();
  const body = { hosts: [tree.root_provider_uuid], ...keep.terms };
  const words = ["plan", "drain", hostWord(tree), ...keep.options];
  return panel(
    "Draining it",
    keep.control,
    tree.cordon === null &&
      command("First keep new work off it", "cordon", "add", hostWord(tree), "--reason", "maintenance"),
    loaded(
      "the plan",
      body,
      (client) => client.plan("drain", body),
      (/** @type {Api.Plan} */ plan) =>
        drawPlan(plan, plan.moves.length ? "would empty it." : "It is empty already.", words),
    ),
  );
}
