// Which hosts, racks or zones the fleet would not survive losing.

import { addressOf, setting } from "../core/address.js";
import { useAnswer } from "../core/answers.js";
import { Refusal, TOO_SLOW } from "../core/api.js";
import { el } from "../core/dom.js";
import { count, naturalOrder, number } from "../core/format.js";
import { command } from "../parts/command.js";
import { labelChoice, useLabelKeys } from "../parts/controls.js";
import { inSteps } from "../parts/lists.js";
import { whenViewLoaded } from "../parts/loading.js";
import { keptLabel, stuckTable } from "../parts/plan.js";
import { empty, figure, heading, panel, verdict, warning } from "../parts/widgets.js";

export function FailuresView() {
  const by = setting("by") ?? "";
  const keep = keptLabel();
  const body = { ...keep.terms, ...(by && { label: by }) };
  const answer = useAnswer(body, (client) => client.plan("survive", body));
  const controls = el("div.controls", labelChoice("Lose one", "by", useLabelKeys(), by, "host"), keep.control);
  const words = ["plan", "survive", ...(by ? ["--label", by] : []), ...keep.options];
  const isSlow = !answer.error || (answer.error instanceof Refusal && answer.error.status === TOO_SLOW);
  return [
    heading(
      "Failures",
      `If one ${by || "host"} failed, could all its consumers move straight to other hosts?`,
      controls,
    ),
    whenViewLoaded("the outcome of each failure", answer, (survival) => drawSurvival(survival, by)),
    answer.value
      ? el("div.card", command("Check it from cron: the exit status is 2 if a loss is not survived", ...words))
      : isSlow &&
        el("div.card", command("On thousands of hosts this can take minutes. The command waits longer", ...words)),
  ];
}

/**
 * @param {Api.Survival} survival
 * @param {string} by
 */
function drawSurvival({ domains, notes }, by) {
  if (!domains.length) return empty("There are no hosts to lose");
  const sorted = domains.toSorted((one, other) => naturalOrder(one.name, other.name));
  const [lost, unknown, survived] = [false, null, true].map((kind) =>
    sorted.filter(({ survives }) => survives === kind),
  );
  const title = (/** @type {Api.FailureDomain} */ { name }) =>
    by ? `${by}=${name}` : el("a", { href: addressOf("host", { name }) }, name);
  const card = (/** @type {Api.FailureDomain} */ domain) =>
    el(
      "section.card.loss",
      { key: domain.name, "aria-label": domain.name },
      el(
        "header",
        el(
          "div",
          el("h2", title(domain)),
          el("p.muted", `${number(domain.stuck.length)} of ${count(domain.consumers, "consumer")} found no place`),
        ),
        domain.survives === false ? verdict("bad", "Would not survive") : verdict("unsure", "Not proven either way"),
      ),
      domain.stuck.length > 0 && stuckTable(`stuck.${domain.name}`, domain.stuck, 3),
    );
  const chip = (/** @type {Api.FailureDomain} */ domain) =>
    el("span.member", title(domain), el("span.muted", ` ${count(domain.consumers, "consumer")}`));
  return [
    el(
      "div.stats",
      figure("Losses not survived", number(lost.length)),
      figure("Unknown", number(unknown.length)),
      figure("Losses survived", number(survived.length)),
    ),
    notes.map((note) => warning(note)),
    inSteps("losses", [...lost, ...unknown], 20, card),
    survived.length > 0 &&
      panel("Would survive losing", null, el("div.chips", inSteps("survived", survived, 60, chip, 300))),
  ];
}
