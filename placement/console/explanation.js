// Why a query has the candidates that it has: the funnel, the conflict and the nearest hosts.

import { addressOf } from "./address.js";
import { el } from "./dom.js";
import { count, number } from "./format.js";
import { hostLink, warning } from "./widgets.js";

const VERDICTS = {
  full: ["✕ Full", "It would fit if allocations were released."],
  impossible: ["✕ Impossible", "It would not fit even in an empty fleet."],
  unknown: ["? Unknown", "The work budget ran out before the search could tell."],
  fits: ["Room has just appeared", "Run the query again."],
};

export function drawNoFit(explanation) {
  const { verdict, conflict, nearest, notes, suggestions } = explanation;
  const [title, meaning] = VERDICTS[verdict];
  const cause = el(
    "section.card.cause",
    el("header", { role: "status" }, el("h2.verdict.bad", title), el("span.muted", meaning)),
    notes.map((note) => warning(note)),
    conflict.length > 0 && [
      el("h3", conflict.length > 1 ? "No host meets these together" : "No host meets this"),
      el(
        "ul.conflict",
        { "aria-label": "Conflict" },
        conflict.map((fragment) => el("li", el("code", fragment))),
      ),
    ],
    suggestions.map(drawSuggestion),
    nearest.length > 0 && [el("h3", "Nearest hosts"), el("dl.nearest", nearest.map(drawNearest))],
  );
  return el("div.answer.even", cause, drawFunnel(explanation));
}

function drawSuggestion({ query, verdict, why }) {
  return [
    el("h3", verdict === "fits" ? "This query fits" : "This query would fit if allocations were released"),
    el("p.muted", why),
    el("a.suggestion", { href: addressOf("query", query) }, breakable(query)),
  ];
}

function breakable(query) {
  return el(
    "code",
    query.split(/(?<=[=,&])/).map((piece) => [piece, el("wbr")]),
  );
}

function drawNearest({ uuid, name, reasons }) {
  return el(
    "div",
    el("dt", hostLink(uuid, name)),
    el(
      "dd",
      el(
        "ul",
        reasons.map((reason) => el("li", reason)),
      ),
    ),
  );
}

export function drawFunnel({ trees, viable_trees: viable, constraints, conflict, truncated }) {
  const row = ({ constraint, alone, remaining }) =>
    el(
      conflict.includes(constraint) ? "tr.conflicting" : "tr",
      el(
        "th",
        { scope: "row" },
        breakable(constraint),
        conflict.includes(constraint) && el("span.badge", "✕ conflict"),
        el(
          "span.bar",
          { "aria-hidden": "true" },
          remaining > 0 && el("span.used", { "--share": remaining / trees }),
          alone > remaining && el("span.lost", { "--share": (alone - remaining) / trees }),
        ),
      ),
      el("td.muted", number(alone)),
      el("td", el("strong", number(remaining))),
    );
  const column = (name, title) => el("th", { scope: "col", title }, name);
  return el(
    "section.card.funnel",
    el("header", el("h2", "Funnel"), el("span.muted", `${number(viable)} of ${count(trees, "tree")} left`)),
    el(
      "table",
      el(
        "thead",
        el(
          "tr",
          column("Constraint"),
          column("Alone", "Trees that meet this constraint"),
          column("Left", "Trees that meet it and all above it"),
        ),
      ),
      el("tbody", constraints.map(row)),
    ),
    truncated && warning("the work budget ran out, so counts may be too low, and a conflict may not be minimal."),
  );
}
