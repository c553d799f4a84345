"""Which hosts compete for pools, and how many claims they can take together at most."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from placement.engine.capacity.own_room import Packing
from placement.engine.capacity.upper_bound import Bound, demands_of, lowest
from placement.engine.search.host_class import HostClass
from placement.engine.state.overlay import Overlay
from placement.model.query import Query

_Grains = Mapping[str, Mapping[int, int]]
"""What pools have free, by class and provider id."""


class PoolBound:
    def __init__(self, query: Query, overlay: Overlay) -> None:
        self._demands, self._stock = demands_of(query), overlay.stock
        self._grains = functools.cache(self._grains_in_reach)
        self._totals = functools.cache(lambda host_class: _totals([self._grains(host_class)]))

    def rivals(self, packings: Iterable[Packing]) -> list[list[Packing]]:
        """Hosts that are joined by pools. Those that reach none come as one list."""
        by_class = _by_class(packings)
        if len(by_class) < 2:
            return list(by_class.values())
        import networkx

        joined: networkx.utils.UnionFind[object] = networkx.utils.UnionFind()
        for host_class in by_class:
            stocks = [(name, pool) for name, pools in self._grains(host_class).items() for pool in pools]
            joined.union(host_class, *stocks, *[None] * (not stocks))
        found: defaultdict[object, list[Packing]] = defaultdict(list)
        for host_class, some in by_class.items():
            found[joined[host_class]] += some
        return list(found.values())

    def __call__(self, rivals: Sequence[Packing]) -> Bound:
        """Its resource is empty unless pools run out before the hosts do."""
        by_class = _by_class(rivals)
        bounds = {
            host_class: self._lowered(sum(one.bound.claims for one in some), some, self._totals(host_class))
            for host_class, some in by_class.items()
        }
        largest = bounds[max(by_class, key=lambda host_class: len(by_class[host_class]))]
        if len(bounds) == 1:
            return largest
        claims = sum(bound.claims for bound in bounds.values())
        together = self._lowered(claims, rivals, _totals(map(self._grains, by_class)))
        return Bound(together.claims, together.resource or largest.resource)

    def _lowered(self, claims: int, packings: Sequence[Packing], pooled: Mapping[str, int]) -> Bound:
        bounds = [Bound(claims, "")]
        for name, grains in pooled.items():
            grains += sum(self._own_grains(packing, name) for packing in packings)
            bounds.append(Bound(grains // self._demands[name].grains, name))
        return lowest(bounds)

    def _own_grains(self, packing: Packing, name: str) -> int:
        """What a host could use of a class without any pool."""
        grain, grains = self._demands[name]
        host_class, providers = packing.host.host_class, packing.host.tree.providers
        own = [
            at for at, one in host_class.stocks[: host_class.own_stocks] if one == name and at not in host_class.sharing
        ]
        return min(packing.bound.claims * grains, sum([self._stock(providers[at], name).free // grain for at in own]))

    def _grains_in_reach(self, host_class: HostClass) -> _Grains:
        found: defaultdict[str, dict[int, int]] = defaultdict(dict)
        for at, name in host_class.stocks:
            if at in host_class.sharing:
                pool = host_class.provider(host_class.anchor, at)
                found[name][pool.id] = self._stock(pool, name).free // self._demands[name].grain
        return found


def _by_class(packings: Iterable[Packing]) -> dict[HostClass, list[Packing]]:
    found = defaultdict(list)
    for packing in packings:
        found[packing.host.host_class].append(packing)
    return found


def _totals(reaches: Iterable[_Grains]) -> dict[str, int]:
    """Each pool counts once."""
    pools: defaultdict[str, dict[int, int]] = defaultdict(dict)
    for reach in reaches:
        for name, grains in reach.items():
            pools[name].update(grains)
    return {name: sum(pools[name].values()) for name in sorted(pools)}
