// What the views of a shared fleet have in common: projects, quotas, and waiting and running jobs.

import { mayForAllProjects } from "../core/access.js";
import { addressOf, setting } from "../core/address.js";
import { serverNow } from "../core/api.js";
import { el } from "../core/dom.js";
import { amounts, classOrder, count, dotted, duration, number, usage } from "../core/format.js";
import { textSetting } from "./controls.js";
import { date } from "./dates.js";
import { table } from "./lists.js";
import { numberedPages } from "./paging.js";
import { age } from "./times.js";
import { clusterLink, consumerLink, stretch } from "./widgets.js";

/** @param {string} id */
export function projectLink(id) {
  return el("a", { href: addressOf("project", { id }) }, id);
}

/**
 * Returns the project that a view is narrowed to, as a route's filter, and the field in which to type that project.
 * @param {string} rule The rule of the view's route.
 * @param {Record<string, null>} resets
 * @returns {[filter: Record<string, string>, field: Content]}
 */
export function projectFilter(rule, resets) {
  const id = setting("project")?.trim();
  const field = mayForAllProjects(rule) && textSetting("Project", "project", "The project's whole id", resets);
  return [id ? { project_id: id } : {}, field];
}

/**
 * Says that a panel is empty, and which command puts something into the panel.
 * @param {string} text
 * @param {string} words Those after `placement`.
 */
export function nothingYet(text, words) {
  return el("p.muted", text, " ", el("code", `placement ${words}`), ".");
}

/** @param {Api.Quota} quota */
export function quotaBars(quota) {
  const bars = Object.keys(quota.limit)
    .sort(classOrder)
    .map((name) => {
      const [limit, used, borrowed] = [quota.limit[name], quota.used[name], quota.borrowed[name]];
      const [guaranteed, preemptible] = [quota.guaranteed[name], quota.preemptible[name]];
      const whole = Math.max(limit, used, 1);
      return el(
        "div.quota",
        el("div", el("strong", name), el("span", usage({ used, capacity: limit }))),
        el(
          "div.gauge",
          { "aria-hidden": "true" },
          el("span.bar", stretch("used", (used - borrowed) / whole), stretch("taken", borrowed / whole)),
          el("i", { style: { "--at": guaranteed / whole } }),
        ),
        el(
          "span.muted",
          dotted(
            `${number(guaranteed)} guaranteed`,
            borrowed > 0 && `${number(borrowed)} borrowed`,
            preemptible > 0 && `${number(preemptible)} preemptible`,
          ),
          used > limit && el("span.mark", "over the limit"),
        ),
      );
    });
  return bars.length ? el("div.quotas", bars) : el("p.muted", "This quota limits no resource class.");
}

export function quotaKey() {
  const keys = { solid: "Used within the guarantee", striped: "Borrowed", tick: "Guarantee" };
  return legend(keys);
}

/** @param {Record<string, string>} keys The meaning of each look. */
export function legend(keys) {
  const entries = Object.entries(keys).map(([look, text]) => el("span", el(`i.${look}`), text));
  return el("div.legend.looks", { "aria-hidden": "true" }, entries);
}

/** @param {Api.QueueEntry | Api.RunningJob} job */
function termsOf(job) {
  const terms = [job.priority !== 0 && `priority ${number(job.priority)}`, job.preemptible && "preemptible"];
  return el("div.muted", dotted(`by ${job.user_id}`, ...terms, job.reservation && "in a reservation"));
}

/**
 * Loads and draws a page of the waiting jobs.
 * @param {Record<string, string>} filter
 * @param {number} size
 */
export function waitingJobs(filter, size, showsProject = true) {
  const draw = (/** @type {Api.QueuePage} */ { queue, total }) => {
    if (!total) return nothingYet("No job is waiting. To let a job wait for room, run", "claim create QUERY --wait");
    return [
      el("p.muted", `${count(total, "job")} waiting. A place counts the jobs of all projects.`),
      table("waiting", queue, size, {
        Place: (job) => el("strong", number(job.position ?? 0)),
        // A waiting job holds nothing yet, so no view shows it.
        Job: (job) => [
          `${job.kind} `,
          job.kind === "claim" ? el("span.uuid", { title: job.name }, job.name.slice(0, 8)) : job.name,
          termsOf(job),
        ],
        ...(showsProject && { Project: (job) => projectLink(job.project_id) }),
        "Asks for": (job) => amounts(job.resources) + (job.duration ? ` for ${duration(job.duration)}` : ""),
        Waited: (job) => age(job.submitted_at),
        "Should start": expectedStart,
        Why: (job) => job.reason,
      }),
      queue.some((job) => !job.expected_start) &&
        el("p.muted", "A start is known only if the server holds room for the job, and knows when that room is free."),
    ];
  };
  return numberedPages({ what: "the line", path: "queue", filter, name: "page", size }, draw);
}

/** @param {Api.QueueEntry} job */
function expectedStart({ expected_start: start }) {
  if (!start) return el("span.muted", "not known");
  return Date.parse(start) > serverNow() ? date(start) : "any moment now";
}

/**
 * Returns the columns of a table of running jobs.
 * @returns {Record<string, (job: Api.RunningJob) => Content>}
 */
export function runningColumns(showsProject = true) {
  return {
    Job: (job) => [
      `${job.kind} `,
      job.consumer_uuid ? consumerLink(job.consumer_uuid) : clusterLink(job.name, job.project_id),
      job.state === "preempted" && el("span.mark", "preempted"),
      termsOf(job),
    ],
    ...(showsProject && { Project: (job) => projectLink(job.project_id) }),
    Holds: (job) => amounts(job.resources),
    Ends: (job) => (job.ends_at ? date(job.ends_at) : el("span.muted", "when released")),
  };
}
