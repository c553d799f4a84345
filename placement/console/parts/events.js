// The latest events of a host or a consumer.

import { el } from "../core/dom.js";
import { dotted } from "../core/format.js";
import { command } from "./command.js";
import { inSteps } from "./lists.js";
import { loaded } from "./loading.js";
import { age } from "./times.js";
import { panel } from "./widgets.js";

const MOST = 48;

/**
 * @param {Record<string, string>} filter
 * @param {string[]} options The same filter, for the command.
 */
export function eventsPanel(filter, options) {
  const events = loaded(
    "the events",
    filter,
    (client) => client.get("events", { ...filter, latest: "true", limit: String(MOST) }),
    drawEvents,
  );
  const follow = command("Follow them", "events", ...options, "--follow");
  return panel("Recent events", el("span.muted", `newest first, up to ${MOST}`), events, follow);
}

/** @param {{events: Api.Event[]}} page */
function drawEvents({ events }) {
  if (!events.length) return el("p.muted", "There are none in the recent history.");
  const entries = inSteps("events", events.toReversed(), 6, ({ time, user_id: user, kind, text }) =>
    el("div.event", el("p.muted", age(time, " ago"), " · ", dotted(kind, user && `by ${user}`)), el("p", text)),
  );
  return el("div.events", entries);
}
