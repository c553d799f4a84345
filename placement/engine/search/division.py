"""Divides amounts of one class between chosen providers, as evenly as fits: with the least sum of squared shares.

One amount is levelled like water. Amounts that compete for a provider are a flow with convex costs. Steps that differ
make it an integer program, which branches on those two. HiGHS would take a thousand times as long for the usual case.
"""

import heapq
import itertools
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from placement.engine.budget import OVERHEAD, Budget

Shares = dict[int, int]
"""The share of each provider, by its position."""
_Move = tuple[int, int, int]
"""An amount's number, a provider, and the change of that share."""
_Route = tuple[int, tuple[_Move, ...]]
"""A cost, and the moves that have it."""

_MAX_BITS = 1 << 16


class Amount(NamedTuple):
    total: int
    options: Mapping[int, range]
    """The shares that each provider could give."""


def divide(amounts: Sequence[Amount], rooms: Mapping[int, int], budget: Budget) -> list[Shares] | None:
    """Returns the shares of each amount, or None if no division fits.

    `rooms` bounds the sum of each provider's shares. Raises `GaveUp`.
    """
    order = itertools.count()
    waiting: list[tuple[int, int, Sequence[Amount], list[Shares]]] = []
    branches: Iterable[Sequence[Amount]] = [amounts]
    while True:
        for branch in branches:
            if shares := _ignoring_odd_steps(branch, rooms, budget):
                squares = sum([share * share for some in shares for share in some.values()])
                heapq.heappush(waiting, (squares, -next(order), branch, shares))
        if not waiting:
            return None
        _, _, branch, shares = heapq.heappop(waiting)
        if not (branches := _around_an_odd_share(branch, shares)):
            return shares
        if branch is amounts and not all(possible_counts(one.total, list(one.options.values()), []) for one in amounts):
            return None


def possible_counts(total: int, certain: Sequence[range], optional: Sequence[range]) -> list[int]:
    """Returns how many of the `optional` providers could join the `certain` ones to give exactly `total`.

    For a vast total it may list counts that cannot.
    """
    unit = math.gcd(*(one.step for one in [*certain, *optional])) or 1
    if total % unit or total // unit > _MAX_BITS:
        return [] if total % unit else list(range(len(optional) + 1))
    last = total // unit

    def plus(sums: int, options: range) -> int:
        """Adds each option to each sum. A set of sums is a bit mask."""
        count = len(range(options.start, min(options.stop, total + 1), options.step))
        sums, covered = sums << options.start // unit if count else 0, 1
        while sums and covered < count:
            more = min(covered, count - covered)
            sums, covered = sums | sums << more * options.step // unit, covered + more
        return sums & (2 << last) - 1

    by_count = [1]
    for options in certain:
        by_count[0] = plus(by_count[0], options)
    for options in optional:
        by_count = [same | plus(fewer, options) for same, fewer in zip([*by_count, 0], [0, *by_count], strict=True)]
    return [count for count, sums in enumerate(by_count) if sums >> last]


def _around_an_odd_share(amounts: Sequence[Amount], shares: Sequence[Shares]) -> list[Sequence[Amount]]:
    """Returns two branches, above and below a share that misses its provider's step, or none if all are valid."""
    for number, (total, options) in enumerate(amounts):
        for at, share in shares[number].items():
            if share not in options[at]:
                above = (share - options[at].start) // options[at].step + 1
                halves = (Amount(total, {**options, at: half}) for half in (options[at][above:], options[at][:above]))
                return [[*amounts[:number], half, *amounts[number + 1 :]] for half in halves]
    return []


def _ignoring_odd_steps(amounts: Sequence[Amount], rooms: Mapping[int, int], budget: Budget) -> list[Shares] | None:
    """Returns the best division if steps were as fine as their common divisor, or None."""
    budget.work(OVERHEAD + sum([len(one.options) for one in amounts]))
    shares = [_levelled(one) for one in amounts]
    if not all(shares):
        return None
    return shares if len(amounts) == 1 or _MinCostFlow(amounts, shares, rooms).settle(budget) else None


