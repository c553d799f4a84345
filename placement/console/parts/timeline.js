// Draws reservations and the ends of running jobs along an axis of time, with one row for each host, rack or project.

import { el } from "../core/dom.js";
import { count, dotted, number } from "../core/format.js";
import { dateText } from "./dates.js";

const HOUR = 3_600_000;
/** Ends that are closer together than this part of the axis share one tick. */
const STEPS = 200;

/** @typedef {{start: number, length: number}} Axis In milliseconds. */
/** @typedef {{key: string, title: string, reservations: Api.Reservation[], jobs: Api.RunningJob[]}} Row */

/**
 * Returns where a time is on the axis, from 0 to 1.
 * @param {Axis} axis
 * @param {number} time
 */
function position({ start, length }, time) {
  return Math.min(1, Math.max(0, (time - start) / length));
}

/**
 * Draws a few marks, at whole hours or at midnights of the browser's time zone.
 * @param {Axis} axis
 */
export function drawAxis(axis) {
  const hours = Math.ceil(axis.length / HOUR / 4);
  const days = hours > 12 ? Math.ceil(hours / 24) : 0;
  const words = new Intl.DateTimeFormat("en-GB", days ? { day: "numeric", month: "short" } : { timeStyle: "short" });
  const marks = [];
  const time = new Date(axis.start);
  time.setHours(0, 0, 0, 0);
  for (; position(axis, +time) < 0.86; time.setHours(time.getHours() + (days ? 24 * days : hours))) {
    const at = position(axis, +time);
    if (at > 0.13) marks.push(el("span", { style: { "--at": at } }, words.format(time)));
  }
  return el("div.timeline-row", { "aria-hidden": "true" }, el("div"), el("div.axis", el("span", "now"), marks));
}

/**
 * Draws a row. Screen readers get the summary, and the tables below the timeline have every detail.
 * @param {Axis} axis
 * @param {Row} row
 * @param {Content} title
 * @param {number} mostLanes
 */
export function drawRow(axis, { key, title: name, reservations, jobs }, title, mostLanes) {
  const shown = reservations.filter((one) => position(axis, Date.parse(one.start)) < 1);
  const lanes = inLanes(shown);
  const [overlapping, later] = [lanes.slice(mostLanes).flat().length, reservations.length - shown.length];
  const summary = dotted(
    reservations.length > 0 && count(reservations.length, "reservation"),
    overlapping > 0 && `${number(overlapping)} not drawn`,
    later > 0 && `${number(later)} after this period`,
    jobs.length > 0 && count(jobs.length, "running job"),
  );
  const drawLane = (/** @type {Api.Reservation[]} */ lane) =>
    el(
      "div.lane",
      lane.map((one) => drawWindow(axis, one)),
    );
  return el(
    "div.timeline-row",
    { key, role: "group", "aria-label": name },
    el("div", title, el("div.muted", summary)),
    el(
      "div.lanes",
      { "aria-hidden": "true" },
      jobs.length > 0 && drawEnds(axis, jobs),
      lanes.slice(0, mostLanes).map(drawLane),
    ),
  );
}

/**
 * Puts reservations into as few lanes as possible, so that no two in a lane overlap.
 * @param {Api.Reservation[]} reservations In the order of their starts.
 */
function inLanes(reservations) {
  /** @type {Api.Reservation[][]} */
  const lanes = [];
  for (const one of reservations) {
    const free = lanes.find((lane) => lane[lane.length - 1].end <= one.start);
    if (free) free.push(one);
    else lanes.push([one]);
  }
  return lanes;
}

/**
 * @param {Axis} axis
 * @param {Api.Reservation} reservation
 */
function drawWindow(axis, { uuid, name, project_id: project, state, ...times }) {
  const [start, end] = [Date.parse(times.start), Date.parse(times.end)];
  const text = `${state === "at_risk" ? "✕ " : ""}${name || uuid?.slice(0, 8)}`;
  const style = { "--at": position(axis, start), "--share": position(axis, end) - position(axis, start) };
  const title = dotted(text, project, `${dateText(start)} to ${dateText(end)}`);
  return el(`span.window.${state}`, { style, title }, text);
}

/**
 * Draws one line from now to the last end, with a tick where jobs end.
 * @param {Axis} axis
 * @param {Api.RunningJob[]} jobs In the order of their ends.
 */
function drawEnds(axis, jobs) {
  const ends = jobs.map((job) => Date.parse(job.ends_at ?? ""));
  const steps = Map.groupBy(
    ends.filter((end) => end <= axis.start + axis.length),
    (end) => Math.round(position(axis, end) * STEPS),
  );
  const ticks = [...steps].map(([step, times]) => {
    const title = `End of ${count(times.length, "job")}: ${dateText(times[times.length - 1])}`;
    return el("i", { style: { "--at": step / STEPS }, title });
  });
  return el("div.lane.ends", el("span", { style: { "--share": position(axis, ends[ends.length - 1]) } }), ticks);
}
