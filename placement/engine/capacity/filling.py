"""Places claims of one query on an overlay: filter, score, choose, book.

`place` takes them one by one, each where the score wants it. `fill` takes as many as can be found, wherever. When the
first falls short it chooses among the claims of the second, so whatever `fill` counts, `place` can place.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from placement.engine.budget import Budget, GaveUp
from placement.engine.capacity.hosts import Booking, DomainOf, Host, filter_hosts
from placement.engine.capacity.own_room import OwnRoom, Packing
from placement.engine.capacity.pool_bound import PoolBound
from placement.engine.capacity.pool_room import divide_exactly, divide_greedily
from placement.engine.capacity.upper_bound import Bound, SumBound
from placement.engine.constraints.constraint import Rule, most_on
from placement.engine.scheduler.assigning import Chooser
from placement.engine.scheduler.ranking import Turns
from placement.engine.scoring.load import Load
from placement.engine.scoring.score import Score
from placement.engine.search.search import Search
from placement.engine.state.overlay import Overlay
from placement.model.query import Query
from placement.model.tree import Tree

_WORK_PER_CLAIM = 500


class Placed(NamedTuple):
    bookings: list[Booking]
    """In the order chosen. Fewer than were asked for if no more were found."""
    overlay: Overlay
    """A fork that has them booked."""


class Filling(NamedTuple):
    rivals: list[tuple[list[Packing], Bound]]
    """Hosts that compete for pools, with what they take, and a bound on what they could."""

    @property
    def packings(self) -> list[Packing]:
        return [packing for packings, _ in self.rivals for packing in packings]


class Placer:
    """It never changes the overlay that it is given."""

    def __init__(
        self,
        query: Query,
        overlay: Overlay,
        budget: Budget,
        *,
        among: Sequence[Tree] | None = None,
        one_host_per_pool_in: DomainOf | None = None,
    ) -> None:
        """`among` are the trees of the snapshot that may be hosts, if not all.

        With `one_host_per_pool_in`, a request that a pool alone serves has that pool as its host.
        """
        self._among = overlay.snapshot.trees if among is None else among
        self._overlay, self._budget, self._one_host_per_pool_in = overlay, budget, one_host_per_pool_in
        trees = list(map(overlay.tree, self._among))
        budget.earn_for(trees)
        self.search = Search(query, overlay.pools, budget)
        self.hosts, self.undecided = filter_hosts(self.search, trees, one_host_per_pool_in)
        """Those that have room for one claim, and the anchors on which the search gave up."""
        self.sum_bound = SumBound(query)
        self.pool_bound = PoolBound(query, overlay)

    def place(self, count: int, score: Score, rules: Sequence[Rule], present: Mapping[int, int]) -> Placed:
        """`present` counts, by root id, the members that these claims join."""
        best = self.place_greedily(count, score, rules, present)
        if len(best.bookings) == count or not (best.bookings or self._budget.exhausted):
            return best
        # With a budget of its own it finds just what `fill` does, whatever the first attempt has spent.
        budget, query = Budget(self._budget.size), self.search.compiled.query
        afresh = Placer(
            query, self._overlay, budget, among=self._among, one_host_per_pool_in=self._one_host_per_pool_in
        )
        for packings in afresh._fillings(count, rules):
            if _claims(packings) <= len(best.bookings):
                continue
            overlay = self._overlay.fork()
            again = self._in_turns(count, score, rules, present, overlay, _booking_from(packings, overlay))
            best = max(best, again, key=lambda placement: len(placement.bookings))
            if len(best.bookings) == count:
                break
        self._budget.exhausted |= budget.exhausted
        return best

    def place_greedily(self, count: int, score: Score, rules: Sequence[Rule], present: Mapping[int, int]) -> Placed:
        self._budget.earn(_WORK_PER_CLAIM * count)
        overlay = self._overlay.fork()
        return self._in_turns(count, score, rules, present, overlay, Chooser(overlay, score))

    def fill(self) -> Filling:
        return self._divided(self._packed_alone(()))

    def _in_turns(
        self,
        count: int,
        score: Score,
        rules: Sequence[Rule],
        present: Mapping[int, int],
        overlay: Overlay,
        choose: Callable[[Load], Booking | None],
    ) -> Placed:
        def book(load: Load) -> Booking | None:
            try:
                return choose(load)
            except GaveUp:
                return None

        loads = [Load(host, overlay, present.get(host.tree.root_id, 0)) for host, _ in self._allowed(rules)]
        return Placed(list(itertools.islice(Turns(loads, score, rules).bookings(book), count)), overlay)

    def _fillings(self, count: int, rules: Sequence[Rule]) -> Iterator[Sequence[Packing]]:
        """First as many claims as fit. If the pools then went to the wrong domains, a division that heeds the rules."""
        alone = self._packed_alone(rules)
        filling = self._divided(alone)
        yield filling.packings
        spanning = [rule for rule in rules if rule.spans_hosts]
        contested = any(component.pooled for packing in alone for component in packing.host.components)
        worthwhile = spanning and contested and sum(bound.claims for _, bound in filling.rivals) >= count
        if worthwhile and (divided := divide_exactly(alone, self._overlay, self._budget, spanning, count)):
            yield divided[0]

    def _allowed(self, rules: Sequence[Rule]) -> Iterator[tuple[Host, int | None]]:
        """The hosts that the rules let take a claim, each with the most that they let it take."""
        for host in self.hosts:
            if (most := most_on(host.tree, rules)) != 0:
                yield host, most

    def _packed_alone(self, rules: Sequence[Rule]) -> list[Packing]:
        """Each host as if no pool could run out. All are packed quickly before any is packed thoroughly."""
        own_room, budget = OwnRoom(self._overlay, self._budget), self._budget
        allowed = list(self._allowed(rules))
        packings = [self._packed_quickly(own_room, host) for host, _ in allowed]
        for at, (packing, (_, most)) in enumerate(zip(packings, allowed, strict=True)):
            worth_more = packing.claims < min(packing.bound.claims, most or packing.bound.claims)
            if worth_more and not _is_partial(packing) and budget.remaining >= budget.size // 2:
                with budget.attempt():
                    thorough = own_room.pack(packing.host, thoroughly=True)
                    packing = packings[at] = max(thorough, packing, key=lambda one: one.claims)
            if most is not None and most < packing.bound.claims:
                packings[at] = replace(
                    packing, claims=min(most, packing.claims), bound=packing.bound._replace(claims=most)
                )
        return packings

    def _packed_quickly(self, own_room: OwnRoom, host: Host) -> Packing:
        try:
            packing = own_room.pack(host, thoroughly=False)
        except GaveUp:
            packing = own_room.pack(host.as_first_found(self.search), thoroughly=False)
        return replace(packing, bound=self.sum_bound(host.tree, host.host_class)) if _is_partial(packing) else packing

    def _divided(self, alone: Sequence[Packing]) -> Filling:
        """Gives the hosts their shares of the pools.

        The solver's bound is for the hosts as they were packed, so what their own bounds leave open is added to it.
        """
        filling = Filling([])
        for rivals in self.pool_bound.rivals(alone):
            bound, packings = self.pool_bound(rivals), divide_greedily(rivals, self._overlay)
            claims, own_gap = _claims(packings), sum(one.bound.claims - one.claims for one in rivals)
            falls_short = claims < min(bound.claims, _claims(rivals))
            divided = divide_exactly(rivals, self._overlay, self._budget) if falls_short else None
            if divided and _claims(divided[0]) >= claims:
                packings = divided[0]
                if not self.search.compiled.splits:  # of which the solver has seen only some divisions
                    bound = bound._replace(claims=min(bound.claims, divided[1] + own_gap))
            filling.rivals.append((packings, bound))
        return filling


def _is_partial(packing: Packing) -> bool:
    return packing.host.components[0].partial


def _claims(packings: Iterable[Packing]) -> int:
    return sum([packing.claims for packing in packings])


def _booking_from(packings: Iterable[Packing], overlay: Overlay) -> Callable[[Load], Booking | None]:
    """Books on a host the next of the claims that it was packed with."""

    def book_each(packing: Packing) -> Iterator[Booking]:
        for booking, times in packing.bookings():
            for _ in range(times):
                overlay.book(booking.takes)
                yield booking

    left = {packing.host.tree: book_each(packing) for packing in packings}
    return lambda load: next(left[load.host.tree], None) if load.host.tree in left else None
