// The one way in which the console describes elements. Strings become text nodes, so a name is never read as markup.

import { h, isValidElement } from "../vendor/preact.js";
import { isClosed } from "./access.js";

/**
 * `el("a.button", {href, onClick}, "text", [children])`. Children that are null or false are left out.
 * A link to a view that would refuse the token becomes plain text.
 * @param {string} selector
 * @param {...(Content | Record<string, unknown>)} content
 */
export function el(selector, ...content) {
  const [tag, ...classes] = selector.split(".");
  const [first] = content;
  const hasAttributes = typeof first === "object" && first !== null && !Array.isArray(first) && !isValidElement(first);
  const attributes = hasAttributes ? /** @type {Record<string, unknown>} */ (content.shift()) : {};
  const props = classes.length ? { class: classes.join(" "), ...attributes } : attributes;
  return isClosed(props.href) ? h("span", { ...props, href: null }, ...content) : h(tag, props, ...content);
}

/**
 * What the control of an event holds.
 * @param {Event} event
 */
export function valueIn(event) {
  return /** @type {HTMLInputElement} */ (event.target).value;
}
