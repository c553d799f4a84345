"""Fills hosts with as many claims of one query as can be found, whatever the strategy.

Capacity counts these claims. The scheduler chooses among them when its own order falls short, so it can place whatever
capacity counts.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from placement.engine.budget import Budget, GaveUp
from placement.engine.capacity.hosts import DomainOf, Host, filter_hosts
from placement.engine.capacity.own_room import OwnRoom, Packing
from placement.engine.capacity.pool_bound import PoolBound
from placement.engine.capacity.pool_room import divide_exactly, divide_greedily
from placement.engine.capacity.upper_bound import Bound, SumBound
from placement.engine.constraints.constraint import Constraint
from placement.engine.search.search import Search
from placement.engine.state.overlay import Overlay
from placement.model.query import Query
from placement.model.tree import Tree


class Filling(NamedTuple):
    competing: list[tuple[list[Packing], Bound]]
    """The sets of hosts that compete for pools, each with the claims that it takes and an upper bound on them."""

    @property
    def packings(self) -> list[Packing]:
        return [packing for packings, _ in self.competing for packing in packings]


class Filler:
    """Packs the hosts of an overlay, and leaves the overlay as it is."""

    def __init__(
        self,
        query: Query,
        overlay: Overlay,
        budget: Budget,
        among: Sequence[Tree] | None = None,
        one_host_per_pool_in: DomainOf | None = None,
    ) -> None:
        """Finds the hosts that have room, in the whole snapshot or only `among` these trees.

        With `one_host_per_pool_in`, a request that a pool alone serves has that pool as its host.
        """
        self._overlay, self._budget = overlay, budget
        trees = list(map(overlay.tree, overlay.snapshot.trees if among is None else among))
        budget.earn_for(trees)
        self.search = Search(query, overlay.pools, budget)
        self.hosts, self.undecided = filter_hosts(self.search, trees, one_host_per_pool_in)
        """The hosts that have room for one claim, and the trees on which the search gave up."""
        self.sum_bound = SumBound(query)
        self.pool_bound = PoolBound(query, overlay)

    def fill(self) -> Filling:
        """Packs every host, and divides the pools between the hosts."""
        return self._divided(self._packed_alone(()))

    def fillings(self, count: int, constraints: Sequence[Constraint]) -> Iterator[Sequence[Packing]]:
        """Yields packings in which to look for `count` claims that meet the constraints.

        The first has as many claims as fit. It may give the pools to the wrong domains, so a second one divides them
        under the constraints.
        """
        alone = self._packed_alone(constraints)
        filling = self._divided(alone)
        yield filling.packings
        contested = any(component.pooled for packing in alone for component in packing.host.components)
        may_suffice = sum(bound.claims for _, bound in filling.competing) >= count
        # `_packed_alone` has applied the limits on single hosts.
        wider = [one for one in constraints if not one.is_per_host]
        if not (wider and contested and may_suffice):
            return
        if divided := divide_exactly(alone, self._overlay, self._budget, wider, count):
            yield divided[0]

    def _allowed(self, constraints: Sequence[Constraint]) -> Iterator[tuple[Host, int | None]]:
        """Yields the hosts that the constraints let take a claim, each with the most that it may take."""
        for host in self.hosts:
            if (most := min([one.room(host.tree) for one in constraints], default=None)) != 0:
                yield host, most

    def _packed_alone(self, constraints: Sequence[Constraint]) -> list[Packing]:
        """Packs each host as if no pool could run out. All are packed quickly before any is packed thoroughly."""
        own_room, budget = OwnRoom(self._overlay, self._budget), self._budget
        allowed = list(self._allowed(constraints))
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
        for competitors in self.pool_bound.competing(alone):
            bound, packings = self.pool_bound(competitors), divide_greedily(competitors, self._overlay)
            claims, own_gap = _claims(packings), sum(one.bound.claims - one.claims for one in competitors)
            falls_short = claims < min(bound.claims, _claims(competitors))
            divided = divide_exactly(competitors, self._overlay, self._budget) if falls_short else None
            if divided and _claims(divided[0]) >= claims:
                packings = divided[0]
                if not self.search.compiled.splits:  # of which the solver has seen only some divisions
                    bound = bound._replace(claims=min(bound.claims, divided[1] + own_gap))
            filling.competing.append((packings, bound))
        return filling


def _is_partial(packing: Packing) -> bool:
    return packing.host.components[0].partial


def _claims(packings: Iterable[Packing]) -> int:
    return sum([packing.claims for packing in packings])
