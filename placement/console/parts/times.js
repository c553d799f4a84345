// Ages and leases. They keep counting, so that a page left open does not promise time that has passed.

import { serverNow } from "../core/api.js";
import { el } from "../core/dom.js";
import { duration } from "../core/format.js";
import { useEffect, useState } from "../vendor/hooks.js";
import { h } from "../vendor/preact.js";

/** @param {{time: string, words: (secondsAgo: number) => string}} props */
function Moment({ time, words }) {
  const [ticks, setTicks] = useState(0);
  const secondsAgo = (serverNow() - Date.parse(time)) / 1000;
  useEffect(() => {
    const timer = setTimeout(() => setTicks(ticks + 1), Math.abs(secondsAgo) < 150 ? 1000 : 30_000);
    return () => clearTimeout(timer);
  }, [ticks, time]);
  return el("time", { datetime: time, title: time }, words(secondsAgo));
}

/** @param {string | null} time */
export function age(time, suffix = "") {
  return time ? h(Moment, { time, words: (ago) => duration(ago) + suffix }) : "unknown";
}

/** @param {string | null} time */
export function lease(time) {
  if (!time) return el("span.muted", "none");
  return h(Moment, { time, words: (ago) => (ago < 0 ? `ends in ${duration(-ago)}` : "ended, unless renewed") });
}
