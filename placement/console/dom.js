// The one way in which the console makes elements. Strings become text nodes, so a name is never read as markup.

/** `el("a.button", {href, onclick}, "text", [children])`. Attributes and children that are null or false are left out. */
export function el(selector, ...content) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  const attributes = content[0]?.constructor === Object ? content.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (isAbsent(value)) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else element.setAttribute(name, value === true ? "" : value);
  }
  return add(element, content);
}

export function add(element, ...content) {
  for (const child of content.flat(Infinity)) if (!isAbsent(child)) element.append(child);
  return element;
}

export function fill(element, ...content) {
  element.replaceChildren();
  return add(element, content);
}

function isAbsent(value) {
  return value === null || value === undefined || value === false;
}
