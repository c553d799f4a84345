"""Decides what counts as free, wherever room is summed."""

from collections.abc import Iterator

from placement.model.inventory import MAX_CAPACITY, Stock
from placement.model.query import Query
from placement.model.tree import Tree

_ANY_CLAIM = Query(groups=()).on_enabled_hosts()


def stocks_with_free_room(tree: Tree) -> Iterator[tuple[str, Stock, int]]:
    """Yields each stock with what a claim could still get of it, which is nothing if it is disabled or cordoned."""
    takes_claims = _ANY_CLAIM.anchors_at(tree)
    for position, provider in enumerate(tree.providers):
        # A pool serves other hosts even while the one that it stands in is closed.
        is_open = (takes_claims or provider.is_pool) and not tree.is_cordoned(position)
        for name, stock in provider.stocks.items():
            yield name, stock, stock.claimable if is_open else 0


def room_by_class(tree: Tree) -> dict[str, dict[str, int]]:
    """Returns the capacity, the usage and the free room of each resource class, summed over a tree."""
    sums: dict[str, dict[str, int]] = {}
    for name, stock, free in stocks_with_free_room(tree):
        total = sums.setdefault(name, {"capacity": 0, "used": 0, "free": 0})
        total["capacity"] = min(total["capacity"] + max(stock.capacity, 0), MAX_CAPACITY)
        total["used"] += stock.used
        total["free"] = min(total["free"] + free, MAX_CAPACITY)
    return sums
