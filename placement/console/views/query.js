// A query: where a claim would go, its candidates and how many more fit; or why none does, and what would make room.

import { useAnswer } from "../core/answers.js";
import { el } from "../core/dom.js";
import { loaded, whenViewLoaded } from "../parts/loading.js";
import { empty, heading } from "../parts/widgets.js";
import { candidatesPanel, loadCandidates } from "../query/candidates.js";
import { CapacityPanel } from "../query/capacity.js";
import { claimPanel, useClaim } from "../query/claim.js";
import { Editor } from "../query/editor.js";
import { drawCause, drawFunnel } from "../query/explanation.js";
import { makeRoomPanel } from "../query/make-room.js";
import { currentQuery } from "../query/settings.js";
import { h } from "../vendor/preact.js";

export function QueryView() {
  const query = currentQuery();
  const invitation = empty(
    "Where does it fit?",
    "Paste a query, a URL or a line of a scheduler's log, or try an example.",
  );
  return [heading("Query"), h(Editor, { key: query, query }, query ? h(Answer, { query }) : invitation)];
}

/** @param {{query: string}} props */
function Answer({ query }) {
  const answer = useAnswer(query, (client) => loadCandidates(client, query));
  return whenViewLoaded("the answer", answer, (found) =>
    found.candidates.length
      ? h(Fit, { query, found })
      : explained(query, (explanation) => drawNoFit(query, explanation)),
  );
}

/**
 * @param {string} query
 * @param {(explanation: Api.Explanation) => Content} draw
 */
function explained(query, draw) {
  return loaded("the explanation", query, (client) => client.get("allocation_candidates/explain", query), draw);
}

/** @param {{query: string, found: import("../query/candidates.js").Found}} props */
function Fit({ query, found }) {
  const claim = useClaim(query);
  const makeRoom = claim.value?.refusal?.verdict === "full" && makeRoomPanel(query);
  return el(
    "div.answer",
    el("div.stack", candidatesPanel(found, claim), makeRoom, explained(query, drawFunnel)),
    el("div.stack", claimPanel(query, claim), h(CapacityPanel, { query })),
  );
}

/**
 * @param {string} query
 * @param {Api.Explanation} explanation
 */
function drawNoFit(query, explanation) {
  const movesMayHelp = ["full", "unknown"].includes(explanation.verdict);
  return el(
    "div.answer.even",
    el("div.stack", drawCause(explanation), movesMayHelp && makeRoomPanel(query)),
    drawFunnel(explanation),
  );
}
