// One node group.

import { setting } from "../core/address.js";
import { useAnswer } from "../core/answers.js";
import { el } from "../core/dom.js";
import { useClosedMarks } from "../parts/closed.js";
import { command } from "../parts/command.js";
import { groupCard } from "../parts/group-card.js";
import { whenViewLoaded } from "../parts/loading.js";
import { clusterLink, heading, panel } from "../parts/widgets.js";
import { h } from "../vendor/preact.js";

export function GroupView() {
  const uuid = setting("uuid") || "none";
  const answer = useAnswer(uuid, (client) => client.member("node_groups", uuid));
  return whenViewLoaded("the group", answer, (group) => h(Group, { group }));
}

/** @param {{group: Api.NodeGroup}} props */
function Group({ group }) {
  const { marksOf, trouble } = useClosedMarks();
  const { uuid, cluster, project_id: project, node_count: wanted, replication_factor: factor } = group;
  const subtitle = [
    "Node group",
    cluster && [" of the cluster ", clusterLink(cluster, project)],
    ` · project ${project} · `,
    el("code", uuid),
  ];
  return [
    heading(group.name, subtitle),
    trouble,
    groupCard(group, "Members", marksOf),
    panel(
      "Changing it",
      null,
      command(
        "See where more members would go. Without --dry-run, it places them",
        "group",
        "scale",
        uuid,
        String(wanted + factor),
        "--dry-run",
      ),
      command("Delete it and release its members", "group", "delete", uuid),
    ),
  ];
}
