// A plan's moves, its evictions and those who are stuck.

import { setting } from "../core/address.js";
import { el } from "../core/dom.js";
import { count, dotted, number } from "../core/format.js";
import { h } from "../vendor/preact.js";
import { command } from "./command.js";
import { labelChoice, useLabelKeys } from "./controls.js";
import { table } from "./lists.js";
import { consumerLink, hostLink, verdict, warning } from "./widgets.js";

/** The label whose value moved consumers keep: as a control, as part of a plan's body, and as a command's options. */
export function keptLabel() {
  const key = setting("keep") ?? "";
  return {
    control: h(KeepChoice, { chosen: key }),
    terms: { keep_labels: key ? [key] : [] },
    options: key ? ["--keep-label", key] : [],
  };
}

/** @param {{chosen: string}} props */
function KeepChoice({ chosen }) {
  return labelChoice("Moves stay in", "keep", useLabelKeys(), chosen, "Anywhere");
}

/** @param {Api.Eviction} resident */
function who({ consumer_uuid: uuid, consumer_type: type, project_id: project }) {
  return [consumerLink(uuid), " ", el("span.muted", dotted(type, project))];
}

/** @param {Api.Eviction} resident */
function from(resident) {
  return hostLink(resident.from, resident.from_name);
}

/**
 * @param {string} name
 * @param {Api.Stuck[]} stuck
 */
export function stuckTable(name, stuck, first = 5) {
  return table(name, stuck, first, { Stuck: who, On: from, Why: (one) => one.reason });
}

/**
 * @param {Api.Plan} plan
 * @param {Content} outcome What holds once a complete plan is carried out.
 * @param {string[]} words Of the command that makes the same plan.
 */
export function drawPlan(plan, outcome, words) {
  const { moves, evictions = [], stuck = [], notes, at_least: atLeast } = plan;
  const steps = dotted(count(moves.length, "move"), evictions.length && count(evictions.length, "eviction"));
  const summary = {
    complete: [verdict("good", steps), el("span", outcome)],
    impossible: [
      verdict("bad", "No plan exists"),
      stuck.length > 0 && el("span", `${count(stuck.length, "consumer")} would stay.`),
    ],
    gave_up: [
      verdict("unsure", "No plan was found"),
      stuck.length > 0 && el("span", `${count(stuck.length, "consumer")} found no place.`),
    ],
  }[plan.verdict];
  const mayBeShorter = plan.verdict === "complete" && !evictions.length && atLeast < moves.length;
  const isPartial = plan.verdict !== "complete" && moves.length > 0;
  const effect = `${evictions.length ? "release the evicted, " : ""}and rewrite the allocations`;
  return [
    el("div.outcome", { role: "status" }, summary),
    mayBeShorter && el("p.muted", `A shorter plan may exist, but none with fewer than ${count(atLeast, "move")}.`),
    notes.map((note) => warning(note)),
    stuck.length > 0 && stuckTable("stuck", stuck),
    evictions.length > 0 && table("evictions", evictions, 8, { Evict: who, From: from }),
    isPartial && el("p.muted", `${count(moves.length, "move")} can still be made, which would do only part of it.`),
    moves.length > 0 &&
      table("moves", moves, 8, {
        Step: (_, at) => number(at + 1),
        Move: who,
        From: from,
        To: (move) => hostLink(move.to, move.to_name),
      }),
    moves.length + evictions.length > 0 &&
      command(`Plan again, ${effect}. It moves no workload, and prints Nova's commands`, ...words, "--apply"),
  ];
}
