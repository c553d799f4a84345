"""Reads where the consumers with one key hold something, and whether what a worker knows of that can be built on.

A key is given by its digest, which all the fields that state it share.
"""

from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

import orjson
import sqlalchemy as sa

from placement.db import tables
from placement.db.core.packed import items, packed
from placement.db.core.prepared import Prepared
from placement.db.core.transaction import KEYS, Row, Transaction
from placement.db.store.consumer_details import HAS_CONSUMER
from placement.db.tables import allocations, claims, constraint_keys, events, locks, providers
from placement.model.constraints import without_nulls

COMPARED_CONSUMERS = "compared consumers"
"""The lock whose token changes whenever `db sync` or a starting worker has looked for other services' writes."""

_DIGEST = sa.bindparam("digest", type_=sa.BigInteger)
_HAS_DIGEST = constraint_keys.c.digest == _DIGEST
_MEMBERS = sa.select(constraint_keys.c.consumer_uuid, constraint_keys.c.field)
_ANYWHERE = _MEMBERS.add_columns(claims.c.details, allocations.c.resource_provider_id, tables.root_of_provider).where(
    _HAS_DIGEST,
    HAS_CONSUMER,
    claims.c.consumer_uuid == constraint_keys.c.consumer_uuid,
    allocations.c.consumer_id == constraint_keys.c.consumer_uuid,
    providers.c.id == allocations.c.resource_provider_id,
)
# A database must start from the few providers and not from the many members, whatever its statistics say. So this has
# subqueries in place of joins, and adding zero hides the key's index.
_IS_OWN_KEY = sa.and_(
    constraint_keys.c.consumer_uuid == allocations.c.consumer_id,
    constraint_keys.c.digest + sa.literal_column("0") == _DIGEST,
)
_ON_PROVIDERS = Prepared(
    sa.select(
        allocations.c.consumer_id,
        packed([constraint_keys.c.field], _IS_OWN_KEY),
        sa.select(claims.c.details)
        .where(claims.c.consumer_uuid == allocations.c.consumer_id, HAS_CONSUMER)
        .scalar_subquery(),
        allocations.c.resource_provider_id,
    ).where(
        allocations.c.resource_provider_id.in_(KEYS),
        sa.select(sa.func.max(constraint_keys.c.field)).where(_IS_OWN_KEY).scalar_subquery().is_not(None),
    )
)
_EVERYONE = Prepared(_MEMBERS.where(_HAS_DIGEST))
_LAST_EVENT = sa.select(sa.func.max(events.alias("every").c.id)).scalar_subquery()
_SUMMARY = Prepared(
    sa.select(
        sa.select(sa.func.count()).where(_HAS_DIGEST).scalar_subquery(),
        sa.select(locks.c.version).where(locks.c.name == COMPARED_CONSUMERS).scalar_subquery(),
        sa.select(events.c.time).where(events.c.id == sa.bindparam("event", type_=sa.BigInteger)).scalar_subquery(),
        _LAST_EVENT,
        sa.select(events.c.time).where(events.c.id == _LAST_EVENT).scalar_subquery(),
    )
)


class Member(NamedTuple):
    consumer_uuid: str
    field: str
    value: bytes
    """The field as the member states it, by `canonical`."""


class Landmark(NamedTuple):
    """A point in a database's history. A database that has been restored to an earlier point has lost it."""

    token: int | None = None
    event_id: int | None = None
    event_time: int | None = None


class Summary(NamedTuple):
    members: int
    """A consumer counts once for each field in which it states the key."""
    landmark: Landmark
    follows: bool
    """Whether the database's history has passed through the landmark that was asked about."""


def summary(tx: Transaction, digest: int, earlier: Landmark) -> Summary:
    [(count, token, time, *latest)] = tx.rows(_SUMMARY, digest=digest, event=earlier.event_id)
    return Summary(count, Landmark(token, *latest), time is not None and earlier == (token, earlier.event_id, time))


def anywhere(tx: Transaction, digest: int) -> tuple[list[tuple[int, Member]], set[int]]:
    """Returns each provider's id with each member that holds something of it, and the root ids of those providers."""
    rows = tx.rows(_ANYWHERE, digest=digest)
    return list(_decoded(row[:-1] for row in rows)), {row[-1] for row in rows}


def on_providers(tx: Transaction, digest: int, provider_ids: Collection[int]) -> list[tuple[int, Member]]:
    rows = set(tx.rows_in(_ON_PROVIDERS, provider_ids, digest=digest))
    by_field = ((uuid, one, details, on) for uuid, fields, details, on in rows if details for one in items(fields))
    return list(_decoded(by_field))


def everyone(tx: Transaction, digest: int) -> set[Row]:
    """Returns the consumer UUID and the field of each member."""
    return set(tx.rows(_EVERYONE, digest=digest))


def canonical(value: Any) -> bytes:
    """Returns a text that is equal for equal values of a field."""
    return orjson.dumps(value, option=orjson.OPT_SORT_KEYS)


def _decoded(rows: Iterable[Row]) -> Iterator[tuple[int, Member]]:
    values: dict[bytes, bytes] = {}  # so that equal values share their memory
    for uuid, field, details, provider_id in set(rows):
        if stated := orjson.loads(details).get(field):
            value = canonical(without_nulls(stated))
            yield provider_id, Member(uuid, field, values.setdefault(value, value))
