"""Finds consumers by where they are, whose they are and how old."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa

from placement.db.core.transaction import Transaction
from placement.db.store.consumers import CONSUMERS
from placement.db.tables import (
    aggregates,
    allocations,
    claims,
    consumer_types,
    consumers,
    projects,
    provider_aggregates,
    providers,
)
from placement.model.names import UNTYPED
from placement.model.records import Consumer

_USERS_OF = sa.select(allocations.c.consumer_id).where(providers.c.id == allocations.c.resource_provider_id)
_IS_CLAIM = sa.exists().where(
    claims.c.consumer_uuid == consumers.c.uuid, claims.c.consumer_id == consumers.c.id, claims.c.is_claim
)


class Filters(NamedTuple):
    uuid: str | None = None
    project_id: str | None = None
    consumer_type: str | None = None
    created_before: datetime | None = None
    root_id: int | None = None
    host_aggregates: Sequence[str] = ()
    pool_ids: Collection[int] = ()
    """What a consumer holds of these does not put it on their host."""
    only_claims: bool = False


def page(tx: Transaction, filters: Filters, after: str, limit: int) -> list[tuple[Consumer, datetime | None]]:
    """Each with when it was made, in the order of their UUIDs. One that holds nothing does not exist."""
    conditions = [consumers.c.uuid > after, sa.exists().where(allocations.c.consumer_id == consumers.c.uuid)]
    if filters.uuid is not None:
        conditions.append(consumers.c.uuid == filters.uuid)
    if filters.project_id is not None:
        conditions.append(projects.c.external_id == filters.project_id)
    if (name := filters.consumer_type) is not None:
        conditions.append(consumer_types.c.name.is_(None) if name == UNTYPED else consumer_types.c.name == name)
    if filters.only_claims:
        conditions.append(_IS_CLAIM)
    if filters.created_before is not None:
        conditions.append(consumers.c.created_at <= filters.created_before)
    if filters.root_id is not None:
        conditions.append(consumers.c.uuid.in_(_USERS_OF.where(providers.c.root_provider_id == filters.root_id)))
    if filters.host_aggregates:
        on_hosts = [providers.c.root_provider_id.in_(_members(uuid)) for uuid in filters.host_aggregates]
        conditions.append(consumers.c.uuid.in_(_USERS_OF.where(*on_hosts, providers.c.id.not_in(filters.pool_ids))))
    statement = CONSUMERS.add_columns(consumers.c.created_at).where(*conditions).order_by(consumers.c.uuid)
    return [(Consumer._make(row[:-1]), row[-1]) for row in tx.rows(statement.limit(limit))]


def _members(aggregate_uuid: str) -> sa.Select[int]:
    is_named = sa.and_(aggregates.c.id == provider_aggregates.c.aggregate_id, aggregates.c.uuid == aggregate_uuid)
    return sa.select(provider_aggregates.c.resource_provider_id).where(is_named)
