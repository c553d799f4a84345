"""Finds the hosts that may have room for a query, by arithmetic on their columns.

It leaves out pools, ancestry and how groups get in each other's way. So it may pass a host on which the search then
finds nothing, and never drops one that fits.
"""

import functools
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from placement.engine.search.compiled import CompiledQuery, SlotKind
from placement.engine.state.layouts import Entries, Givers, Layouts
from placement.engine.state.rows import Rows
from placement.engine.state.runs import Flags, Floats, Integers
from placement.model.query import Query, Requirement

PoolClasses = frozenset[frozenset[str]]
"""For each sort of pool in the fleet, its classes."""


class Need:
    """A number of pieces that a query needs, each of which one provider gives whole."""

    def __init__(self, givers: Givers, eligible: Flags, amounts: Sequence[int], pieces: int, per_provider: int) -> None:
        self.givers, self.pieces, self.per_provider = givers, pieces, per_provider
        self.amounts = amounts
        """What one piece takes of each of the givers' classes."""
        self.eligible = eligible
        """Whether each of the givers may give a piece."""
        self._takes_any = bool(eligible.all())

    def entries(self, rows: Rows) -> Entries:
        return rows.index.entries(self.givers)

    def room(self, rows: Rows) -> Floats:
        """Returns how many pieces each provider of the `entries` can give."""
        entries = self.entries(rows)
        found: Floats = np.multiply(self.eligible.take(entries.givers), self.per_provider, dtype=float)
        for amount, stocks in zip(self.amounts, entries.stocks, strict=True):
            room = np.minimum(rows.free.take(stocks), rows.max_unit.take(stocks))
            np.minimum(found, room if amount == 1 else np.floor(room / amount), out=found)
        return np.maximum(found, 0, out=found)

    def is_met(self, rows: Rows) -> Flags:
        entries = self.entries(rows)
        if self.pieces > 1:
            return entries.by_host.sum(self.room(rows)) >= self.pieces
        gives = np.ones(len(entries.givers), bool) if self._takes_any else self.eligible.take(entries.givers)
        for amount, stocks in zip(self.amounts, entries.stocks, strict=True):
            gives &= rows.free.take(stocks) >= amount
            gives &= rows.max_unit.take(stocks) >= amount
        return entries.by_host.any(gives)


