"""Writes a reservation's room under lock, and preempts the work that is in its way once its start is near."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from placement.db.core import clock, locks
from placement.db.core.transaction import Transaction
from placement.db.index import shards, snapshots
from placement.db.store import holds, jobs, leases, quotas, reservations
from placement.engine.queue import reserving
from placement.engine.queue.calendar import Calendar
from placement.engine.queue.reserving import Load
from placement.model.holds import Hold, Room
from placement.model.reservations import Reservation, Slot
from placement.model.snapshot import Snapshot
from placement.services.commit import Overtaken
from placement.services.context import Context
from placement.services.queue import calendars
from placement.services.reservations import slots
from placement.services.reservations.planning import LEAD, quota_objection
from placement.services.reservations.reviewing import Change


def is_near(context: Context, reservation: Reservation, now: int) -> bool:
    """Returns whether it is time to preempt the work that is in a reservation's way."""
    return not reserving.leaves_grace(reservation.starts_at - LEAD, now, context.grace)


def grant(tx: Transaction, context: Context, new: Reservation, chosen: Sequence[Slot], seen: Snapshot) -> Reservation:
    """Stores a new reservation. Raises `Overtaken` if its room or its quota is no longer there."""
    calendar = _lock(tx, new, chosen, seen)
    may_preempt = reserving.leaves_grace(new.starts_at, now := clock.now(tx), context.grace)
    if quota_objection(tx, context.line.read(tx), new, may_preempt):
        raise Overtaken("Other requests used up the project's quota.")
    _check_room(calendar, new, (), chosen, now, may_preempt)
    return _save(tx, context, calendar, None, new, chosen, now)


def move(tx: Transaction, context: Context, change: Change) -> None:
    """Gives a reservation other slots. Raises `Overtaken` if it has changed, or their room is no longer there."""
    before, after, stored, kept, added, seen = change
    calendar, now, uuid = _lock(tx, before, [*kept, *added], seen), clock.now(tx), before.uuid
    if (reservations.by_uuid(tx, [uuid]).get(uuid), reservations.slots_of(tx, [uuid]).get(uuid)) != (before, stored):
        raise Overtaken("The reservation was changed.")
    _check_room(calendar, after, kept, added, now, may_preempt=True)
    _save(tx, context, calendar, before, after, [*kept, *added], now, has_moved=True)


def make_imminent(tx: Transaction, context: Context, uuid: str) -> None:
    shards.change_line(tx)
    if (before := reservations.by_uuid(tx, [uuid]).get(uuid)) and not before.is_imminent:
        calendar, after = _lock(tx, before, (), Snapshot()), replace(before, is_imminent=True)
        _save(tx, context, calendar, before, after, reservations.slots_of(tx, [uuid])[uuid], clock.now(tx))


def end(tx: Transaction, uuids: Collection[str], verb: str) -> int:
    """Deletes these reservations, and makes the work in them due. Returns how many there were."""
    shards.change_line(tx)
    found, now = reservations.by_uuid(tx, uuids), clock.now(tx)
    locks.lock_trees(tx, holds.roots_of(tx, found), structure=False)
    for one in found.values():
        jobs.end_in_reservation(tx, one.uuid, now)
        reservations.delete(tx, one, verb)
    return len(found)


def _lock(tx: Transaction, reservation: Reservation, chosen: Sequence[Slot], seen: Snapshot) -> Calendar:
    """Locks the line, the quota, and the trees of the old and the new room. Returns the calendar of those trees."""
    shards.change_line(tx)
    locks.lock_by_digest(tx, "quota", reservation.owner.project_id)
    trees = {tree for one in slots.locate(seen, chosen) for tree in one.trees}
    roots = {tree.root_id for tree in trees} | holds.roots_of(tx, [reservation.uuid])
    locks.lock_trees(tx, roots, structure=False)
    locked = Snapshot(snapshots.locked_trees(tx))
    if any(not (now := locked.tree(one.root_id)) or now.structure_version != one.structure_version for one in trees):
        raise Overtaken("The chosen hosts were changed.")
    return calendars.calendar(tx, locked, tx.locked_roots)


def _check_room(
    calendar: Calendar,
    reservation: Reservation,
    kept: Sequence[Slot],
    added: Sequence[Slot],
    now: int,
    may_preempt: bool,
) -> None:
    old, new = (slots.locate(calendar.snapshot, some) for some in (kept, added))
    room, keys = slots.room_of([*old, *new]), slots.room_of(new).keys()
    free = reserving.room_for(calendar, reservation, keys, now, may_preempt)
    if len(new) < len(added) or any(free[key] < room[key] for key in keys):
        raise Overtaken("Another request filled the chosen hosts.")


def _save(
    tx: Transaction,
    context: Context,
    calendar: Calendar,
    before: Reservation | None,
    after: Reservation,
    chosen: Sequence[Slot],
    now: int,
    has_moved: bool = False,
) -> Reservation:
    if after.is_imminent or is_near(context, after, now):
        after, graced = replace(after, is_imminent=True), now + 1000 * context.grace
        # After an outage the promise goes before the grace. Work on a reservation's new hosts has its whole grace.
        end = graced if has_moved else min(graced, max(after.starts_at, now))
        room = slots.room_of(slots.locate(calendar.snapshot, chosen))
        loads = [*_loads_of_stocks(calendar, after.hold, room), *_loads_of_quota(tx, context, after)]
        for victim in reserving.victims_of(loads, max(after.starts_at, end)):
            if (job := jobs.lock(tx, victim.id)) and job.state == "running" and job.terms.preemptible:
                jobs.preempt(tx, job, after.uuid, end)
                leases.lift(tx, job.id)
    reservations.save(tx, before, after, chosen)
    return after


def _loads_of_stocks(calendar: Calendar, own: Hold, room: Room) -> list[Load]:
    running, loads = calendar.running_on(room), []
    for key, amount in room.items():
        if stock := calendar.stock(key):
            others = [one for one in calendar.holds.get(key, ()) if own.meets(one[0])]
            loads.append(Load(stock.capacity, stock.used, [*others, (own, amount)], running[key]))
    return loads


def _loads_of_quota(tx: Transaction, context: Context, reservation: Reservation) -> list[Load]:
    """Returns the project's limits, within which its borrowed work must leave room for the reservation."""
    line, project = context.line.read(tx), reservation.owner.project_id
    if not (quota := line.quotas.get(project)):
        return []
    usage = quotas.usage_of(tx, [project], [project])[project]
    booked = [reservation, *(one for one in line.reservations_of(project) if reservation.hold.meets(one.hold))]
    return [
        Load(
            quota.limit[name],
            usage.total.get(name, 0),
            [(one.hold, one.amounts.get(name, 0)) for one in booked],
            [(job, amounts[name]) for job, amounts in usage.running if amounts.get(name)],
        )
        for name in quota.limit.keys() & reservation.amounts.keys()
    ]
