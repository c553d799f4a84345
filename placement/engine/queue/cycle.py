"""The scheduling cycle: decides the next thing to do for the line. Its caller does that, and asks again."""

import functools
import itertools
import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from placement.engine.queue.calendar import Calendar
from placement.engine.queue.demand import Demand
from placement.engine.queue.holding import Promise, best_promise
from placement.engine.queue.line import Order
from placement.engine.queue.preemption import Preemptor
from placement.model.holds import Asker, Hold, Room, Running
from placement.model.jobs import Job
from placement.model.quotas import ProjectUsage

_ATTEMPTS = 64
"""So many jobs are tried before the cycle lets its caller decide whether there is time for more."""
_PREEMPTORS = 32
"""Of the lanes, the first so many may preempt."""


class Start(NamedTuple):
    job: Job
    is_ahead: bool


class HoldRoom(NamedTuple):
    """A hold for the first in line replaces the earlier one."""

    hold: Hold
    room: Room
    victims: Sequence[Running] = ()


class DropHold(NamedTuple):
    holder: str


class GoOn(NamedTuple):
    """Nothing has been found yet, and more jobs are still to be tried."""


Action = Start | HoldRoom | DropHold | GoOn


@dataclass
class Tried:
    """What earlier cycles have found out. It stays true while nothing is released and the first in line stays."""

    shortest: dict[Hashable, float] = field(default_factory=dict)
    """For each shape of job, the shortest duration with which it did not fit."""
    preemptors: set[Hashable] = field(default_factory=set)
    failed: set[str] = field(default_factory=set)
    """The ids of jobs that seemed to fit, and could not be started."""
    promised: str | None = None
    """The first in line, once its hold has been looked over."""


class Cycle:
    """EASY backfilling: room is held for the first in line, and others start wherever they do not delay it."""

    def __init__(
        self,
        order: Order,
        calendar: Calendar,
        free: Mapping[str, int],
        demand_of: Callable[[Job], Demand],
        usage_of: Callable[[str], ProjectUsage],
        grace: int,
    ) -> None:
        """`free` is what the whole fleet has free by class, and `grace` is a victim's, in milliseconds."""
        self._order, self._calendar, self._demand_of = order, calendar, demand_of
        self._usage_of, self._grace, self._free = usage_of, grace, Counter(free)
        for (_, _, name), held in calendar.counted.items():
            self._free[name] += held

    def next_action(self, tried: Tried, only_first: bool = False) -> Action | None:
        """Returns None once there is nothing to do. With `only_first`, nobody behind the first in line is tried."""
        action = self._for_preemptors(tried) or self._for_first(tried)
        if action is not None or only_first:
            return action
        return self._backfill(tried)

    def owes_first(self) -> bool:
        """Returns whether the first in line could start now, or has no room held yet."""
        first = self._order.first
        return bool(first and (first.id not in self._order.line.holds or self._fits(first)))

    def _for_preemptors(self, tried: Tried) -> Action | None:
        order = self._order
        for hold in order.line.holds.values():
            if not (job := order.line.jobs.get(hold.holder)):
                return DropHold(hold.holder)
            if hold.kind == "first" and job is not order.first:
                if not order.first:
                    return DropHold(hold.holder)
            elif hold.kind == "preemptor":
                if job.id not in tried.failed and not order.quota_objection(job) and self._fits(job):
                    return Start(job, is_ahead=True)
                if not any(
                    (one.job.ends_at or 0) <= (hold.starts_at or 0) for one in self._calendar.running.ending()[:1]
                ):
                    return DropHold(job.id)  # All that it waited for has ended, so something else has gone wrong.
        return None

    def _for_first(self, tried: Tried) -> Action | None:
        order, calendar = self._order, self._calendar
        if not (job := order.first) or (tried.promised == job.id and job.id in order.line.holds):
            return None
        if job.id not in tried.failed and self._fits(job):
            return Start(job, is_ahead=True)
        if preemption := self._preemption(job, tried):
            return preemption
        hold = order.line.holds.get(job.id)
        before = hold and Promise(hold.starts_at, calendar.room_of(job.id))
        promise, tried.promised = best_promise(calendar, job, self._demand_of(job), order.asker(job), before), job.id
        if promise == before:
            return None
        tried.shortest.clear()
        return HoldRoom(Hold(job.id, "first", job.terms.priority, promise.starts_at), promise.room)

    def _backfill(self, tried: Tried) -> Action | None:
        """Tries the others: by priority and guarantee, then the likely shortest first. Then it lets some preempt."""
        order, attempts = self._order, itertools.count(1)
        for job in self._may_start():
            key, duration = (job.shape, job.terms.priority, job.terms.preemptible), job.terms.duration or math.inf
            is_known = job.id in tried.failed or (key in tried.shortest and duration >= tried.shortest[key])
            if is_known or order.quota_objection(job):
                continue
            if self._fits(job):
                return Start(job, is_ahead=False)
            tried.shortest[key] = duration
            if next(attempts) == _ATTEMPTS:
                return GoOn()
        others = (next(filter(self._is_behind, lane), None) for lane in order.lanes()[:_PREEMPTORS])
        return next(filter(None, (self._preemption(job, tried) for job in filter(None, others))), None)

    def _may_start(self) -> Iterator[Job]:
        order, by_tier = self._order, dict[tuple[int, bool], list[Job]]()
        for lane in order.lanes():
            if self._is_free(lane[0]) and not order.quota_objection(lane[0], is_first=True):
                by_tier.setdefault(order.tier_of(lane[0]), []).extend(lane)
        for jobs in by_tier.values():
            yield from filter(self._is_behind, sorted(jobs, key=lambda job: (job.predicted or math.inf, job.number)))

    def _is_behind(self, job: Job) -> bool:
        return job is not self._order.first and not self._order.has_preempted(job)

    def _preemption(self, job: Job, tried: Tried) -> HoldRoom | None:
        if (key := (job.owner.project_id, job.shape, job.terms)) in tried.preemptors or job.id in tried.failed:
            return None
        demand = functools.cache(functools.partial(self._demand_of, job))
        if found := Preemptor(self._order, self._calendar, job, demand, self._grace, self._usage_of).best():
            return HoldRoom(Hold(job.id, "preemptor", job.terms.priority, found.starts_at), found.room, found.victims)
        tried.preemptors.add(key)
        return None

    def _fits(self, job: Job) -> bool:
        asker: Asker = self._order.asker(job)
        return self._is_free(job) and self._demand_of(job).place(self._calendar.fleet_for(asker)) is not None

    def _is_free(self, job: Job) -> bool:
        return all(self._free[name] >= amount for name, amount in job.amounts.items())
