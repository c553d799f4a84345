// Asks for a token.

import { el } from "../core/dom.js";
import { session } from "../core/session.js";
import { useLayoutEffect, useRef } from "../vendor/hooks.js";

export function TokenForm() {
  const input = useRef(/** @type {HTMLInputElement | null} */ (null));
  useLayoutEffect(() => {
    if (document.activeElement?.matches("main, body")) input.current?.focus();
  }, []);
  const onSubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    session.begin(input.current?.value.trim() ?? "");
  };
  // The input has no name, so no submission could put it in an address.
  const control = el("input", {
    ref: input,
    type: "password",
    required: true,
    autocomplete: "off",
    pattern: "\\s*[!-~][ -~]*\\s*",
    title: "Letters, digits and punctuation in ASCII",
    "data-focus": true,
  });
  return el(
    "form.stack.token",
    { onSubmit },
    session.complaint && el("p.complaint", { role: "alert" }, session.complaint),
    el("label.field", el("span", "Token"), control),
    el("button.primary", "Continue"),
    el(
      "p.muted",
      ["On a demo server it is ", el("code", "admin"), ". "],
      ["With Keystone, run ", el("code", "openstack token issue"), "."],
    ),
  );
}
