// The host that a claim would get, why, and the runners-up. It is a dry run.

import { settingAmong } from "../core/address.js";
import { useAnswer } from "../core/answers.js";
import { Refusal } from "../core/api.js";
import { el } from "../core/dom.js";
import { command } from "../parts/command.js";
import { choice } from "../parts/controls.js";
import { whenLoaded } from "../parts/loading.js";
import { providersOf } from "../parts/tree.js";
import { hostLink, panel, verdict } from "../parts/widgets.js";
import { placed } from "./candidates.js";
import { drawNearest } from "./explanation.js";

/** @typedef {{preview?: Api.Preview, choice?: import("./candidates.js").Placed, refusal?: Api.Explanation}} Outcome */
/** @typedef {import("../core/answers.js").Answer<Outcome>} ClaimAnswer */

const STRATEGIES = { fit: "fit", pack: "pack", spread: "spread" };
const score = new Intl.NumberFormat("en", { maximumSignificantDigits: 3, signDisplay: "negative" }).format;

/**
 * @param {string} query
 * @returns {ClaimAnswer}
 */
export function useClaim(query) {
  const strategy = settingAmong("strategy", STRATEGIES);
  return useAnswer([query, strategy], async (client) => {
    try {
      const preview = await client.previewClaim(query, strategy);
      if (!preview.root_provider_uuid) return { preview };
      const providers = [preview.root_provider_uuid, ...providersOf(preview)];
      return { preview, choice: await placed(preview, providers, (uuid) => client.tree(uuid)) };
    } catch (error) {
      if (error instanceof Refusal && error.error.explanation) return { refusal: error.error.explanation };
      throw error;
    }
  });
}

/**
 * @param {string} query
 * @param {ClaimAnswer} claim
 */
export function claimPanel(query, claim) {
  const strategy = settingAmong("strategy", STRATEGIES);
  const draw = (/** @type {Outcome} */ { preview, refusal }) =>
    preview
      ? [
          drawRanking(preview),
          command("Claim it", "claim", "create", query, ...(strategy === "fit" ? [] : ["--strategy", strategy])),
        ]
      : [el("div.outcome", verdict("bad", "No host")), refusal && drawNearest(refusal)];
  return panel(
    "A claim would get",
    choice("Strategy", "strategy", Object.entries(STRATEGIES), strategy),
    whenLoaded("the claim", claim, draw),
  );
}

/** @param {Api.Preview} preview */
function drawRanking(preview) {
  if (!preview.root_provider_uuid) return el("p", preview.why, " The policy hides which one from this token.");
  const link = (/** @type {Api.RunnerUp} */ host) => hostLink(host.root_provider_uuid, host.root_provider_name);
  const runnerUp = (/** @type {Api.RunnerUp} */ host) =>
    el(
      "li",
      link(host),
      el(
        "span.muted",
        host.score === preview.score ? "ties with it" : `scores ${score(preview.score - host.score)} less`,
      ),
    );
  return [
    el(
      "div",
      el("p.winner", el("strong.figure", link(preview)), el("span.muted", `score ${score(preview.score)}`)),
      el("p.muted", preview.why),
    ),
    preview.runners_up.length > 0
      ? el(
          "div",
          el("h3", "Runners-up"),
          el("ol.runners-up", { "aria-label": "Runners-up" }, preview.runners_up.map(runnerUp)),
        )
      : el("p.muted", "There is no runner-up."),
  ];
}
