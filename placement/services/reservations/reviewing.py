"""Finds out whether a reservation's slots still hold, and looks for others in place of those that do not."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from placement.db.core import clock
from placement.db.core.transaction import Transaction
from placement.db.index import snapshots
from placement.db.store import jobs, reservations
from placement.engine.budget import Budget
from placement.engine.queue import reserving
from placement.engine.scheduler.scheduler import Scheduler
from placement.engine.state.fleet import FleetIndex
from placement.engine.state.state import State
from placement.model.errors import Invalid, TooComplex
from placement.model.holds import Hold
from placement.model.reservations import Reservation, Slot
from placement.model.snapshot import Snapshot
from placement.services.context import Context
from placement.services.queue import calendars
from placement.services.reservations import slots
from placement.services.reservations.planning import ReservationPlanner
from placement.services.reservations.slots import Located


class Change(NamedTuple):
    before: Reservation
    after: Reservation
    stored: Sequence[Slot]
    kept: Sequence[Slot]
    added: Sequence[Slot]
    snapshot: Snapshot


def review(tx: Transaction, context: Context, uuid: str) -> Change | None:
    """Returns what must change about a reservation, if anything."""
    snapshot, line, now = snapshots.whole_fleet(tx), context.line.read(tx), clock.now(tx)
    if not (before := line.reservations.get(uuid)) or before.ends_at <= now:
        return None
    stored = reservations.slots_of(tx, [uuid])[uuid]
    try:
        planner = ReservationPlanner(tx, context, snapshot, before, now)
        matching = _matching(context, planner, slots.locate(snapshot, stored), snapshot)
    except Invalid:  # Its request names a class, a trait or a label that is gone.
        after = replace(before, is_at_risk=True)
        return None if after == before and not stored else Change(before, after, stored, [], [], snapshot)
    kept, is_clear = _with_room(tx, line.reservations, before, matching, snapshot, now)
    after, old, added = before, [one.slot for one in kept], list[Slot]()
    if len(kept) < before.count:
        try:
            added = planner.complete(kept)
            # Work that runs in it must not be left in another domain than the rest.
            may_leave = len(kept) + len(added) < before.count and not jobs.in_reservation(tx, uuid)
            if may_leave and (placed := planner.place(before, may_preempt=True)):
                after, old, added = replace(before, domain=tuple(placed.domain)), [], list(placed.slots)
        except TooComplex:
            added = []
        is_clear = _with_room(tx, line.reservations, before, slots.locate(snapshot, [*old, *added]), snapshot, now)[1]
    after = replace(after, is_at_risk=len(old) + len(added) < before.count or not is_clear)
    return None if (after, [*old, *added]) == (before, stored) else Change(before, after, stored, old, added, snapshot)


def _matching(
    context: Context, planner: ReservationPlanner, located: Sequence[Located], snapshot: Snapshot
) -> list[Located]:
    """Returns the slots in which the request could still be placed. A cordon, a trait or a label may have changed."""
    [workload] = planner.workloads(1)

    def matches(one: Located) -> bool:
        if not all(constraint.admits(one.host) for constraint in workload.constraints):
            return False
        if one.slot.structure == slots.structure_of(one.trees, planner.spec.query):
            return True
        fleet = FleetIndex(reserving.with_only(one.trees, one.room, snapshot))
        return any(Scheduler(State(fleet), Budget(context.budget)).choices(workload))

    return list(filter(matches, located))


def _with_room(
    tx: Transaction,
    everyone: Mapping[str, Reservation],
    reservation: Reservation,
    located: Sequence[Located],
    snapshot: Snapshot,
    now: int,
) -> tuple[list[Located], bool]:
    """Returns the slots that a shrunken host still has room for, and whether preempted work leaves them in time.

    Only older reservations count against it, since the newer ones and the line give way.
    """

    def is_older(hold: Hold) -> bool:
        return hold.holder in everyone and everyone[hold.holder].age < reservation.age

    asked = slots.room_of(located)
    calendar = calendars.calendar(tx, snapshot, {key[0] for key in asked}).with_holds(is_older)
    free, kept = Counter(reserving.room_for(calendar, reservation, asked, now, may_preempt=True)), []
    for one in located:
        if all(free[key] >= amount for key, amount in one.room.items()):
            free.subtract(one.room)
            kept.append(one)
    if not reservation.is_imminent:
        return kept, True
    in_time = reserving.room_for(calendar, reservation, asked, now, may_preempt=False)
    return kept, all(in_time[key] >= amount for key, amount in slots.room_of(kept).items())
