// One consumer: whose it is, what it holds and where, and its events.

import { addressOf, setting } from "../core/address.js";
import { useAnswer } from "../core/answers.js";
import { el } from "../core/dom.js";
import { amounts } from "../core/format.js";
import { useClosedMarks } from "../parts/closed.js";
import { command } from "../parts/command.js";
import { constraintsPanel } from "../parts/constraints.js";
import { eventsPanel } from "../parts/events.js";
import { table } from "../parts/lists.js";
import { whenViewLoaded } from "../parts/loading.js";
import { age, lease } from "../parts/times.js";
import { empty, factList, heading, hostLink, panel } from "../parts/widgets.js";
import { h } from "../vendor/preact.js";

export function ConsumerView() {
  const uuid = setting("uuid") ?? "";
  /** @type {import("../core/answers.js").Answer<Api.ConsumerPage>} */
  const answer = useAnswer(uuid, (client) => client.get("consumers", { uuid }));
  return [
    heading("Consumer", el("code", uuid)),
    whenViewLoaded("the consumer", answer, ({ consumers: [consumer] }) =>
      el(
        "div.answer.even",
        consumer
          ? h(Consumer, { consumer })
          : empty("It holds nothing", "It was released, has expired, or is not this token's to see."),
        eventsPanel({ consumer_uuid: uuid }, ["--consumer", uuid]),
      ),
    ),
  ];
}

/** @param {{consumer: Api.Consumer}} props */
function Consumer({ consumer }) {
  const { marksOf, trouble } = useClosedMarks();
  const { uuid, provider_names: names, node_group_uuid: group } = consumer;
  const holdings = Object.entries(consumer.allocations);
  const hosts = consumer.hosts.map((host) =>
    el("div", hostLink(host, names[host]), marksOf(host, [{ ...consumer, consumer_uuid: uuid }])),
  );
  const facts = {
    Type: consumer.consumer_type ?? "unknown",
    Project: consumer.project_id,
    User: consumer.user_id,
    Age: age(consumer.created_at),
    Lease: lease(consumer.expires_at),
    Host: hosts.length ? hosts : holdings.length ? "only pools" : "hidden from this token",
    ...(group && { "Member of": el("a", { href: addressOf("group", { uuid: group }) }, "its node group") }),
  };
  const isClaim = consumer.expires_at !== null || consumer.consumer_type === "CLAIM";
  return el(
    "div.stack",
    trouble,
    factList(facts, "card.facts"),
    constraintsPanel(consumer),
    panel(
      "Holdings",
      null,
      holdings.length
        ? table("holdings", holdings, 50, {
            Provider: ([provider]) => hostLink(provider, names[provider]),
            Holds: ([, { resources }]) => amounts(resources),
          })
        : table("holdings", [consumer.resources], 1, { Holds: amounts }),
      consumer.expires_at && command("Make the lease end an hour from now", "claim", "renew", uuid, "--ttl", "3600"),
      isClaim && command("Release it", "claim", "release", uuid),
    ),
  );
}
