// The first candidates of a query, each shown on its tree.

import { el, fill } from "./dom.js";
import { count } from "./format.js";
import { drawTree, providersOf } from "./tree.js";
import { warning } from "./widgets.js";

const MOST_SHOWN = 12;

export async function loadCandidates(client, query) {
  // The server uses the first limit, and checks them all. One more than is shown tells whether there are more.
  const limit = Math.min(MOST_SHOWN + 1, Math.max(1, parseInt(query.get("limit")) || Infinity));
  const response = await client.send("allocation_candidates", [["limit", limit], ...query]);
  const { allocation_requests: requests, provider_summaries: summaries } = await response.json();
  const loading = new Map();
  const treeOf = (uuid) => {
    const root = summaries[uuid]?.root_provider_uuid ?? uuid;
    if (!loading.has(root)) loading.set(root, client.tree(root));
    return loading.get(root);
  };
  const isPool = (uuid) => summaries[uuid]?.traits.includes("MISC_SHARES_VIA_AGGREGATE") ?? false;
  const withTrees = async (request) => {
    const trees = [];
    // The host comes first, and its tree brings along the pools that it shares.
    for (const uuid of providersOf(request).sort((one, other) => isPool(one) - isPool(other))) {
      const drawn = trees.some((tree) => [...tree.providers, ...tree.shared_pools].some((one) => one.uuid === uuid));
      if (!drawn) trees.push(await treeOf(uuid));
    }
    return { request, trees };
  };
  return {
    candidates: await Promise.all(requests.slice(0, MOST_SHOWN).map(withTrees)),
    hasMore: requests.length > MOST_SHOWN,
    truncatedBy: response.headers.get("Placement-Truncated"),
  };
}

export function candidatesPanel({ candidates, hasMore, truncatedBy }) {
  const drawing = el("div.stack");
  const show = ({ request, trees }) =>
    fill(
      drawing,
      trees.map((tree) => drawTree(tree, request)),
    );
  const option = (candidate, at) =>
    el(
      "label.option.candidate",
      el("input", { type: "radio", name: "candidate", checked: at === 0, onchange: () => show(candidate) }),
      el("span.muted", `${at + 1} `),
      candidate.trees[0].name,
    );
  show(candidates[0]);
  return el(
    "section.card.candidates",
    el(
      "header",
      { role: "status" },
      el("h2.verdict.good", "✓ Fits"),
      el("span.muted", `${hasMore ? "The first " : ""}${count(candidates.length, "candidate")}`),
    ),
    truncatedBy && warning("the server cut the answer short (", el("code", truncatedBy), "), so there may be more."),
    el("div.chips", { role: "radiogroup", "aria-label": "Candidate" }, candidates.map(option)),
    drawing,
  );
}
