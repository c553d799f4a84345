"""Tries changes of usage on top of a snapshot, which itself never changes.

To book an amount is to count it as used in the overlay. Nothing is written to the database.
"""

from collections import Counter
from collections.abc import Iterable

from placement.model.inventory import Stock
from placement.model.snapshot import Snapshot
from placement.model.tree import Pool, Pools, Provider, Tree


class Balance:
    """One stock under an overlay. A pool has one, whichever host reaches it."""

    __slots__ = ("free", "stock")

    def __init__(self, stock: Stock) -> None:
        self.stock = stock
        self.free = stock.capacity - stock.used
        """The free amount, which booking lowers. It is negative while the stock is over-full."""

    @property
    def room(self) -> int:
        return max(0, min(self.stock.max_unit, self.free))

    @property
    def now(self) -> Stock:
        capacity, _, *units = self.stock
        return Stock(capacity, capacity - self.free, *units)

    def with_free(self, free: int) -> "Balance":
        """Returns a copy with another free amount, for a search. Booking it changes no overlay."""
        copy = Balance(self.stock)
        copy.free = free
        return copy

    def times(self, amount: int) -> int:
        """Returns how many claims of a valid amount fit. `max_unit` bounds each claim, not their sum."""
        return self.free // amount if amount <= self.free and amount <= self.stock.max_unit else 0


Take = tuple[Provider, str, int]
"""An amount of a class from a provider."""


def allocations_of(takes: Iterable[Take]) -> dict[str, dict[str, int]]:
    given: dict[str, dict[str, int]] = {}
    for provider, name, amount in takes:
        given.setdefault(provider.uuid, {})[name] = amount
    return given


def totals_of(takes: Iterable[Take]) -> Counter[str]:
    """Returns the amounts by class."""
    totals: Counter[str] = Counter()
    for _, name, amount in takes:
        totals[name] += amount
    return totals


class Overlay:
    """Holds tried changes of usage. Its cost follows the changes, not the fleet. To undo all of them, drop it."""

    def __init__(self, snapshot: Snapshot, *, emptied: bool = False) -> None:
        """Starts with the snapshot's usage, or with no usage at all if `emptied`."""
        self.snapshot, self._emptied = snapshot, emptied
        self._balances: dict[tuple[int, str], Balance] = {}

    def fork(self) -> "Overlay":
        fork = Overlay(self.snapshot, emptied=self._emptied)
        fork._balances = {key: Balance(balance.now) for key, balance in self._balances.items()}
        return fork

    def stock(self, provider: Provider, name: str) -> Stock:
        if self._balances and (balance := self._balances.get((provider.id, name))):
            return balance.now
        return provider.stocks[name]._replace(used=0) if self._emptied else provider.stocks[name]

    def balance(self, provider: Provider, name: str) -> Balance:
        if (balance := self._balances.get((provider.id, name))) is None:
            balance = self._balances[provider.id, name] = Balance(self.stock(provider, name))
        return balance

    def free_on(self, host: Tree) -> list[int]:
        """Returns what is free of each of a host's stocks, in the order of its columns."""
        return [self.balance(one, name).free for one in host.providers for name in one.stocks]

    def balances_on(self, host: Tree) -> list[Balance]:
        return [self.balance(one, name) for one in host.providers for name in one.stocks]

    def book(self, takes: Iterable[Take], times: int = 1) -> None:
        for provider, name, amount in takes:
            self.balance(provider, name).free -= amount * times

    def release(self, takes: Iterable[Take], times: int = 1) -> None:
        self.book(takes, -times)

    def tree(self, tree: Tree) -> Tree:
        """Returns the tree as it would be if all the changes were committed."""
        keys = ((one.id, name) for one in tree.providers for name in one.stocks) if self._balances else ()
        if not self._emptied and self._balances.keys().isdisjoint(keys):
            return tree
        return tree.with_stocks(lambda one: {name: self.stock(one, name) for name in one.stocks})

    @property
    def pools(self) -> Pools:
        """The pools as they are now. Each use builds them anew."""
        if not self._balances and not self._emptied:
            return self.snapshot.pools
        trees = {tree: self.tree(tree) for tree in {pool.tree for pool in self.snapshot.pools}}
        return Pools(Pool(trees[tree], position) for tree, position in self.snapshot.pools)
