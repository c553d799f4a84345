"""What monitoring reads."""

from collections.abc import Iterable, Sequence

import sqlalchemy as sa

from placement.db.core.transaction import KEYS, Row, Transaction
from placement.db.tables import (
    allocations,
    events,
    metadata,
    node_group_members,
    node_groups,
    providers,
    resource_classes,
    root_of_provider,
)

_IS_PENDING = events.c.position.is_(None)
_MARKS = (
    # Every write adds a pending event, and whoever publishes those raises the last position.
    sa.select(sa.func.max(events.c.position)),
    sa.select(sa.func.count()).select_from(events).where(_IS_PENDING),
    sa.select(sa.func.max(events.c.time)).where(_IS_PENDING),
    # A restore fills one table after another, and may come to these after the events.
    *(sa.select(sa.func.max(table.c.id)) for table in (allocations, providers, resource_classes)),
    sa.select(sa.func.sum(node_groups.c.generation + node_groups.c.node_count + 1)),
    sa.select(sa.func.count()).select_from(node_group_members),
)
_WRITE_MARK = sa.select(*(mark.scalar_subquery() for mark in _MARKS))
_MEMBERS = sa.select(*(node_group_members.c[name] for name in ("group_uuid", "consumer_uuid", "root_uuid")))
_PROVIDERS_USED = (
    sa.select(allocations.c.consumer_id, providers.c.id, root_of_provider)
    .join_from(allocations, providers, providers.c.id == allocations.c.resource_provider_id)
    .join(resource_classes, resource_classes.c.id == allocations.c.resource_class_id)
    .where(allocations.c.consumer_id.in_(KEYS))
    .distinct()
)


def touch_every_table(tx: Transaction) -> None:
    """Fails unless every table and column that statements use is there. It reads no row."""
    for table in metadata.tables.values():
        tx.rows(table.select().where(sa.false()))


def misconfigurations(tx: Transaction) -> list[str]:
    return list(tx.backend.misconfigurations(tx.connection))


def write_mark(tx: Transaction) -> Row:
    """It differs after any write to a consumer or a group."""
    return tx.rows(_WRITE_MARK)[0]


def group_members(tx: Transaction) -> Sequence[Row]:
    """The UUIDs of each member's group, consumer and planned host."""
    return tx.rows(_MEMBERS)


def providers_used(tx: Transaction, consumer_uuids: Iterable[str]) -> list[Row]:
    """Each is a consumer's UUID, a provider's id and its root's."""
    return tx.rows_in(_PROVIDERS_USED, consumer_uuids)
