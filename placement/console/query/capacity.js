// How many more such requests fit, in all and by label.

import { addressWith, setting } from "../core/address.js";
import { el } from "../core/dom.js";
import { naturalOrder, number } from "../core/format.js";
import { groupingKey, labelChoice, useLabelKeys } from "../parts/controls.js";
import { inSteps } from "../parts/lists.js";
import { loaded, pending } from "../parts/loading.js";
import { panel, stretch, warning } from "../parts/widgets.js";

const DISABLED = "COMPUTE_STATUS_DISABLED";

/** @param {{query: string}} props */
export function CapacityPanel({ query }) {
  const keys = useLabelKeys();
  if (keys === undefined && setting("by") === null) return panel("Capacity", null, pending("the capacity"));
  const key = groupingKey(keys ?? []);
  const asked = key ? `${query}&${new URLSearchParams({ by: key })}` : query;
  return panel(
    "Capacity",
    labelChoice("Count by", "by", keys, key),
    loaded(
      "the capacity",
      asked,
      (client) => client.get("allocation_candidates/capacity", asked),
      (found) => drawCapacity(found, key),
    ),
  );
}

function withoutDisabledHosts() {
  const required = [setting("root_required"), `!${DISABLED}`].filter(Boolean).join(",");
  return addressWith({ root_required: required, candidate: null });
}

/**
 * @param {Api.Capacity} capacity
 * @param {string} key
 */
function drawCapacity({ fits, at_most: atMost, limiting_resource: limiting, by, notes, truncated }, key) {
  const rows = Object.entries(by).sort(([one], [other]) => naturalOrder(one, other));
  const most = rows.reduce((largest, [, counts]) => Math.max(largest, counts.at_most), 1);
  const hasBounds = rows.some(([, counts]) => counts.at_most > counts.fits);
  const compete = rows.reduce((sum, [, counts]) => sum + counts.at_most, 0) > atMost;
  const shares = inSteps("capacity", rows, 12, ([value, counts]) =>
    el(
      "div.share",
      el("span", value ? `${key}=${value}` : `No ${key}`),
      el(
        "span.bar",
        { "aria-hidden": "true" },
        stretch("used", counts.fits / most),
        stretch("lost", (counts.at_most - counts.fits) / most),
      ),
      el("strong", number(counts.fits)),
      hasBounds && el("span.muted", `at most ${number(counts.at_most)}`),
    ),
  );
  const why = compete
    ? `They draw on a shared pool, so what one takes, another cannot. “At most” holds for one ${key} alone.`
    : "“At most” is what a cleverer packing might reach.";
  return [
    el(
      "div",
      el("p", el("strong.figure", number(fits)), fits === 1 ? " more fits" : " more fit together"),
      el(
        "p.muted",
        atMost > fits && `A cleverer packing might reach ${number(atMost)}. `,
        limiting && [el("code", limiting), " runs out first."],
      ),
    ),
    rows.length > 0 && el(hasBounds ? "div.shares.bounded" : "div.shares", shares),
    hasBounds && el("p.muted", `The bold figures are one way to place all ${number(fits)}. ${why}`),
    notes.map((note) =>
      warning(
        note,
        note.endsWith(`!${DISABLED}.`) && [" ", el("a", { href: withoutDisabledHosts() }, "Leave them out")],
      ),
    ),
    truncated && warning("the search budget ran out, so more may fit."),
  ];
}
