"""Which consumers are Nova's, and how an operator asks Nova for a step of a plan."""

import shlex
from collections.abc import Collection
from typing import TYPE_CHECKING, cast

from placement.client.documents import Eviction, Move, Stuck
from placement.client.leaks import NOVA_TYPES

if TYPE_CHECKING:
    from placement.nova.planning import Planner

_MIGRATE = ("openstack", "server", "migrate", "--os-compute-api-version")
_LIVE = (*_MIGRATE, "2.30", "--live-migration", "--wait")
_COLD = (*_MIGRATE, "2.56", "--wait")
"""From these microversions a migration may name its host, and Nova's scheduler still checks it."""


def owns(step: Eviction | Stuck) -> bool:
    return step["consumer_type"] in NOVA_TYPES


def line_for(step: Eviction, nova: "Planner | None") -> str:
    """Returns a shell command, or a comment where the command would destroy a server."""
    consumer = step["consumer_uuid"]
    if "to" not in step:
        return f"# shelve or delete the server {consumer}"
    move = cast(Move, step)
    host = nova.nova.host(move["to"]) if nova and nova.owns(consumer) else None
    target = ("--host", host.service if host else move["to_name"], consumer)
    if nova and nova.kinds.get(consumer) == "cold":
        return f"{shlex.join([*_COLD, *target])} && openstack server migration confirm {consumer}"
    return shlex.join([*_LIVE, *target])


def unaccounted(nova: "Planner | None", hosts: Collection[str]) -> list[str]:
    """Returns a sentence for each server that Nova has on hosts that hold no allocations."""
    return [
        f"Nova still has the server {one.uuid} ({one.name}) on {one.host}, without allocations there. "
        f"Run nova-manage placement heal_allocations --instance {one.uuid}, and then this command again."
        for one in (nova.servers_on(hosts) if nova else ())
    ]
