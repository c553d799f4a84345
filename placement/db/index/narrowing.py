"""Finds, page by page, the trees that may meet some conditions."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from placement.db.core.prepared import Prepared
from placement.db.core.transaction import KEYS, Row, Transaction
from placement.db.index.conditions import Condition, HasRoom, HasTrait, InAggregate
from placement.db.tables import provider_traits, providers, stocks, traits, trees
from placement.model.names import SHARING_TRAIT

_SAMPLE = 32
_STRIDE = 37
"""A prime, so that the sample does not fall in step with the fleet's own pattern."""
_LEFT_TO_SEARCH = 0.65
"""The search drops a cached tree faster than SQL tests one, so SQL need only see that this share of a page passes."""
_RARE = 0.05
_MAX_CONDITIONS = 32
_MAX_PAGE = 20_000

_VERSIONS = sa.select(trees.c.root_id, trees.c.version)
_OF_ROOTS = Prepared(_VERSIONS.where(trees.c.root_id.in_(KEYS)))
_WITH_POOLS = Prepared(
    _VERSIONS.where(
        provider_traits.c.trait_id == sa.select(traits.c.id).where(traits.c.name == SHARING_TRAIT).scalar_subquery(),
        providers.c.id == provider_traits.c.resource_provider_id,
        trees.c.root_id == providers.c.root_provider_id,
    )
)
_lead = stocks.alias("lead_stock")
_LED_VERSIONS = sa.select(
    _lead.c.root_id, sa.select(trees.c.version).where(trees.c.root_id == _lead.c.root_id).scalar_subquery()
).group_by(_lead.c.root_id)


def versions_of(tx: Transaction, root_ids: Iterable[int]) -> list[Row]:
    return sorted(tx.rows_in(_OF_ROOTS, root_ids))


def versions_with_pools(tx: Transaction) -> list[Row]:
    return sorted(set(tx.rows(_WITH_POOLS)))


def pages(tx: Transaction, conditions: Sequence[Condition], wanted: int | None = None) -> Iterator[Sequence[Row]]:
    """(root id, version) pairs in id order. The first page is sized for `wanted` trees; top-ups start small."""
    after, size = -1, min(wanted or _MAX_PAGE, _MAX_PAGE)
    choice = _choose(tx, conditions, after)
    size, top_up = int(size * 1.1 / choice.passing) + 16, max(size // 4, 64)
    while True:
        found = page(tx, choice.conditions, after, size, choice.rare)
        yield found
        if len(found) < size:
            return
        after, size, top_up = found[-1][0], top_up, min(top_up * 4, _MAX_PAGE)
        if size > _STRIDE * _SAMPLE // 2:
            choice = _choose(tx, conditions, after)


def page(tx: Transaction, conditions: Sequence[Condition], after: int, size: int, rare: bool = False) -> Sequence[Row]:
    """The first condition leads: its class's stocks, or its `rare` members, are walked instead of every tree."""
    root, statement, lead = trees.c.root_id, _VERSIONS, conditions[0] if conditions else None
    if isinstance(lead, HasRoom):
        root, statement, conditions = _lead.c.root_id, _LED_VERSIONS.where(lead.of_stock(_lead)), conditions[1:]
    elif rare and isinstance(lead, HasTrait | InAggregate):
        statement, conditions = statement.where(root.in_(lead.roots())), conditions[1:]
    tests = [condition.sql(root) for condition in conditions]
    return tx.rows(statement.where(root > after, *tests).order_by(root).limit(size))


class _Choice(NamedTuple):
    conditions: list[Condition]
    """Scarcest first."""
    rare: bool
    passing: float
    """The share of a page that is expected to meet the conditions left out."""


def _choose(tx: Transaction, conditions: Sequence[Condition], after: int) -> _Choice:
    """Tries each condition on a sample of the trees ahead, and leaves out those that drop few of them."""
    root, conditions = trees.c.root_id, conditions[:_MAX_CONDITIONS]
    sampled = sa.select(*(condition.sql(root) for condition in conditions)).where(root > after, root % _STRIDE == 0)
    sample = tx.rows(sampled.order_by(root).limit(_SAMPLE)) if conditions else ()
    if not sample:
        return _Choice(list(conditions), False, 1)
    share = {condition: sum(bool(row[at]) for row in sample) / len(sample) for at, condition in enumerate(conditions)}
    kept, passing = sorted(share, key=share.__getitem__), 1.0
    while kept and passing * share[kept[-1]] >= _LEFT_TO_SEARCH:
        passing *= share[kept.pop()]
    # PostgreSQL's planner finds a better way than probing even when the members are many.
    rare = bool(kept) and (share[kept[0]] < _RARE or tx.dialect == "postgresql")
    return _Choice(kept, rare, passing)
