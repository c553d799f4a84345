"""Turns a reservation's slots, which are stored by UUID, into room on a snapshot, and back."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from placement.db.core import locks
from placement.engine.state.workloads import Binding
from placement.model.holds import Room, StockKey
from placement.model.query import Query
from placement.model.reservations import Slot
from placement.model.snapshot import Snapshot
from placement.model.tree import Tree


class Located(NamedTuple):
    """A slot on the fleet as it is now."""

    slot: Slot
    host: Tree
    trees: list[Tree]
    """Its host, and the trees of its pools."""
    room: Room


def slot_of(binding: Binding, query: Query) -> Slot:
    return Slot(binding.host.root.uuid, binding.allocations, structure_of(binding.trees, query))


def structure_of(trees: Iterable[Tree], query: Query) -> int:
    """Returns a digest of these trees without their stocks, and of the aggregates that the query's labels stand for."""
    return locks.digest(*sorted({str(tree.structure_version) for tree in trees}), *sorted(query.aggregate_uuids))


def locate(snapshot: Snapshot, slots: Iterable[Slot]) -> list[Located]:
    """Returns those slots whose providers still exist, and still sell the slot's amounts in one piece."""
    return [found for slot in slots if (found := _located(snapshot, slot))]


def room_of(slots: Iterable[Located]) -> Counter[StockKey]:
    room: Counter[StockKey] = Counter()
    for one in slots:
        room.update(one.room)
    return room


def _located(snapshot: Snapshot, slot: Slot) -> Located | None:
    if not (host := snapshot.tree_with(slot.host)):
        return None
    trees, room = [host], {}
    for uuid, amounts in slot.allocations.items():
        if not (tree := host if uuid in host.uuids else snapshot.tree_with(uuid)):
            return None
        provider = tree.providers[tree.uuids.index(uuid)]
        for name, amount in amounts.items():
            if name not in provider.stocks or not provider.stocks[name]._replace(used=0).fits(amount):
                return None
            room[tree.root_id, provider.id, name] = amount
        trees.append(tree)
    return Located(slot, host, list(dict.fromkeys(trees)), room)
