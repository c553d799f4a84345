// Why a query has the candidates that it has: the funnel, the conflict and the nearest hosts.

import { el } from "../core/dom.js";
import { count, number } from "../core/format.js";
import { breakable, hostLink, stretch, verdict, warning } from "../parts/widgets.js";
import { addressFor } from "./settings.js";

/** @type {Record<Api.Explanation["verdict"], ["bad" | "unsure", string, string]>} */
const VERDICTS = {
  full: ["bad", "Full", "It would fit if allocations were released."],
  impossible: ["bad", "Impossible", "It would not fit even in an empty fleet, so no moves can help."],
  unknown: ["unsure", "Unknown", "The search budget ran out before the search could tell."],
  fits: ["unsure", "Room has just appeared", "Run the query again."],
};

/** The constraint that every query has while any host is cordoned. */
const NOT_CORDONED = "(not cordoned)";

/** @param {Api.Explanation} explanation */
export function drawCause(explanation) {
  const { conflict, notes, suggestions } = explanation;
  const [kind, title, usualMeaning] = VERDICTS[explanation.verdict];
  const restsOnCordons = explanation.verdict === "impossible" && conflict.includes(NOT_CORDONED);
  const meaning = restsOnCordons ? "It cannot fit while the cordons stand, so no moves can help." : usualMeaning;
  const fragments = conflict.map((fragment) => el("li", el("code", fragment)));
  return el(
    "section.card.cause",
    el("header", { role: "status" }, verdict(kind, title, "h2"), el("span.muted", meaning)),
    notes.map((note) => warning(note)),
    conflict.length > 0 && [
      el("h3", conflict.length > 1 ? "No host meets these together" : "No host meets this"),
      el("ul.conflict", { "aria-label": "Conflict" }, fragments),
    ],
    suggestions.map(({ query, verdict, why }) => [
      el("h3", verdict === "fits" ? "This query fits" : "This query would fit if allocations were released"),
      el("p.muted", why),
      el("a.suggestion", { href: addressFor(query) }, breakable(query)),
    ]),
    drawNearest(explanation),
  );
}

/** @param {Api.Explanation} explanation */
export function drawNearest({ nearest }) {
  const hosts = nearest.map(({ uuid, name, reasons }) => {
    const lines = reasons.map((reason) => el("li", reason));
    return el("div", el("dt", hostLink(uuid, name)), el("dd", el("ul", lines)));
  });
  return hosts.length > 0 && [el("h3", "Nearest hosts"), el("dl.nearest", hosts)];
}

/** @param {Api.Explanation} explanation */
export function drawFunnel({ trees, viable_trees: viable, constraints, conflict, truncated }) {
  const rows = constraints.map(({ constraint, alone, remaining }) =>
    el(
      "tr",
      el(
        "th",
        { scope: "row" },
        breakable(constraint),
        conflict.includes(constraint) && el("span.badge", "✕ conflict"),
        el(
          "span.bar",
          { "aria-hidden": "true" },
          stretch("used", remaining / trees),
          stretch("lost", (alone - remaining) / trees),
        ),
      ),
      el("td.muted", number(alone)),
      el("td", el("strong", number(remaining))),
    ),
  );
  const titles = ["Constraint", "Alone", "Left"].map((title) => el("th", { scope: "col" }, title));
  return el(
    "section.card.funnel",
    el("header", el("h2", "Funnel"), el("span.muted", `${number(viable)} of ${count(trees, "tree")} left`)),
    el("table", el("thead", el("tr", titles)), el("tbody", rows)),
    el("p.muted", "Hosts and pools that meet each constraint alone, and that are left after it and those above."),
    truncated && warning("the search budget ran out, so counts may be too low, and a conflict may not be minimal."),
  );
}
