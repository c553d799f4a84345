// A query: its candidates and how many more fit, or why there are none.

import { addressOf, readable, remember, visit } from "./address.js";
import { candidatesPanel, loadCandidates } from "./candidates.js";
import { el, fill } from "./dom.js";
import { EXAMPLES } from "./examples.js";
import { drawFunnel, drawNoFit } from "./explanation.js";
import { naturalOrder, number } from "./format.js";
import * as widgets from "./widgets.js";

export function queryView(client, parameters) {
  const query = new URLSearchParams(parameters);
  query.delete("by");
  return [
    widgets.heading("Query"),
    editor(readable(query)),
    query.size > 0
      ? widgets.eventually("the answer", answer(client, query, parameters.get("by")))
      : widgets.empty("Where does it fit?", "Paste a query, a URL or a line of a scheduler's log, or try an example."),
  ];
}

function queryIn(pasted) {
  const inUrl = pasted.match(/(?:allocation_candidates[/\w]*|#\/query)\?([^\s"']*)/);
  return inUrl ? inUrl[1] : pasted.replace(/\s+/g, "").replace(/^["']|["']$/g, "");
}

function editor(text) {
  const onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    input.form.requestSubmit();
  };
  const input = el(
    "textarea",
    {
      "aria-label": "Query string",
      placeholder: "resources=VCPU:4,MEMORY_MB:8192",
      spellcheck: "false",
      autocapitalize: "off",
      "data-focus": true,
      onkeydown,
    },
    text,
  );
  input.selectionStart = text.length;
  const onsubmit = (event) => {
    event.preventDefault();
    visit(addressOf("query", queryIn(input.value)));
  };
  const example = ([title, query]) =>
    el("a.example", { href: addressOf("query", query), "aria-current": query === text && "true" }, title);
  return el(
    "form.card.editor",
    { onsubmit },
    el("div", input, el("button.primary", "Run")),
    el("div.chips", el("span.muted", "Examples"), Object.entries(EXAMPLES).map(example)),
  );
}

async function answer(client, query, by) {
  const found = await loadCandidates(client, query);
  const explanation = client.get("allocation_candidates/explain", query);
  if (!found.candidates.length) return drawNoFit(await explanation);
  return el(
    "div.answer",
    candidatesPanel(found),
    el(
      "div.stack",
      widgets.eventually("the capacity", capacityPanel(client, query, by)),
      widgets.eventually("the constraints", explanation.then(drawFunnel)),
    ),
  );
}

async function capacityPanel(client, query, askedKey) {
  // A token that may not list aggregates still gets the total.
  const { aggregates } = await client.get("aggregates").catch(() => ({ aggregates: [] }));
  const keys = [...new Set(aggregates.flatMap(({ label }) => label?.split("=")[0] ?? []))].sort(naturalOrder);
  const result = el("div");
  const countBy = (key) => {
    const capacity = client.get("allocation_candidates/capacity", key ? [...query, ["by", key]] : query);
    fill(
      result,
      widgets.eventually(
        "the capacity",
        capacity.then((counts) => drawCapacity(counts, key)),
      ),
    );
  };
  const key = widgets.chosenLabelKey(keys, askedKey);
  countBy(key);
  const picker = widgets.labelChoice("Count by", keys, key, (chosen) => {
    remember("by", chosen);
    countBy(chosen);
  });
  return el("section.card.capacity", el("header", el("h2", "Capacity"), keys.length > 0 && picker), result);
}

function drawCapacity({ fits, at_most: atMost, limiting_resource: limiting, by, notes, truncated }, key) {
  const rows = Object.entries(by).sort(([one], [other]) => naturalOrder(one, other));
  const most = rows.reduce((largest, [, counts]) => Math.max(largest, counts.fits), 1);
  const row = ([value, counts]) =>
    el(
      "div.share",
      el("span", value ? `${key}=${value}` : `No ${key}`),
      el("span.bar", { "aria-hidden": "true" }, counts.fits > 0 && el("span.used", { "--share": counts.fits / most })),
      el("strong", number(counts.fits)),
    );
  return [
    el(
      "div",
      el("p", el("strong.figure", number(fits)), fits === 1 ? " more fits" : " more fit"),
      el(
        "p.muted",
        atMost > fits && `A cleverer packing might reach ${number(atMost)}. `,
        limiting && [el("code", limiting), " runs out first."],
      ),
    ),
    rows.length > 0 && widgets.inSteps(el("div.shares"), rows, 12, row),
    notes.map((note) => widgets.warning(note)),
    truncated && widgets.warning("the work budget ran out, so more may fit."),
  ];
}
