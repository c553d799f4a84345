// Shows the view that the address names, or asks for a token first.

import { currentAddress } from "./address.js";
import { Client, token } from "./api.js";
import { el, fill } from "./dom.js";
import { fleetView } from "./fleet.js";
import { groupsView } from "./groups.js";
import { hostView } from "./host.js";
import { queryView } from "./query.js";
import { empty, field, heading } from "./widgets.js";

const VIEWS = new Map(Object.entries({ fleet: fleetView, host: hostView, query: queryView, groups: groupsView }));
const main = document.querySelector("main");
const signOut = document.querySelector("#sign-out");
let calls = new AbortController();

function show(complaint) {
  calls.abort();
  calls = new AbortController();
  const { view, parameters } = currentAddress();
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#/${view === "host" ? "fleet" : view}` ? "page" : null;
  }
  signOut.hidden = !token.get();
  const client = new Client(calls.signal, () =>
    forgetToken("The server did not accept the token. It may have expired."),
  );
  fill(main, token.get() ? (VIEWS.get(view) ?? unknownView)(client, parameters) : tokenForm(complaint));
  scrollTo(0, 0);
  (main.querySelector("[data-focus]") ?? main).focus({ preventScroll: true });
}

function forgetToken(complaint) {
  token.forget();
  show(complaint);
}

function unknownView() {
  return [heading("Not found"), empty("The console has no such view", "Choose one at the top of the page.")];
}

function tokenForm(complaint) {
  // The input has no name, so no submission could put it in an address.
  const input = el("input", {
    type: "password",
    required: true,
    autocomplete: "off",
    pattern: "\\s*[!-~][ -~]*\\s*",
    title: "Letters, digits and punctuation in ASCII",
    "data-focus": true,
  });
  const onsubmit = (event) => {
    event.preventDefault();
    token.set(input.value.trim());
    show();
  };
  return el(
    "form.card.sign-in",
    { onsubmit },
    heading("Enter a token", "The console only reads. The token stays in this tab until you close it."),
    complaint && el("p.complaint", { role: "alert" }, complaint),
    field("Token", input),
    el("button.primary", "Continue"),
    el(
      "p.muted",
      ["On a demo server it is ", el("code", "admin"), ". "],
      ["With Keystone, run ", el("code", "openstack token issue"), "."],
    ),
  );
}

signOut.addEventListener("click", () => forgetToken());
addEventListener("hashchange", () => show());
show();
