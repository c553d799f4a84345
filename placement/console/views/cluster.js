// One cluster: its groups, the unhealthy ones first.

import { addressOf, setting } from "../core/address.js";
import { useAnswer } from "../core/answers.js";
import { NOT_IN_A_PATH } from "../core/api.js";
import { el } from "../core/dom.js";
import { count, dotted, naturalOrder } from "../core/format.js";
import { useClosedMarks } from "../parts/closed.js";
import { command } from "../parts/command.js";
import { groupCard, healthOf, troublesOf } from "../parts/group-card.js";
import { inSteps, table } from "../parts/lists.js";
import { whenViewLoaded } from "../parts/loading.js";
import { empty, heading, panel } from "../parts/widgets.js";
import { h } from "../vendor/preact.js";

export function ClusterView() {
  const [name, project] = [setting("name") ?? "", setting("project") ?? ""];
  const answer = useAnswer([name, project], (client) => loadGroups(client, name, project));
  return whenViewLoaded("the cluster", answer, (groups) => {
    const projects = [...new Set(groups.map((group) => group.project_id))].sort(naturalOrder);
    if (projects.length === 1) return h(Cluster, { name, project: projects[0], groups });
    if (!projects.length)
      return [heading("Not found"), empty(`${project ? "The project has" : "There is"} no cluster named “${name}”`)];
    const link = (/** @type {string} */ one) => el("a", { href: addressOf("cluster", { name, project: one }) }, one);
    return [
      heading(name, "Several projects have a cluster with this name. Choose a project."),
      el("div.card", table("projects", projects, 50, { Project: link })),
    ];
  });
}

/**
 * From the list of groups, which takes any cluster's name.
 * @param {import("../core/api.js").Client} client
 * @param {string} cluster
 * @param {string} project Empty for all projects.
 */
async function loadGroups(client, cluster, project) {
  /** @type {Api.NodeGroup[]} */
  const groups = [];
  let marker = "";
  while (cluster) {
    const page = await client.get("node_groups", {
      cluster,
      ...(project && { project_id: project }),
      ...(marker && { marker }),
    });
    groups.push(...page.node_groups);
    marker = page.next_marker;
    if (!marker) break;
  }
  return groups.sort(
    (one, other) => Number(!troublesOf(one)) - Number(!troublesOf(other)) || naturalOrder(one.name, other.name),
  );
}

/** @param {{name: string, project: string, groups: Api.NodeGroup[]}} props */
function Cluster({ name, project, groups }) {
  const { marksOf, trouble } = useClosedMarks();
  const health = {
    node_count: groups.reduce((sum, group) => sum + group.node_count, 0),
    missing: groups.reduce((sum, group) => sum + group.missing, 0),
    violations: groups.flatMap((group) => group.violations),
  };
  return [
    heading(name, dotted(`Cluster of ${count(groups.length, "group")}`, `project ${project}`), healthOf(health)),
    trouble,
    inSteps("groups", groups, 32, (group) =>
      groupCard(group, el("a", { href: addressOf("group", { uuid: group.uuid }) }, group.name), marksOf),
    ),
    !NOT_IN_A_PATH.test(name) &&
      panel(
        "Changing it",
        null,
        command(
          "Delete its groups and release their members",
          "cluster",
          "delete",
          `--project=${project}`,
          name.startsWith("-") && "--",
          name,
        ),
      ),
  ];
}
