"""A follower that rebuilds the fleet from events alone, and the same picture read through the other routes."""

from placement.model.inventory import Inventory
from placement.model.quotas import Quota


def events(api, query="", **options):
    return api.get(f"/events?{query}", **options)["events"]


def kinds(api, query="", **options):
    return [event["kind"] for event in events(api, query, **options)]


class Follower:
    def __init__(self):
        self.cursor, self.seen, self.state = None, [], {}

    def catch_up(self, api, limit=1000):
        """Returns the new events. Each must begin where the last one of its subject ended."""
        start, more = len(self.seen), True
        while more:
            page = api.get(f"/events?limit={limit}" + (f"&after={self.cursor}" if self.cursor else ""))
            self.cursor, more = page["next"], page["more"]
            for event in page["events"]:
                self._apply(event)
        return self.seen[start:]

    def _apply(self, event):
        self.seen.append(event)
        noun, verb = event["kind"].split(".")
        key, before, after = (noun, event["subject"]), event["before"], event["after"]
        if verb in ("renewed", "constrained") or noun in ("aggregate", "job"):
            return
        known = self.state.pop(key, None)
        assert before == (known and {field: known[field] for field in before or known}), event
        if after:
            self.state[(noun, after["name"]) if noun == "resource_class" else key] = (known or {}) | after

    def picture(self):
        """A label is an event of its aggregate, and not of each member, so it is left out here."""
        return {key: _comparable(key[0], facts) for key, facts in self.state.items()}


def _comparable(noun, facts):
    if noun == "node_group":
        return {field: facts[field] for field in ("name", "node_count", "description")}
    return {field: value for field, value in facts.items() if field != "labels"}


def picture(api):
    found = {}
    for tree in api.get("/provider_trees")["provider_trees"]:
        for one in tree["providers"]:
            fields = ("name", "parent_provider_uuid", "root_provider_uuid", "traits", "aggregates", "attributes")
            held = {name: {at: stock[at] for at in Inventory._fields} for name, stock in one["inventories"].items()}
            found["provider", one["uuid"]] = {at: one[at] for at in fields} | {
                "inventories": held,
                "cordon": one["cordon"],
            }
    for one in api.get("/consumers")["consumers"]:
        found["consumer", one["uuid"]] = {
            at: one[at] for at in ("project_id", "user_id", "consumer_type", "allocations")
        }
    for one in api.get("/node_groups")["node_groups"]:
        found["node_group", one["uuid"]] = _comparable("node_group", one)
    for one in api.get("/quotas")["quotas"]:
        found["quota", one["project_id"]] = {at: one[at] for at in Quota._fields}
    for one in api.get("/reservations")["reservations"]:
        fields = {at: one[at] for at in ("project_id", "user_id", "start", "end", "hosts")}
        found["reservation", one["uuid"]] = fields | {"asked": one["resources"], "at_risk": one["state"] == "at_risk"}
    classes = [one["name"] for one in api.get("/resource_classes")["resource_classes"]]
    for noun, names in ("trait", api.get("/traits")["traits"]), ("resource_class", classes):
        found |= {(noun, name): {"name": name} for name in names if name.startswith("CUSTOM_")}
    return found
