// A node group: its health, its rules, and its members by failure domain.

import { addressOf, readable } from "../core/address.js";
import { el } from "../core/dom.js";
import { count, dotted, naturalOrder, number } from "../core/format.js";
import { command } from "./command.js";
import { inSteps } from "./lists.js";
import { breakable, consumerLink, hostLink, verdict } from "./widgets.js";

/** @param {Api.Health} health */
export function troublesOf({ node_count: wanted, missing, violations }) {
  const troubles = [
    missing > 0 && `${number(missing)} of ${count(wanted, "member")} missing`,
    violations.length > 0 && count(violations.length, "violation"),
  ];
  return troubles.filter(Boolean).join(", ");
}

/** @param {Api.Health} health */
export function healthOf(health) {
  const troubles = troublesOf(health);
  return troubles ? verdict("bad", troubles) : verdict("good", count(health.node_count, "member"));
}

/**
 * @param {Api.NodeGroup} group
 * @param {Content} title
 */
export function groupCard(group, title) {
  const { label: keys = [], max_per_host: maxPerHost, max_skew: maxSkew } = group.spread ?? {};
  const label = [keys].flat().join(",");
  const members = Map.groupBy(group.members, (member) => member.domain ?? "");
  // A member that was moved may be outside the group's domains, and a domain may have lost all of its members.
  const domains = [...new Set([...group.domains, ...members.keys()])].sort(naturalOrder);
  const rules = dotted(
    `strategy ${group.strategy}`,
    group.within && `within ${group.within.label}=${group.within.value}`,
    group.replication_factor > 1 && `replication factor ${number(group.replication_factor)}`,
    maxPerHost && `at most ${number(maxPerHost)} per host`,
    maxSkew && `domains differ by at most ${number(maxSkew)}`,
  );
  const name = group.uuid.slice(0, 8);
  const domain = (/** @type {string} */ value) =>
    drawDomain(
      `${name}.${value}`,
      value ? `${label}=${value}` : label ? `No ${label}` : "All members",
      members.get(value),
    );
  const scale = ["group", "scale", group.uuid, String(group.node_count), "--generation", String(group.generation)];
  return el(
    "section.card.group",
    { key: group.uuid, "aria-label": group.name },
    el("header", el("div", el("h2", title), el("p.muted", rules)), healthOf(group)),
    group.violations.map(({ rule, detail }) => el("p.violation", el("strong", `${rule}: `), detail)),
    group.missing > 0 && command("Replace the missing members", ...scale),
    group.description && el("p", group.description),
    el(
      "p",
      el("span.muted", "Each member asks for "),
      el("a", { href: addressOf("query", group.request) }, breakable(readable(group.request))),
    ),
    el("div.children", inSteps(name, domains, 48, domain)),
  );
}

/**
 * @param {string} name
 * @param {string} title
 * @param {Api.Member[]} members
 */
function drawDomain(name, title, members = []) {
  const sorted = members.toSorted((one, other) => naturalOrder(one.root_provider_name, other.root_provider_name));
  const lines = inSteps(name, sorted, 12, (member) =>
    el(
      "div.holder",
      hostLink(member.root_provider_uuid, member.root_provider_name),
      consumerLink(member.consumer_uuid),
    ),
  );
  return el(
    "div.provider",
    { role: "group", "aria-label": title },
    el("header", el("strong", title), el("span.muted", count(members.length, "member"))),
    members.length > 0 && el("div.holders", lines),
  );
}
