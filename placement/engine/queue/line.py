"""The waiting jobs and the quotas at one instant, and the order of the line that follows from them."""

import functools
import heapq
import itertools
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter

from placement.model.holds import Asker, Hold
from placement.model.jobs import Job
from placement.model.quotas import ProjectUsage, Quota

QUOTA_PATIENCE = 900_000
"""After so many milliseconds in the line, a project's later jobs must leave a job its part of the quota."""
_NUMBER = attrgetter("number")

Usages = Mapping[str, ProjectUsage]
"""Has every project that has both a quota and a waiting job."""


@dataclass(frozen=True, eq=False)
class Line:
    """Jobs that only their age tells apart share a lane, so that a long line costs about what a short one does."""

    quotas: Mapping[str, Quota] = field(default_factory=dict)
    holds: Mapping[str, Hold] = field(default_factory=dict)
    jobs: Mapping[str, Job] = field(default_factory=dict)
    lanes: Mapping[Hashable, Sequence[Job]] = field(default_factory=dict)

    def updated(self, joined: Iterable[Job] = (), left: Iterable[str] = ()) -> "Line":
        """Returns the line without the jobs that have these ids, and with some newer ones."""
        jobs, lanes, by_lane = dict(self.jobs), dict(self.lanes), defaultdict(list)
        joined = sorted(joined, key=_NUMBER)
        gone = [jobs.pop(one) for one in {*left, *(job.id for job in joined)} if one in jobs]
        for key in set(map(_lane_of, gone)):
            lanes[key] = [job for job in lanes[key] if job.id in jobs]
        for job in joined:
            jobs[job.id] = job
            by_lane[_lane_of(job)].append(job)
        lanes |= {key: [*lanes.get(key, ()), *some] for key, some in by_lane.items()}
        return replace(self, jobs=jobs, lanes={key: some for key, some in lanes.items() if some})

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

    def promised(self, project_id: str, asker: Asker, now: int) -> list[Job]:
        """Returns the project's waiting jobs whose part of the quota this work must leave to them."""
        found = {hold.holder: one for hold, one in self._holders[project_id] if hold.binds(asker)}
        number = job.number if (job := self.jobs.get(asker.id or "")) else float("inf")
        if (oldest := self._oldest.get(project_id)) and oldest.id not in self.holds and not asker.is_ahead:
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
        return None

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
        self._tiers: defaultdict[tuple[int, bool], list[Sequence[Job]]] = defaultdict(list)
        for lane in line.lanes.values():
            self._tiers[self.tier_of(lane[0])].append(lane)

    def __iter__(self) -> Iterator[Job]:
        tiers = (self._tiers[tier] for tier in sorted(self._tiers))
        return itertools.chain.from_iterable(heapq.merge(*lanes, key=_NUMBER) for lanes in tiers)

    def lanes(self) -> list[Sequence[Job]]:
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
        """The job that room is held for. It passes over those that wait for quota, and those that have preempted."""
        found = None
        for lane in self.lanes():
            if found and (self.tier_of(found), found.number) < (self.tier_of(lane[0]), lane[0].number):
                break
            job = next((one for one in lane if not self.has_preempted(one)), None)
            if job and not self.quota_objection(job, is_first=True) and (not found or job.number < found.number):
                found = job
        return found

    def has_preempted(self, job: Job) -> bool:
        return job.id in self.line.holds and self.line.holds[job.id].kind == "preemptor"

    def asker(self, job: Job, start: int | None = None) -> Asker:
        is_ahead = self.has_preempted(job) or (self.first is not None and self.first.id == job.id)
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
