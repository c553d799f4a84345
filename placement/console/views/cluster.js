// One cluster: its groups, the unhealthy ones first.

import { addressOf, setting } from "../core/address.js";
import { useAnswer } from "../core/answers.js";
import { NOT_IN_A_PATH } from "../core/api.js";
import { el } from "../core/dom.js";
import { count, dotted, naturalOrder } from "../core/format.js";
import { command } from "../parts/command.js";
import { groupCard, healthOf, troublesOf } from "../parts/group-card.js";
import { inSteps } from "../parts/lists.js";
import { whenViewLoaded } from "../parts/loading.js";
import { empty, heading, panel } from "../parts/widgets.js";

export function ClusterView() {
  const [name, project] = [setting("name") ?? "", setting("project") ?? ""];
  const answer = useAnswer([name, project], (client) => loadGroups(client, name, project));
  return whenViewLoaded("the cluster", answer, (groups) =>
    groups.length
      ? drawCluster(name, project, groups)
      : [heading("Not found"), empty(`The project has no cluster named “${name}”`)],
  );
}

/**
 * From the list of groups, which takes any cluster's name.
 * @param {import("../core/api.js").Client} client
 * @param {string} cluster
 * @param {string} project
 */
async function loadGroups(client, cluster, project) {
  /** @type {Api.NodeGroup[]} */
  const groups = [];
  let marker = "";
  while (cluster) {
    const page = await client.get("node_groups", { cluster, project_id: project, ...(marker && { marker }) });
    groups.push(...page.node_groups);
    marker = page.next_marker;
    if (!marker) break;
  }
  return groups.sort(
    (one, other) => Number(!troublesOf(one)) - Number(!troublesOf(other)) || naturalOrder(one.name, other.name),
  );
}

/**
 * @param {string} name
 * @param {string} project
 * @param {Api.NodeGroup[]} groups
 */
function drawCluster(name, project, groups) {
  const health = {
    node_count: groups.reduce((sum, group) => sum + group.node_count, 0),
    missing: groups.reduce((sum, group) => sum + group.missing, 0),
    violations: groups.flatMap((group) => group.violations),
  };
  return [
    heading(name, dotted(`Cluster of ${count(groups.length, "group")}`, `project ${project}`), healthOf(health)),
    inSteps("groups", groups, 32, (group) =>
      groupCard(group, el("a", { href: addressOf("group", { uuid: group.uuid }) }, group.name)),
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
