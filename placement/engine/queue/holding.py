"""Chooses the room to hold for the first in line: where it can start earliest, or else where it lacks least."""

import heapq
import itertools
from collections import Counter
from operator import itemgetter
from typing import NamedTuple

from placement.engine.queue.calendar import Calendar
from placement.engine.queue.demand import Demand, Place, with_pools
from placement.model.holds import Asker, Room, Running
from placement.model.jobs import Job

_PLACES_TRIED = 8


class Promise(NamedTuple):
    starts_at: int | None
    """None if work without a duration is in the way."""
    room: Room


def best_promise(
    calendar: Calendar, job: Job, demand: Demand, asker: Asker, free: Counter[str], before: Promise | None = None
) -> Promise:
    """Keeps the promise that was made `before` unless another is better, since freed room must add up in one place.

    `free` is what the whole fleet has free by class, held or not.
    """
    if earliest := _earliest(calendar, demand, asker, Counter(job.amounts) - free):
        is_as_early = before and before != earliest and before.starts_at == earliest.starts_at
        return before if before and is_as_early and _still_holds(calendar, demand, asker, before) else earliest
    options = [before.room] if before and _still_holds(calendar, demand, asker, before._replace(starts_at=None)) else []
    places = itertools.islice(demand.places(calendar.fleet_for(asker)), 8 * _PLACES_TRIED)
    options += itertools.islice(
        filter(None, (_when_empty(calendar, demand, asker, one) for one in places)), _PLACES_TRIED
    )
    return Promise(None, min(options, key=lambda room: _lacking(calendar, job, room), default={}))


def _earliest(calendar: Calendar, demand: Demand, asker: Asker, lacking: Counter[str]) -> Promise | None:
    """Finds the first end of a job or a reservation after which the job fits, in doubling steps and then by halving."""
    reserved = {hold.ends_at or 0 for some in calendar.holds.values() for hold, _ in some if hold.is_reservation}
    by_end = itertools.groupby(calendar.running.ending(), lambda one: one.job.ends_at or 0)
    of_reservations = [(end, list[Running]()) for end in sorted(reserved)]
    ends = heapq.merge(((end, list(some)) for end, some in by_end), of_reservations, key=itemgetter(0))
    steps: list[tuple[int, list[Running]]] = []

    def promise(step: int) -> Promise | None:
        start = steps[step][0]
        fleet = calendar.fleet_for(asker._replace(start=start), (one for _, some in steps[: step + 1] for one in some))
        # The room that is in use longest is held, so that what is free now can be backfilled.
        room = demand.place(fleet, strategy="pack")
        return Promise(start, room) if room else None

    # No end is tried before the fleet as a whole has the amounts free.
    while +lacking and (step := next(ends, None)):
        steps.append(step)
        for (_, _, name), amount in itertools.chain(*(one.room.items() for one in step[1])):
            lacking[name] -= amount
    if +lacking:
        return None
    low, high, stride = max(len(steps) - 2, -1), len(steps) - 1, 1
    found = promise(high) if steps else None
    while not found and (more := list(itertools.islice(ends, stride))):
        steps += more
        low, high, stride = high, len(steps) - 1, 2 * stride
        found = promise(high)
    while found and high - low > 1:
        if earlier := promise(middle := (low + high) // 2):
            found, high = earlier, middle
        else:
            low = middle
    return found


def _when_empty(calendar: Calendar, demand: Demand, asker: Asker, place: Place) -> Room | None:
    """Returns the least used room of a place that would hold the job once all work there had ended."""
    return demand.place(calendar.fleet_for(asker, emptied=with_pools(calendar.snapshot, place)), place, "spread")


def _still_holds(calendar: Calendar, demand: Demand, asker: Asker, promise: Promise) -> bool:
    """Returns whether the job could still start in just this room. A host may have been cordoned, or have shrunk."""
    trees = list(filter(None, map(calendar.snapshot.tree, {key[0] for key in promise.room})))
    if promise.starts_at is None:
        fleet = calendar.fleet_for(asker, emptied=trees)
    else:
        start = promise.starts_at
        gone = itertools.takewhile(lambda one: (one.job.ends_at or 0) <= start, calendar.running.ending())
        fleet = calendar.fleet_for(asker._replace(start=start), gone)
    return bool(trees and demand.place(fleet.only(promise.room), trees))


def _lacking(calendar: Calendar, job: Job, room: Room) -> float:
    """Returns the share of a job's amounts that this room does not have free yet, summed over the classes."""
    return round(sum([max(0, amount - calendar.free(key)) / job.amounts[key[2]] for key, amount in room.items()]), 9)
