// Numbers, times and names as people read them.

export const number = new Intl.NumberFormat("en").format;
export const naturalOrder = new Intl.Collator("en", { numeric: true }).compare;

/**
 * @param {number} amount
 * @param {string} noun
 */
export function count(amount, noun) {
  return `${number(amount)} ${noun}${amount === 1 ? "" : "s"}`;
}

/**
 * The facts that hold, on one line.
 * @param {unknown[]} facts
 */
export function dotted(...facts) {
  return facts.filter(Boolean).join(" · ");
}

/**
 * Rounding never makes a stock look empty, full or just full when it is not.
 * @param {Api.Usage} stock
 */
export function percent({ used, capacity }) {
  if (capacity <= 0) return used > 0 ? ">100%" : "100%";
  const exact = (used * 100) / capacity;
  if (exact > 0 && exact < 1) return "<1%";
  const rounded = Math.round(exact);
  if (rounded === 100 && used !== capacity) return used < capacity ? "99%" : ">100%";
  return `${number(rounded)}%`;
}

/** @param {Api.Usage} stock */
export function usage({ used, capacity }) {
  return `${number(used)} of ${number(capacity)} used`;
}

/**
 * @param {string} text
 * @param {number} most Characters.
 */
export function shortened(text, most) {
  const characters = [...text];
  return characters.length > most ? `${characters.slice(0, most - 1).join("")}…` : text;
}

/** @param {Api.Amounts} resources */
export function amounts(resources) {
  const names = Object.keys(resources).sort(classOrder);
  return names.map((name) => `${number(resources[name])}\u00a0${name}`).join(", ");
}

const UNITS = Object.entries({ d: 86_400, h: 3600, min: 60 });

/** @param {number} seconds */
export function duration(seconds) {
  const [unit, size] = UNITS.find(([, size]) => seconds >= 2 * size) ?? ["s", 1];
  return `${number(Math.floor(Math.max(0, seconds) / size))}\u00a0${unit}`;
}

const LEADING_CLASSES = ["VCPU", "PCPU", "MEMORY_MB", "DISK_GB"];

/**
 * @param {string} one
 * @param {string} other
 */
export function classOrder(one, other) {
  const rank = (/** @type {string} */ name) =>
    LEADING_CLASSES.indexOf(name) + 1 || (name.startsWith("CUSTOM_") ? 100 : 99);
  return rank(one) - rank(other) || naturalOrder(one, other);
}

/**
 * Nova and fleet files name a child after its parent, which need not be said again beside that parent.
 * @param {string} name
 * @param {string} parentName
 */
export function withoutPrefix(name, parentName) {
  return (name.startsWith(`${parentName}_`) && name.slice(parentName.length + 1)) || name;
}
