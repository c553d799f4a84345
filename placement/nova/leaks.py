"""Finds leaked consumers by asking Nova about each one, so that no list is needed."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from placement.client import Consumer
from placement.client.leaks import Evidence, canonical_uuids, refuse_if_live
from placement.nova.reading import Reader
from placement.nova.records import SUCCEEDED


def evidence_for(consumers: Sequence[Consumer], nova: Reader, gone: Iterable[str], trust: bool) -> Evidence:
    """With `trust`, a consumer that Nova does not know has leaked. `gone` are those that the operator has checked."""
    began, hosts = datetime.now(UTC), {one["uuid"]: one["hosts"] for one in consumers}
    has_down_cell = nova.has_down_cell()  # Only an administrator may ask, and only one sees every project's servers.
    nova.read_servers(hosts)
    live = {uuid for uuid in hosts if nova.servers[uuid]}
    migrations = {uuid: found for uuid in hosts.keys() - live if (found := nova.migration(uuid, hosts[uuid]))}
    under_way = {uuid for uuid, one in migrations.items() if not one.has_ended}
    deleted = canonical_uuids(gone)
    refuse_if_live(deleted, live | under_way)
    deleted |= {uuid for uuid, one in migrations.items() if one.status in SUCCEEDED}
    asked = nova.each("deleted servers", nova.is_deleted, hosts.keys() - live - migrations.keys())
    deleted |= {uuid for uuid, is_deleted in asked.items() if is_deleted}
    failed = migrations.keys() - under_way - deleted
    doubtful = dict.fromkeys(failed, "the record of a failed migration: check that its server holds room where it runs")
    if has_down_cell:
        doubtful |= dict.fromkeys(asked.keys() - deleted, "Nova does not know it, but one of Nova's cells is down")
    return Evidence(live, deleted, under_way, True, trust, began, None, doubtful, is_from_nova=True)
