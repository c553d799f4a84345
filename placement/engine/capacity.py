"""How many more claims of one query fit: a number that can be claimed, and a number that cannot be exceeded."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from placement.engine.budget import Budget
from placement.engine.effort import Effort
from placement.engine.ledger import Ledger, Site, StockKey
from placement.engine.packing import Packer
from placement.engine.search.host_class import HostClass, Levels
from placement.engine.search.problem import Assignment
from placement.engine.search.search import Search
from placement.engine.sharing import Cluster, Host, clusters
from placement.engine.upper_bound import UpperBound
from placement.model.inventory import MAX_CAPACITY
from placement.model.query import Query
from placement.model.tree import Pool, Tree

Booking = tuple[Site, Assignment, int]
"""An assignment, and how many times it is claimed."""


class Count(NamedTuple):
    fits: int
    at_most: int


class Capacity(NamedTuple):
    total: Count
    limiting_resource: str | None
    by: Mapping[str, Count]
    bookings: Sequence[Booking]
    """The claims that `fits` counts."""
    truncated: bool


def capacity(
    query: Query,
    trees: Iterable[Tree],
    pools: Sequence[Pool],
    budget: Budget,
    value_of: Callable[[Tree], str] | None = None,
) -> Capacity:
    """With `value_of`, the count is also broken down by each anchor's value."""
    trees = list(trees)
    search = Search(query, pools, budget)
    ledger, packer = Ledger(search), Packer(search, Effort(budget, trees))
    hosts = list(_hosts(ledger, packer, trees))
    joined = list(clusters(hosts, packer.demands))
    bookings = [booking for cluster in joined for booking in _fill(ledger, packer, cluster)]

    by: dict[str, Count] = {}
    if value_of:
        by_value: defaultdict[str, list[Host]] = defaultdict(list, {value_of(tree): [] for tree in trees})
        for host in hosts:
            by_value[value_of(host.site.anchor)].append(host)
        by = {value: _count(some, clusters(some, packer.demands)) for value, some in sorted(by_value.items())}
    scarce = Counter(_scarce_classes(joined) if hosts else _exhausted_classes(ledger, trees))
    limiting = scarce.most_common(1)[0][0] if scarce else None
    return Capacity(_count(hosts, joined), limiting, by, bookings, budget.exhausted)


def _hosts(ledger: Ledger, packer: Packer, trees: Iterable[Tree]) -> Iterator[Host]:
    """An anchor on which the search gave up still counts towards the upper bound."""
    search = ledger.search
    for tree in trees:
        host_class = search.host_class(tree)
        solutions = search.solutions(host_class, host_class.own_rooms(tree.rooms))
        if solutions.first or solutions.distinct.gave_up:
            site = ledger.site(tree, host_class)
            ways = packer.ways(site, solutions)
            yield Host(site, ways, packer.limit(site, ways))


def _fill(ledger: Ledger, packer: Packer, cluster: Cluster) -> Iterator[Booking]:
    """Each circle keeps to its quotas at first, so that none takes what only another could not do without."""
    for circle in cluster.circles:
        for host in circle.hosts:
            yield from _book(ledger, packer, host, circle.quotas)
    hosts = [host for circle in cluster.circles for host in circle.hosts]
    if len(cluster.circles) > 1 and sum(host.fits for host in hosts) < cluster.at_most:
        for host in hosts:
            yield from _book(ledger, packer, host, {})


def _book(ledger: Ledger, packer: Packer, host: Host, quotas: dict[StockKey, int]) -> Iterator[Booking]:
    site = host.site
    stocks = ledger.stocks(site)
    for index in host.ways.shared if quotas else ():
        stock = stocks[index]
        stocks[index] = stock._replace(capacity=stock.used + min(stock.free, quotas[site.keys[index]]))
    for assignment, times in packer.pack(site._replace(stocks=stocks), host.ways, host.limit.claims - host.fits):
        ledger.book(site, assignment, times)
        host.fits += times
        for index, amount in ledger.needs(site.host_class, assignment).items() if quotas else ():
            if site.keys[index] in quotas:
                quotas[site.keys[index]] -= amount * times
        yield site, assignment, times


def _count(hosts: Iterable[Host], joined: Iterable[Cluster]) -> Count:
    return Count(sum(host.fits for host in hosts), sum(cluster.at_most for cluster in joined))


def _scarce_classes(joined: Iterable[Cluster]) -> Iterator[str]:
    """For each anchor that has room, the class that ends it."""
    for cluster in joined:
        for circle in cluster.circles:
            yield from (cluster.scarce_pool or host.limit.resource for host in circle.hosts)


def _exhausted_classes(ledger: Ledger, trees: Iterable[Tree]) -> Iterator[str]:
    """For each anchor that lacks nothing but room, the classes that it is shortest of."""
    search = ledger.search
    short: dict[tuple[HostClass, Levels], list[str]] = {}
    for tree in trees:
        host_class = search.host_class(tree)
        key = host_class, host_class.levels(host_class.own_rooms(tree.rooms))
        if key not in short:
            boundless = [MAX_CAPACITY] * len(host_class.stocks)
            ceiling = UpperBound(host_class, host_class.problem(host_class.levels(boundless)))
            possible = search.solutions(host_class, boundless).first
            short[key] = ceiling.scarcest(ledger.site(tree, host_class).stocks) if possible else []
        yield from short[key]
