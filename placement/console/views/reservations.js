// Reservations on a timeline, by host, label or project, beside the ends of running jobs.

import { may } from "../core/access.js";
import { addressOf, setting } from "../core/address.js";
import { useAnswer } from "../core/answers.js";
import { serverNow } from "../core/api.js";
import { el } from "../core/dom.js";
import { amounts, count, naturalOrder, number } from "../core/format.js";
import { change } from "../core/navigation.js";
import { choice, textSetting } from "../parts/controls.js";
import { date } from "../parts/dates.js";
import { inSteps, table } from "../parts/lists.js";
import { whenViewLoaded } from "../parts/loading.js";
import { legend, nothingYet, projectFilter, projectLink, runningColumns } from "../parts/sharing.js";
import { drawAxis, drawRow } from "../parts/timeline.js";
import { empty, heading, hostLink, panel, verdict, warning } from "../parts/widgets.js";
import { useMemo } from "../vendor/hooks.js";
import { h } from "../vendor/preact.js";
import { loadTrees } from "./fleet.js";

const PAGE = 1000;
const MOST = 10_000;
const [MOST_LANES, MOST_LANES_ALONE, MOST_NAMED_HOSTS] = [4, 40, 3];
const HOUR = 3_600_000;
/** By their hours. */
const PERIODS = { 6: "6 hours", 24: "1 day", 72: "3 days", 168: "7 days", 720: "30 days", 8784: "1 year" };
/** No label's key starts with a colon. */
const [BY_HOST, BY_PROJECT] = [":host", ":project"];
const HOW_TO_BOOK = "reservation create QUERY --start 2h --for 8h";

/** @typedef {import("../core/api.js").Client} Client */
/** @typedef {import("../parts/timeline.js").Row} Row */
/** @typedef {{reservations: Api.Reservation[], jobs: Api.RunningJob[], now: number}} Schedule */
/** @typedef {Map<string, Api.LightTree>} Hosts */

export function ReservationsView() {
  const [filter, field] = projectFilter("reservations:list", { only: null });
  const schedule = useAnswer(filter, (client) => loadSchedule(client, filter));
  const hosts = useAnswer("hosts", async (client) => {
    const trees = may("provider_trees:list") ? await loadTrees(client) : [];
    return new Map(trees.map((tree) => [tree.root_provider_uuid, tree]));
  });
  const draw = (/** @type {Schedule} */ found) =>
    found.reservations.length || found.jobs.length
      ? whenViewLoaded("the hosts", hosts, (known) => h(Timeline, { schedule: found, hosts: known }))
      : empty(
          "There are no reservations",
          ["To book room for a window of time, run ", el("code", `placement ${HOW_TO_BOOK}`), ". "],
          "Running jobs that have a duration also appear here.",
        );
  return [
    heading(
      "Reservations",
      "Room that is promised for a window of time, and when running jobs end.",
      el("div.controls", field),
    ),
    whenViewLoaded("the reservations", schedule, draw),
  ];
}

/**
 * @param {Client} client
 * @param {Record<string, string>} filter
 * @returns {Promise<Schedule>}
 */
async function loadSchedule(client, filter) {
  /** @type {(path: string, key: string, isWanted: (item: any) => unknown) => Promise<any[]>} */
  const readWhile = async (path, key, isWanted) => {
    // An item can be on two pages, if the list changes between the requests.
    const found = new Map();
    for (let offset = 0; offset < MOST; offset += PAGE) {
      const page = await client.get(path, { ...filter, limit: String(PAGE), offset: String(offset) });
      for (const one of page[key].filter(isWanted)) found.set(one.uuid ?? `${one.project_id} ${one.name}`, one);
      if (offset + PAGE >= page.total || !page[key].every(isWanted)) break;
    }
    return [...found.values()];
  };
  const [reservations, jobs] = await Promise.all([
    readWhile("reservations", "reservations", () => true),
    may("queue:list") ? readWhile("queue/running", "jobs", (job) => job.ends_at) : [],
  ]);
  return { reservations, jobs, now: serverNow() };
}

