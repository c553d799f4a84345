"""Works out who held a host's resources at an earlier time, by undoing the events since then."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from placement.cli.output import terminal
from placement.cli.output.times import in_utc
from placement.client import Client
from placement.model.errors import Invalid

_FIELDS = ("project_id", "user_id", "consumer_type", "allocations")
_KINDS = [*(f"consumer.{verb}" for verb in ("created", "updated", "deleted", "expired")), "provider"]


def holders_at(client: Client, in_tree: str, moment: str) -> list[dict[str, Any]]:
    """Returns the consumers that had allocations in a tree at that moment, each with what it held then."""
    _check_history(client, moment)
    providers = {one["uuid"] for one in client.list_providers(in_tree=in_tree)}
    # The present is read first. A change during that reading is then undone like any other.
    present = client.iter_consumers(in_tree=in_tree) if providers else ()
    found = {one["uuid"]: _holder(one["uuid"], one, one["provider_names"]) for one in present}
    for event in reversed(list(client.iter_events(since=moment, in_tree=in_tree, kind=_KINDS))):
        if event["kind"] == "provider.updated" and "root_provider_uuid" in (event["after"] or ()):
            raise Invalid(f"It is not known who held what then, because the tree has changed since: {event['text']}")
        if event["kind"].startswith("provider"):
            providers.add(event["subject"])
        elif event["before"]:
            found[event["subject"]] = _holder(event["subject"], event["before"], event["names"])
        else:
            found.pop(event["subject"], None)
    return [one for one in found.values() if not providers.isdisjoint(one["allocations"])]


def _holder(uuid: str, facts: Mapping[str, Any], names: Mapping[str, str]) -> dict[str, Any]:
    named = {provider: names.get(provider, provider) for provider in facts["allocations"]}
    return {"uuid": uuid, **{field: facts[field] for field in _FIELDS}, "provider_names": named}


def _check_history(client: Client, moment: str) -> None:
    oldest = next(iter(client.list_events(limit=1)["events"]), None)
    if not oldest or datetime.fromisoformat(oldest["time"]) > datetime.fromisoformat(moment):
        kept = f"the oldest event is from {in_utc(oldest['time'])}" if oldest else "the server has no events"
        raise Invalid(f"It is not known who held what at {in_utc(moment)}: {kept}.")
    for gap in client.iter_events(since=moment, kind=["history"]):
        terminal.warn(f"the history has a gap before {in_utc(gap['time'])}, so this list may be wrong.")
