"""What we keep beside a consumer: a claim's request, any consumer's constraints, or the mark of a move.

A row counts only while the consumer that it was made for lives.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

import orjson
import sqlalchemy as sa

from placement.db.core.locks import digest
from placement.db.core.prepared import Prepared
from placement.db.core.transaction import KEYS, MANY_KEYS, Transaction, upsert
from placement.db.tables import allocations, claims, constraint_keys, consumers, node_group_members, providers
from placement.model.claims import StoredClaim
from placement.model.constraints import Stated, without_nulls
from placement.model.records import Allocations, Planned

ENDED = 0
"""The `expires_at` of a lease that has ended, until its claim is released."""
HAS_CONSUMER = sa.exists().where(consumers.c.id == claims.c.consumer_id, consumers.c.uuid == claims.c.consumer_uuid)
IS_LIVE = sa.and_(HAS_CONSUMER, sa.or_(claims.c.expires_at.is_(None), claims.c.expires_at > ENDED))

_OWN_FIELDS = ("request", "planned", "project_id", "migration_of", "move", "is_job")
"""The fields of `details` that are not constraints."""
_NOWHERE = Planned("", {}, {})
_CONSUMER = sa.bindparam("consumer", type_=sa.String)
_LIVE = sa.select(claims.c.consumer_uuid, claims.c.details, claims.c.lease_id, claims.c.expires_at).where(IS_LIVE)
_LISTED = claims.c.consumer_uuid.in_(KEYS)
_BY_UUID = Prepared(_LIVE.where(_LISTED))
_HAS_KEY = constraint_keys.c.consumer_uuid == claims.c.consumer_uuid
_WITH_KEYS = Prepared(
    _LIVE.add_columns(constraint_keys.c.field, constraint_keys.c.digest).where(
        _HAS_KEY, constraint_keys.c.digest.in_(KEYS)
    )
)
_KEYS_OF = Prepared(sa.select(constraint_keys).where(constraint_keys.c.consumer_uuid.in_(KEYS)))
_DELETE = Prepared(claims.delete().where(_LISTED))
_DELETE_KEYS = constraint_keys.delete().where(constraint_keys.c.consumer_uuid.in_(KEYS))
_DELETE_STRAY_KEYS = Prepared(_DELETE_KEYS.where(~sa.exists().where(_HAS_KEY).correlate(constraint_keys)))
_INSERT = Prepared(
    claims.insert()
    .inline()
    .values(consumer_id=sa.select(consumers.c.id).where(consumers.c.uuid == _CONSUMER).scalar_subquery())
)


class Key(NamedTuple):
    """What the members of one constraint share."""

    field: str
    digest: int
    """Of the project and of the key as it was stated."""


_MIGRATIONS = Key("migration_of", 0)
_MOVES = Key("move", 0)


class HeldMove(NamedTuple):
    """A move for which the consumer holds both rooms."""

    source: str
    target: str
    """Both are the UUIDs of hosts."""
    before: Allocations
    after: Allocations


class Details(NamedTuple):
    consumer_uuid: str
    stated: Stated
    claim: StoredClaim | None = None
    migration_of: str | None = None
    """The server whose former room this consumer holds during a migration."""
    move: HeldMove | None = None

    @property
    def planned(self) -> Planned:
        return self.claim.planned if self.claim else _NOWHERE


def keys_in(project_id: str, stated: Stated) -> list[Key]:
    """Returns a key for each constraint that has one."""
    keyed = ((field, value) for field, value in stated.items() if isinstance(value, Mapping) and "key" in value)
    return [Key(field, digest(project_id, value["key"])) for field, value in keyed]


def of(tx: Transaction, uuids: Collection[str]) -> dict[str, Details]:
    """Returns the details of these consumers by UUID. A claim whose lease has ended has none."""
    rows = tx.rows(_LIVE) if len(uuids) > MANY_KEYS else tx.rows_in(_BY_UUID, uuids)
    return {row[0]: _decoded(*row) for row in rows if row[0] in uuids}


def claims_among(tx: Transaction, uuids: Collection[str]) -> dict[str, StoredClaim]:
    return {uuid: details.claim for uuid, details in of(tx, uuids).items() if details.claim}


def keys_of(tx: Transaction, uuids: Iterable[str]) -> dict[tuple[str, str], Key]:
    """Returns the stored keys by consumer and field. A key stays with the project that stated it."""
    return {(uuid, field): Key(field, number) for uuid, field, number in tx.rows_in(_KEYS_OF, uuids)}


def with_keys(tx: Transaction, keys: Collection[Key]) -> defaultdict[Key, list[Details]]:
    found = defaultdict(list)
    for *row, field, number in sorted(tx.rows_in(_WITH_KEYS, {key.digest for key in keys})):
        found[Key(field, number)].append(_decoded(*row))
    return found


def providers_of_constrained(tx: Transaction, others: Collection[str]) -> set[str]:
    """Returns the UUIDs of the providers that are held by consumers with details, by members, or by these `others`."""
    held = sa.select(providers.c.uuid).where(providers.c.id == allocations.c.resource_provider_id).distinct()
    rows = tx.rows_in(held.where(allocations.c.consumer_id.in_(KEYS)), others)
    for table in claims, node_group_members:
        rows += tx.rows(held.where(allocations.c.consumer_id == table.c.consumer_uuid))
    return {uuid for (uuid,) in rows}


def migrating(tx: Transaction) -> dict[str, str]:
    """Returns the record of each migration that is under way, by the UUID of its server.

    The consumer of a held move is its own record.
    """
    found = with_keys(tx, [_MIGRATIONS, _MOVES])
    return {one.migration_of or one.consumer_uuid: one.consumer_uuid for one in found[_MIGRATIONS] + found[_MOVES]}


def held_moves(tx: Transaction) -> dict[str, HeldMove]:
    return {one.consumer_uuid: one.move for one in with_keys(tx, [_MOVES])[_MOVES] if one.move}


def set_move(tx: Transaction, uuid: str, move: HeldMove | None) -> None:
    """Marks a locked consumer as holding both rooms of a move, or takes the mark away. Its other details stay."""
    own = claims.c.consumer_uuid == uuid
    rows = tx.rows(sa.select(claims.c.details).where(own, HAS_CONSUMER))
    details = orjson.loads(rows[0][0]) if rows else {}
    details.pop("move", None)
    details |= {"move": move._asdict()} if move else {}
    tx.run_in(_DELETE_KEYS.where(constraint_keys.c.field == _MOVES.field), [uuid])
    if rows and details:
        tx.run(claims.update().where(own), details=orjson.dumps(details).decode())
    else:
        delete(tx, [uuid])
        if details:
            _insert(tx, uuid, details, [])
    _insert_keys(tx, uuid, [_MOVES] if move else [])


def insert_claim(tx: Transaction, claim: StoredClaim) -> None:
    """Stores a claim whose consumer has just been written."""
    own: dict[str, Any] = {"request": claim.request, "planned": claim.planned._asdict(), "project_id": claim.project_id}
    own |= {"is_job": True} if claim.is_job else {}
    _insert(tx, claim.consumer_uuid, {**claim.stated, **own}, keys_in(claim.project_id or "", claim.stated))


def replace_request(tx: Transaction, uuid: str, request: str, planned: Planned) -> None:
    """Replaces what a locked claim asked for, and what it was given. Its other details and its lease stay."""
    own = claims.c.consumer_uuid == uuid
    [(text,)] = tx.rows(sa.select(claims.c.details).where(own))
    details = orjson.loads(text) | {"request": request, "planned": planned._asdict()}
    tx.run(claims.update().where(own), details=orjson.dumps(details).decode())


def insert_migration(tx: Transaction, record_uuid: str, server_uuid: str) -> None:
    """Marks a consumer that has just been written as the record of a migration."""
    delete(tx, [record_uuid])
    _insert(tx, record_uuid, {"migration_of": server_uuid}, [_MIGRATIONS])


def replace_stated(tx: Transaction, uuid: str, project_id: str, stated: Stated) -> None:
    """Replaces a locked consumer's constraints. A claim keeps its request and its lease, and a held move stays."""
    before = of(tx, [uuid]).get(uuid)
    own = claims.c.consumer_uuid == uuid
    rows = tx.rows(sa.select(claims.c.details).where(own, claims.c.is_claim, HAS_CONSUMER))
    tx.run_in(_DELETE_KEYS, [uuid])
    if rows:
        kept = {name: value for name, value in orjson.loads(rows[0][0]).items() if name in _OWN_FIELDS}
        tx.run(claims.update().where(own), details=orjson.dumps({**stated, **kept}).decode())
        _insert_keys(tx, uuid, keys_in(project_id, stated))
    else:
        delete(tx, [uuid])
        if stated:
            _insert(tx, uuid, stated, keys_in(project_id, stated))
    if before and before.move:
        set_move(tx, uuid, before.move)


