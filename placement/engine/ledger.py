"""Claims booked in memory on top of one snapshot, so that they count against each other's room."""

from collections.abc import Sequence
from typing import NamedTuple

from placement.engine.budget import GaveUp
from placement.engine.search.host_class import HostClass
from placement.engine.search.problem import Assignment
from placement.engine.search.search import Search
from placement.engine.search.solutions import Solutions
from placement.model.inventory import Stock
from placement.model.tree import Provider, Tree

StockKey = tuple[str, str]
"""Provider UUID and class. A pool has one key, whichever anchor reaches it and also in its own tree."""


class Site(NamedTuple):
    """An anchor with all that it reaches."""

    anchor: Tree
    host_class: HostClass
    reach: Sequence[Provider]
    """By position, as in an assignment."""
    keys: Sequence[StockKey]
    """Follows `host_class.stocks`."""
    stocks: Sequence[Stock]
    """Follows `host_class.stocks`, as the snapshot has them."""


class Ledger:
    """What has been booked of one search's query. The trees themselves never change."""

    def __init__(self, search: Search) -> None:
        self.search = search
        self.booked: dict[StockKey, int] = {}
        self._needs: dict[tuple[HostClass, Assignment], dict[int, int]] = {}

    def site(self, anchor: Tree, host_class: HostClass | None = None) -> Site:
        host_class = host_class or self.search.host_class(anchor)
        reach = anchor.providers + tuple([pool.provider for pool in host_class.pools])
        keys = [(reach[at].uuid, name) for at, name in host_class.stocks]
        return Site(anchor, host_class, reach, keys, [reach[at].stocks[name] for at, name in host_class.stocks])

    def stocks(self, site: Site) -> list[Stock]:
        """The site's stocks with the bookings counted as usage."""
        return list(map(self._with_bookings, site.keys, site.stocks))

    def solutions(self, site: Site) -> Solutions:
        """The ways in which one more claim fits."""
        return self.search.solutions(site.host_class, [stock.room for stock in self.stocks(site)])

    def roomiest(self, site: Site) -> Assignment | None:
        """A way for one more claim that wears the anchor's providers down evenly, and turns to pools last."""
        solutions = self.solutions(site)
        if solutions.distinct.get(1) is None:
            return solutions.first
        host_class, stocks = site.host_class, self.stocks(site)
        pieces: dict[int, int] = {}
        for (at, _), steps, stock in zip(host_class.stocks, host_class.steps, stocks, strict=True):
            pieces[at] = min(pieces.get(at, stock.free), stock.free // steps[0])
        order = sorted(range(host_class.size), key=lambda at: (at in host_class.sharing, -pieces.get(at, 0)))
        try:
            return next(
                iter(self.search.solver(host_class.problem(host_class.levels([one.room for one in stocks])), order))
            )
        except GaveUp:
            return solutions.first

    def needs(self, host_class: HostClass, assignment: Assignment) -> dict[int, int]:
        """What one claim takes, by index into `host_class.stocks`."""
        if (needs := self._needs.get((host_class, assignment))) is None:
            needs = self._needs[host_class, assignment] = {
                host_class.stocks.index((at, name)): amount
                for at, amounts in host_class.compiled.allocations(assignment).items()
                for name, amount in amounts.items()
            }
        return needs

    def times(self, site: Site, assignment: Assignment) -> int:
        """How many more claims of this very assignment fit. `max_unit` bounds each claim, not their sum."""
        stocks = self.stocks(site)
        return min(
            stocks[index].free // amount if amount <= stocks[index].room else 0
            for index, amount in self.needs(site.host_class, assignment).items()
        )

    def book(self, site: Site, assignment: Assignment, times: int = 1) -> None:
        for index, amount in self.needs(site.host_class, assignment).items():
            key = site.keys[index]
            self.booked[key] = self.booked.get(key, 0) + amount * times

    def unbook(self, site: Site, assignment: Assignment, times: int = 1) -> None:
        self.book(site, assignment, -times)

    def as_booked(self, tree: Tree) -> Tree:
        """The tree as it would be if the bookings were claimed."""
        if not any((provider.uuid, name) in self.booked for provider in tree.providers for name in provider.stocks):
            return tree
        return Tree(
            [
                provider._replace(
                    stocks={
                        name: self._with_bookings((provider.uuid, name), stock)
                        for name, stock in provider.stocks.items()
                    }
                )
                for provider in tree.providers
            ]
        )

    def _with_bookings(self, key: StockKey, stock: Stock) -> Stock:
        booked = self.booked.get(key)
        return stock._replace(used=stock.used + booked) if booked else stock
