// Controls whose state is a setting in the address.

import { setting } from "../core/address.js";
import { useAnswer } from "../core/answers.js";
import { el, valueIn } from "../core/dom.js";
import { naturalOrder, number } from "../core/format.js";
import { change } from "../core/navigation.js";
import { whileViewArrives } from "../core/place.js";
import { useLayoutEffect, useRef } from "../vendor/hooks.js";
import { h } from "../vendor/preact.js";

/** @typedef {[value: string | null, text: string]} Option One without a value cannot be chosen. */

const TYPING_PAUSE_MS = 200;

/**
 * @param {string} label
 * @param {string} name Of the setting.
 * @param {Option[]} options
 * @param {string} chosen
 * @param {Record<string, null>} resets Settings that a new choice makes meaningless.
 */
export function choice(label, name, options, chosen, resets = {}) {
  const onChange = (/** @type {Event} */ event) => change({ [name]: valueIn(event), ...resets });
  const entries = options.map(([value, text]) => el("option", { value, disabled: value === null }, text));
  return el("label.field", el("span", label), el("select", { "aria-label": label, value: chosen, onChange }, entries));
}

/**
 * A choice among label keys, in which "" is none. A key that the address names is shown even if it is not listed.
 * @param {string} label
 * @param {string} name
 * @param {string[] | null | undefined} keys As `useLabelKeys` gives them.
 * @param {string} chosen
 */
export function labelChoice(label, name, keys, chosen, none = "Nothing") {
  /** @type {Option[]} */
  const options = [...new Set(["", ...(keys ?? []), chosen])].map((key) => [key, key || none]);
  if (keys === null) options.push([null, "Labels could not be read"]);
  return choice(label, name, options, chosen);
}

/** All labels, such as zone=a: undefined while they load, and null if that failed. */
export function useLabels() {
  const { value, error } = useAnswer("labels", async (client) => {
    /** @type {{aggregates: {label: string | null}[]}} */
    const { aggregates } = await client.get("aggregates");
    return aggregates.flatMap(({ label }) => label ?? []).sort(naturalOrder);
  });
  return error ? null : value;
}

/** The keys of all labels: undefined while they load, and null if that failed. */
export function useLabelKeys() {
  const labels = useLabels();
  return labels && [...new Set(labels.map((label) => label.split("=")[0]))].sort(naturalOrder);
}

/**
 * A choice among some usual numbers. A number that the address names is shown too.
 * @param {string} label
 * @param {string} name
 * @param {number[]} usual
 * @param {number} chosen
 */
export function numberChoice(label, name, usual, chosen) {
  const numbers = [...new Set([...usual, chosen])].sort((one, other) => one - other);
  return choice(
    label,
    name,
    numbers.map((one) => [String(one), number(one)]),
    String(chosen),
  );
}

/**
 * The key that the address names, or else the usual one if the fleet has it.
 * @param {string[]} keys
 */
export function groupingKey(keys) {
  return setting("by") ?? (keys.includes("zone") ? "zone" : "");
}

/**
 * @param {string} label
 * @param {string} name Of the setting.
 * @param {string} placeholder
 * @param {Record<string, null>} resets
 * @param {string} [matches] Selects the links to what the text finds. Enter opens the match if there is only one.
 */
export function textSetting(label, name, placeholder, resets = {}, matches = undefined) {
  const onText = (/** @type {string} */ text) => change({ [name]: text || null, ...resets }, { typing: name });
  const onKeyDown = (/** @type {KeyboardEvent} */ event) =>
    matches && event.key === "Enter" && !event.isComposing && setting(name) && openOnlyMatch(matches);
  return el(
    "label.field.text",
    { onKeyDown },
    el("span", label),
    h(TextField, { label, placeholder, value: setting(name) ?? "", onText }),
  );
}

/** @param {string} matches */
function openOnlyMatch(matches) {
  whileViewArrives(() => {
    if (document.querySelector("main [aria-busy]")) return;
    const links = [.../** @type {NodeListOf<HTMLAnchorElement>} */ (document.querySelectorAll(matches))];
    if (new Set(links.map((link) => link.href)).size === 1) links[0].click();
  });
}

/**
 * Reports its text when typing pauses, so that no redrawing holds up a keystroke.
 * @param {{label: string, placeholder: string, value: string, resetBy?: unknown, onText: (text: string) => void}} props
 */
export function TextField({ label, placeholder, value, resetBy, onText }) {
  const input = useRef(/** @type {HTMLInputElement | null} */ (null));
  const timer = useRef(0);
  const cancel = () => {
    clearTimeout(timer.current);
    timer.current = 0;
  };
  const report = () => {
    if (!timer.current) return;
    cancel();
    onText(input.current?.value ?? "");
  };
  useLayoutEffect(() => {
    if (input.current && input.current.value !== value) input.current.value = value;
    return cancel;
  }, [value, resetBy]);
  return el("input", {
    ref: input,
    type: "search",
    "aria-label": label,
    placeholder,
    maxlength: 255,
    spellcheck: false,
    autocomplete: "off",
    autocapitalize: "off",
    onInput: () => {
      cancel();
      timer.current = setTimeout(report, TYPING_PAUSE_MS);
    },
    onKeyDown: (/** @type {KeyboardEvent} */ { key }) => ["Enter", "ArrowDown"].includes(key) && report(),
  });
}

/**
 * A radio button that looks like a card or a tab.
 * @param {string} look Classes, as in a selector.
 * @param {string} name Of the setting.
 * @param {string} value
 * @param {boolean} checked
 * @param {Content[]} content
 */
export function option(look, name, value, checked, ...content) {
  const onChange = () => change({ [name]: value });
  const input = el("input", { type: "radio", name, checked, onChange, "data-name": `${name}=${value}` });
  return el(`label.option.${look}`, input, ...content);
}
