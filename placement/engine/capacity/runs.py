"""Books many claims of one component at once. The cost follows the providers, however large their stocks.

A run is one way, repeated for several claims. To book it is to subtract its amounts from the balances.
"""

import functools
import itertools
from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence

from placement.engine.budget import GaveUp
from placement.engine.capacity.upper_bound import most_claims
from placement.engine.components.component import MANY_PROVIDERS, Component, Way
from placement.engine.state.overlay import Balance

Runs = list[tuple[Way, int]]
"""A list of ways, each with how many claims take it."""


def claims_in(runs: Iterable[tuple[Way, int]]) -> int:
    return sum([times for _, times in runs])


def take_first(runs: deque[tuple[Way, int]], claims: int) -> Runs:
    """Removes the first `claims` claims from the runs, and returns them."""
    taken = []
    while claims:
        way, times = runs.popleft()
        if times > claims:
            runs.appendleft((way, times - claims))
        taken.append((way, min(times, claims)))
        claims -= taken[-1][1]
    return taken


def book_runs(component: Component, balances: Sequence[Balance], most: int, providers: Iterable[int]) -> Runs:
    """Books up to `most` claims. `alike` slots take the `providers` in their order, and miss nothing."""
    if not most:
        return []
    if component.spares_pools:
        return _book_each_to_the_full(lambda: component.way_sparing_pools(balances), balances, most)
    if not component.alike:
        many_pools = component.all_ways is None and len(component.shared_providers) > MANY_PROVIDERS
        book = book_tightest if many_pools and not component.private_providers else _least_pressing_first
        return book(component, balances, most)
    runs = _wrapped_around(component, balances, most, providers)
    for way, times in runs:
        way.book(balances, times)
    return runs


def book_tightest(component: Component, balances: Sequence[Balance], most: int) -> Runs:
    """Repeats the tightest fit while it fits, and then the next. It suits amounts that differ."""
    return _book_each_to_the_full(lambda: next(component.ways_in_order(balances), None), balances, most)


def book_within_bound(component: Component, balances: Sequence[Balance], most: int, bound: Callable[[], int]) -> Runs:
    """Books up to `most` claims.

    It prefers roomy providers, and of those ways one that lowers `bound` by no more than the claims that it adds.
    """

    def wastes(way: Way, times: int) -> bool:
        way.book(balances, times)
        left = bound()
        way.book(balances, -times)
        return left + times < most

    runs = []
    while most := min(most, bound()):
        ways, again = itertools.tee(component.ways_in_order(balances, lambda: _roomiest_first(component, balances)))
        if way := next((one for one in ways if not wastes(one, 1)), None):
            times = 1 + bisect_left(range(2, way.times(balances, most) + 1), True, key=functools.partial(wastes, way))
        elif way := next(again, None):
            times = -(-way.times(balances, most) // 4)
        else:
            break
        way.book(balances, times)
        runs.append((way, times))
        most -= times
    return runs


def book_fair_shares(component: Component, balances: Sequence[Balance], most: int) -> Runs:
    """Books claims of a split group.

    A claim takes no more than its share of any stock, so that no stock runs out before the others.
    """
    runs: Runs = []
    parts = most
    while parts:
        if way := component.way_within([min(one.room, -(-max(one.free, 0) // parts)) for one in balances]):
            times = way.times(balances, max(1, parts // 2))
            way.book(balances, times)
            runs.append((way, times))
            most -= times
            parts = min(parts, most) if parts == 1 else parts - times
        else:
            parts = parts * 3 // 4
    return runs


def _book_each_to_the_full(find_way: Callable[[], Way | None], balances: Sequence[Balance], most: int) -> Runs:
    runs: Runs = []
    ways = iter(find_way, None)
    while most and (way := _next_way(ways, runs)):
        times = way.times(balances, most)
        way.book(balances, times)
        runs.append((way, times))
        most -= times
    return runs


def _next_way(ways: Iterator[Way], booked: Runs) -> Way | None:
    """Returns the next way, or None. When the budget ends, it raises `GaveUp` only if nothing is booked yet."""
    try:
        return next(ways, None)
    except GaveUp:
        if not booked:
            raise
        return None


def _wrapped_around(component: Component, balances: Sequence[Balance], most: int, providers: Iterable[int]) -> Runs:
    """Returns the most claims of interchangeable slots, by McNaughton's wrap-around rule.

    The providers' pieces are laid end to end in one row per slot, and each column is a claim.
    """
    slots, shares, pieces = len(component.compiled.slots), {}, 0
    for position in providers:
        total, per_claim = shares[position] = component.share(position, balances)
        if (pieces := pieces + min(total, per_claim * most)) >= slots * most:
            break
    else:
        if not (most := most_claims(list(shares.values()), slots)):
            return []
    positions = list(shares)
    ends = list(itertools.accumulate(min(total, per_claim * most) for total, per_claim in shares.values()))
    cuts = sorted({0, most, *(end % most for end in ends if end < slots * most)})
    return [
        (component.way(tuple([positions[bisect_right(ends, row * most + start)] for row in range(slots)])), end - start)
        for start, end in itertools.pairwise(cuts)
    ]


def _least_pressing_first(component: Component, balances: Sequence[Balance], most: int) -> Runs:
    """Takes the way that uses the smallest share of what is left, half as often as it fits, and looks again."""
    runs: Runs = []
    ways = component.all_ways
    while most:
        if ways is None:
            way = _next_way(component.ways_in_order(balances, lambda: _roomiest_first(component, balances)), runs)
        else:
            way, ways = _least_pressing(ways, balances, component.pooled_indexes)
        if way is None:
            break
        times = way.times(balances, 2 * most)
        times = min(times, most) if ways and len(ways) == 1 else -(-times // 2)
        way.book(balances, times)
        runs.append((way, times))
        most -= times
    return runs


def _least_pressing(
    ways: list[Way], balances: Sequence[Balance], pooled: frozenset[int]
) -> tuple[Way | None, list[Way]]:
    """Returns the way that uses the smallest share of what is left, and all the ways that still fit.

    What is left of a pool serves other hosts, so it weighs more than any of the host's own stocks.
    """
    best, least, fitting = None, 0.0, []
    for way in ways:
        pressure = 0.0
        for index, amount in way.needs:
            balance = balances[index]
            if amount > balance.free or amount > balance.stock.max_unit:
                break
            pressure += amount / balance.free + (len(balances) if index in pooled else 0)
        else:
            fitting.append(way)
            if best is None or pressure < least:
                best, least = way, pressure
    return best, fitting


def _roomiest_first(component: Component, balances: Sequence[Balance]) -> list[int]:
    host_class, pieces = component.host_class, dict.fromkeys(component.providers, float("inf"))
    for (at, _), steps, balance in zip(host_class.stocks, host_class.steps, balances, strict=True):
        pieces[at] = min(pieces[at], balance.free / steps[-1])
    return sorted(pieces, key=lambda at: (at in host_class.sharing, -pieces[at]))
