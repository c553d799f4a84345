// Marks for consumers that are on a cordoned or disabled provider.

import { may } from "../core/access.js";
import { useAnswer } from "../core/answers.js";
import { Refusal } from "../core/api.js";
import { el } from "../core/dom.js";
import { shortened } from "../core/format.js";
import { failure } from "./loading.js";

/** @typedef {{consumer_uuid: string, allocations: Record<string, Api.Allocation>}} Resident */
/** @typedef {(host: string, residents: Resident[]) => Content[]} MarksOf */

/** Returns a function that gives the marks of some consumers on a host, and a message if the marks could not be read. */
export function useClosedMarks() {
  const { value, error, retry } = useAnswer("closed providers", async (client) => {
    if (!may("cordons:list") && !may("provider_trees:list")) return null;
    /** @type {[{cordons?: Api.Cordon[]}, {resource_providers?: Api.Provider[]}]} */
    const [{ cordons = [] }, { resource_providers: disabled = [] }] = await Promise.all([
      client.get("cordons").catch(unlessHidden),
      client.get("resource_providers", { required: "COMPUTE_STATUS_DISABLED" }).catch(unlessHidden),
    ]);
    return {
      cordons: Map.groupBy(cordons, (cordon) => cordon.root_provider_uuid),
      disabled: new Set(disabled.map(({ uuid }) => uuid)),
    };
  });
  /** @type {MarksOf} */
  const marksOf = (host, residents) => {
    const cordons = (value?.cordons.get(host) ?? []).filter((cordon) => residents.some((one) => covers(cordon, one)));
    return [...(value?.disabled.has(host) ? [el("span.mark", "disabled")] : []), ...cordons.map(cordonMark)];
  };
  return { marksOf, trouble: error && failure(error, retry, "which hosts are cordoned or disabled") };
}

/**
 * By default, the policy hides the state of hosts from a project's reader, who then sees no marks.
 * @param {unknown} error
 */
function unlessHidden(error) {
  if (error instanceof Refusal && error.status === 403) return {};
  throw error;
}

/**
 * @param {Api.Cordon} cordon
 * @param {Resident} resident
 */
function covers({ provider_uuid: uuid, root_provider_uuid: root, consumers }, resident) {
  return uuid === root || uuid in resident.allocations || consumers.includes(resident.consumer_uuid);
}

/** @param {Api.Cordon} cordon */
function cordonMark({ provider_uuid: uuid, root_provider_uuid: root, provider_name: name, reason }) {
  return el("span.mark", { title: reason }, `${uuid === root ? "" : `${name} `}cordoned: ${shortened(reason, 40)}`);
}
