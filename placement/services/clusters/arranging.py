"""Places groups that compete for the same hosts. The order in which they were listed plays no part."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from placement.engine.budget import Budget, GaveUp
from placement.engine.capacity.filling import Placed
from placement.engine.capacity.hosts import Booking
from placement.engine.scheduler.together import Wanted, place_together
from placement.engine.scoring.least_allocated import LeastAllocated
from placement.engine.scoring.most_allocated import MostAllocated
from placement.engine.state.overlay import Overlay
from placement.model.node_groups import NodeGroup
from placement.services.node_groups.growth import Growth

_MAX_ORDERS = 4

Part = tuple[NodeGroup, Growth]
"""All parts of a cluster are on the same overlay and trees."""


class Stuck(NamedTuple):
    """A group that fell short."""

    group: NodeGroup
    growth: Growth
    placed: Placed
    after: Sequence[str]
    """The groups that had been placed."""
    is_proven: bool = True


def arrange(parts: Sequence[Part], exact: Budget) -> dict[str, list[Booking]] | Stuck:
    """By group name. What the groups' own strategies miss, another is tried for, and at last the exact solver."""
    order = sorted(parts, key=_choosiest_first)
    if not isinstance(stuck := _in_some_order(order), Stuck) or not stuck.after:
        return stuck
    for strategy in LeastAllocated, MostAllocated:
        alike = [(group, replace(one, score=strategy(one.query, one.score.fleet))) for group, one in order]
        if not isinstance(outcome := _one_by_one(alike), Stuck):
            return outcome
    wanted = [
        Wanted(one.placer.hosts, group.node_count, one.rules(group, (), group.node_count)) for group, one in order
    ]
    try:
        found = place_together(wanted, parts[0][1].overlay, exact)
    except GaveUp:
        return stuck._replace(is_proven=False)
    return {group.name: bookings for (group, _), bookings in zip(order, found, strict=True)} if found else stuck


def _in_some_order(order: list[Part]) -> dict[str, list[Booking]] | Stuck:
    """A group that falls short goes first in the next attempt."""
    tried: list[list[Part]] = []
    failures: list[Stuck] = []
    while order not in tried and len(tried) < _MAX_ORDERS:
        if not isinstance(outcome := _one_by_one(order), Stuck) or not outcome.after:
            return outcome
        tried.append(order)
        failures.append(outcome)
        order = sorted(order, key=lambda part: part[0] is not outcome.group)
    return failures[0]


def _choosiest_first(part: Part) -> tuple[int, list[int], str]:
    group, growth = part
    return len(growth.placer.hosts), sorted(-amount for _, amount in growth.query.amounts()), group.name


def _one_by_one(parts: Sequence[Part]) -> dict[str, list[Booking]] | Stuck:
    found: dict[str, list[Booking]] = {}
    overlay: Overlay | None = None
    for group, first in parts:
        growth = replace(first, overlay=overlay) if overlay else first
        placed = growth.place(group)
        if len(placed.bookings) < group.node_count:
            return Stuck(group, growth, placed, list(found))
        found[group.name], overlay = placed.bookings, placed.overlay
    return found
