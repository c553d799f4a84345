"""Shows reservations."""

from collections.abc import Sequence
from typing import NamedTuple

from placement.db.core import clock
from placement.db.core.transaction import Transaction
from placement.db.store import reservations
from placement.model.errors import NotFound
from placement.model.records import Visible
from placement.model.reservations import Reservation, Slot
from placement.services.context import Context


class Shown(NamedTuple):
    reservation: Reservation
    slots: Sequence[Slot]
    now: int


def show(tx: Transaction, uuid: str, visible: Visible) -> Shown:
    found, now = reservations.by_uuid(tx, [uuid]).get(uuid), clock.now(tx)
    if not (found and now < found.ends_at and visible(found.owner)):
        raise no_such_reservation(uuid)
    return Shown(found, reservations.slots_of(tx, [uuid])[uuid], now)


def page(
    tx: Transaction, context: Context, project_id: str | None, visible: Visible, limit: int, offset: int
) -> tuple[list[Shown], int]:
    """Returns some reservations in the order of their starts, and how many the listing has in all."""
    line, now = context.line.read(tx), clock.now(tx)
    some = line.reservations.values() if project_id is None else line.reservations_of(project_id)
    found = sorted((one for one in some if now < one.ends_at and visible(one.owner)), key=_by_start)
    chosen = found[offset : offset + limit]
    slots = reservations.slots_of(tx, [one.uuid for one in chosen])
    return [Shown(one, slots[one.uuid], now) for one in chosen], len(found)


def no_such_reservation(uuid: str) -> NotFound:
    return NotFound(f"No reservation with uuid {uuid[:80]} found. It may have ended.")


def _by_start(reservation: Reservation) -> tuple[int, tuple[int, str]]:
    return reservation.starts_at, reservation.age
