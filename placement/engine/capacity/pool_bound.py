"""Finds which hosts compete for pools, and how many claims they can take together at most."""

import functools
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence

from placement.engine.capacity.own_room import Packing
from placement.engine.capacity.upper_bound import Bound, demands_of, lowest
from placement.engine.components.joining import joined
from placement.engine.search.host_class import HostClass
from placement.engine.state.overlay import Overlay
from placement.model.query import Query

_Units = Mapping[str, Mapping[int, int]]
"""The free units of pools, by resource class and provider id. `Demand` gives the size of a unit."""


class PoolBound:
    """Computes an upper bound on the claims of hosts that share pools."""

    def __init__(self, query: Query, overlay: Overlay) -> None:
        self._demands, self._stock = demands_of(query), overlay.stock
        self._units = functools.cache(self._units_in_reach)
        self._totals = functools.cache(lambda host_class: _totals([self._units(host_class)]))

    def competing(self, packings: Iterable[Packing]) -> list[list[Packing]]:
        """Groups the hosts that compete for the same pools. Hosts that reach no pool form one group."""
        by_class = _by_class(packings)
        if len(by_class) < 2:
            return list(by_class.values())
        links: list[list[Hashable]] = []
        for host_class in by_class:
            stocks = [(name, pool) for name, pools in self._units(host_class).items() for pool in pools]
            links.append([host_class, *stocks] if stocks else [host_class, "no pool"])
        linked, found = joined(links), defaultdict[int, list[Packing]](list)
        for host_class, some in by_class.items():
            found[id(linked[host_class])] += some
        return list(found.values())

    def __call__(self, competitors: Sequence[Packing]) -> Bound:
        """Returns the most claims that these hosts can take. Its `resource` is empty unless pools run out first."""
        by_class = _by_class(competitors)
        bounds = {
            host_class: self._lowered(sum(one.bound.claims for one in some), some, self._totals(host_class))
            for host_class, some in by_class.items()
        }
        largest = bounds[max(by_class, key=lambda host_class: len(by_class[host_class]))]
        if len(bounds) == 1:
            return largest
        claims = sum(bound.claims for bound in bounds.values())
        together = self._lowered(claims, competitors, _totals(map(self._units, by_class)))
        return Bound(together.claims, together.resource or largest.resource)

    def _lowered(self, claims: int, packings: Sequence[Packing], pooled: Mapping[str, int]) -> Bound:
        bounds = [Bound(claims, "")]
        for name, units in pooled.items():
            units += sum(self._own_units(packing, name) for packing in packings)
            bounds.append(Bound(units // self._demands[name].units, name))
        return lowest(bounds)

    def _own_units(self, packing: Packing, name: str) -> int:
        """Returns how many units of a resource class a host could use without any pool."""
        unit, units = self._demands[name]
        host_class, providers = packing.host.host_class, packing.host.tree.providers
        own = [
            at for at, one in host_class.stocks[: host_class.own_stocks] if one == name and at not in host_class.sharing
        ]
        return min(packing.bound.claims * units, sum([self._stock(providers[at], name).free // unit for at in own]))

    def _units_in_reach(self, host_class: HostClass) -> _Units:
        found: defaultdict[str, dict[int, int]] = defaultdict(dict)
        for at, name in host_class.stocks:
            if at in host_class.sharing:
                pool = host_class.provider(host_class.anchor, at)
                found[name][pool.id] = self._stock(pool, name).free // self._demands[name].unit
        return found


def _by_class(packings: Iterable[Packing]) -> dict[HostClass, list[Packing]]:
    found = defaultdict(list)
    for packing in packings:
        found[packing.host.host_class].append(packing)
    return found


def _totals(reaches: Iterable[_Units]) -> dict[str, int]:
    """Returns the free units of each resource class. Each pool counts once."""
    pools: defaultdict[str, dict[int, int]] = defaultdict(dict)
    for reach in reaches:
        for name, units in reach.items():
            pools[name].update(units)
    return {name: sum(pools[name].values()) for name in sorted(pools)}