class Prefilter:
    def __init__(self, compiled: CompiledQuery, known: Layouts, pools: PoolClasses) -> None:
        """Works out what the query needs of each known layout. The query must have no `in_tree`."""
        self._known, self._layout_count = known, len(known)
        self.suitable = _anchors(compiled.query, known)
        """Whether each layout could meet the query, given enough room."""
        self.needs: list[Need] = []
        self.own_needs: list[Need] = []
        """The needs that only the host can serve, and no pool."""
        unsuffixed: list[tuple[Givers, Flags, bool]] = []
        for kind in compiled.kinds:
            givers = known.givers(tuple([name for name, _ in kind.resources]))
            eligible = _eligible(compiled.query, kind, givers, known)
            needs = list(self._needs(kind, givers, eligible))
            self.needs += needs
            if is_own := not any(held.issuperset(givers.names) for held in pools):
                self.suitable &= givers.by_layout.any(eligible)
                self.own_needs += needs
            if kind.unsuffixed:
                unsuffixed.append((givers, eligible, is_own))
        for clause in compiled.clauses if all(is_own for _, _, is_own in unsuffixed) else ():
            meets = known.traits.with_any(clause).take(known.providers.traits)
            each = [givers.by_layout.any(able & meets.take(givers.providers)) for givers, able, _ in unsuffixed]
            self.suitable &= functools.reduce(np.logical_or, each)
        self.own_amounts: Counter[str] = Counter()
        for need in self.own_needs:
            for name, amount in zip(need.givers.names, need.amounts, strict=True):
                self.own_amounts[name] += amount * need.pieces

    @property
    def size(self) -> int:
        """About how many bytes it holds."""
        return 1000 + len(self.suitable) + sum([1000 + len(need.eligible) for need in self.needs])

    def covers(self, known: Layouts) -> bool:
        """Returns whether it was worked out for all of these layouts."""
        return known is self._known and len(known) == self._layout_count

    def has_room(self, rows: Rows) -> Flags:
        found = self.suitable.take(rows.layouts)
        for need in self.own_needs:
            found &= need.is_met(rows)
        return found

    def gives_anything(self, rows: Rows) -> Flags:
        """Returns whether each host has a stock of its own for the query, and does not only reach pools."""
        has_own = np.zeros(len(self.suitable), bool)
        for need in self.needs:
            has_own |= need.givers.by_layout.any(need.eligible)
        return (has_own & self.suitable).take(rows.layouts)

    def eligible_where_suitable(self, need: Need) -> Flags:
        """Returns whether each of a need's givers may give a piece, in a layout that could meet the whole query."""
        return need.eligible & self.suitable.take(need.givers.by_layout.owners)

    @functools.cached_property
    def needs_with_choice(self) -> list[tuple[Need, Flags]]:
        """The own needs that several providers of a shape could serve, each with the layouts for which that is so."""
        needs = [need for need in self.own_needs if need.givers.by_layout.most > 1]
        found = [(need, need.givers.several_in_shape(self.eligible_where_suitable(need))) for need in needs]
        return [(need, layouts) for need, layouts in found if layouts.any()]

    def fullness(self, rows: Rows) -> Floats:
        """Returns each host's used share of its most used class, counting only stocks that the query could take."""
        found = np.zeros(len(rows))
        for givers, counts in self._counted_stocks:
            by_host, at, (stocks,) = rows.index.entries(givers)
            capacity, free = rows.capacity.take(stocks), rows.free.take(stocks)
            if counts is not None:
                is_counted = counts.take(at)
                capacity, free = capacity * is_counted, free * is_counted
            capacity, free = by_host.sum(capacity), by_host.sum(free)
            used = np.subtract(capacity, free, out=free)
            capacity[capacity <= 0] = np.inf
            np.maximum(found, np.divide(used, capacity, out=used), out=found)
        return found

    @functools.cached_property
    def _counted_stocks(self) -> list[tuple[Givers, Flags | None]]:
        """The givers of each class, and which of them count. None stands for all."""
        counted: dict[str, tuple[Givers, Flags]] = {}
        for need in self.needs:
            for name in need.givers.names:
                givers, others = counted.get(name) or (self._known.givers((name,)), np.False_)
                counted[name] = givers, need.givers.among(givers, need.eligible) | others
        return [(givers, None if counts.all() else counts) for givers, counts in counted.values() if counts.any()]

    def booked(self, rows: Rows, first: Integers | None = None) -> Rows:
        """Returns the rows once each host has taken a claim on its tightest providers, or from position `first`."""
        after = rows.with_free(rows.free.copy())
        for need in self.needs:
            (by_host, at, stocks), taken = need.entries(rows), need.room(after)
            if by_host.most > 1:
                tightness = after.free.take(stocks[0])
                if first is not None:
                    tightness[need.givers.positions.take(at) == first.take(by_host.owners)] = -np.inf
                order = np.lexsort([tightness, by_host.owners])
                in_order = taken.take(order)
                earlier = in_order.cumsum() - in_order
                earlier -= earlier.take(by_host.starts.take(by_host.owners.take(order)))
                taken[order] = np.minimum(np.maximum(need.pieces - earlier, 0), in_order)
            for amount, some in zip(need.amounts, stocks, strict=True):
                after.free[some] -= taken * amount
        return after

    def _needs(self, kind: SlotKind, givers: Givers, eligible: Flags) -> Iterator[Need]:
        """Yields the needs of one slot kind. A split amount is so many pieces of one unit."""
        if kind.is_split:
            for name, amount in kind.resources:
                of_class = self._known.givers((name,))
                yield Need(of_class, givers.among(of_class, eligible), [1], amount, amount)
        elif kind.resources:
            amounts = [amount for _, amount in kind.resources]
            yield Need(givers, eligible, amounts, kind.count, 1 if kind.isolations else kind.count)


def _anchors(query: Query, known: Layouts) -> Flags:
    """Returns what `Query.anchors_at` says of each layout."""
    layouts, providers = known.columns, known.providers
    found: Flags = layouts.is_cordoned == 0 if query.heeds_cordons else np.ones(len(known), bool)
    if query.root_traits:
        found &= known.traits.meeting(query.root_traits).take(providers.traits.take(layouts.first_provider))
    if query.root_aggregates:
        found &= known.aggregates.meeting(query.root_aggregates).take(providers.aggregates.take(layouts.first_provider))
    return found


def _eligible(query: Query, kind: SlotKind, givers: Givers, known: Layouts) -> Flags:
    """Returns what `HostClass.eligible` says of each of a kind's givers, in a tree that is an anchor."""
    group, providers = kind.group, known.providers
    found = givers.selling([amount for _, amount in kind.resources], kind.is_split)
    if query.heeds_cordons and known.has_cordoned_children:
        found &= providers.is_cordoned.take(givers.providers) == 0
    if group.below_root:
        found &= givers.positions > 0
    if traits := Requirement(forbidden=group.traits.forbidden) if kind.unsuffixed else group.traits:
        found &= known.traits.meeting(traits).take(providers.traits.take(givers.providers))
    if group.aggregates:
        held = providers.aggregates_with_root if kind.unsuffixed else providers.aggregates
        found &= known.aggregates.meeting(group.aggregates).take(held.take(givers.providers))
    return found
