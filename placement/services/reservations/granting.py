"""Grants a reservation if its room will be there, and otherwise says when it would be."""

import uuid
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from placement.db.core import clock
from placement.db.core.transaction import Transaction
from placement.db.database import Database
from placement.db.index import snapshots
from placement.engine.queue.line import Line
from placement.model.errors import Invalid, PastLimit, PlacementError, Unavailable
from placement.model.quotas import OverQuota, check_member
from placement.model.records import Owner
from placement.model.reservations import NoWindow, Reservation
from placement.model.snapshot import Snapshot
from placement.model.times import format_time
from placement.services.commit import Overtaken
from placement.services.context import Context
from placement.services.reservations import storing
from placement.services.reservations.planning import Placed, ReservationPlanner
from placement.services.reservations.reading import Shown

MAX_RESERVATIONS, MAX_OF_MEMBERS = 10_000, 1000
MAX_DAYS, MAX_DAYS_AHEAD = 366, 5 * 366
_DAY = 86_400_000
_ATTEMPTS = 64
"""Of requests that race for one host, one wins each round."""


class Asked(NamedTuple):
    """Times are in milliseconds. It has either an `end` or a `duration`."""

    name: str
    owner: Owner
    request: str
    members: int
    within: Sequence[str]
    start: int | None
    end: int | None
    duration: int | None
    is_member: bool
    """Whether the caller is admitted only as a member of a project that has a quota."""


def grant(database: Database, context: Context, asked: Asked) -> Shown:
    for _ in range(_ATTEMPTS):
        planned, snapshot = database.read(_plan, context, asked)
        try:
            granted = database.write(storing.grant, context, planned.reservation, planned.slots, snapshot)
        except Overtaken:
            continue
        return planned._replace(reservation=granted)
    raise Unavailable(
        f"The request conflicted with other writes {_ATTEMPTS} times, and nothing was reserved. Try again."
    )


def preview(tx: Transaction, context: Context, asked: Asked) -> Shown:
    return _plan(tx, context, asked)[0]


def _plan(tx: Transaction, context: Context, asked: Asked) -> tuple[Shown, Snapshot]:
    snapshot, line, now = snapshots.whole_fleet(tx), context.line.read(tx), clock.now(tx)
    project = asked.owner.project_id
    if len(line.reservations) >= MAX_RESERVATIONS:
        raise PastLimit(f"There are {MAX_RESERVATIONS:,} reservations, which is the limit.")
    if asked.is_member and len(line.reservations_of(project)) >= MAX_OF_MEMBERS:
        raise PastLimit(f"The project has {MAX_OF_MEMBERS:,} reservations, which is the limit for its members.")
    what = asked.name, asked.owner, asked.request, asked.members, list(asked.within)
    new = Reservation(str(uuid.uuid4()), *what, *_window(asked, now), now, {})
    planner = ReservationPlanner(tx, context, snapshot, new, now)
    if asked.is_member:
        check_member(line.quotas.get(project), project, planner.reservation.amounts)
    if not isinstance(found := planner.grant(planner.reservation, line), Placed):
        raise _refusal(planner, line, found)
    return Shown(replace(planner.reservation, domain=tuple(found.domain)), found.slots, now), snapshot


def _window(asked: Asked, now: int) -> tuple[int, int]:
    """Returns the start and the end. A start that has passed is taken as now."""
    start = max(asked.start or now, now)
    end = start + asked.duration if asked.duration else asked.end or 0
    if asked.start and end <= asked.start:
        raise Invalid(f"The end, {format_time(end)}, is not after the start, {format_time(asked.start)}.")
    if end <= now or (asked.start and asked.duration and asked.start + asked.duration <= now):
        raise Invalid(f"The reservation would end in the past: it is now {format_time(now)}.")
    if end - start > MAX_DAYS * _DAY or start - now > MAX_DAYS_AHEAD * _DAY:
        raise PastLimit(f"A reservation lasts at most {MAX_DAYS} days, and starts within {MAX_DAYS_AHEAD:,} days.")
    return start, end


def _refusal(planner: ReservationPlanner, line: Line, objection: str | None) -> PlacementError:
    asked = planner.reservation
    quota = line.quotas.get(asked.owner.project_id)
    is_possible = (not quota or quota.could_ever_have(asked.amounts, False)) and planner.could_ever_fit()
    start, is_exact = planner.earliest(line) if is_possible else (None, True)
    extra: dict[str, object] = {"verdict": "full" if is_possible else "impossible"}
    if start:
        extra |= {"earliest_start": format_time(start), "truncated": not is_exact}
        outlook = f" A window of the same length can start at {format_time(start)}."
    elif is_possible:
        outlook = " No later start is known, because work without a duration is assumed to run for ever."
    else:
        outlook = "" if objection else " The reservation would not fit even if every allocation were released."
    if objection:
        return OverQuota(f"Nothing was reserved: {asked.window}, {objection}.{outlook}", extra=extra)
    inside = f" within one {' or '.join(asked.within)}" if asked.within else ""
    return NoWindow(
        f"Nothing was reserved: there is no room for {asked.count}{inside} {asked.window}.{outlook}", extra=extra
    )
