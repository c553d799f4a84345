"""The room that a reservation still has for the claims and clusters that name it."""

from collections import Counter
from collections.abc import Mapping

from placement.db.core.transaction import Transaction
from placement.db.store import jobs, reservations
from placement.engine.queue import reserving
from placement.engine.queue.line import Line
from placement.model.holds import StockKey, totals_by_class
from placement.model.records import Owner
from placement.model.reservations import NotReserved, Reservation
from placement.model.snapshot import Snapshot
from placement.model.times import format_time
from placement.services.queue import calendars
from placement.services.reservations import slots


def active(line: Line, uuid: str, owner: Owner, now: int) -> Reservation:
    """Returns the project's reservation, if its window is open. Another project's is refused as an unknown one is."""
    found = line.reservations.get(uuid)
    if not found or found.owner.project_id != owner.project_id or found.ends_at <= now:
        raise NotReserved(f"The project {owner.project_id[:80]!r} has no reservation {uuid}. It may have ended.")
    if now < found.starts_at:
        raise NotReserved(f"Nothing was claimed: the reservation {found} starts at {format_time(found.starts_at)}.")
    return found


class Unclaimed:
    """What is left of a reservation on a snapshot, which may have only some of its trees."""

    def __init__(self, tx: Transaction, reservation: Reservation, snapshot: Snapshot, whole: Snapshot) -> None:
        """The slots on other trees are found on the `whole` fleet, because they add to the room on a shared pool."""
        self._reservation, self._snapshot = reservation, snapshot
        whole = whole if snapshot is whole else whole.with_trees(snapshot.trees)
        self._slots = slots.locate(whole, reservations.slots_of(tx, [reservation.uuid]).get(reservation.uuid, ()))
        self._claimed: Counter[StockKey] = Counter()
        for _, room in jobs.in_reservation(tx, reservation.uuid):
            self._claimed.update(room)
        left = {key: n for key, n in (slots.room_of(self._slots) - self._claimed).items() if snapshot.tree(key[0])}
        calendar = calendars.calendar(tx, snapshot, {key[0] for key in left})
        self._free = {key: min(amount, calendar.free(key)) for key, amount in left.items()}

    def check_amounts(self, amounts: Mapping[str, int]) -> None:
        """Raises `NotReserved` for more than is left in all. Work that was moved off the slots still counts."""
        reservation, claimed = self._reservation, totals_by_class(self._claimed)
        for name, asked in sorted(amounts.items()):
            if asked > (left := max(0, (whole := reservation.amounts.get(name, 0)) - claimed[name])):
                has = f"{left} left of its {whole}" if whole else f"no {name}"
                raise NotReserved(
                    "Nothing was claimed: "
                    f"the request asks for {name}:{asked}, and the reservation {reservation} has {has}.",
                    extra={"verdict": "full" if asked <= whole else "impossible"},
                )

    def fleet(self, in_whole_slots: bool = False) -> Snapshot:
        """Returns the reservation's trees, with nothing free but its unclaimed room."""
        room = self._free
        if in_whole_slots:
            room = dict(reserving.whole_slots([(one.host, one.room) for one in self._slots], self._claimed, room))
        trees = {tree: None for one in self._slots for tree in one.trees if self._snapshot.tree(tree.root_id)}
        return reserving.with_only(trees, room, self._snapshot)
