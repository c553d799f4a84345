// Sums of room, and how full they are. What is free, the server says.

import { classOrder, percent, usage } from "./format.js";

export const HEAT_STEPS = [
  { below: 0.25, text: "<25%" },
  { below: 0.5, text: "<50%" },
  { below: 0.75, text: "<75%" },
  { below: 0.9, text: "<90%" },
  { below: 1, text: "<100%" },
  { below: Infinity, text: "all used" },
];

/**
 * Whether an inventory offers nothing although nothing is allocated, as when all of it is reserved.
 * @param {Api.Usage} stock
 */
export function isReserved({ used, capacity }) {
  return capacity <= 0 && used === 0;
}

/**
 * An inventory with no capacity is full as soon as anything is allocated.
 * @param {Api.Usage} stock
 */
export function fullness({ used, capacity }) {
  return capacity > 0 ? used / capacity : Number(used > 0);
}

/**
 * Says how much of some room is used.
 * @param {Api.Usage} room
 */
export function roomUsage(room) {
  return isReserved(room) ? "all reserved" : `${usage(room)} (${percent(room)})`;
}

/** @param {Api.Usage} stock */
export function heatOf(stock) {
  const share = fullness(stock);
  return HEAT_STEPS.findIndex((step) => share < step.below);
}

/** @param {Api.TreeHeading} tree */
export function isOverCapacity(tree) {
  // With one cell over and another not, the sums differ from what is free.
  const isOpen = !tree.disabled && tree.cordon === null;
  return Object.values(tree.resources).some(({ used, capacity, free }) => used + (isOpen ? free : 0) > capacity);
}

/**
 * Why claims pass a host by, if they do.
 * @param {Api.TreeHeading} tree
 */
export function closures(tree) {
  return [...(tree.disabled ? ["disabled"] : []), ...(tree.cordon === null ? [] : ["cordoned"])];
}

/** @param {Api.TreeHeading[]} trees */
export function totalsOf(trees) {
  /** @type {Map<string, Api.FreeRoom>} */
  const totals = new Map();
  for (const { resources } of trees) {
    for (const [name, { used, capacity, free }] of Object.entries(resources)) {
      const total = totals.get(name) ?? { used: 0, capacity: 0, free: 0 };
      totals.set(name, { used: total.used + used, capacity: total.capacity + capacity, free: total.free + free });
    }
  }
  return new Map([...totals].sort(([one], [other]) => classOrder(one, other)));
}