def _levelled(amount: Amount) -> Shares:
    """Returns the most even shares of one amount, or no shares if it does not fit."""
    total, options = amount
    if not all(options.values()):
        return {}
    shares = {at: one[0] for at, one in options.items()}
    free = {at: one for at, one in options.items() if len(one) > 1}
    left, unit = total - sum(shares.values()), math.gcd(*[one.step for one in free.values()]) or 1
    if left % unit or not 0 <= left <= sum([one[-1] - one[0] for one in free.values()]):
        return {}
    level = rising = 0
    for edge, change in sorted([*[(one[0], 1) for one in free.values()], *[(one[-1], -1) for one in free.values()]]):
        if rising * (edge - level) > left:
            level += left // (rising * unit) * unit
            left %= rising * unit
            break
        left, level, rising = left - rising * (edge - level), edge, rising + change
    for at, one in free.items():
        shares[at] = min(max(level, one[0]), one[-1])
        if left and one[0] <= level < one[-1]:
            shares[at], left = level + unit, left - unit
    return shares


class _MinCostFlow:
    """Shifts shares around cycles of negative cost, in ever smaller pieces. Overfilling costs more than any unevenness.

    The nodes are the amounts and, last, the providers' spare room.
    """

    def __init__(self, amounts: Sequence[Amount], shares: Sequence[Shares], rooms: Mapping[int, int]) -> None:
        self._amounts, self._shares = amounts, shares
        self._excess: Counter[int] = Counter()
        for some in shares:
            self._excess.update(some)
        self._excess.subtract({at: rooms[at] for at in self._excess})
        self._penalty = 4 * sum([one.total for one in amounts]) + 1

    def settle(self, budget: Budget) -> bool:
        """Changes the shares in place, and says whether they fit."""
        if (worst := max(self._excess.values())) <= 0:
            return True
        steps = [options.step for one in self._amounts for options in one.options.values()]
        unit = math.gcd(*steps)
        for doublings in reversed(range((max(worst, *steps) // unit).bit_length())):
            while moves := self._improvement(unit << doublings):
                budget.work(len(self._amounts) * len(steps))
                for number, at, change in moves:
                    self._shares[number][at] += change
                    self._excess[at] += change
        return max(self._excess.values()) <= 0

    def _improvement(self, piece: int) -> tuple[_Move, ...]:
        """Returns moves that lower the cost, if there are any.

        It is Floyd and Warshall's search, stopped at the first cycle of negative cost, which is therefore simple.
        """
        best: dict[tuple[int, int], _Route] = {}
        for ends, route in self._edges(piece):
            best[ends] = min(best.get(ends, route), route)
        nodes = range(len(self._amounts) + 1)
        for via, start, end in itertools.product(nodes, repeat=3):
            if (there := best.get((start, via))) and (onward := best.get((via, end))):
                route = there[0] + onward[0], there[1] + onward[1]
                if start == end and route[0] < 0:
                    return route[1]
                if start != end and ((start, end) not in best or route[0] < best[start, end][0]):
                    best[start, end] = route
        return ()

    def _edges(self, piece: int) -> Iterator[tuple[tuple[int, int], _Route]]:
        """Yields an edge from each amount that takes a piece more of a provider to each that takes a piece less."""
        spare = len(self._amounts)
        for at, excess in self._excess.items():
            more: list[tuple[int, _Route]] = [(spare, (self._penalty * (max(excess - piece, 0) - max(excess, 0)), ()))]
            less: list[tuple[int, _Route]] = [(spare, (self._penalty * (max(excess + piece, 0) - max(excess, 0)), ()))]
            for number, shares in enumerate(self._shares):
                if share := shares.get(at):
                    options = self._amounts[number].options[at]
                    if share + piece <= options[-1]:
                        more.append((number, (piece * (piece + 2 * share), ((number, at, piece),))))
                    if share - piece >= options[0]:
                        less.append((number, (piece * (piece - 2 * share), ((number, at, -piece),))))
            for (start, (cost, moves)), (end, (other_cost, other_moves)) in itertools.product(more, less):
                if start != end:
                    yield (start, end), (cost + other_cost, moves + other_moves)
