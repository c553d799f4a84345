"""Reservation rows. Their room is stored as holds."""

import dataclasses
import secrets
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import orjson
import sqlalchemy as sa

from placement.db.core.journal import State
from placement.db.core.prepared import Prepared
from placement.db.core.transaction import KEYS, Transaction
from placement.db.store import holds
from placement.db.tables import reservations
from placement.model.labels import Label
from placement.model.records import Owner
from placement.model.reservations import Reservation, Slot
from placement.model.times import format_time

_row = reservations.c
_IS_ONE = _row.uuid == sa.bindparam("reservation")
_TOTAL = Prepared(sa.select(sa.func.count(), sa.func.sum(_row.token)))
_DETAILS = sa.select(_row.uuid, _row.details).where(_row.uuid.in_(KEYS))
_SLOTS = sa.select(_row.uuid, _row.slots).where(_row.uuid.in_(KEYS))


class Known(NamedTuple):
    """All reservations as they were last read, with the token that each row had. Both are by UUID."""

    reservations: Mapping[str, Reservation] = {}
    tokens: Mapping[str, int] = {}


def everyone(tx: Transaction, known: Known) -> Known:
    """Returns all reservations. It reads only those that differ from what is `known`."""
    [(count, total)] = tx.rows(_TOTAL)
    if (count, int(total or 0)) == (len(known.tokens), sum(known.tokens.values())):
        return known
    tokens: dict[str, int] = dict(tx.rows(sa.select(_row.uuid, _row.token)))
    found = {uuid: one for uuid, one in known.reservations.items() if known.tokens[uuid] == tokens.get(uuid)}
    found |= by_uuid(tx, tokens.keys() - found.keys())
    return Known(found, {uuid: tokens[uuid] for uuid in found})


def by_uuid(tx: Transaction, uuids: Collection[str]) -> dict[str, Reservation]:
    return {uuid: _decoded(text) for uuid, text in tx.rows_in(_DETAILS, uuids)}


def slots_of(tx: Transaction, uuids: Collection[str]) -> dict[str, list[Slot]]:
    return {uuid: list(map(Slot._make, orjson.loads(text))) for uuid, text in tx.rows_in(_SLOTS, uuids)}


def ended(tx: Transaction, now: int) -> list[str]:
    return [uuid for (uuid,) in tx.rows(sa.select(_row.uuid).where(_row.ends_at <= now))]


def save(tx: Transaction, before: Reservation | None, after: Reservation, slots: Sequence[Slot]) -> None:
    """Stores a reservation and holds its room. The line and the trees of its old and new room must be locked."""
    uuid, earlier = after.uuid, slots_of(tx, [after.uuid] if before else ())
    columns = {
        "starts_at": after.starts_at,
        "ends_at": after.ends_at,
        "token": secrets.randbits(40),
        "details": orjson.dumps(dataclasses.asdict(after), default=list).decode(),
        "slots": orjson.dumps(slots, default=list).decode(),
    }
    if before:
        tx.run(reservations.update().where(_IS_ONE), reservation=uuid, **columns)
        holds.drop(tx, [uuid])
    else:
        tx.run(reservations.insert(), uuid=uuid, **columns)
    holds.add(tx, after.hold, amounts_of(slots))
    tx.leased = True
    if before:
        verb = "at_risk" if after.is_at_risk else "restored" if before.is_at_risk else "moved"
        tx.journal.note("reservation", uuid, _state(before, earlier[uuid]), _state(after, slots), verb)
    else:
        tx.journal.note("reservation", uuid, None, _state(after, slots))


def delete(tx: Transaction, reservation: Reservation, verb: str) -> None:
    uuid = reservation.uuid
    tx.journal.note("reservation", uuid, _state(reservation, slots_of(tx, [uuid])[uuid]), None, verb)
    holds.drop(tx, [uuid])
    tx.run(reservations.delete().where(_IS_ONE), reservation=uuid)


def amounts_of(slots: Sequence[Slot]) -> Counter[tuple[str, str]]:
    """Returns what these slots hold, by provider UUID and class."""
    total: Counter[tuple[str, str]] = Counter()
    for slot in slots:
        total.update({(uuid, name): n for uuid, amounts in slot.allocations.items() for name, n in amounts.items()})
    return total


def hosts_of(slots: Sequence[Slot]) -> list[str]:
    return list(dict.fromkeys(slot.host for slot in slots))


def _state(reservation: Reservation, slots: Sequence[Slot]) -> State:
    facts = {
        **reservation.owner._asdict(),
        "asked": dict(reservation.amounts),
        "start": format_time(reservation.starts_at),
        "end": format_time(reservation.ends_at),
        "hosts": hosts_of(slots),
        "at_risk": reservation.is_at_risk,
    }
    return State(facts, hosts_of(slots), {reservation.uuid: reservation.name or reservation.uuid})


def _decoded(text: str) -> Reservation:
    fields = orjson.loads(text)
    return Reservation(
        **fields | {"owner": Owner(*fields["owner"]), "domain": tuple(map(Label._make, fields["domain"]))}
    )
