// What the token may see. The console uses this only to choose what to offer: the server checks every request.

/** The policy rule that each view needs. */
const RULES = new Map(
  Object.entries({
    fleet: "provider_trees:list",
    host: "provider_trees:show",
    consumer: "consumers:list",
    failures: "plans:survive",
    rebalance: "plans:rebalance",
    roll: "plans:rolling",
    query: "allocation_candidates:explain",
    groups: "node_groups:list",
    group: "node_groups:show",
    clusters: "clusters:list",
    cluster: "node_groups:list",
    search: "search",
    project: "claims:list",
    line: "queue:list",
    reservations: "reservations:list",
    refusals: "refusals:list",
    refusal: "refusals:list",
  }),
);

/** @type {Api.Identity | undefined} */
let known;

/** Returns the token's identity, or undefined while the server has not told it. */
export function identity() {
  return known;
}

/**
 * Asks the server who the token is.
 * @param {import("./api.js").Client} client
 */
export async function learnIdentity(client) {
  known = await client.get("identity");
  return known;
}

export function forgetIdentity() {
  known = undefined;
}

/**
 * Returns whether a rule admits the token, by default for its own project. An unknown token is offered everything.
 * @param {string} rule
 * @param {string} [project]
 */
export function may(rule, project) {
  const who = identity();
  return !who || (project && project !== who.project_id ? who.rules_for_all_projects : who.rules).includes(rule);
}

/** @param {string} rule */
export function mayForAllProjects(rule) {
  return identity()?.rules_for_all_projects.includes(rule) ?? true;
}

/** @param {string} view */
export function mayOpen(view) {
  const rule = RULES.get(view);
  return !rule || may(rule);
}

/**
 * Returns whether an address names a view that would refuse the token.
 * @param {unknown} address
 */
export function isClosed(address) {
  return typeof address === "string" && address.startsWith("#/") && !mayOpen(address.slice(2).split("?")[0]);
}
