// The line: which jobs wait and why, and each project's quota.

import { may } from "../core/access.js";
import { el } from "../core/dom.js";
import { count, naturalOrder } from "../core/format.js";
import { inSteps } from "../parts/lists.js";
import { loaded } from "../parts/loading.js";
import { nothingYet, projectFilter, projectLink, quotaBars, quotaKey, waitingJobs } from "../parts/sharing.js";
import { heading, panel } from "../parts/widgets.js";

const PAGE = 25;

export function LineView() {
  const [filter, field] = projectFilter("queue:list", { page: null });
  const order = "A higher priority goes first, then a job within its project's guarantee, and then the older job.";
  return [
    heading("The line", order, el("div.controls", field)),
    panel("Waiting jobs", null, waitingJobs(filter, PAGE)),
    may("quotas:list") &&
      panel(
        "Quotas",
        quotaKey(),
        loaded("the quotas", filter, (client) => client.get("quotas", filter), drawQuotas),
      ),
  ];
}

/** @param {{quotas: Api.Quota[]}} listing */
function drawQuotas({ quotas }) {
  if (!quotas.length)
    return nothingYet("There is no quota. An administrator sets a quota with", "quota set PROJECT --limit PGPU:8");
  const sorted = quotas.toSorted(
    (one, other) => other.waiting - one.waiting || naturalOrder(one.project_id, other.project_id),
  );
  const cards = inSteps("quotas", sorted, 12, (quota) =>
    el(
      "div.provider",
      { role: "group", "aria-label": quota.project_id },
      el(
        "header",
        el("strong", projectLink(quota.project_id)),
        el("span.muted", `${count(quota.waiting, "job")} waiting`),
      ),
      quotaBars(quota),
    ),
  );
  return el("div.domains", cards);
}
