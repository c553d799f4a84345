"""Finds, page by page, the trees that may meet some conditions."""

from collections.abc import Iterable, Iterator, Sequence

import sqlalchemy as sa

from placement.db.catalog import TRAITS
from placement.db.conditions import Condition, HasRoom
from placement.db.tables import provider_traits, providers, stocks, trees
from placement.db.transaction import KEYS, Row, Transaction
from placement.model.names import SHARING_TRAIT

_SAMPLE = 32
_WORTH_ASKING = 0.85
"""A condition that more of the sample meets costs more in SQL than the few trees that it spares the search."""
_MAX_CONDITIONS = 32
_MAX_PAGE = 20_000

_VERSIONS = sa.select(trees.c.root_id, trees.c.version)
_OF_ROOTS = _VERSIONS.where(trees.c.root_id.in_(KEYS))
_WITH_PROVIDER = _VERSIONS.where(
    providers.c.uuid == sa.bindparam("uuid"), trees.c.root_id == providers.c.root_provider_id
)
_WITH_POOLS = _VERSIONS.where(
    provider_traits.c.trait_id == sa.bindparam("sharing"),
    providers.c.id == provider_traits.c.resource_provider_id,
    trees.c.root_id == providers.c.root_provider_id,
)
_lead = stocks.alias("lead_stock")
_LED_VERSIONS = sa.select(
    _lead.c.root_id, sa.select(trees.c.version).where(trees.c.root_id == _lead.c.root_id).scalar_subquery()
).group_by(_lead.c.root_id)


def versions_of(tx: Transaction, root_ids: Iterable[int]) -> list[Row]:
    return sorted(tx.rows_in(_OF_ROOTS, root_ids))


def version_of_tree_with(tx: Transaction, provider_uuid: str) -> Sequence[Row]:
    return tx.rows(_WITH_PROVIDER, uuid=provider_uuid)


def versions_with_pools(tx: Transaction) -> list[Row]:
    return sorted(set(tx.rows(_WITH_POOLS, sharing=TRAITS.ids(tx, [SHARING_TRAIT]).get(SHARING_TRAIT))))


def pages(tx: Transaction, conditions: Sequence[Condition], wanted: int | None = None) -> Iterator[Sequence[Row]]:
    """(root id, version) pairs in id order. The first page is sized for `wanted` trees, and later ones grow."""
    size = min(wanted * 5 // 4 + 16, _MAX_PAGE) if wanted else _MAX_PAGE
    after = -1
    while True:
        found = page(tx, _scarcest_first(tx, conditions[:_MAX_CONDITIONS], after), after, size)
        yield found
        if len(found) < size:
            return
        after, size = found[-1][0], min(size * 4, _MAX_PAGE)


def page(tx: Transaction, conditions: Sequence[Condition], after: int, size: int) -> Sequence[Row]:
    """Where room is what is scarcest, walks that class's stocks instead of probing every tree."""
    if conditions and isinstance(lead := conditions[0], HasRoom):
        root, statement, conditions = _lead.c.root_id, _LED_VERSIONS.where(lead.of_stock(_lead)), conditions[1:]
    else:
        root, statement = trees.c.root_id, _VERSIONS
    tests = [condition.sql(root) for condition in conditions]
    return tx.rows(statement.where(root > after, *tests).order_by(root).limit(size))


def _scarcest_first(tx: Transaction, conditions: Sequence[Condition], after: int) -> list[Condition]:
    """Tries each condition on the next few trees, and keeps those that drop enough of them."""
    if not conditions:
        return []
    root = trees.c.root_id
    tests = [condition.sql(root) for condition in conditions]
    sample = tx.rows(sa.select(*tests).select_from(trees).where(root > after).order_by(root).limit(_SAMPLE))
    met = {condition: sum(bool(row[at]) for row in sample) for at, condition in enumerate(conditions)}
    return sorted((condition for condition in met if met[condition] < _WORTH_ASKING * len(sample)), key=met.__getitem__)
