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
 * @param {import("./closed.js").MarksOf} marksOf
 */
export function groupCard(group, title, marksOf = () => []) {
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
      members.get(value) ?? [],
      marksOf,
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
 * Lists a domain's hosts. Closed hosts come first, and then the hosts with the most members.
 * @param {string} name
 * @param {string} title
 * @param {Api.Member[]} members
 * @param {import("./closed.js").MarksOf} marksOf
 */
function drawDomain(name, title, members, marksOf) {
  const hosts = [...Map.groupBy(members, (member) => member.root_provider_uuid)]
    .map(([uuid, here]) => ({ uuid, name: here[0].root_provider_name, here, marks: marksOf(uuid, here) }))
    .sort(
      (one, other) =>
        other.marks.length - one.marks.length ||
        other.here.length - one.here.length ||
        naturalOrder(one.name, other.name),
    );
  const line = (/** @type {(typeof hosts)[0]} */ { uuid, name: host, here, marks }) =>
    el(
      "div.holder",
      { key: uuid },
      el("span", hostLink(uuid, host), marks),
      memberLinks(`${name}.${uuid.slice(0, 8)}`, here),
    );
  const sizes = hosts.map(({ here }) => here.length).sort((one, other) => one - other);
  const range = [...new Set([sizes[0], sizes[sizes.length - 1]])].map((size) => number(size)).join(" to ");
  return el(
    "div.provider",
    { role: "group", "aria-label": title },
    el("header", el("strong", title), el("span.muted", count(members.length, "member"))),
    hosts.length > 1 && el("p.muted", `On ${count(hosts.length, "host")}, with ${range} on each host`),
    hosts.length > 0 && el("div.holders", inSteps(name, hosts, 60, line, 1000)),
  );
}

/**
 * @param {string} name
 * @param {Api.Member[]} members Of one host.
 */
function memberLinks(name, members) {
  const links = inSteps(name, members, 100, (member) => consumerLink(member.consumer_uuid), 1000);
  return members.length > 1
    ? el("details", el("summary", count(members.length, "member")), el("div.chips", links))
    : links;
}
