// A project's home: its quota, its jobs, what it holds and what it has used. An administrator first chooses a project.

import { identity, may, mayForAllProjects } from "../core/access.js";
import { addressOf, setting } from "../core/address.js";
import { serverNow } from "../core/api.js";
import { el } from "../core/dom.js";
import { amounts, classOrder, count, dotted, naturalOrder, number } from "../core/format.js";
import { visit } from "../core/navigation.js";
import { date } from "../parts/dates.js";
import { healthOf } from "../parts/group-card.js";
import { inSteps, table } from "../parts/lists.js";
import { loaded } from "../parts/loading.js";
import { markerPager, numberedPages } from "../parts/paging.js";
import { nothingYet, projectLink, quotaBars, quotaKey, runningColumns, waitingJobs } from "../parts/sharing.js";
import { age, lease } from "../parts/times.js";
import { clusterLink, consumerLink, empty, heading, hostLink, panel } from "../parts/widgets.js";

const PAGE = 10;
const DAYS = 30;

/** @typedef {{project_id: string}} Filter */
/** @typedef {import("../core/api.js").Client} Client */

export function ProjectView() {
  const id = setting("id") || (mayForAllProjects("claims:list") ? "" : identity()?.project_id);
  if (!id) return drawChooser();
  if (!may("claims:list", id)) {
    const advice = "A project's readers can see the project, and so can its members once it has a quota.";
    return [heading(`Project ${id}`), empty("This token may not see this project", advice)];
  }
  const filter = { project_id: id };
  const links = Object.entries({ reservations: "Its reservations", refusals: "Its refusals" }).map(
    ([view, text]) => may(`${view}:list`, id) && el("a.button", { href: addressOf(view, { project: id }) }, text),
  );
  return [
    heading(
      `Project ${id}`,
      "What the project may hold, what it waits for, and what it holds.",
      el("div.controls", links),
    ),
    el("div.answer.even", may("quotas:list", id) && quotaPanel(filter), may("usages", id) && usagePanel(filter)),
    may("queue:list", id) && [panel("Waiting jobs", null, waitingJobs(filter, PAGE, false)), runningPanel(filter)],
    consumersPanel("Claims", filter, nothingYet("The project has no claim. To make one, run", "claim create QUERY")),
    may("clusters:list", id) && clustersPanel(filter),
    may("consumers:list", id)
      ? consumersPanel("Consumers", filter, el("p.muted", "Servers, claims and members of node groups appear here."))
      : el("p.muted", "To also see the project's other consumers and its past usage, a token needs the role reader."),
  ];
}

function drawChooser() {
  const onSubmit = (/** @type {SubmitEvent} */ event) => {
    event.preventDefault();
    const id = /** @type {HTMLFormElement} */ (event.target).querySelector("input")?.value.trim();
    if (id) visit(addressOf("project", { id }));
  };
  const input = el("input", { required: true, maxlength: 255, spellcheck: false, autocapitalize: "off" });
  const form = el(
    "form.controls.chooser",
    { onSubmit },
    el("label.field", el("span", "Project id"), input),
    el("button", "Open"),
  );
  const draw = (/** @type {string[]} */ ids) =>
    ids.length
      ? el(
          "div.chips",
          inSteps("projects", ids, 200, (id) => el("span.member", projectLink(id))),
        )
      : nothingYet("No project has a quota or any usage. To set a quota, run", "quota set PROJECT --limit PGPU:8");
  return [
    heading("Projects", "Open a project to see its quota, its jobs and what it holds.", form),
    panel("Projects with a quota or with recent usage", null, loaded("the projects", null, loadProjects, draw)),
  ];
}

/** @param {Client} client */
async function loadProjects(client) {
  /** @type {[false | {quotas: Api.Quota[]}, false | Api.UsageHistory]} */
  const [listing, history] = await Promise.all([
    may("quotas:list") && client.get("quotas"),
    may("usages:history") && loadHistory(client),
  ]);
  const withQuota = listing ? listing.quotas.map((quota) => quota.project_id) : [];
  return [...new Set([...withQuota, ...Object.keys(history ? history.projects : {})])].sort(naturalOrder);
}

/**
 * @param {Client} client
 * @param {Filter} [filter]
 * @returns {Promise<Api.UsageHistory>}
 */
function loadHistory(client, filter) {
  return client.get("usages/history", { ...filter, since: new Date(serverNow() - DAYS * 86_400_000).toISOString() });
}

