// The requests that found no room, and the explanation of one such request as the fleet was then.

import { may, mayOpen } from "../core/access.js";
import { addressOf, readable, setting, settingAmong } from "../core/address.js";
import { useAnswer } from "../core/answers.js";
import { serverNow } from "../core/api.js";
import { el } from "../core/dom.js";
import { count, number } from "../core/format.js";
import { choice, textSetting } from "../parts/controls.js";
import { date } from "../parts/dates.js";
import { inSteps, table } from "../parts/lists.js";
import { whenViewLoaded } from "../parts/loading.js";
import { markerPager } from "../parts/paging.js";
import { projectFilter, projectLink } from "../parts/sharing.js";
import { breakable, empty, heading, verdict } from "../parts/widgets.js";
import { drawCause, drawFunnel } from "../query/explanation.js";

const PAGE = 50;
const LARGEST_PAGE = "1000";
const LONGEST_IN_A_ROW = 200;
const KINDS = { candidates: "Query", claim: "Claim", node_group: "Node group", cluster: "Cluster" };
const PERIODS = { all: "All that are kept", "1h": "The last hour", "24h": "The last day", "168h": "The last week" };
const REQUEST_ID = /req-[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}/g;

/** @typedef {import("../core/api.js").Client} Client */
/** @typedef {{refusals: Api.Refusal[], next: string | null}} Page */

export function RefusalsView() {
  const resets = { until: null };
  const [project, field] = projectFilter("refusals:list", resets);
  const [period, sought, until] = [settingAmong("since", PERIODS), setting("find")?.trim(), setting("until")];
  const answer = useAnswer([project, period, sought, until], (client) => {
    const since = period !== "all" && new Date(serverNow() - Number.parseInt(period, 10) * 3_600_000).toISOString();
    const filter = { ...project, ...(since && { since }), ...(until && { until }) };
    return sought ? loadByRequest(client, filter, sought) : loadPage(client, filter);
  });
  const controls = el(
    "div.controls",
    textSetting("Request id", "find", "req-…", resets),
    field,
    choice("Show", "since", Object.entries(PERIODS), period, resets),
  );
  const isFiltered = Boolean(sought || until || project.project_id) || period !== "all";
  return [
    heading("Refusals", "Requests that found no room, newest first. Repeats of a request share one row.", controls),
    whenViewLoaded("the refusals", answer, (page) => drawPage(page, isFiltered)),
  ];
}

/**
 * Loads a page that ends between two different times, because the next page can start only at a time.
 * @param {Client} client
 * @param {Record<string, string>} filter
 * @returns {Promise<Page>}
 */
async function loadPage(client, filter, limit = String(PAGE + 1)) {
  /** @type {Api.RefusalPage} */
  const { refusals, more } = await client.get("refusals", { ...filter, limit });
  if (!more) return { refusals, next: null };
  const cut = refusals[refusals.length - 1].time;
  const newer = refusals.filter(({ time }) => time !== cut);
  if (newer.length) return { refusals: newer, next: newer[newer.length - 1].time };
  return limit === LARGEST_PAGE ? { refusals, next: cut } : loadPage(client, filter, LARGEST_PAGE);
}

/**
 * Loads the refusals of a request id. A log line may have two ids: the service's own, and a global one.
 * @param {Client} client
 * @param {Record<string, string>} filter
 * @param {string} text
 * @returns {Promise<Page>}
 */
async function loadByRequest(client, filter, text) {
  for (const id of text.match(REQUEST_ID) ?? [text]) {
    const { refusals } = await client.get("refusals", { ...filter, request_id: id, limit: LARGEST_PAGE });
    if (refusals.length) return { refusals, next: null };
  }
  return { refusals: [], next: null };
}

/**
 * @param {Page} page
 * @param {boolean} isFiltered
 */
