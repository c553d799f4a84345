"""The waiting jobs and the quotas at one instant, and the order of the line that follows from them."""

import functools
import heapq
import itertools
import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter

from more_itertools import map_reduce

from placement.model.holds import Asker, Hold
from placement.model.jobs import Job
from placement.model.quotas import ProjectUsage, Quota
from placement.model.reservations import Reservation

QUOTA_PATIENCE = 900_000
"""After so many milliseconds in the line, a project's later jobs must leave a job its part of the quota."""
_NUMBER = attrgetter("number")

Usages = Mapping[str, ProjectUsage]
"""Has every project that has both a quota and a waiting job."""


class Alike:
    """Jobs of one lane that fit the same room."""

    def __init__(self, jobs: Sequence[Job]) -> None:
        self._jobs = jobs
        self.shortest = min(jobs, key=lambda job: job.terms.duration or math.inf)
        """No other may use more of the held room."""

    @functools.cached_property
    def in_backfill_order(self) -> list[Job]:
        return sorted(self._jobs, key=backfill_order)


class Lane(tuple[Job, ...]):
    """Jobs of one project with equal amounts and priority, oldest first."""

    @functools.cached_property
    def by_shape(self) -> list[Alike]:
        return list(map(Alike, map_reduce(self, attrgetter("shape")).values()))

    def without(self, jobs: Iterable[Job]) -> "Lane":
        rest = list(self)
        for job in jobs:
            del rest[bisect_left(rest, job.number, key=_NUMBER)]
        return Lane(rest)


def backfill_order(job: Job) -> tuple[float, int]:
    """Puts the job that is likely to be shortest first."""
    return math.inf if job.predicted is None else job.predicted, job.number


@dataclass(frozen=True, eq=False)
class Line:
    """Jobs that only their age tells apart share a lane, so that a long line costs about what a short one does."""

    quotas: Mapping[str, Quota] = field(default_factory=dict)
    holds: Mapping[str, Hold] = field(default_factory=dict)
    jobs: Mapping[str, Job] = field(default_factory=dict)
    lanes: Mapping[Hashable, Lane] = field(default_factory=dict)
    sum_of_numbers: int = 0
    reservations: Mapping[str, Reservation] = field(default_factory=dict)
    """By UUID. Their holds are not among `holds`, which are those of waiting jobs."""

    def updated(self, joined: Iterable[Job] = (), left: Iterable[str] = ()) -> "Line":
        """Returns the line without the jobs that have these ids, and with some newer ones."""
        joined = sorted(joined, key=_NUMBER)
        if not (changed := {*left, *(job.id for job in joined)}):
            return self
        jobs, lanes = dict(self.jobs), dict(self.lanes)
        gone = [jobs.pop(one) for one in changed if one in jobs]
        jobs |= {job.id: job for job in joined}
        lanes |= {key: lanes[key].without(some) for key, some in map_reduce(gone, _lane_of).items()}
        lanes |= {key: Lane([*lanes.get(key, ()), *some]) for key, some in map_reduce(joined, _lane_of).items()}
        total = self.sum_of_numbers + sum(map(_NUMBER, joined)) - sum(map(_NUMBER, gone))
        return replace(self, jobs=jobs, lanes={key: some for key, some in lanes.items() if some}, sum_of_numbers=total)

    def has_preempted(self, job_id: str | None) -> bool:
        hold = self.holds.get(job_id or "")
        return hold is not None and hold.kind == "preemptor"

    @functools.cached_property
    def passed_shapes(self) -> set[int]:
        """The shapes of the jobs for which no room can be held."""
        passed = (self.jobs.get(hold.holder) for hold in self.holds.values() if hold.kind == "passed")
        return {job.shape for job in passed if job}

    @functools.cached_property
    def counts(self) -> Counter[str]:
        """How many jobs of each project wait."""
        counts: Counter[str] = Counter()
        for lane in self.lanes.values():
            counts[lane[0].owner.project_id] += len(lane)
        return counts

    @property
    def limited_projects(self) -> set[str]:
        return self.counts.keys() & self.quotas.keys()

    def reservations_of(self, project_id: str) -> Sequence[Reservation]:
        return self._reservations_by_project.get(project_id, ())

    @property
    def reserving_projects(self) -> Collection[str]:
        return self._reservations_by_project.keys()

    def reserved_objection(
        self, quota: Quota, usage: ProjectUsage, amounts: Mapping[str, int], asker: Asker
    ) -> str | None:
        """Says why the project's reservations leave some work too little of its quota, as a clause."""
        booked = [one for one in self.reservations_of(quota.project_id) if one.hold.binds(asker)]
        booked = [one for one in booked if not one.amounts.keys().isdisjoint(amounts)]
        peak = usage.at_its_peak([(one.hold, one.amounts) for one in booked], asker.start or 0)
        if not (booked and quota.objection(peak, amounts, asker.terms.preemptible)):
            return None
        first, others = min(booked, key=lambda one: one.starts_at), len(booked) - 1
        return (
            f"the rest of the project's quota is kept for its reservation {first}{f' and {others} more' * bool(others)}"
        )

    @functools.cached_property
    def _reservations_by_project(self) -> Mapping[str, Sequence[Reservation]]:
        return dict(map_reduce(self.reservations.values(), lambda one: one.owner.project_id))

    def promised(self, project_id: str, asker: Asker, now: int) -> list[Job]:
        """Returns the project's waiting jobs whose part of the quota this work must leave to them."""
        found = {hold.holder: one for hold, one in self._holders[project_id] if hold.binds(asker)}
        number = job.number if (job := self.jobs.get(asker.id or "")) else float("inf")
        is_ahead = asker.is_ahead or self.has_preempted(asker.id)
        if (oldest := self._oldest.get(project_id)) and oldest.id not in self.holds and not is_ahead:
            goes_first = oldest.number < number and oldest.terms.priority >= asker.terms.priority
            if goes_first and now - oldest.submitted_at > QUOTA_PATIENCE:
                found[oldest.id] = oldest
        return list(found.values())

    def quota_objection(
        self, project_id: str, usage: ProjectUsage, amounts: Mapping[str, int], asker: Asker, now: int
    ) -> str | None:
        """Says why a project's quota does not admit some work now, as a clause. None if it does."""
        if not (quota := self.quotas.get(project_id)):
            return None
        if objection := quota.objection(usage, amounts, asker.terms.preemptible):
            return objection
        promised = self.promised(project_id, asker, now)
        if promised and quota.objection(usage.plus(promised), amounts, asker.terms.preemptible):
            return f"the rest of the project's quota is kept for its {promised[0].kind} {promised[0].name}, which waits"
        return self.reserved_objection(quota, usage, amounts, asker)

    @functools.cached_property
    def _holders(self) -> defaultdict[str, list[tuple[Hold, Job]]]:
        found = defaultdict(list)
        for hold in self.holds.values():
            if job := self.jobs.get(hold.holder):
                found[job.owner.project_id].append((hold, job))
        return found

    @functools.cached_property
    def _oldest(self) -> dict[str, Job]:
        """Each limited project's oldest job of its highest priority, among those that its quota could ever admit."""
        found: dict[str, Job] = {}
        for job in sorted((lane[0] for lane in self.lanes.values()), key=lambda job: (-job.terms.priority, job.number)):
            quota = self.quotas.get(job.owner.project_id)
            if quota and quota.could_ever_have(job.amounts, job.terms.preemptible):
                found.setdefault(job.owner.project_id, job)
        return found


