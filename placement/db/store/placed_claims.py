"""What `POST /claims` keeps beside a consumer. A row counts only while the consumer that it was made for lives."""

from collections.abc import Collection, Iterable

import orjson
import sqlalchemy as sa

from placement.db.core.locks import digest
from placement.db.core.prepared import Prepared
from placement.db.core.transaction import KEYS, MANY_KEYS, Transaction
from placement.db.tables import claims, consumers
from placement.model.claims import Apart, StoredClaim, Wish
from placement.model.records import Planned

ENDED = 0
"""The `expires_at` of a lease that has ended, until its claim is released."""
HAS_CONSUMER = sa.exists().where(consumers.c.id == claims.c.consumer_id, consumers.c.uuid == claims.c.consumer_uuid)
IS_LIVE = sa.and_(HAS_CONSUMER, sa.or_(claims.c.expires_at.is_(None), claims.c.expires_at > ENDED))

_CONSUMER = sa.bindparam("consumer", type_=sa.String)
_LIVE = sa.select(claims.c.consumer_uuid, claims.c.details, claims.c.lease_id, claims.c.expires_at).where(IS_LIVE)
_LISTED = claims.c.consumer_uuid.in_(KEYS)
_BY_UUID = Prepared(_LIVE.where(_LISTED))
_KEPT_APART = Prepared(_LIVE.where(claims.c.apart == sa.bindparam("apart")))
_DELETE = Prepared(claims.delete().where(_LISTED))
_INSERT = Prepared(
    claims.insert()
    .inline()
    .values(consumer_id=sa.select(consumers.c.id).where(consumers.c.uuid == _CONSUMER).scalar_subquery())
)


def find(tx: Transaction, uuid: str) -> StoredClaim | None:
    """Not one whose lease has run out."""
    return next((_decoded(*row) for row in tx.rows_in(_BY_UUID, [uuid])), None)


def kept_apart(tx: Transaction, project_id: str, key: str) -> list[StoredClaim]:
    return with_apart_number(tx, digest(project_id, key))


def with_apart_number(tx: Transaction, number: int) -> list[StoredClaim]:
    return [_decoded(*row) for row in tx.rows(_KEPT_APART, apart=number)]


def among(tx: Transaction, uuids: Collection[str]) -> list[tuple[StoredClaim, int | None]]:
    """Each with the number that it shares with those that it is kept apart from."""
    statement = _LIVE.add_columns(claims.c.apart)
    rows = tx.rows(statement) if len(uuids) > MANY_KEYS else tx.rows_in(statement.where(_LISTED), uuids)
    return [(_decoded(*row[:-1]), row[-1]) for row in rows if row[0] in uuids]


def insert(tx: Transaction, uuid: str, project_id: str, wish: Wish, planned: Planned) -> None:
    """The consumer has been written."""
    details = wish._asdict() | {"apart": wish.apart and wish.apart._asdict(), "planned": planned._asdict()}
    details["project_id"] = project_id
    apart = wish.apart and digest(project_id, wish.apart.key)
    row = {"consumer": uuid, "consumer_uuid": uuid, "apart": apart, "details": orjson.dumps(details).decode()}
    tx.run_each(_INSERT, [row])


def delete(tx: Transaction, uuids: Iterable[str]) -> None:
    tx.run_in(_DELETE, uuids)


def without_consumers(tx: Transaction) -> list[str]:
    """Returns the UUIDs of the claims whose consumers another service has released, or a restore has removed."""
    return [uuid for (uuid,) in tx.rows(sa.select(claims.c.consumer_uuid).where(~HAS_CONSUMER))]


def delete_without_consumers(tx: Transaction, uuids: Iterable[str]) -> None:
    tx.run_in(claims.delete().where(_LISTED, ~HAS_CONSUMER), uuids)


def _decoded(uuid: str, text: str, lease_id: str | None, expires_at: int | None) -> StoredClaim:
    details = orjson.loads(text)
    apart = details["apart"] and Apart(**details["apart"])
    wish = Wish(details["request"], details["strategy"], tuple(details["prefer"]), apart)
    return StoredClaim(uuid, wish, Planned(**details["planned"]), expires_at, lease_id, details.get("project_id"))