def delete(tx: Transaction, uuids: Collection[str]) -> None:
    tx.send_in(_DELETE, list(uuids))
    delete_stray_keys(tx, uuids)


def delete_stray_keys(tx: Transaction, uuids: Collection[str]) -> None:
    """Deletes the keys of those of these consumers whose details have been deleted."""
    tx.send_in(_DELETE_STRAY_KEYS, list(uuids))


def without_consumers(tx: Transaction) -> list[str]:
    """Returns the UUIDs of the rows whose consumers another service has released, or a restore has removed."""
    return [uuid for (uuid,) in tx.rows(sa.select(claims.c.consumer_uuid).where(~HAS_CONSUMER))]


def delete_without_consumers(tx: Transaction, uuids: Collection[str]) -> None:
    tx.run_in(claims.delete().where(_LISTED, ~HAS_CONSUMER), uuids)
    delete_stray_keys(tx, uuids)


def _insert(tx: Transaction, uuid: str, details: Mapping[str, Any], keys: Iterable[Key]) -> None:
    text = orjson.dumps(details).decode()
    tx.run_each(_INSERT, [{"consumer": uuid, "consumer_uuid": uuid, "is_claim": "request" in details, "details": text}])
    _insert_keys(tx, uuid, keys)


def _insert_keys(tx: Transaction, uuid: str, keys: Iterable[Key]) -> None:
    statement = upsert(tx.dialect, constraint_keys, ("consumer_uuid", "field"), ("digest",))
    tx.run_each(statement, [{"consumer_uuid": uuid, **key._asdict()} for key in keys])


def _decoded(uuid: str, text: str, lease_id: str | None, expires_at: int | None) -> Details:
    details = orjson.loads(text)
    request, planned, project_id, migration_of, move, is_job = (details.pop(name, None) for name in _OWN_FIELDS)
    stated = without_nulls(details)
    claim = request and StoredClaim(
        uuid, request, stated, Planned(**planned), expires_at, lease_id, project_id, bool(is_job)
    )
    return Details(uuid, stated, claim, migration_of, move and HeldMove(**move))
