// A plan's moves, its evictions and those who are stuck.

import { setting } from "../core/address.js";
import { el } from "../core/dom.js";
import { count, dotted, number } from "../core/format.js";
import { h } from "../vendor/preact.js";
import { command } from "./command.js";
import { labelChoice, useLabelKeys, useLabels } from "./controls.js";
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

/** The label of the hosts that take part in a plan, in the same three forms as `keptLabel`. */
export function scopeLabel() {
  const label = setting("label") ?? "";
  return {
    label,
    control: h(ScopeChoice, { chosen: label }),
    terms: label ? { label } : {},
    options: label ? [`--label=${label}`] : [],
  };
}

/** @param {{chosen: string}} props */
function ScopeChoice({ chosen }) {
  return labelChoice("Hosts", "label", useLabels(), chosen, "All hosts");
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
 * @param {string[]} evictable The consumer types that the command may evict.
 */
export function drawPlan(plan, outcome, words, evictable = []) {
  const { moves, evictions = [], stuck = [], notes, at_least: atLeast } = plan;
  const steps = dotted(count(moves.length, "move"), evictions.length && count(evictions.length, "eviction"));
  const summary = {
    complete: [verdict("good", steps), el("span", outcome)],
    impossible: [
      plan.would_fit_by_evicting?.length
        ? verdict("unsure", `Only ${evictable.length ? "more " : ""}evictions would make room`)
        : verdict("bad", "No plan exists"),
      stuck.length > 0 && el("span", `${count(stuck.length, "consumer")} would stay.`),
    ],
    gave_up: [
      verdict("unsure", "No plan was found"),
      stuck.length > 0 && el("span", `${count(stuck.length, "consumer")} found no place.`),
    ],
  }[plan.verdict];
  const mayBeShorter = plan.verdict === "complete" && !evictions.length && atLeast < moves.length;
  const isPartial = plan.verdict !== "complete" && moves.length > 0;
  return [
    el("div.outcome", { role: "status" }, summary),
    mayBeShorter && el("p.muted", `A shorter plan may exist, but none with fewer than ${count(atLeast, "move")}.`),
    notes.map((note) => warning(note)),
    stuck.length > 0 && stuckTable("stuck", stuck),
    evictions.length > 0 && table("evictions", evictions, 8, { Evict: who, From: from }),
    isPartial && el("p.muted", `${count(moves.length, "move")} can still be made, which would do only part of it.`),
    moves.length > 0 && movesTable("moves", moves),
    moves.length + evictions.length > 0 && applyCommand(words, evictable),
  ];
}

/**
 * @param {string} name
 * @param {Api.Move[]} moves
 */
export function movesTable(name, moves, first = 8) {
  return table(name, moves, first, {
    Step: (_, at) => number(at + 1),
    Move: who,
    From: from,
    To: (move) => hostLink(move.to, move.to_name),
  });
}

/**
 * The command plans again, so it may evict even if the plan on show does not.
 * @param {string[]} words
 * @param {string[]} evictable
 */
export function applyCommand(words, evictable = []) {
  const sentences = [
    "Plan again and rewrite the allocations",
    evictable.length > 0 &&
      `The command may evict consumers of the type ${evictable.join(" or ")}, which releases them`,
    "The command moves no workload, and prints the commands for Nova",
  ];
  return command(sentences.filter(Boolean).join(". "), ...words, "--apply");
}
