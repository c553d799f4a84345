"""What the line asks about a waiting claim or cluster."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Protocol

from placement.engine.state.workloads import Binding
from placement.model.holds import Room, StockKey
from placement.model.snapshot import Snapshot
from placement.model.tree import Tree

Place = Sequence[Tree]
"""Hosts that could hold a job by themselves: one host for a claim, and a domain or the whole fleet for a cluster."""


class Demand(Protocol):
    def place(self, fleet: Snapshot, among: Place | None = None, strategy: str | None = None) -> Room | None:
        """Returns the room that the job would take, or None if it does not fit. `strategy` replaces its own."""

    def places(self, fleet: Snapshot) -> Iterable[Place]:
        """Yields the places that might hold the job if they were empty, those that lack least first."""


def room_of(bindings: Iterable[Binding]) -> Room:
    room: Counter[StockKey] = Counter()
    for binding in bindings:
        roots = {one.id: tree.root_id for tree in binding.pools for one in tree.providers}
        for provider, name, amount in binding.takes:
            room[roots.get(provider.id, binding.host.root_id), provider.id, name] += amount
    return room


def with_pools(fleet: Snapshot, place: Place) -> list[Tree]:
    """Returns the hosts of a place, and the trees of the pools that they reach."""
    reaches = {id(pools): pools for host in place for pools in (fleet.pools.reached_from(host),)}
    return list(dict.fromkeys([*place, *(pool.tree for pools in reaches.values() for pool in pools)]))
