// A consumer's constraints, and which of them are broken where the consumer is now.

import { may } from "../core/access.js";
import { addressOf } from "../core/address.js";
import { Refusal } from "../core/api.js";
import { el } from "../core/dom.js";
import { count, dotted, number } from "../core/format.js";
import { loaded } from "./loading.js";
import { breakable, factList, panel, verdict } from "./widgets.js";

/** @param {Api.Consumer} consumer */
export function constraintsPanel({ uuid, node_group_uuid: group }) {
  /** @type {(client: import("../core/api.js").Client) => Promise<Api.ConsumerConstraints | null>} */
  const ask = async (client) => {
    if (!may("constraints:show")) return null;
    return client.get(`consumers/${encodeURIComponent(uuid)}/constraints`).catch((error) => {
      if (error instanceof Refusal && error.status === 403) return null;
      throw error;
    });
  };
  return panel(
    "Constraints",
    null,
    loaded("the constraints", uuid, ask, (found) =>
      found ? drawConstraints(found) : el("p.muted", "The policy hides the constraints from this token."),
    ),
    group && el("p.muted", "The consumer also follows the rules of its node group."),
  );
}

/** @param {Api.ConsumerConstraints} constraints */
function drawConstraints({ requires, prefer, strategy, apart, together, movable, violations }) {
  const facts = {
    ...(requires && { Requires: breakable(requires) }),
    ...(prefer.length > 0 && { Prefers: prefer.map((fragment) => el("div", breakable(fragment))) }),
    ...(strategy && { Strategy: strategy }),
    ...(apart && {
      Apart: dotted(
        keyAndDomain(apart),
        (apart.most ?? 1) > 1 && `up to ${number(apart.most ?? 1)} may share`,
        apart.soft && "soft",
      ),
    }),
    ...(together && { Together: keyAndDomain(together) }),
    ...(movable !== null && { Movable: movable ? "yes" : "no, plans do not move it" }),
  };
  if (!Object.keys(facts).length && !violations.length)
    return el("p.muted", "The consumer has no constraints of its own.");
  return [
    el(
      "div.outcome",
      violations.length ? verdict("bad", count(violations.length, "violation")) : verdict("good", "No violations"),
      violations.length > 0 && el("a", { href: addressOf("rebalance", { goal: "repair" }) }, "Plan a repair"),
    ),
    violations.map(({ rule, detail }) => el("p.violation", el("strong", `${rule}: `), detail)),
    factList(facts),
  ];
}

/** @param {Api.Together} rule */
function keyAndDomain({ key, label }) {
  return `${key}, by ${[label ?? "host"].flat().join(",")}`;
}
