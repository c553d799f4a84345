// A rolling upgrade: the waves in which every host is empty once.

import { countSetting } from "../core/address.js";
import { useAnswer } from "../core/answers.js";
import { el } from "../core/dom.js";
import { count, dotted, number } from "../core/format.js";
import { command } from "../parts/command.js";
import { numberChoice } from "../parts/controls.js";
import { inSteps } from "../parts/lists.js";
import { whenViewLoaded } from "../parts/loading.js";
import { keptLabel, movesTable, scopeLabel, stuckTable } from "../parts/plan.js";
import { empty, figure, heading, hostLink, panel, verdict, warning } from "../parts/widgets.js";
import { loadTrees } from "./fleet.js";

const USUAL_HOSTS = [1, 2, 3, 5, 10, 20, 50, 100, 200, 500];
/** The command gives this label to each host that it has finished, until the last wave is done. */
const DONE = "rolled=yes";

export function RollView() {
  const most = countSetting("hosts", 1);
  const [scope, keep] = [scopeLabel(), keptLabel()];
  const body = { max_hosts: most, ...scope.terms, ...keep.terms };
  const answer = useAnswer(body, async (client) => {
    const finished = await loadTrees(client, [DONE, scope.label].filter(Boolean));
    const done = finished.map((tree) => tree.root_provider_uuid);
    /** @type {Api.RollingPlan} */
    const plan = await client.plan("rolling", { ...body, done });
    return { plan, done: done.length };
  });
  const controls = el(
    "div.controls",
    numberChoice("Hosts in a wave", "hosts", USUAL_HOSTS, most),
    scope.control,
    keep.control,
  );
  const words = ["plan", "rolling", "--max-hosts", String(most), ...scope.options, ...keep.options];
  return [
    heading(
      "Rolling upgrade",
      "Every host is emptied once. The hosts of one wave are empty at the same time.",
      controls,
    ),
    whenViewLoaded("the plan", answer, ({ plan, done }) => drawRoll(plan, done, words)),
    !answer.value &&
      el("div.card", command("On thousands of hosts this can take minutes. The command waits longer", ...words)),
  ];
}

/**
 * @param {Api.RollingPlan} plan
 * @param {number} done How many hosts an unfinished run has upgraded.
 * @param {string[]} words
 */
function drawRoll({ waves, stuck, notes, verdict: outcome }, done, words) {
  const resumed =
    done > 0 &&
    warning(`an earlier run has not ended. The plan leaves out the ${count(done, "host")} that it finished.`);
  if (!waves.length) return [resumed, empty("There are no hosts to upgrade")];
  const sum = (/** @type {"hosts" | "moves"} */ field) => waves.reduce((total, wave) => total + wave[field].length, 0);
  const blocked = new Set(stuck.map((one) => one.from));
  const summary = {
    complete: verdict("good", "Every host can be emptied"),
    impossible: verdict("bad", `${count(blocked.size, "host")} cannot be emptied`),
    gave_up: verdict("unsure", `No way was found to empty ${count(blocked.size, "host")}`),
  }[outcome];
  return [
    el(
      "div.stats",
      figure("Waves", number(waves.length)),
      figure("Hosts", number(sum("hosts"))),
      figure("Moves", number(sum("moves"))),
    ),
    panel(
      "The plan",
      el("div.outcome", { role: "status" }, summary),
      resumed,
      notes.map((note) => warning(note)),
      stuck.length > 0 && stuckTable("stuck", stuck),
      command(
        "Cordon the hosts of the next wave, and rewrite their allocations. The command moves no workload",
        ...words,
        "--apply",
      ),
      command(
        "Run all waves. Replace ./upgrade-host with your program, and add --os-cloud for Nova's servers or --run for other workloads",
        ...words,
        "--execute",
        "--each-host",
        "./upgrade-host",
      ),
    ),
    el(
      "div.sides",
      inSteps("waves", waves, 12, (wave, at) => drawWave(wave, at + 1, blocked), 100),
    ),
  ];
}

/**
 * @param {Api.Wave} wave
 * @param {number} position
 * @param {Set<string>} blocked The hosts that keep a consumer.
 */
function drawWave({ hosts, host_names: names, moves }, position, blocked) {
  const chip = (/** @type {string} */ uuid, /** @type {number} */ at) =>
    el("span.member", hostLink(uuid, names[at]), blocked.has(uuid) && el("span.mark", "not emptied"));
  return panel(
    `Wave ${number(position)}`,
    el("span.muted", dotted(count(hosts.length, "host"), count(moves.length, "move"))),
    el("div.chips", inSteps(`hosts.${position}`, hosts, 24, chip, 500)),
    moves.length > 0 && movesTable(`moves.${position}`, moves, 3),
  );
}
