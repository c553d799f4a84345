// The lists of node groups and of clusters: searched, and with the unhealthy ones first.

import { addressOf, countSetting, setting, settingAmong } from "../core/address.js";
import { useAnswer } from "../core/answers.js";
import { el } from "../core/dom.js";
import { amounts, count, number } from "../core/format.js";
import { choice, textSetting } from "../parts/controls.js";
import { healthOf } from "../parts/group-card.js";
import { table } from "../parts/lists.js";
import { loaded, whenViewLoaded } from "../parts/loading.js";
import { numberedPager, readPage } from "../parts/paging.js";
import { clusterLink, empty, heading } from "../parts/widgets.js";

const PAGE = 50;
const HEALTH = { all: "All", unhealthy: "Unhealthy" };

export function GroupsView() {
  return useListing("Node groups", "node group", "node_groups/summaries", ({ node_groups: groups = [] }) => [
    table("groups", groups, PAGE, {
      Group: ({ uuid, name }) => el("a", { href: addressOf("group", { uuid }) }, name),
      Health: healthOf,
      Cluster: (group) => group.cluster && clusterLink(group.cluster, group.project_id),
      Project: (group) => group.project_id,
    }),
    !setting("find") &&
      settingAmong("health", HEALTH) === "all" &&
      loaded("the totals", null, (client) => client.get("node_groups", { limit: "1" }), drawTotals),
  ]);
}

export function ClustersView() {
  return useListing("Clusters", "cluster", "clusters", ({ clusters = [] }) =>
    table("clusters", clusters, PAGE, {
      Cluster: (cluster) => clusterLink(cluster.name, cluster.project_id),
      Health: healthOf,
      Groups: (cluster) => number(cluster.node_groups),
      Project: (cluster) => cluster.project_id,
    }),
  );
}

/** @param {{totals: Api.NodeGroupTotals}} page */
function drawTotals({ totals: { members, node_count: wanted, resources } }) {
  return el(
    "p.muted",
    `All groups together have ${number(members)} of ${count(wanted, "member")}`,
    members > 0 && `, who hold ${amounts(resources)}`,
    ".",
  );
}

/**
 * @param {string} title
 * @param {string} noun
 * @param {string} path
 * @param {(page: Api.Summaries) => Content} drawRows
 */
function useListing(title, noun, path, drawRows) {
  const [q, health, wanted] = [setting("find") ?? "", settingAmong("health", HEALTH), countSetting("page", 1)];
  const filter = { q, ...(health === "unhealthy" && { healthy: "false" }) };
  const answer = useAnswer([filter, wanted], (client) => readPage(client, { path, filter, size: PAGE }, wanted));
  const controls = el(
    "div.controls",
    textSetting(
      `Find a ${noun}`,
      "find",
      noun === "cluster" ? "Name" : "Name, cluster or UUID",
      { page: null },
      ".rows td:first-child a",
    ),
    choice("Show", "health", Object.entries(HEALTH), health, { page: null }),
  );
  const draw = (/** @type {{found: Api.Summaries, page: number, last: number}} */ { found, page, last }) => {
    const isFiltered = q !== "" || health !== "all";
    if (!found.total && isFiltered) return empty(`No ${noun} matches`, "Try a shorter part of a name, or show all.");
    if (!found.total)
      return empty(
        `There are no ${noun}s`,
        "Make one with ",
        el("code", `placement ${noun.split(" ").at(-1)} create`),
        ".",
      );
    const counted = `${count(found.total, isFiltered ? `matching ${noun}` : noun)}, ${number(found.unhealthy)} unhealthy`;
    return el(
      "section.card",
      el("header", el("h2", { role: "status" }, counted), numberedPager("page", page, last)),
      drawRows(found),
    );
  };
  return [
    heading(title, "Those with missing members or violations come first, and then all go by name.", controls),
    whenViewLoaded(`the ${noun}s`, answer, draw),
  ];
}