class Order:
    """The line by priority, then with projects that are within their guarantee first, and then by age."""

    def __init__(self, line: Line, usages: Usages, now: int) -> None:
        self.line, self.usages, self.now = line, usages, now
        self._tiers: defaultdict[tuple[int, bool], list[Lane]] = defaultdict(list)
        for lane in line.lanes.values():
            self._tiers[self.tier_of(lane[0])].append(lane)

    def __iter__(self) -> Iterator[Job]:
        tiers = (self._tiers[tier] for tier in sorted(self._tiers))
        return itertools.chain.from_iterable(heapq.merge(*lanes, key=_NUMBER) for lanes in tiers)

    def lanes(self) -> list[Lane]:
        """Returns the lanes in the order of their first jobs."""
        return [
            lane for tier in sorted(self._tiers) for lane in sorted(self._tiers[tier], key=lambda one: one[0].number)
        ]

    def tier_of(self, job: Job) -> tuple[int, bool]:
        return -job.terms.priority, not self.is_guaranteed(job)

    def is_guaranteed(self, job: Job) -> bool:
        """Returns whether a job is within its project's guarantee. A project without a quota has no guarantee."""
        quota = self.line.quotas.get(job.owner.project_id)
        return bool(quota and quota.guarantees(self.usages[job.owner.project_id], job.amounts))

    def position(self, job: Job) -> int:
        own = self.tier_of(job)
        ahead = sum([len(lane) for tier, lanes in self._tiers.items() if tier < own for lane in lanes])
        return 1 + ahead + sum([bisect_left(lane, job.number, key=_NUMBER) for lane in self._tiers.get(own, ())])

    @functools.cached_property
    def first(self) -> Job | None:
        """The job that room is held for. It passes over those that wait for quota, have preempted or fit nowhere."""
        found, passed = None, self.line.passed_shapes
        for lane in self.lanes():
            if found and (self.tier_of(found), found.number) < (self.tier_of(lane[0]), lane[0].number):
                break
            job = next((one for one in lane if not (self.has_preempted(one) or one.shape in passed)), None)
            if job and not self.quota_objection(job, is_first=True) and (not found or job.number < found.number):
                found = job
        return found

    def has_preempted(self, job: Job) -> bool:
        return self.line.has_preempted(job.id)

    def asker(self, job: Job, start: int | None = None) -> Asker:
        first = self.first
        is_ahead = first is not None and first.id == job.id
        if self.has_preempted(job):
            is_ahead = not first or (self.tier_of(job), job.number) < (self.tier_of(first), first.number)
        return Asker(job.terms, self.now if start is None else start, job.id, is_ahead)

    def quota_objection(self, job: Job, usage: ProjectUsage | None = None, is_first: bool = False) -> str | None:
        """Says why the quota does not admit a job now, or beside another `usage`. None if it does."""
        project = job.owner.project_id
        if project not in self.line.quotas:
            return None
        asker = Asker(job.terms, self.now, job.id) if is_first else self.asker(job)
        line = self._without_first_hold if is_first else self.line
        return line.quota_objection(project, usage or self.usages[project], job.amounts, asker, self.now)

    @functools.cached_property
    def _without_first_hold(self) -> Line:
        """The line for choosing who is first, in which the earlier choice has no say."""
        return replace(self.line, holds={key: one for key, one in self.line.holds.items() if one.kind != "first"})


def _lane_of(job: Job) -> Hashable:
    return job.owner.project_id, job.terms.priority, job.terms.preemptible, *sorted(job.amounts.items())
