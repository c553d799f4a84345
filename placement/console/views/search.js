// What the search box found.

import { addressOf, setting } from "../core/address.js";
import { useAnswer } from "../core/answers.js";
import { el } from "../core/dom.js";
import { count, dotted } from "../core/format.js";
import { whenViewLoaded } from "../parts/loading.js";
import { empty, heading, warning } from "../parts/widgets.js";

const MOST_OF_A_KIND = 20;
const KINDS = {
  root: "Host or pool",
  child: "Child provider",
  consumer: "Consumer",
  node_group: "Node group",
  cluster: "Cluster",
};
const ADVICE = "Type any part of a name, or at least four characters from the start of a UUID.";

export function SearchView() {
  const q = (setting("q") ?? "").trim();
  /** @type {import("../core/answers.js").Answer<Api.Matches | null>} */
  const answer = useAnswer(q, async (client) =>
    q ? client.get("search", { q, limit: String(MOST_OF_A_KIND) }) : null,
  );
  return [
    heading("Search", q && `For “${q}”. In the box, Enter opens the first result and ↓ goes to the list.`),
    whenViewLoaded("the results", answer, (found) =>
      found ? drawMatches(found) : empty("What are you looking for?", ADVICE),
    ),
  ];
}

/** @param {Api.Matches} found */
function drawMatches({ matches, more }) {
  if (!matches.length) return empty("Nothing has such a name or UUID", ADVICE);
  return [
    el("p.muted", { role: "status" }, more.length ? "The first " : "", count(matches.length, "result")),
    more.length > 0 &&
      warning(
        `only ${MOST_OF_A_KIND} are shown of: ${more.map((kind) => KINDS[kind].toLowerCase()).join(", ")}. Type more.`,
      ),
    el("div.card.matches", { onKeyDown: move }, matches.map(drawMatch)),
  ];
}

/** @param {Api.Match} match */
function drawMatch({ kind, uuid, name, root_provider_name: root, project_id: project, cluster }) {
  const view = { root: "host", child: "host", consumer: "consumer", node_group: "group", cluster: "cluster" }[kind];
  const href = addressOf(view, uuid ? { uuid } : { name: name ?? "", project: project ?? "" });
  const context = dotted(
    kind === "child" && `in ${root}`,
    cluster && `cluster ${cluster}`,
    project && `project ${project}`,
    name && uuid,
  );
  return el("a", { href }, el("span.kind", KINDS[kind]), el("strong", name ?? uuid), el("span.muted", context));
}

/** @param {KeyboardEvent} event */
function move(event) {
  const { nextElementSibling: next, previousElementSibling: previous } = /** @type {Element} */ (event.target);
  const to = { ArrowDown: next, ArrowUp: previous ?? document.querySelector("search input") }[event.key];
  if (!(to instanceof HTMLElement)) return;
  event.preventDefault();
  to.focus();
}
