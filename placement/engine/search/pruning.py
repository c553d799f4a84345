"""Proves that the open slots cannot all be filled. Each proof may miss an impossibility, never invent one."""

import itertools
from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

from placement.engine.search.compiled import sums_of
from placement.engine.search.problem import members


class Need(NamedTuple):
    """What the open slots of one kind take from one class, and the providers that they may take it from."""

    amount: int
    slots: int
    domain: int


def counting_refutes(needs: Sequence[Need], rooms: Sequence[int]) -> bool:
    """Returns True if counting shows that the needs cannot be met.

    Either there are too few places for one kind, or for the larger and scarcer kinds together, or there is too little
    usable room in all.
    """
    larger_slots = larger_domain = 0
    for amount, slots, domain in sorted(needs, key=lambda need: (-need.amount, need.domain.bit_count())):
        if slots > 1 and not _holds(domain, rooms, amount, slots):
            return True
        larger_slots += slots
        larger_domain |= domain
        if larger_slots > slots and not _holds(larger_domain, rooms, amount, larger_slots):
            return True
    if all(need.amount == needs[0].amount for need in needs):
        return False
    amounts = tuple(sorted(itertools.chain.from_iterable([need.amount] * need.slots for need in needs)))
    sums = sums_of(amounts)
    return sum(sums[bisect_right(sums, rooms[at]) - 1] for at in members(larger_domain)) < sum(amounts)


def _holds(domain: int, rooms: Sequence[int], amount: int, pieces: int) -> bool:
    """Returns whether the domain has room for so many pieces. Each of its providers must have room for one."""
    missing = pieces - domain.bit_count()
    while missing > 0 and domain:
        at = domain.bit_length() - 1
        missing -= rooms[at] // amount - 1
        domain ^= 1 << at
    return missing <= 0


def flow_refutes(needs: Sequence[Need], rooms: Sequence[int]) -> bool:
    """Returns True if some kinds together need more than their providers have, even if amounts could be split."""
    if len({need.domain for need in needs}) < 2:
        return False
    smallest = min(need.amount for need in needs)
    in_pieces = [need._replace(amount=1) for need in needs], [room // smallest for room in rooms]
    return overflows(*in_pieces) or (any(need.amount > smallest for need in needs) and overflows(needs, rooms))


def overflows(needs: Sequence[Need], rooms: Sequence[int]) -> bool:
    import networkx

    network: networkx.DiGraph[object] = networkx.DiGraph()
    for kind, (amount, slots, domain) in enumerate(needs):
        network.add_edge("needs", ("kind", kind), capacity=amount * slots)
        for at in members(domain):
            network.add_edge(("kind", kind), at, capacity=rooms[at] // amount * amount)
            network.add_edge(at, "rooms", capacity=rooms[at])
    carried = networkx.maximum_flow_value(network, "needs", "rooms", flow_func=networkx.flow.edmonds_karp)
    return bool(carried < sum(need.amount * need.slots for need in needs))
