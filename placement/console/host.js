// One host: its totals and its tree.

import { addressOf } from "./address.js";
import { el } from "./dom.js";
import { count, totalsOf } from "./format.js";
import { drawTree } from "./tree.js";
import { eventually, heading, total } from "./widgets.js";

export function hostView(client, parameters) {
  return eventually("the host", client.tree(parameters.get("uuid")).then(drawHost));
}

function drawHost(tree) {
  const totals = [...totalsOf(tree.providers.map((provider) => provider.inventories))];
  const subtitle = [`${count(tree.providers.length, "provider")} · `, el("code", tree.root_provider_uuid)];
  const query = totals.length > 0 && { resources: `${totals[0][0]}:1`, in_tree: tree.root_provider_uuid };
  return [
    heading(tree.name, subtitle, query && el("a.button", { href: addressOf("query", query) }, "Query this tree")),
    el(
      "div.stats",
      totals.map(([name, stock]) => el("div.card.stat", total(name, stock))),
    ),
    drawTree(tree),
  ];
}
