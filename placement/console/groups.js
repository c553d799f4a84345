// Node groups, with their members by failure domain.

import { addressOf, readable } from "./address.js";
import { el } from "./dom.js";
import { classOrder, count, naturalOrder, number } from "./format.js";
import { empty, eventually, figure, heading, hostLink, inSteps, moveFocusTo } from "./widgets.js";

export function groupsView(client) {
  const load = (marker) => client.get("node_groups", { limit: 20, ...(marker && { marker }) });
  const drawPage = ({ node_groups: groups, next_marker: marker }) => {
    const more = ({ target }) => {
      const next = eventually("more groups", load(marker).then(drawPage));
      target.replaceWith(next);
      moveFocusTo(next);
    };
    return [groups.map(drawGroup), marker && el("button.more", { onclick: more }, "Show more groups")];
  };
  const drawFirst = (page) =>
    page.node_groups.length > 0
      ? [drawTotals(page.totals), drawPage(page)]
      : empty("There are no node groups", "Make one with ", el("code", "placement group create"), ".");
  return [heading("Node groups"), eventually("node groups", load().then(drawFirst))];
}

function drawTotals({ node_groups: groups, node_count: wanted, members, resources }) {
  return el(
    "div.stats",
    figure("Groups", number(groups)),
    figure("Members", members === wanted ? number(members) : `${number(members)} of ${number(wanted)}`),
    Object.keys(resources)
      .sort(classOrder)
      .map((name) => figure(name, number(resources[name]))),
  );
}

function drawGroup(group) {
  const { label, max_per_host: maxPerHost, max_skew: maxSkew } = group.spread ?? {};
  const members = Map.groupBy(group.members, (member) => member.domain ?? "");
  // A member that was moved may be outside the group's domains, and a domain may have lost all of its members.
  const domains = [...new Set([...group.domains, ...members.keys()])].sort(naturalOrder);
  const facts = [
    group.cluster && `cluster ${group.cluster}`,
    `project ${group.project_id}`,
    `strategy ${group.strategy}`,
    group.replication_factor > 1 && `replication factor ${number(group.replication_factor)}`,
    maxPerHost && `at most ${number(maxPerHost)} per host`,
    maxSkew && `domains differ by at most ${number(maxSkew)}`,
  ];
  const troubles = [
    group.missing > 0 && `${number(group.missing)} of ${count(group.node_count, "member")} missing`,
    group.violations.length > 0 && count(group.violations.length, "violation"),
  ].filter(Boolean);
  const state =
    troubles.length > 0
      ? el("span.verdict.bad", `✕ ${troubles.join(", ")}`)
      : el("span.verdict.good", `✓ ${count(group.node_count, "member")}`);
  const domain = (value) =>
    drawDomain(value ? `${label}=${value}` : label ? `No ${label}` : "Anywhere", members.get(value));
  return el(
    "section.card.group",
    el("header", el("div", el("h2", group.name), el("p.muted", facts.filter(Boolean).join(" · "))), state),
    group.violations.map(({ rule, detail }) => el("p", el("strong", `${rule}: `), detail)),
    group.description && el("p", group.description),
    el("p", el("a", { href: addressOf("query", group.request) }, el("code", readable(group.request)))),
    inSteps(el("div.children"), domains, 48, domain),
  );
}

function drawDomain(title, members = []) {
  const hosts = [...Map.groupBy(members, (member) => member.root_provider_uuid).values()];
  hosts.sort(([one], [other]) => naturalOrder(one.root_provider_name, other.root_provider_name));
  const host = (here) =>
    el(
      "span.member",
      { title: here.map((member) => member.consumer_uuid).join("\n") },
      hostLink(here[0].root_provider_uuid, here[0].root_provider_name),
      here.length > 1 && el("strong", ` × ${number(here.length)}`),
    );
  return el(
    "div.provider",
    { role: "group", "aria-label": title },
    el("header", el("strong", title), el("span.muted", count(members.length, "member"))),
    inSteps(el("div.chips"), hosts, 40, host),
  );
}
