// The box into which a query is typed or pasted. The server reads the text, by the rule of the command.

import { addressOf } from "../core/address.js";
import { useAnswer } from "../core/answers.js";
import { Refusal } from "../core/api.js";
import { el, valueIn } from "../core/dom.js";
import { visit } from "../core/navigation.js";
import { whenViewLoaded } from "../parts/loading.js";
import { useLayoutEffect, useRef, useState } from "../vendor/hooks.js";
import { h } from "../vendor/preact.js";
import { EXAMPLES } from "./examples.js";

/**
 * `children` answer `query`, and give way as soon as other text is run.
 * @param {{query: string, addressFor: (query: string) => string, children?: Content}} props
 */
export function Editor({ query, addressFor, children }) {
  const [text, setText] = useState(query);
  const [run, setRun] = useState(/** @type {{text: string, turn: number} | null} */ (null));
  const box = useRef(/** @type {HTMLTextAreaElement | null} */ (null));
  useLayoutEffect(() => box.current?.setSelectionRange(query.length, query.length), []);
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
    el("a.example", { href: addressOf("query", example), "aria-current": example === query ? "true" : null }, title),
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
    run
      ? h(Reading, { key: run.turn, text: run.text, addressFor })
      : el(isEdited ? "div.stack.outdated" : "div.stack", children),
  ];
}

/** @param {{text: string, addressFor: (query: string) => string}} props */
function Reading({ text, addressFor }) {
  const answer = useAnswer(text, (client) => client.queryIn(text));
  useLayoutEffect(() => {
    // A draw must not begin inside another.
    const query = answer.value;
    if (query) queueMicrotask(() => visit(addressFor(query)));
  }, [answer.value]);
  if (answer.error instanceof Refusal && answer.error.status === 400) {
    return el("div.card.failure", { role: "alert" }, el("p", answer.error.message));
  }
  return whenViewLoaded("the query", { ...answer, value: undefined }, () => null);
}
