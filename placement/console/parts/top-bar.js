// The bar above every view: the sections, the search box, and when the view was read.

import { mayForAllProjects, mayOpen } from "../core/access.js";
import { addressOf, currentAddress } from "../core/address.js";
import { useReadTime } from "../core/answers.js";
import { el } from "../core/dom.js";
import { refresh, visit } from "../core/navigation.js";
import { whileViewArrives } from "../core/place.js";
import { session } from "../core/session.js";
import { useLayoutEffect } from "../vendor/hooks.js";
import { h } from "../vendor/preact.js";
import { TextField } from "./controls.js";

const SECTIONS = {
  fleet: "Fleet",
  failures: "Failures",
  rebalance: "Rebalance",
  query: "Query",
  refusals: "Refusals",
  project: "Projects",
  line: "Line",
  reservations: "Reservations",
  groups: "Groups",
  clusters: "Clusters",
};

/** @param {{section: string, visit: number, isIdentifying: boolean}} props */
export function TopBar({ section, visit, isIdentifying }) {
  const titles = mayForAllProjects("claims:list")
    ? SECTIONS
    : Object.assign({ project: "" }, SECTIONS, { project: "Home" });
  const offered = isIdentifying ? [] : Object.entries(titles).filter(([view]) => mayOpen(view));
  const links = offered.map(([view, title]) =>
    el("a", { href: addressOf(view), "aria-current": view === section ? "page" : null }, title),
  );
  return el(
    "header.top",
    el("span.brand", el("img", { src: "icon.svg", alt: "", width: 22, height: 22 }), el("span", "placement-engine")),
    session.token() !== null && [
      mayOpen("search") && h(SearchBox, { visit }),
      el(
        "div.actions",
        el("button.quiet", { onClick: refresh, "data-name": "refresh" }, "Refresh", h(ReadTime, null)),
        el("button.quiet", { onClick: () => session.end() }, "Forget token"),
      ),
    ],
    el("nav", { "aria-label": "Views" }, links),
  );
}

function ReadTime() {
  const time = useReadTime();
  return el("small", time === null ? " · not read yet" : ` · read ${new Date(time).toLocaleTimeString("en-GB")}`);
}

/** @param {{visit: number}} props */
function SearchBox(props) {
  useLayoutEffect(() => {
    addEventListener("keydown", focusOnSlash);
    return () => removeEventListener("keydown", focusOnSlash);
  }, []);
  const { view, parameters } = currentAddress();
  return el(
    "search",
    { onKeyDown: enterResults },
    h(TextField, {
      label: "Search",
      placeholder: "Search names and UUIDs  /",
      value: view === "search" ? (parameters.get("q") ?? "") : "",
      resetBy: props.visit,
      onText: (q) => visit(addressOf("search", { q }), "search"),
    }),
  );
}

/** @param {KeyboardEvent} event */
function focusOnSlash(event) {
  const isTyping = event.target instanceof Element && event.target.matches("textarea, input:not([type=radio])");
  if (event.key !== "/" || isTyping || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  const box = /** @type {HTMLInputElement} */ (document.querySelector("search input"));
  box.focus();
  box.select();
}

/** @param {KeyboardEvent} event */
function enterResults(event) {
  if (!["Enter", "ArrowDown"].includes(event.key) || event.isComposing) return;
  event.preventDefault();
  whileViewArrives(() => {
    const first = document.querySelector(".matches a");
    if (first instanceof HTMLElement) first[event.key === "Enter" ? "click" : "focus"]();
  });
}
