// Shows the view that the address names, or asks for a token first.

import { forgetIdentity, identity } from "./core/access.js";
import { currentAddress } from "./core/address.js";
import { el } from "./core/dom.js";
import { refresh, startNavigation } from "./core/navigation.js";
import { session } from "./core/session.js";
import { Identify } from "./parts/identify.js";
import { Guard } from "./parts/loading.js";
import { TokenForm } from "./parts/token-form.js";
import { TopBar } from "./parts/top-bar.js";
import { empty, heading } from "./parts/widgets.js";
import { h, render } from "./vendor/preact.js";
import { ClusterView } from "./views/cluster.js";
import { ConsumerView } from "./views/consumer.js";
import { FailuresView } from "./views/failures.js";
import { FleetView } from "./views/fleet.js";
import { GroupView } from "./views/group.js";
import { ClustersView, GroupsView } from "./views/groups.js";
import { HostView } from "./views/host.js";
import { LineView } from "./views/line.js";
import { ProjectView } from "./views/project.js";
import { QueryView } from "./views/query.js";
import { RebalanceView } from "./views/rebalance.js";
import { RefusalsView, RefusalView } from "./views/refusals.js";
import { ReservationsView } from "./views/reservations.js";
import { RollView } from "./views/roll.js";
import { SearchView } from "./views/search.js";

/** @type {Map<string, [view: () => Content, section: string]>} */
const VIEWS = new Map([
  ["fleet", [FleetView, "fleet"]],
  ["host", [HostView, "fleet"]],
  ["consumer", [ConsumerView, "fleet"]],
  ["failures", [FailuresView, "failures"]],
  ["rebalance", [RebalanceView, "rebalance"]],
  ["roll", [RollView, "rebalance"]],
  ["query", [QueryView, "query"]],
  ["groups", [GroupsView, "groups"]],
  ["group", [GroupView, "groups"]],
  ["clusters", [ClustersView, "clusters"]],
  ["cluster", [ClusterView, "clusters"]],
  ["project", [ProjectView, "project"]],
  ["line", [LineView, "line"]],
  ["reservations", [ReservationsView, "reservations"]],
  ["refusals", [RefusalsView, "refusals"]],
  ["refusal", [RefusalView, "refusals"]],
  ["search", [SearchView, ""]],
]);

function UnknownView() {
  return [heading("Not found"), empty("The console has no such view", "Choose one at the top of the page.")];
}

function SignIn() {
  const subtitle = "The console only reads. The token stays in this tab until you close it.";
  return el("div.card.sign-in", heading("Enter a token", subtitle), h(TokenForm, null));
}

/** The last visit in which the server was asked who the token is. */
let identifiedIn = 0;

/** @param {number} visit */
function draw(visit) {
  const [view, section] = VIEWS.get(currentAddress().view) ?? [UnknownView, ""];
  const isIdentifying = Boolean(session.token()) && !identity() && visit !== identifiedIn;
  const onDone = () => {
    identifiedIn = visit;
    draw(visit);
  };
  const content = isIdentifying ? h(Identify, { onDone }) : h(session.token() ? view : SignIn, null);
  const page = [
    h(TopBar, { section, visit, isIdentifying }),
    el("main", { tabindex: -1 }, h(Guard, { key: visit }, content)),
  ];
  render(page, /** @type {HTMLElement} */ (document.getElementById("console")));
}

session.onChange = () => {
  forgetIdentity();
  refresh();
};
startNavigation(draw);
