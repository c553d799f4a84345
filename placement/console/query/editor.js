// The box into which a query is typed or pasted. The server reads the text, by the rule of the command.

import { useAnswer } from "../core/answers.js";
import { Refusal } from "../core/api.js";
import { el, valueIn } from "../core/dom.js";
import { isRefreshed, visit } from "../core/navigation.js";
import { whenViewLoaded } from "../parts/loading.js";
import { breakable } from "../parts/widgets.js";
import { useLayoutEffect, useRef, useState } from "../vendor/hooks.js";
import { h } from "../vendor/preact.js";
import { EXAMPLES } from "./examples.js";
import { addressFor } from "./settings.js";

/** What the box last held, and for which query. It outlives the editor, which Refresh draws anew. */
let draft = { query: "", text: "" };

/**
 * `children` answer `query`, and give way as soon as other text is run.
 * @param {{query: string, children?: Content}} props
 */
export function Editor({ query, children }) {
  const [text, setText] = useState(isRefreshed() && draft.query === query ? draft.text : query);
  useLayoutEffect(() => {
    draft = { query, text };
  }, [text]);
  const [run, setRun] = useState(/** @type {{text: string, turn: number} | null} */ (null));
  const box = useRef(/** @type {HTMLTextAreaElement | null} */ (null));
  useLayoutEffect(() => box.current?.setSelectionRange(text.length, text.length), []);
  useLayoutEffect(() => {
    // Text that has not become a query is in no address, so Back and Forward leave it behind.
    const forget = () => {
      setText(query);
      setRun(null);
    };
    addEventListener("popstate", forget);
    return () => removeEventListener("popstate", forget);
  }, []);
  const submit = (/** @type {Event} */ event) => {
    event.preventDefault();
    setRun({ text: box.current?.value ?? "", turn: (run?.turn ?? 0) + 1 });
  };
  const input = el("textarea", {
    ref: box,
    value: text,
    "aria-label": "Query string",
    placeholder: "resources=VCPU:4,MEMORY_MB:8192",
    spellcheck: false,
    autocapitalize: "off",
    "data-focus": true,
    onInput: (/** @type {Event} */ event) => setText(valueIn(event)),
    onKeyDown: (/** @type {KeyboardEvent} */ event) =>
      event.key === "Enter" && !event.shiftKey && !event.isComposing && submit(event),
  });
  const examples = Object.entries(EXAMPLES).map(([title, example]) =>
    el("a.example", { href: addressFor(example), "aria-current": example === query ? "true" : null }, title),
  );
  const isEdited = !run && query !== "" && text !== query;
  return [
    el(
      "form.card.editor",
      { onSubmit: submit },
      el("div", input, el("button.primary", "Run")),
      isEdited &&
        el("p.muted", { role: "status" }, "The answer below is to the earlier query. Press Enter to run this one."),
      el("div.chips", el("span.muted", "Examples"), examples),
    ),
    run ? h(Reading, { key: run.turn, text: run.text }) : el(isEdited ? "div.stack.outdated" : "div.stack", children),
  ];
}

/** @param {{text: string}} props */
function Reading({ text }) {
  const answer = useAnswer(text, (client) => client.queryIn(text));
  useLayoutEffect(() => {
    // A draw must not begin inside another.
    const query = answer.value;
    if (query) queueMicrotask(() => visit(addressFor(query)));
  }, [answer.value]);
  if (answer.error instanceof Refusal && answer.error.status === 400) {
    const { readings } = answer.error.error;
    if (!readings) return el("div.card.failure", { role: "alert" }, el("p", answer.error.message));
    return el(
      "div.card.notice",
      { role: "alert" },
      el("h2", "Which query do you mean?"),
      el("p.muted", "It is not clear where the query ends in this text."),
      readings.map((query) => el("a.suggestion", { href: addressFor(query) }, breakable(query))),
    );
  }
  return whenViewLoaded("the query", { ...answer, value: undefined }, () => null);
}
