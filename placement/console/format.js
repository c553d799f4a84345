// Numbers and names as people read them.

export const number = new Intl.NumberFormat("en").format;
export const naturalOrder = new Intl.Collator("en", { numeric: true }).compare;

export function count(amount, noun) {
  return `${number(amount)} ${noun}${amount === 1 ? "" : "s"}`;
}

/** An inventory with no capacity has no room, so it counts as full. */
export function fullness({ used, capacity }) {
  return capacity > 0 ? used / capacity : 1;
}

/** Rounding never makes a stock look empty or full when it is not. */
export function percent(stock) {
  const share = fullness(stock);
  if (share > 0 && share < 0.01) return "<1%";
  return `${share < 1 ? Math.min(99, Math.round(share * 100)) : Math.ceil(share * 100)}%`;
}

export function usage({ used, capacity }) {
  return `${number(used)} of ${number(capacity)}`;
}

/** Adds up objects of the form {class: {used, capacity}}. */
export function totalsOf(inventories) {
  const totals = new Map();
  for (const stocks of inventories) {
    for (const [name, { used, capacity }] of Object.entries(stocks)) {
      if (!totals.has(name)) totals.set(name, { used: 0, capacity: 0 });
      totals.get(name).used += used;
      totals.get(name).capacity += capacity;
    }
  }
  return new Map([...totals].sort(([one], [other]) => classOrder(one, other)));
}

const LEADING_CLASSES = ["VCPU", "PCPU", "MEMORY_MB", "DISK_GB"];

export function classOrder(one, other) {
  const rank = (name) => LEADING_CLASSES.indexOf(name) + 1 || (name.startsWith("CUSTOM_") ? 100 : 99);
  return rank(one) - rank(other) || naturalOrder(one, other);
}