/** @param {{schedule: Schedule, hosts: Hosts}} props */
function Timeline({ schedule, hosts }) {
  const groupings = useMemo(() => groupingsOf(hosts), [hosts]);
  const by = [setting("by") ?? "", "rack", BY_HOST].find((key) => groupings.has(key)) ?? BY_PROJECT;
  const hours = Object.hasOwn(PERIODS, setting("hours") ?? "") ? Number(setting("hours")) : fittingHours(schedule);
  const rows = useMemo(() => rowsOf(schedule, hosts, by), [schedule, hosts, by]);
  const sought = (setting("find") ?? "").trim().toLowerCase();
  const matches = (/** @type {string} */ name) => name.toLowerCase().includes(sought);
  const chosen = rows.find((row) => row.key === setting("only"));
  const shown = chosen
    ? [chosen]
    : rows.filter((row) => matches(row.title) || row.reservations.some((one) => matches(one.name)));
  const listed = chosen || sought ? contentsOf(shown, schedule) : schedule;
  const axis = { start: schedule.now, length: hours * HOUR };
  const title = (/** @type {Row} */ row) => {
    const onClick = () => change({ only: chosen ? null : row.key }, { keepsPlace: true });
    return el("button.row-name", { onClick, "aria-pressed": String(row === chosen) }, row.title);
  };
  const lanes = shown.length === 1 ? MOST_LANES_ALONE : MOST_LANES;
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const controls = el(
    "div.controls",
    textSetting("Find", "find", "Name", { only: null }),
    groupings.size > 1 && choice("Rows", "by", [...groupings], by, { only: null }),
    choice("Period", "hours", Object.entries(PERIODS), String(hours)),
  );
  return [
    schedule.jobs.length >= MOST && warning(`only the ${number(MOST)} jobs that end first are shown.`),
    panel(
      "Timeline",
      controls,
      shown.length
        ? el(
            "div.timeline",
            drawAxis(axis),
            inSteps("rows", shown, 15, (row) => drawRow(axis, row, title(row), lanes)),
          )
        : el("p.muted", { role: "status" }, "No row and no reservation has such a name."),
      legend({ pending: "Not started", solid: "Active", at_risk: "At risk", tick: "A running job ends" }),
      el(
        "p.muted",
        `Times are in ${zone}. Work without a duration has no known end, and is not drawn. `,
        chosen ? "Choose the row's name again to show all rows." : "Choose a row's name to list only its work.",
      ),
    ),
    panel(
      "Reservations",
      el("span.muted", `${number(listed.reservations.length)} in all, earliest start first`),
      drawReservations(listed.reservations, hosts),
    ),
    panel(
      "Running jobs that have an end",
      el("span.muted", `${number(listed.jobs.length)} in all, earliest end first`),
      listed.jobs.length
        ? table("running", listed.jobs, 15, { ...runningColumns(), ...hostsColumn(hosts) })
        : nothingYet("There are none. To start such a job, run", "claim create QUERY --duration 8h"),
    ),
  ];
}

/**
 * Returns what the rows can stand for, each with its name. A token that may not list hosts gets rows by project.
 * @param {Hosts} hosts
 * @returns {Map<string, string>}
 */
function groupingsOf(hosts) {
  const keys = [...new Set([...hosts.values()].flatMap((tree) => Object.keys(tree.labels)))].sort(naturalOrder);
  const groupings = new Map(hosts.size ? [[BY_HOST, "By host"]] : []);
  for (const key of keys) groupings.set(key, `By ${key}`);
  return groupings.set(BY_PROJECT, "By project");
}

/**
 * Returns the shortest period that shows everything, but at most 30 days.
 * @param {Schedule} schedule
 */
