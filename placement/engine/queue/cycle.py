"""The scheduling cycle: decides the next thing to do for the line. Its caller does that, and asks again."""

import functools
import heapq
import itertools
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from placement.engine.queue.calendar import Calendar
from placement.engine.queue.demand import Demand
from placement.engine.queue.holding import Promise, best_promise
from placement.engine.queue.line import Alike, Order, backfill_order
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

    misses: set[Hashable] = field(default_factory=set)
    """The shapes of jobs that did not fit, each with the holds whose room it could use."""
    passed: set[str] = field(default_factory=set)
    """The ids of jobs for which still no room can be held."""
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
        self._holds = {hold for holds in calendar.holds.values() for hold, _ in holds}
        self._held = Counter[str]()
        for (_, _, name), held in calendar.counted.items():
            self._held[name] += held

    def next_action(self, tried: Tried, only_first: bool = False) -> Action | None:
        """Returns None once there is nothing to do. With `only_first`, nobody behind the first in line is tried."""
        action = self._for_holders(tried) or self._for_first(tried)
        if action is not None or only_first:
            return action
        return self._backfill(tried)

    def owes_first(self) -> bool:
        """Returns whether the first in line could start now, or has no room held yet."""
        first = self._order.first
        return bool(first and (first.id not in self._order.line.holds or self._fits(first)))

    def _for_holders(self, tried: Tried) -> Action | None:
        order = self._order
        for hold in order.line.holds.values():
            if not (job := order.line.jobs.get(hold.holder)):
                return DropHold(hold.holder)
            if hold.kind == "first" and job is not order.first:
                if not order.first:
                    return DropHold(hold.holder)
            elif hold.kind == "preemptor":
                if job.id not in tried.failed and not order.quota_objection(job) and self._fits(job):
                    return Start(job, order.asker(job).is_ahead)
                soonest = next(self._calendar.running.ending(), None)
                if not soonest or (soonest.job.ends_at or 0) > (hold.starts_at or 0):
                    return DropHold(job.id)  # All that it waited for has ended, so something else has gone wrong.
            elif hold.kind == "passed" and job.id not in tried.passed:
                asker = order.asker(job)._replace(is_ahead=True)
                if best_promise(self._calendar, job, self._demand_of(job), asker, self._free + self._held).room:
                    return DropHold(job.id)
                tried.passed.add(job.id)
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
        promise = best_promise(calendar, job, self._demand_of(job), order.asker(job), self._free + self._held, before)
        tried.promised = job.id
        if not promise.room:
            return HoldRoom(Hold(job.id, "passed", job.terms.priority, None), {})
        if promise == before:
            return None
        tried.misses.clear()
        return HoldRoom(Hold(job.id, "first", job.terms.priority, promise.starts_at), promise.room)

    def _backfill(self, tried: Tried) -> Action | None:
        """Tries the others: by priority and guarantee, then the likely shortest first. Then it lets some preempt."""
        order, attempts = self._order, itertools.count(1)
        for job in self._may_start(tried):
            if job.id in tried.failed or self._sight(job) in tried.misses or order.quota_objection(job):
                continue
            if self._fits(job):
                return Start(job, is_ahead=False)
            tried.misses.add(self._sight(job))
            if next(attempts) == _ATTEMPTS:
                return GoOn()
        others = (next(filter(self._is_behind, lane), None) for lane in order.lanes()[:_PREEMPTORS])
        return next(filter(None, (self._preemption(job, tried) for job in filter(None, others))), None)

    def _may_start(self, tried: Tried) -> Iterator[Job]:
        def while_hopeful(alike: Alike) -> Iterator[Job]:
            best = self._sight(alike.shortest)
            if self._has_amounts(alike.shortest, bool(best[1])) and best not in tried.misses:
                yield from itertools.takewhile(lambda _: best not in tried.misses, alike.in_backfill_order)

        order, by_tier = self._order, dict[tuple[int, bool], list[Alike]]()
        for lane in order.lanes():
            if self._has_amounts(lane[0], True) and not order.quota_objection(lane[0], is_first=True):
                by_tier.setdefault(order.tier_of(lane[0]), []).extend(lane.by_shape)
        for some in by_tier.values():
            yield from filter(self._is_behind, heapq.merge(*map(while_hopeful, some), key=backfill_order))

    def _sight(self, job: Job) -> tuple[int, frozenset[Hold]]:
        """Returns all that decides whether a job behind the first fits: its shape, and the holds that it may ignore."""
        asker = Asker(job.terms, self._order.now)
        return job.shape, frozenset([hold for hold in self._holds if not hold.binds(asker)])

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
        asker = self._order.asker(job)
        may_fit = self._has_amounts(job, not all(hold.binds(asker) for hold in self._holds))
        return may_fit and self._demand_of(job).place(self._calendar.fleet_for(asker)) is not None

    def _has_amounts(self, job: Job, with_held_room: bool) -> bool:
        """Returns whether the whole fleet has a job's amounts free."""
        return all(self._free[name] + with_held_room * self._held[name] >= n for name, n in job.amounts.items())
