// The first candidates of a query, and the claim's choice, each shown on its tree.

import { setting } from "../core/address.js";
import { el } from "../core/dom.js";
import { amounts, count, number, withoutPrefix } from "../core/format.js";
import { option } from "../parts/controls.js";
import { whenLoaded } from "../parts/loading.js";
import { drawTree, providersOf } from "../parts/tree.js";
import { closureMarks, verdict, warning } from "../parts/widgets.js";

/** @typedef {{candidate: Api.AllocationRequest, trees: Api.Tree[]}} Placed */
/** @typedef {{candidates: Placed[], hasMore: boolean, truncatedBy: string | null}} Found */

const MOST_SHOWN = 12;
const CLAIM = "claim";

/**
 * @param {import("../core/api.js").Client} client
 * @param {string} query
 * @returns {Promise<Found>}
 */
export async function loadCandidates(client, query) {
  const parameters = new URLSearchParams(query);
  const shown = Math.min(MOST_SHOWN, Math.max(1, Number.parseInt(parameters.get("limit") ?? "", 10) || Infinity));
  // The server uses the first limit, and checks them all. One more than is shown tells whether there are more.
  const { answer, headers } = await client.getWithHeaders("allocation_candidates", [
    ["limit", String(shown + 1)],
    ...parameters,
  ]);
  const { allocation_requests: requests, provider_summaries: summaries } = /** @type {Api.AllocationCandidates} */ (
    answer
  );
  /** @type {Map<string, Promise<Api.Tree>>} */
  const loading = new Map();
  const treeOf = (/** @type {string} */ uuid) => {
    const root = summaries[uuid]?.root_provider_uuid ?? uuid;
    const tree = loading.get(root) ?? client.tree(root);
    loading.set(root, tree);
    return tree;
  };
  const isPool = (/** @type {string} */ uuid) =>
    Number(summaries[uuid]?.traits.includes("MISC_SHARES_VIA_AGGREGATE") ?? false);
  const withTrees = (/** @type {Api.AllocationRequest} */ candidate) =>
    placed(
      candidate,
      providersOf(candidate).sort((one, other) => isPool(one) - isPool(other)),
      treeOf,
    );
  return {
    candidates: await Promise.all(requests.slice(0, shown).map(withTrees)),
    hasMore: requests.length > shown,
    truncatedBy: headers.get("Placement-Truncated"),
  };
}

/**
 * @param {Api.AllocationRequest} candidate
 * @param {string[]} providers The host's come first, since its tree brings along the pools that it shares.
 * @param {(uuid: string) => Promise<Api.Tree>} treeOf
 * @returns {Promise<Placed>}
 */
export async function placed(candidate, providers, treeOf) {
  /** @type {Api.Tree[]} */
  const trees = [];
  for (const uuid of providers) {
    const isDrawn = trees.some((tree) => [...tree.providers, ...tree.shared_pools].some((one) => one.uuid === uuid));
    if (!isDrawn) trees.push(await treeOf(uuid));
  }
  return { candidate, trees };
}

/**
 * A short name for the address. A number would mean another candidate as soon as the fleet changed.
 * @param {Placed} placed
 */
function fingerprint({ candidate: { allocations, mappings } }) {
  const taken = Object.entries(allocations).flatMap(([uuid, { resources }]) =>
    Object.entries(resources).map((amount) => `${uuid} ${amount}`),
  );
  const served = Object.entries(mappings).map(([suffix, uuids]) => `${suffix} ${uuids.toSorted()}`);
  let hash = 0x811c9dc5; // FNV-1a
  for (const character of [...taken, ...served].sort().join())
    hash = Math.imul(hash ^ character.charCodeAt(0), 0x01000193);
  return (hash >>> 0).toString(36);
}

/**
 * Says what tells a candidate from the others on its host: its providers, or else what each provider gives.
 * @param {Placed} own
 * @param {Placed[]} candidates
 */
function differenceOf(own, candidates) {
  const rivals = candidates.filter(({ trees }) => trees[0].root_provider_uuid === own.trees[0].root_provider_uuid);
  const names = rivals.map((one) => partsOf(one, false).join());
  const inDetail = new Set(names).size < rivals.length;
  const all = rivals.map((one) => partsOf(one, inDetail));
  const special = partsOf(own, inDetail).filter((part) => !all.every((parts) => parts.includes(part)));
  return special.length > 0 && ` ${special.join(" + ")}`;
}

/**
 * @param {Placed} placed
 * @param {boolean} inDetail Whether each provider's name comes with its request groups and amounts.
 */
function partsOf({ candidate, trees }, inDetail) {
  const { allocations, mappings } = candidate;
  const known = trees.flatMap((tree) => [...tree.providers, ...tree.shared_pools]);
  const parts = providersOf(candidate).map((uuid) => {
    const name = withoutPrefix(known.find((one) => one.uuid === uuid)?.name ?? uuid, trees[0].name);
    const suffixes = Object.keys(mappings).filter((suffix) => suffix && mappings[suffix].includes(uuid));
    const detail = [...suffixes.sort(), amounts(allocations[uuid]?.resources ?? {})].filter(Boolean);
    return inDetail ? `${name} (${detail.join(", ")})` : name;
  });
  return parts.sort();
}

/** @param {Placed} placed */
function drawPlaced({ candidate, trees }) {
  return trees.map((tree) => drawTree(tree, { candidate }));
}

/**
 * @param {Found} found
 * @param {import("./claim.js").ClaimAnswer} claim
 */
export function candidatesPanel({ candidates, hasMore, truncatedBy }, claim) {
  const asked = setting("candidate") ?? CLAIM;
  const hasClaim = !claim.error && !claim.value?.refusal;
  const areDisabled = candidates.every(({ trees }) => trees[0].disabled || trees[0].is_pool);
  const named = candidates.find((one) => fingerprint(one) === asked);
  const chosen = named ?? (hasClaim ? null : candidates[0]);
  const options = candidates.map((one, at) =>
    option(
      "candidate",
      "candidate",
      fingerprint(one),
      one === chosen,
      el("span.muted", `${at + 1} `),
      one.trees[0].name,
      el("span.muted", differenceOf(one, candidates)),
      closureMarks(one.trees[0]),
    ),
  );
  const counted =
    hasMore || truncatedBy
      ? `Showing the first ${number(candidates.length)}${hasMore ? "; there are more candidates" : " found"}`
      : count(candidates.length, "candidate");
  return el(
    "section.card.candidates",
    el("header", { role: "status" }, verdict("good", "Fits", "h2"), el("span.muted", counted)),
    truncatedBy && warning("the server cut the answer short (", el("code", truncatedBy), "), so there may be more."),
    !named && asked !== CLAIM && warning("the candidate that this address names is no longer among these."),
    claim.value?.refusal &&
      warning(
        `a claim would get none of these: ${areDisabled ? "claims pass disabled hosts by" : "the room has just gone"}.`,
      ),
    el(
      "div.chips",
      { role: "radiogroup", "aria-label": "Candidate" },
      hasClaim && option("candidate", "candidate", CLAIM, !chosen, "★ The claim's choice"),
      options,
    ),
    chosen ? drawPlaced(chosen) : whenLoaded("the claim's choice", claim, ({ choice }) => choice && drawPlaced(choice)),
  );
}