function fittingHours({ reservations, jobs, now }) {
  const ends = [...reservations.map((one) => one.end), ...jobs.flatMap((job) => job.ends_at ?? [])];
  const needed = (Math.max(...ends.map(Date.parse)) - now) / HOUR;
  const periods = Object.keys(PERIODS).map(Number);
  return periods.find((hours) => hours >= Math.min(needed, 720)) ?? 720;
}

/**
 * Returns the rows that have anything to show. Rows with a reservation at risk come first, then those with any.
 * @param {Schedule} schedule
 * @param {Hosts} hosts
 * @param {string} by
 */
function rowsOf({ reservations, jobs }, hosts, by) {
  /** @type {Map<string, Row>} */
  const rows = new Map();
  const rowFor = (/** @type {string} */ key, title = key) =>
    /** @type {Row} */ (rows.get(key) ?? rows.set(key, { key, title, reservations: [], jobs: [] }).get(key));
  const rowOfHost = (/** @type {string} */ uuid) => {
    const { name = uuid, labels = {} } = hosts.get(uuid) ?? {};
    if (by === BY_HOST) return rowFor(uuid, name);
    return rowFor(Object.hasOwn(labels, by) ? `${by}=${labels[by]}` : `No ${by}`);
  };
  const rowsFor = (/** @type {Api.Reservation | Api.RunningJob} */ one) => {
    if (by === BY_PROJECT) return [rowFor(one.project_id)];
    return one.hosts.length ? new Set(one.hosts.map(rowOfHost)) : [rowFor("On no host")];
  };
  for (const one of reservations) for (const row of rowsFor(one)) row.reservations.push(one);
  for (const job of jobs) for (const row of rowsFor(job)) row.jobs.push(job);
  const rank = (/** @type {Row} */ row) =>
    Number(row.reservations.length > 0) + Number(row.reservations.some((one) => one.missing));
  return [...rows.values()].sort((one, other) => rank(other) - rank(one) || naturalOrder(one.title, other.title));
}

/**
 * Returns the reservations and jobs of some rows, each once, in the order of the schedule.
 * @param {Row[]} rows
 * @param {Schedule} schedule
 */
function contentsOf(rows, { reservations, jobs }) {
  const inRows = new Set(rows.flatMap((row) => [...row.reservations, ...row.jobs]));
  return { reservations: reservations.filter((one) => inRows.has(one)), jobs: jobs.filter((one) => inRows.has(one)) };
}

/**
 * @param {Api.Reservation[]} reservations
 * @param {Hosts} hosts
 */
function drawReservations(reservations, hosts) {
  if (!reservations.length) return nothingYet("There are none. To book room, run", HOW_TO_BOOK);
  return table("reservations", reservations, 15, {
    Name: (one) => [one.name, el("div.muted", el("code", one.uuid))],
    Project: (one) => projectLink(one.project_id),
    State: ({ state, missing, count: claims }) =>
      state === "at_risk"
        ? verdict("bad", `At risk: no room for ${number(missing)} of ${count(claims, "claim")}`)
        : { active: verdict("good", "Active"), pending: "Not started" }[state],
    Starts: (one) => date(one.start),
    Ends: (one) => date(one.end),
    Holds: (one) => el("a", { href: addressOf("query", one.request), title: one.request }, amounts(one.resources)),
    ...hostsColumn(hosts),
  });
}

/**
 * @param {Hosts} hosts
 * @returns {Record<string, (one: {hosts: string[]}) => Content>}
 */
function hostsColumn(hosts) {
  const cell = (/** @type {{hosts: string[]}} */ { hosts: uuids }) => [
    uuids.slice(0, MOST_NAMED_HOSTS).map((uuid) => el("div", hostLink(uuid, hosts.get(uuid)?.name ?? uuid))),
    uuids.length > MOST_NAMED_HOSTS && el("div.muted", `and ${number(uuids.length - MOST_NAMED_HOSTS)} more`),
  ];
  return hosts.size ? { Hosts: cell } : {};
}
