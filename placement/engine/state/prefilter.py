"""Finds the hosts of one block that may have room for a query, by arithmetic on their columns.

It leaves out pools, ancestry and how groups get in each other's way. So it may pass a host on which the search then
finds nothing, and never drops one that fits.
"""

import functools
import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from placement.engine.search.compiled import CompiledQuery, SlotKind
from placement.engine.search.host_class import HostClass
from placement.engine.state.columns import Block, Flags, Floats, Integers, Rows

PoolClasses = frozenset[frozenset[str]]
"""For each sort of pool in the fleet, its classes."""


class Need(NamedTuple):
    """A number of pieces that a query needs, each of which one provider gives whole."""

    pieces: int
    amounts: Sequence[tuple[str, int]]
    per_provider: int
    positions: Sequence[int]
    stocks: Integers
    """The index of each stock, by resource class and provider."""
    eligible: Flags
    """Whether a provider may give a piece, by provider and by class of the view."""
    optional: bool
    """Whether a pool might serve it instead."""

    def room(self, rows: Rows, classes: Integers) -> Floats:
        """Returns how many pieces each provider can give, by provider and host."""
        found: Floats = np.where(self.eligible.take(classes, axis=1), float(self.per_provider), 0.0)
        for (_, amount), stocks in zip(self.amounts, self.stocks, strict=True):
            np.minimum(found, np.floor(np.minimum(rows.free[stocks], rows.max_unit[stocks]) / amount), out=found)
        np.maximum(found, 0, out=found)
        return found

    def is_met(self, rows: Rows, classes: Integers) -> Flags:
        if self.pieces > 1:
            found: Flags = self.room(rows, classes).sum(axis=0) >= self.pieces
            return found
        found = np.zeros(len(classes), bool)
        for eligible, stocks in zip(self.eligible, self.stocks.T.tolist(), strict=True):
            gives = eligible.take(classes)
            for (_, amount), stock in zip(self.amounts, stocks, strict=True):
                gives &= (rows.free[stock] >= amount) & (rows.max_unit[stock] >= amount)
            found |= gives
        return found


