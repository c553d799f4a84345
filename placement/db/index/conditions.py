"""Compiles a query into SQL conditions on a tree. Each may let through a tree that fails, never drop one that fits.

They are correlated subqueries with a LIMIT, which no planner rewrites: the cost follows the page, not the fleet.
"""

import abc
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from placement.db.tables import aggregates, provider_aggregates, provider_traits, providers, stocks
from placement.model.query import UNSUFFIXED, Query
from placement.model.tree import Pools, Provider

Root = sa.ColumnElement[int]
Test = sa.ColumnElement[bool]

_MAX_LISTED = 500
_ONE: sa.ColumnElement[int] = sa.literal_column("1")


def _any_row(*conditions: Test) -> Test:
    return sa.select(_ONE).where(*conditions).limit(_ONE).scalar_subquery().is_not(None)


def _among(column: sa.ColumnElement[Any], values: frozenset[Any]) -> Test:
    return column == next(iter(values)) if len(values) == 1 else column.in_(sorted(values))


@dataclass(frozen=True)
class HasRoom:
    """One provider has room for `amount`."""

    class_id: int
    amount: int

    def of_stock(self, stock: sa.FromClause) -> Test:
        return sa.and_(stock.c.class_id == self.class_id, stock.c.room >= self.amount)

    def sql(self, root: Root) -> Test:
        return _any_row(stocks.c.root_id == root, self.of_stock(stocks))


@dataclass(frozen=True)
class HasTotalRoom:
    """The providers together have room for `amount`."""

    class_id: int
    amount: int

    def sql(self, root: Root) -> Test:
        total = sa.select(sa.func.sum(stocks.c.room)).where(
            stocks.c.class_id == self.class_id, stocks.c.root_id == root
        )
        return total.scalar_subquery() >= sa.literal(self.amount, sa.BigInteger)


@dataclass(frozen=True)
class _Linked(abc.ABC):
    """A provider of the tree, or with `root_only` its root, is linked to one of some targets."""

    targets: frozenset[Any]
    root_only: bool = False

    @abc.abstractmethod
    def _link(self) -> tuple[sa.ColumnElement[int], Test]:
        """The linked provider's id, and which links count."""

    def sql(self, root: Root) -> Test:
        provider, counts = self._link()
        if self.root_only:
            return _any_row(provider == root, counts)
        return _any_row(providers.c.root_provider_id == root, provider == providers.c.id, counts)

    def roots(self) -> sa.Select[Any]:
        """All the trees that meet it, found from the targets' side."""
        provider, counts = self._link()
        if self.root_only:
            return sa.select(provider).where(counts)
        return sa.select(providers.c.root_provider_id).where(provider == providers.c.id, counts)


class HasTrait(_Linked):
    """The targets are trait ids."""

    def _link(self) -> tuple[sa.ColumnElement[int], Test]:
        return provider_traits.c.resource_provider_id, _among(provider_traits.c.trait_id, self.targets)


class InAggregate(_Linked):
    """The targets are aggregate UUIDs."""

    def _link(self) -> tuple[sa.ColumnElement[int], Test]:
        ids, linked = sa.select(aggregates.c.id).where(_among(aggregates.c.uuid, self.targets)), provider_aggregates.c
        named = linked.aggregate_id == ids.scalar_subquery() if len(self.targets) == 1 else linked.aggregate_id.in_(ids)
        return linked.resource_provider_id, named


@dataclass(frozen=True)
class Not:
    condition: "Condition"

    def sql(self, root: Root) -> Test:
        return ~self.condition.sql(root)


@dataclass(frozen=True)
class Either:
    one: "Condition"
    other: "Condition"

    def sql(self, root: Root) -> Test:
        return sa.or_(self.one.sql(root), self.other.sql(root))


Condition = HasRoom | HasTotalRoom | HasTrait | InAggregate | Not | Either


def conditions_for(
    query: Query, pools: Pools, class_ids: Mapping[str, int], trait_ids: Mapping[str, int]
) -> list[Condition]:
    """What every anchor of a candidate meets, `in_tree` aside."""
    sharing = [pool.provider for pool in pools]

    def own_or_shared(own: Condition, serves: Callable[[Provider], bool]) -> Iterator[Condition]:
        """The tree meets it itself, or reaches a pool that does."""
        links = frozenset[str]().union(*(pool.aggregates for pool in sharing if serves(pool)))
        if len(links) <= _MAX_LISTED:
            yield Either(InAggregate(links), own) if links else own

    def any_of(names: frozenset[str]) -> frozenset[int]:
        return frozenset(trait_ids[name] for name in names)

    asked = defaultdict(list)
    for group in query.groups:
        for name, amount in group.resources:
            asked[name].append((amount, group.largest_share(amount), 1 if group.is_split else amount))
    found: list[Condition] = []
    for name, sizes in asked.items():
        amounts, largest_shares, smallest_shares = zip(*sizes, strict=True)
        total, largest = sum(amounts), max(largest_shares)
        found += own_or_shared(HasRoom(class_ids[name], largest), _has_room(name, largest))
        if total > largest:
            found += own_or_shared(HasTotalRoom(class_ids[name], total), _has_room(name, min(smallest_shares)))
    for group in query.groups:
        for clause in group.traits.clauses:
            found += own_or_shared(HasTrait(any_of(clause)), _overlaps("traits", clause))
        for clause in group.aggregates.clauses:
            if len(clause) <= _MAX_LISTED:
                found += own_or_shared(InAggregate(clause), _overlaps("aggregates", clause))
        if group.suffix == UNSUFFIXED and 0 < len(group.aggregates.forbidden) <= _MAX_LISTED:
            found.append(Not(InAggregate(group.aggregates.forbidden, root_only=True)))
    found += [HasTrait(any_of(clause), root_only=True) for clause in query.root_traits.clauses]
    if query.root_traits.forbidden:
        found.append(Not(HasTrait(any_of(query.root_traits.forbidden), root_only=True)))
    found += [InAggregate(one, root_only=True) for one in query.root_aggregates.clauses if len(one) <= _MAX_LISTED]
    if 0 < len(query.root_aggregates.forbidden) <= _MAX_LISTED:
        found.append(Not(InAggregate(query.root_aggregates.forbidden, root_only=True)))
    return list(dict.fromkeys(found))


def _has_room(name: str, amount: int) -> Callable[[Provider], bool]:
    return lambda provider: name in provider.stocks and amount <= provider.stocks[name].room


def _overlaps(field: str, clause: frozenset[str]) -> Callable[[Provider], bool]:
    return lambda provider: not clause.isdisjoint(getattr(provider, field))