/** @param {Filter} filter */
function quotaPanel(filter) {
  const draw = (/** @type {{quotas: Api.Quota[]}} */ { quotas: [quota] }) =>
    quota
      ? [
          quotaBars(quota),
          quotaKey(),
          el("p.muted", `Members may use priorities up to ${number(quota.max_priority ?? 0)}.`),
        ]
      : nothingYet(
          "The project has no quota, so its members cannot place work. An administrator sets a quota with",
          "quota set PROJECT --limit PGPU:8",
        );
  return panel(
    "Quota",
    null,
    loaded("the quota", filter, (client) => client.get("quotas", filter), draw),
  );
}

/** @param {Filter} filter */
function usagePanel(filter) {
  /** @type {(client: Client) => Promise<[{usages: {all?: Api.Amounts}}, false | Api.UsageHistory]>} */
  const ask = (client) =>
    Promise.all([
      client.get("usages", { ...filter, consumer_type: "all" }),
      may("usages:history", filter.project_id) && loadHistory(client, filter),
    ]);
  const content = loaded("the usage", filter, ask, ([{ usages }, history]) => {
    const { consumer_count: consumers = 0, ...held } = usages.all ?? {};
    const seconds = (history && Object.values(history.projects)[0]) || {};
    const classes = Object.keys({ ...held, ...seconds }).sort(classOrder);
    if (!classes.length) return el("p.muted", `The project holds nothing, and has held nothing for ${DAYS} days.`);
    return [
      table("usage", classes, 12, {
        Class: (name) => name,
        "Held now": (name) => number(held[name] ?? 0),
        ...(history && { "Unit-hours": (name) => number(Math.round((seconds[name] ?? 0) / 360) / 10) }),
      }),
      el(
        "p.muted",
        `The project has ${count(consumers, "consumer")}.`,
        history && [" Unit-hours are the amount times the hours it was held, since ", date(history.since), "."],
      ),
    ];
  });
  return panel("Usage", null, content);
}

/** @param {Filter} filter */
function runningPanel(filter) {
  const list = { what: "the running jobs", path: "queue/running", filter, name: "running", size: PAGE };
  const draw = (/** @type {Api.RunningJobPage} */ { jobs, total }) =>
    total
      ? table("running", jobs, PAGE, runningColumns(false))
      : nothingYet("No job is running. To start a job, run", "run QUERY --duration 1h -- COMMAND");
  return panel("Running jobs", el("span.muted", "earliest end first"), numberedPages(list, draw));
}

/** @param {Filter} filter */
function clustersPanel(filter) {
  const list = { what: "the clusters", path: "clusters", filter, name: "clusters", size: PAGE };
  const draw = (/** @type {Api.ClusterSummaries} */ { clusters, total }) =>
    total
      ? table("clusters", clusters, PAGE, {
          Cluster: (cluster) => clusterLink(cluster.name, cluster.project_id),
          Health: healthOf,
          Groups: (cluster) => number(cluster.node_groups),
        })
      : nothingYet("The project has no cluster. To make one, run", "cluster create FILE");
  return panel("Clusters", null, numberedPages(list, draw));
}

/**
 * @param {"Claims" | "Consumers"} title
 * @param {Filter} filter
 * @param {Content} ifEmpty
 */
function consumersPanel(title, filter, ifEmpty) {
  const path = title.toLowerCase();
  const marker = setting(path);
  const asked = { ...filter, limit: String(PAGE), ...(marker && { marker }) };
  const draw = (/** @type {Api.ConsumerPage} */ { consumers, next_marker: next }) => [
    consumers.length
      ? table(path, consumers, PAGE, {
          [title.slice(0, -1)]: (/** @type {Api.Consumer} */ one) => [
            consumerLink(one.uuid),
            el("div.muted", dotted(`by ${one.user_id}`, one.consumer_type)),
          ],
          Holds: (one) => amounts(one.resources),
          ...(consumers.some((one) => one.hosts.length) && {
            Host: (one) => one.hosts.map((host) => el("div", hostLink(host, one.provider_names[host]))),
          }),
          Age: (one) => age(one.created_at),
          Lease: (one) => lease(one.expires_at),
        })
      : marker
        ? el("p.muted", `There are no more ${path}.`)
        : ifEmpty,
    markerPager(path, next),
  ];
  return panel(
    title,
    null,
    loaded(`the ${path}`, asked, (client) => client.get(path, asked), draw),
  );
}