function drawPage({ refusals, next }, isFiltered) {
  const pager = markerPager("until", next, ["Newest", "Older"]);
  if (!refusals.length && isFiltered)
    return [empty("No refusal matches", "A request that found room is not recorded, and neither is a dry run."), pager];
  if (!refusals.length)
    return empty(
      "No request has been refused",
      "A query, claim, node group or cluster that finds no room appears here. To see an example, run ",
      el("code", "placement claim create resources=VCPU:99999"),
      ".",
    );
  const rows = table("refusals", refusals, PAGE + 1, {
    When: (one) => [date(one.time, true), one.count > 1 && el("div.muted", count(one.count, "time"))],
    Verdict: verdictOf,
    What: subjectOf,
    Project: (one) => projectLink(one.project_id),
    Request: ({ request }) => queryText(request, LONGEST_IN_A_ROW),
    Explain: (one) =>
      el(
        "span.ways",
        el("a", { href: addressOf("refusal", { id: one.request_id, request: one.request }) }, "Why then"),
        askAgain(one, "a", "Ask now"),
      ),
  });
  return el("section.card", rows, pager);
}

/** @param {Api.Refusal} refusal */
function verdictOf({ verdict: word }) {
  if (!word) return el("span.muted", "not explained");
  return verdict(word === "full" || word === "impossible" ? "bad" : "unsure", word);
}

/** @param {Api.Refusal} refusal */
function subjectOf({ kind, name }) {
  return name ? `${KINDS[kind]} ${name}` : KINDS[kind];
}

/** @param {string} request */
function queryText(request, most = Infinity) {
  const text = readable(request).replace(/%E2%80%A6$/, "…");
  return breakable(text.length > most ? `${text.slice(0, most)}…` : text);
}

/**
 * Links to the same query now. A query that the record has cut short would be a different query, so it gets no link.
 * @param {Api.Refusal} refusal
 * @param {string} selector
 * @param {string} text
 */
function askAgain({ request }, selector, text) {
  const isWhole = request !== "" && !request.endsWith("…");
  return isWhole && mayOpen("query") && el(selector, { href: addressOf("query", request) }, text);
}

export function RefusalView() {
  const [id, request] = [setting("id") ?? "", setting("request")];
  const answer = useAnswer(id, async (client) => (id ? (await loadByRequest(client, {}, id)).refusals : []));
  const draw = (/** @type {Api.Refusal[]} */ refusals) => {
    // The claims of a batch share one request id.
    const found = refusals.filter((one) => request === null || one.request === request);
    return found.length
      ? inSteps("refusals", found, 5, drawRefusal)
      : empty("No refusal has this request id", "The record may have been deleted, or may belong to another project.");
  };
  return [heading("Refusal", el("code", id)), whenViewLoaded("the refusal", answer, draw)];
}

/** @param {Api.Refusal} refusal */
function drawRefusal(refusal) {
  const { explanation, detail, count: repeats, global_request_id: callersId } = refusal;
  const facts = {
    What: subjectOf(refusal),
    Project: projectLink(refusal.project_id),
    Verdict: verdictOf(refusal),
    Refused: date(refusal.time, true),
    ...(repeats > 1 && { Repeats: [`${number(repeats)} times since `, date(refusal.first_time, true)] }),
    ...(callersId && { "Caller's request id": el("code", callersId) }),
  };
  const again = askAgain(refusal, "a.button", "Run the same query now");
  const whyNot = may("allocation_candidates:explain")
    ? "The server recorded no explanation. It skips explanations when very many requests are refused."
    : "The policy hides the explanation from this token. Give the request id to an administrator.";
  return el(
    "div.stack",
    el(
      "dl.card.facts.wide",
      Object.entries(facts).map(([name, value]) => el("div", el("dt", name), el("dd", value))),
    ),
    el(
      "section.card",
      el("header", el("h2", "The request"), again),
      el("p", queryText(refusal.request)),
      detail ? el("p", detail) : !explanation && el("p.muted", whyNot),
      again &&
        refusal.kind !== "candidates" &&
        el("p.muted", "The query alone does not check quotas, constraints or the number of members."),
    ),
    explanation && [
      el("h2", "The fleet as it was then"),
      el("div.answer.even", drawCause(explanation), drawFunnel(explanation)),
    ],
  );
}
