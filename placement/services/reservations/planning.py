"""Chooses a reservation's slots, without writing. They are placed as the members of a cluster would be."""

import bisect
import functools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from placement.db.core.transaction import Transaction
from placement.db.store import jobs, quotas
from placement.engine.budget import Budget
from placement.engine.queue import reserving
from placement.engine.queue.calendar import Calendar
from placement.engine.queue.line import Line
from placement.engine.scheduler.scheduler import Scheduler
from placement.engine.state.state import State
from placement.engine.state.workloads import Workload
from placement.model.errors import Invalid
from placement.model.holds import Running
from placement.model.labels import Label
from placement.model.node_groups import NotAdmitted
from placement.model.reservations import Reservation, Slot
from placement.model.snapshot import Snapshot
from placement.services import anchors
from placement.services.clusters import planning as clusters
from placement.services.clusters.planning import ClusterDraft, ClusterPlanner
from placement.services.context import Context
from placement.services.node_groups import growth
from placement.services.node_groups.admission import Draft
from placement.services.queue import calendars
from placement.services.reservations import slots
from placement.services.reservations.slots import Located

LEAD = 2000
"""Work is preempted up to so many milliseconds early, so that its grace is over by the start."""
_WORK_TO_SEARCH = 100_000
"""Divided by the number of jobs and holds, this is how many later starts are tried one by one."""


class Placed(NamedTuple):
    slots: Sequence[Slot]
    domain: Sequence[Label]


class ReservationPlanner:
    """Raises `Invalid` if the request or `within` names something that does not exist."""

    def __init__(
        self, tx: Transaction, context: Context, snapshot: Snapshot, reservation: Reservation, now: int
    ) -> None:
        self._tx, self._context, self._snapshot, self._now = tx, context, snapshot, now
        anchors.checked(tx, context.parse(tx, reservation.request))
        fields = {"name": "reservation", "request": reservation.request, "node_count": reservation.count}
        draft = ClusterDraft("", reservation.owner, reservation.within, [Draft(fields | {"strategy": "pack"}, [])])
        try:
            [(self._group, self.spec)] = groups = clusters.admit(tx, context, draft, self._scheduler(snapshot))
        except NotAdmitted as error:
            raise Invalid(" ".join(one.detail for one in error.violations)) from None
        self.reservation = replace(reservation, amounts=dict(clusters.amounts_asked(groups)))

    def place(self, reservation: Reservation, may_preempt: bool) -> Placed | None:
        """Returns slots for the whole of a reservation. Room that needs no preemption goes first."""
        for fleet in self._fleets(reservation, may_preempt):
            if changes := next(self._planner(fleet).placements(), None):
                [change] = changes
                return Placed(
                    [slots.slot_of(one, self.spec.query) for one in change.added.values()], change.group.within
                )
        return None

    def complete(self, kept: Sequence[Located]) -> list[Slot]:
        """Returns as many more slots as fit beside these, in the reservation's domain, up to its count."""
        best: list[Slot] = []
        workloads = self.workloads(self.reservation.count - len(kept))
        for fleet in self._fleets(self.reservation, may_preempt=True):
            scheduler = self._scheduler(fleet.taking(slots.room_of(kept)))
            if scheduler.place(workloads) > len(best):
                best = [
                    slots.slot_of(one, self.spec.query) for one in growth.bindings_of(scheduler, workloads).values()
                ]
            if len(best) == len(workloads):
                break
        return best

    def workloads(self, count: int) -> list[Workload]:
        group = replace(self._group, node_count=count, within=self.reservation.domain)
        return growth.new_workloads(group, self.spec, self._snapshot.labels)

    def could_ever_fit(self) -> bool:
        return self._planner(self._snapshot).verdict() == "full"

    def grant(self, reservation: Reservation, line: Line) -> Placed | str | None:
        """Returns slots for a new reservation, or else its quota's objection, or None for lack of room."""
        may_preempt = reserving.leaves_grace(reservation.starts_at, self._now, self._context.grace)
        return quota_objection(self._tx, line, reservation, may_preempt) or self.place(reservation, may_preempt)

    def earliest(self, line: Line) -> tuple[int | None, bool]:
        """Returns the first later start at which a window as long can be had, and whether none was passed over.

        Room only appears when a job or a hold ends, or when the grace of preemptible work can be kept.
        """
        asked, calendar = self.reservation, self._calendar
        ends = [one.job.ends_at for one in calendar.running.ending()]
        ends += [hold.ends_at for holds in calendar.holds.values() for hold, _ in holds]
        ends += [one.ends_at for one in line.reservations.values()]
        if calendar.running.lowest_preemptible() is not None:
            ends.append(-(-(self._now + 1000 * self._context.grace + LEAD) // 1000) * 1000)
        starts = sorted({end for end in ends if end and end > asked.starts_at})

        def fits(start: int) -> bool:
            later = replace(asked, starts_at=start, ends_at=start + asked.ends_at - asked.starts_at)
            return isinstance(self.grant(later, line), Placed)

        if not (starts and fits(starts[-1])):
            return None, True
        one_by_one = max(8, _WORK_TO_SEARCH // (len(ends) + 100))
        if found := next(filter(fits, starts[:one_by_one]), None):
            return found, True
        return starts[bisect.bisect_left(starts, True, one_by_one, len(starts) - 1, key=fits)], False

    @functools.cached_property
    def _calendar(self) -> Calendar:
        return calendars.calendar(self._tx, self._snapshot)

    def _fleets(self, reservation: Reservation, may_preempt: bool) -> Iterator[Snapshot]:
        """Yields the fleet as the reservation finds it: beside the preemptible work, and then in its place."""
        calendar, asker = self._calendar, reservation.asker(self._now)
        own: Sequence[Running] = jobs.in_reservation(self._tx, reservation.uuid) if reservation.is_imminent else ()
        gone = reserving.distinct(reserving.ended_by(calendar, asker.start or 0), own)
        yield calendar.fleet_for(asker, gone)
        if may_preempt and calendar.running.preemptible():
            yield calendar.fleet_for(asker, reserving.distinct(gone, calendar.running.preemptible()))

    def _scheduler(self, fleet: Snapshot) -> Scheduler:
        return Scheduler(State(self._context.fleet(fleet)), Budget(self._context.budget))

    def _planner(self, fleet: Snapshot) -> ClusterPlanner:
        return ClusterPlanner(
            self._tx.read, self._scheduler(fleet), self.reservation.within, [(self._group, self.spec)]
        )


def quota_objection(tx: Transaction, line: Line, reservation: Reservation, may_preempt: bool) -> str | None:
    """Says why a project's quota does not cover a new reservation throughout its window, as a clause."""
    project, asker = reservation.owner.project_id, reservation.asker(0)
    if not (quota := line.quotas.get(project)):
        return None
    usage = quotas.usage_of(tx, [project], [project])[project]
    usage = usage.without(lambda job: job.ends_by(reservation.starts_at) or (may_preempt and job.terms.preemptible))
    return quota.objection(usage, reservation.amounts, False) or line.reserved_objection(
        quota, usage, reservation.amounts, asker
    )
