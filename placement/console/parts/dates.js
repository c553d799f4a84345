// Dates and times in the browser's time zone, always with the name of that zone.

import { el } from "../core/dom.js";

/** @type {Intl.DateTimeFormatOptions} */
const FIELDS = { dateStyle: "medium", timeStyle: "short" };
const [MINUTES, SECONDS] = [FIELDS, { ...FIELDS, timeStyle: /** @type {const} */ ("medium") }].map(
  (fields) => new Intl.DateTimeFormat("en-GB", fields),
);
const ZONE = new Intl.DateTimeFormat("en-GB", { timeZoneName: "short" });

/** @param {number} time In milliseconds since 1970. */
export function dateText(time, withSeconds = false) {
  const zone = ZONE.formatToParts(time).find(({ type }) => type === "timeZoneName")?.value;
  return `${(withSeconds ? SECONDS : MINUTES).format(time)}\u00a0${zone}`;
}

/** @param {string} time As the API writes it. */
export function date(time, withSeconds = false) {
  return el("time.date", { datetime: time, title: time }, dateText(Date.parse(time), withSeconds));
}
