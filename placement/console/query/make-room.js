// The moves, or else the evictions, after which a query would fit.

import { setting } from "../core/address.js";
import { el } from "../core/dom.js";
import { change } from "../core/navigation.js";
import { textSetting } from "../parts/controls.js";
import { loaded } from "../parts/loading.js";
import { drawPlan, keptLabel } from "../parts/plan.js";
import { hostLink, panel } from "../parts/widgets.js";

/** Stands for the consumers that have no type, such as Nova's servers. */
const UNTYPED = "unknown";

/** @param {string} query */
export function makeRoomPanel(query) {
  const keep = keptLabel();
  const types = (setting("evict") ?? "")
    .split(/[\s,]+/)
    .filter(Boolean)
    .map((type) => (type === UNTYPED ? type : type.toUpperCase()));
  const body = { request: query, ...keep.terms, ...(types.length > 0 && { evictable: { consumer_types: types } }) };
  const words = ["plan", "make-room", query, ...keep.options, ...types.flatMap((type) => ["--evictable", type])];
  const draw = (/** @type {Api.Plan} */ plan) => {
    const host = plan.candidate && hostLink(plan.candidate.root_provider_uuid, plan.candidate.root_provider_name);
    const helpful = plan.would_fit_by_evicting ?? [];
    const allow = (/** @type {string} */ type) =>
      el(
        "button",
        { onClick: () => change({ evict: [...types, type].join(",") }, { keepsPlace: true }) },
        type === UNTYPED ? "Consumers without a type" : type,
      );
    return [
      drawPlan(plan, ["Then it fits on ", host, "."], words, types),
      helpful.length > 0 &&
        el(
          "div.chips",
          { role: "group", "aria-label": "Allow evicting" },
          el("span.muted", "Allow evicting"),
          helpful.map(allow),
        ),
    ];
  };
  return panel(
    "Making room",
    el("div.controls", keep.control, textSetting("May evict", "evict", "Consumer types")),
    loaded("the plan", body, (client) => client.plan("make_room", body), draw),
  );
}
