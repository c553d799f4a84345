"""Bounds the claims of anchors that draw on the same pools, and divides the pools between them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import networkx

from placement.engine.ledger import Site, StockKey
from placement.engine.packing import Ways
from placement.engine.upper_bound import Bound, Demand, lowest


@dataclass(eq=False, slots=True)
class Host:
    """An anchor that may have room."""

    site: Site
    ways: Ways
    limit: Bound
    """If it had its pools to itself."""
    fits: int = 0


@dataclass(eq=False)
class Circle:
    """Hosts that can use exactly the same pools."""

    hosts: list[Host]
    free: Mapping[StockKey, int]
    quotas: dict[StockKey, int] = field(default_factory=dict)
    """Its share of each pool that other circles use too."""


class Cluster(NamedTuple):
    """Circles that are joined by pools."""

    circles: Sequence[Circle]
    at_most: int
    scarce_pool: str | None
    """The class of the pools that run out before the hosts do."""


def clusters(hosts: Iterable[Host], demands: Mapping[str, Demand]) -> Iterator[Cluster]:
    by_pools: defaultdict[frozenset[StockKey], list[Host]] = defaultdict(list)
    for host in hosts:
        by_pools[frozenset([host.site.keys[index] for index in host.ways.shared])].append(host)
    joined: networkx.utils.UnionFind[StockKey] = networkx.utils.UnionFind()
    for keys in by_pools:
        joined.union(*keys)
    by_leader: defaultdict[StockKey | None, list[Circle]] = defaultdict(list)
    for keys, some in by_pools.items():
        site = some[0].site
        free = {site.keys[index]: site.stocks[index].free for index in some[0].ways.shared}
        by_leader[joined[min(keys)] if keys else None].append(Circle(some, free))
    return (_cluster(circles, demands) for circles in by_leader.values())


def _cluster(circles: Sequence[Circle], demands: Mapping[str, Demand]) -> Cluster:
    names = sorted({name for circle in circles for _, name in circle.free})
    own = {(circle, name): _own_grains(circle, name, demands[name]) for circle in circles for name in names}
    most: dict[Circle, Bound] = {}
    for circle in circles:
        limits = [Bound(sum(host.limit.claims for host in circle.hosts), "")]
        for name in names:
            grain, grains = demands[name]
            pooled = sum(free // grain for key, free in circle.free.items() if key[1] == name)
            limits.append(Bound((own[circle, name] + pooled) // grains, name))
        most[circle] = lowest(limits)
    largest = max(circles, key=lambda circle: len(circle.hosts))
    limits = [Bound(sum(limit.claims for limit in most.values()), most[largest].resource)]
    for name in names if len(circles) > 1 else ():
        grain, grains = demands[name]
        lacking = {circle: max(0, limit.claims * grains - own[circle, name]) for circle, limit in most.items()}
        unserved = sum(lacking.values()) - _divide(lacking, name, grain)
        limits.append(Bound((limits[0].claims * grains - unserved) // grains, name))
    claims, resource = lowest(limits)
    return Cluster(circles, claims, resource or None)


def _own_grains(circle: Circle, name: str, demand: Demand) -> int:
    """What the hosts could use of a class without any pool."""
    grain, grains = demand
    return sum(
        min(limit.claims * grains, sum([site.stocks[at].free // grain for at in own if site.keys[at][1] == name]))
        for host in circle.hosts
        for site, own, limit in [(host.site, host.ways.own, host.limit)]
    )


def _divide(lacking: Mapping[Circle, int], name: str, grain: int) -> int:
    """Gives the circles as many grains as the pools of a class can, as quotas, and returns their number."""
    network: networkx.DiGraph[object] = networkx.DiGraph()
    for circle, grains in lacking.items():
        network.add_edge("circles", circle, capacity=grains)
        for key, free in circle.free.items():
            if key[1] == name:
                network.add_edge(circle, key, capacity=grains)
                network.add_edge(key, "pools", capacity=free // grain)
    numbered = networkx.convert_node_labels_to_integers(network)  # so that the division is the same every time
    number = {node: at for at, node in enumerate(network)}
    carried, flows = networkx.maximum_flow(numbered, number["circles"], number["pools"])
    for circle in lacking:
        circle.quotas |= {key: flows[number[circle]][number[key]] * grain for key in circle.free if key[1] == name}
    return int(carried)