class Prefilter:
    def __init__(self, compiled: CompiledQuery, block: Block, pools: PoolClasses) -> None:
        """Works out what the query needs of this block. The query must have no `in_tree`."""
        self.block, self._names = block, (compiled.query.trait_names, compiled.query.aggregate_uuids)
        self.view = block.view(*self._names)
        classes = [HostClass(compiled, sample, ()) for sample in self.view.samples]
        optional = [any(held.issuperset(dict(kind.resources)) for held in pools) for kind in compiled.kinds]
        self.suitable = np.array([_is_suitable(one, optional) for one in classes], bool)
        """Whether each class of the view could meet the query, given enough room."""
        self.needs: list[Need] = []
        for number, kind in enumerate(compiled.kinds):
            eligible = [set(one.eligible[number] if ok else ()) for one, ok in zip(classes, self.suitable, strict=True)]
            self.needs += self._needs(kind, eligible, optional[number])
        self.own_needs = [need for need in self.needs if not need.optional]
        """The needs that only the host can serve."""
        self.own_amounts: Counter[str] = Counter()
        for need in self.own_needs:
            self.own_amounts.update({name: amount * need.pieces for name, amount in need.amounts})

    @property
    def is_current(self) -> bool:
        """Whether it knows every class of host that the block has now."""
        return self.block.view(*self._names) is self.view and len(self.view.samples) == len(self.suitable)

    def classes(self, rows: Rows) -> Integers:
        return self.view.classes.take(rows.layouts)

    def has_room(self, rows: Rows) -> Flags:
        classes = self.classes(rows)
        found = self.suitable.take(classes)
        for need in self.own_needs:
            found &= need.is_met(rows, classes)
        return found

    def gives_anything(self, rows: Rows) -> Flags:
        """Returns whether each host has a stock of its own for the query, and does not only reach pools."""
        has_own = np.zeros(len(self.suitable), bool)
        for need in self.needs:
            has_own |= need.eligible.any(axis=0)
        return has_own.take(self.classes(rows))

    def fullness(self, rows: Rows) -> Floats:
        """Returns each host's used share of its most used class, counting only stocks that the query could take."""
        stocks, eligible, by_class = self._counted_stocks
        if not len(stocks):
            return np.zeros(len(rows.root_ids))
        capacity, free = rows.capacity[stocks], rows.free[stocks]
        if eligible is not None:
            counts = eligible.take(self.classes(rows), axis=1)
            capacity, free = capacity * counts, free * counts
        if by_class is not None:
            capacity, free = (np.array([one[run].sum(axis=0) for run in by_class]) for one in (capacity, free))
        found: Floats = ((capacity - free) / np.where(capacity > 0, capacity, np.inf)).max(axis=0)
        return found

    @functools.cached_property
    def _counted_stocks(self) -> tuple[Integers, Flags | None, list[slice] | None]:
        """The stocks that count, the host classes on which each does, and the run of them that each class has.

        The second is None if all count everywhere, and the third if each class has one stock.
        """
        counted: dict[str, dict[int, Flags]] = {}
        for need in self.needs:
            for (name, _), stocks in zip(need.amounts, need.stocks.tolist(), strict=True):
                for stock, able in zip(stocks, need.eligible, strict=True):
                    counted.setdefault(name, {})[stock] = able | counted.get(name, {}).get(stock, False)
        every = [stock for by_stock in counted.values() for stock in by_stock]
        eligible = np.array([able for by_stock in counted.values() for able in by_stock.values()], bool)
        ends = [0, *itertools.accumulate(map(len, counted.values()))]
        return (
            np.array(every, np.intp),
            None if (not every or eligible[:, self.suitable].all()) else eligible,
            None if len(every) == len(counted) else list(itertools.starmap(slice, itertools.pairwise(ends))),
        )

    def booked(self, rows: Rows, first: Integers | None = None) -> Floats:
        """Returns what is free once each host has taken a claim on its tightest providers, or from position `first`."""
        after, classes = rows._replace(free=rows.free.copy()), self.classes(rows)
        for need in self.needs:
            taken = need.room(after, classes)
            if len(need.positions) > 1:
                tightness = after.free[need.stocks[0]]
                if first is not None:
                    tightness[np.equal.outer(need.positions, first)] = -np.inf
                order = np.argsort(tightness, axis=0, kind="stable")
                in_order = np.take_along_axis(taken, order, axis=0)
                still_wanted = need.pieces - (in_order.cumsum(axis=0) - in_order)
                np.put_along_axis(taken, order, np.clip(still_wanted, 0, in_order), axis=0)
            for (_, amount), stocks in zip(need.amounts, need.stocks, strict=True):
                after.free[stocks] -= taken * amount
        return after.free

    def _needs(self, kind: SlotKind, eligible: Sequence[set[int]], optional: bool) -> Iterator[Need]:
        """Yields the needs of one slot kind. A split amount is so many pieces of one unit."""
        if not (kind.resources and (positions := sorted(set[int]().union(*eligible)))):
            return
        table = np.array([[at in able for able in eligible] for at in positions], bool)
        whole = [(kind.count, kind.resources)]
        for pieces, amounts in [(amount, ((name, 1),)) for name, amount in kind.resources] if kind.is_split else whole:
            stocks = np.array([[self.block.stocks[at, name] for at in positions] for name, _ in amounts], np.intp)
            per_provider = 1 if kind.isolations and not kind.is_split else pieces
            yield Need(pieces, amounts, per_provider, positions, stocks, table, optional)


def _is_suitable(host_class: HostClass, optional: Sequence[bool]) -> bool:
    """Returns whether a host class could meet the query, given enough room."""
    compiled, eligible = host_class.compiled, host_class.eligible
    if not compiled.query.anchors_at(host_class.anchor):
        return False
    if not all(able or from_pools for able, from_pools in zip(eligible, optional, strict=True)):
        return False
    unsuffixed = [number for number, kind in enumerate(compiled.kinds) if kind.unsuffixed]
    if not compiled.clauses or any(optional[number] for number in unsuffixed):
        return True
    return all(any(clause >> at & 1 for kind in unsuffixed for at in eligible[kind]) for clause in host_class.clauses)
