"""Fills one anchor with as many claims as can be found."""

import contextlib
import itertools
from bisect import bisect_left
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from placement.engine.budget import GaveUp
from placement.engine.effort import Effort
from placement.engine.ledger import Ledger, Site
from placement.engine.search.host_class import HostClass
from placement.engine.search.problem import Assignment
from placement.engine.search.search import Search
from placement.engine.search.solutions import Solutions
from placement.engine.upper_bound import Bound, UpperBound, demands_of, lowest

_ALTERNATIVES = 16
"""How many of an anchor's solutions are looked at."""

_BOUND_COST = 4
"""Units of effort for each kind and stock that a ceiling looks at."""

Packing = Sequence[tuple[Assignment, int]]
"""Assignments, each with how many times it is claimed."""


class Ways(NamedTuple):
    """What holds for all anchors of one host class that have the same solutions."""

    ceiling: UpperBound
    only: Assignment | None
    """The solution, when there is no other."""
    own: Sequence[int]
    shared: Sequence[int]
    """The stocks that some solution may use, as indexes into the host class's: an anchor's own, and pools'."""


class Packer:
    """Works on sites as they are given, and books nothing outside itself."""

    def __init__(self, search: Search, effort: Effort) -> None:
        self._search, self._effort = search, effort
        self._scratch = Ledger(search)
        self.demands = demands_of(search.compiled)
        self._ways: dict[tuple[HostClass, Solutions], Ways] = {}
        self._limits: dict[Hashable, Bound] = {}
        self._packings: dict[Hashable, Packing] = {}

    def ways(self, site: Site, solutions: Solutions) -> Ways:
        host_class = site.host_class
        if (ways := self._ways.get((host_class, solutions))) is None:
            # Beyond the second, solutions are listed only to learn which pools matter.
            wanted = _ALTERNATIVES if host_class.sharing else 2
            few = list(itertools.islice(solutions.distinct, wanted))
            complete = len(few) < wanted and not solutions.distinct.gave_up
            needs = [self._scratch.needs(host_class, assignment) for assignment in few]
            usable = sorted(set[int]().union(*needs)) if complete else range(len(host_class.stocks))
            ways = self._ways[host_class, solutions] = Ways(
                UpperBound(host_class, host_class.problem(host_class.levels([stock.room for stock in site.stocks]))),
                few[0] if complete and len(needs) == 1 else None,
                [index for index in usable if host_class.stocks[index][0] not in host_class.sharing],
                [index for index in usable if host_class.stocks[index][0] in host_class.sharing],
            )
        return ways

    def limit(self, site: Site, ways: Ways) -> Bound:
        if ways.only:
            needs = self._scratch.needs(site.host_class, ways.only).items()
            return lowest([Bound(site.stocks[index].free // amount, site.keys[index][1]) for index, amount in needs])
        key = self._likeness(site, None)
        if key not in self._limits:
            self._limits[key] = ways.ceiling(site.stocks)
        return self._limits[key]

    def pack(self, site: Site, ways: Ways, most: int) -> Packing:
        """`most` is the site's limit, less the claims that it has been given."""
        if ways.only:
            times = self.limit(site, ways).claims if ways.shared else most
            return [(ways.only, times)] if times else []
        key = self._likeness(site, most)
        if key not in self._packings:
            packing = self._greedily(site, most)
            if packing and claims_in(packing) < most:
                with contextlib.suppress(GaveUp):
                    packing = max(packing, self._evenly(site, ways.ceiling, claims_in(packing)), key=claims_in)
            self._packings[key] = packing
        return self._packings[key]

    def _likeness(self, site: Site, most: int | None) -> Hashable:
        """Equal for sites that differ only in room that `most` claims could not use."""
        key: list[Hashable] = [site.host_class, most]
        for (_, name), stock in zip(site.keys, site.stocks, strict=True):
            grain, grains = self.demands[name]
            free = stock.free // grain
            key += free if most is None else min(free, most * grains), min(stock.max_unit // grain, grains)
        return tuple(key)

    def _greedily(self, site: Site, most: int) -> Packing:
        """Repeats the first solution until it no longer fits, and then the next. Each round empties a stock."""
        ledger = self._scratch
        ledger.booked.clear()
        packing: list[tuple[Assignment, int]] = []
        with contextlib.suppress(GaveUp):
            while most > 0 and (assignment := (solutions := ledger.solutions(site)).first):
                times = ledger.times(site, assignment)
                ledger.book(site, assignment, times)
                packing.append((assignment, times))
                most -= times
                self._effort.solved(site.host_class, solutions)
        return packing

    def _evenly(self, site: Site, ceiling: UpperBound, to_beat: int) -> Packing:
        """Takes from the emptiest providers, for as long as each claim lowers the ceiling by no more than itself."""
        ledger = self._scratch
        ledger.booked.clear()
        packing: list[tuple[Assignment, int]] = []
        while (most := ceiling(ledger.stocks(site)).claims) > max(to_beat, 0):
            if (step := self._step(site, ceiling, most)) is None:
                break
            ledger.book(site, *step)
            packing.append(step)
            to_beat -= step[1]
        return packing

    def _step(self, site: Site, ceiling: UpperBound, most: int) -> tuple[Assignment, int] | None:
        ledger, host_class = self._scratch, site.host_class

        def wastes(assignment: Assignment, times: int) -> bool:
            self._effort.spend(_BOUND_COST * (len(host_class.compiled.kinds) + len(host_class.stocks)))
            ledger.book(site, assignment, times)
            left = ceiling(ledger.stocks(site)).claims
            ledger.unbook(site, assignment, times)
            return left + times < most

        stocks = ledger.stocks(site)
        shares: dict[int, list[float]] = {at: [] for at in range(host_class.size)}
        for (at, name), stock in zip(host_class.stocks, stocks, strict=True):
            shares[at].append(stock.free / self.demands[name].grain / self.demands[name].grains)
        # Pools come last, since what is left of them serves other anchors.
        preference = sorted(shares, key=lambda at: (at in host_class.sharing, -min(shares[at], default=0)))
        solver = self._search.solver(
            host_class.problem(host_class.levels([stock.room for stock in stocks])), preference
        )
        first = None
        for assignment in itertools.islice(solver, _ALTERNATIVES):
            self._effort.descend(host_class)
            first = first or assignment
            if not wastes(assignment, 1):
                counts = range(2, min(ledger.times(site, assignment), most) + 1)
                return assignment, 1 + bisect_left(counts, True, key=lambda times: wastes(assignment, times))
        return None if first is None else (first, max(1, ledger.times(site, first) // 4))


def claims_in(packing: Packing) -> int:
    return sum([times for _, times in packing])
