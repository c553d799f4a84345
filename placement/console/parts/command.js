// The console changes nothing. Where a change is wanted, it shows the command that makes it.

import { el } from "../core/dom.js";
import { commandLine, UNPASTABLE } from "../core/shell.js";
import { useState } from "../vendor/hooks.js";
import { h } from "../vendor/preact.js";

/**
 * @param {string} purpose
 * @param {(string | false)[]} words Those after `placement`.
 */
export function command(purpose, ...words) {
  const line = commandLine(words);
  if (UNPASTABLE.test(line)) return el("p.muted", `${purpose}: no command is shown, as a name has control characters.`);
  return h(Command, { key: line, purpose, line });
}

/** @param {{purpose: string, line: string}} props */
function Command({ purpose, line }) {
  const [outcome, setOutcome] = useState("");
  const onClick = async (/** @type {Event} */ { target }) => {
    try {
      await navigator.clipboard.writeText(line);
      setOutcome("Copied");
    } catch {
      // A page on plain HTTP has no clipboard.
      getSelection()?.selectAllChildren(/** @type {Element} */ (/** @type {Element} */ (target).previousSibling));
      setOutcome("Selected");
    }
  };
  return el(
    "div.command",
    { role: "group", "aria-label": purpose },
    el("span.muted", purpose),
    el("code", line),
    el("button", { onClick, onBlur: () => setOutcome(""), "aria-live": "polite" }, outcome || "Copy"),
  );
}
