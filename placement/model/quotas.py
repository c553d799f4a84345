"""Quotas, and the one rule for whether a project may have more."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from placement.model.errors import Conflict, Forbidden
from placement.model.holds import Hold, peak_usage
from placement.model.jobs import Job


class OverQuota(Conflict):
    code = "placement.over_quota"


class ProjectUsage(NamedTuple):
    """What a project holds, by class."""

    total: Mapping[str, int] = {}
    preemptible: Mapping[str, int] = {}
    preempted: Mapping[str, int] = {}
    """Each is a part of the one before."""
    running: Sequence[tuple[Job, Mapping[str, int]]] = ()
    """Its jobs with what each holds. They are read only for a project that has reservations."""

    def plus(self, jobs: Iterable[Job]) -> "ProjectUsage":
        """Returns the usage as if these jobs ran too."""
        total, preemptible = Counter(self.total), Counter(self.preemptible)
        for job in jobs:
            total.update(job.amounts)
            preemptible.update(job.amounts if job.terms.preemptible else {})
        return self._replace(total=total, preemptible=preemptible)

    def after_preempting(self, amounts: Mapping[str, int]) -> "ProjectUsage":
        """Returns the usage once the preempted work, and so much more preemptible work, has ended."""
        gone = Counter(self.preempted) + Counter(amounts)
        firm = [one for one in self.running if not one[0].terms.preemptible]
        return ProjectUsage(Counter(self.total) - gone, Counter(self.preemptible) - gone, running=firm)

    def without(self, has_ended: Callable[[Job], bool]) -> "ProjectUsage":
        total, preemptible = Counter(self.total), Counter(self.preemptible)
        for job, amounts in self.running:
            if has_ended(job):
                total.subtract(amounts)
                preemptible.subtract(amounts if job.terms.preemptible else {})
        return ProjectUsage(total, preemptible, running=[one for one in self.running if not has_ended(one[0])])

    def at_its_peak(self, reserved: Sequence[tuple[Hold, Mapping[str, int]]], start: int) -> "ProjectUsage":
        """Returns the most that the project will hold from `start` on, with these reservations."""
        total, preemptible = Counter(self.total), Counter(self.preemptible)
        for name in {name for _, amounts in reserved for name in amounts}:
            holds = [(hold, amounts.get(name, 0)) for hold, amounts in reserved]
            running = [(job, amounts.get(name, 0)) for job, amounts in self.running]
            firm = total[name] - preemptible[name]
            firm = max(firm, peak_usage(firm, holds, [one for one in running if not one[0].terms.preemptible], start))
            total[name] = max(total[name], peak_usage(total[name], holds, running, start))
            preemptible[name] = total[name] - firm
        return ProjectUsage(total, preemptible)


class Quota(NamedTuple):
    """A class that `limit` does not name has no limit."""

    project_id: str
    limit: Mapping[str, int]
    guaranteed: Mapping[str, int]
    """Has each class of `limit`."""
    max_priority: int | None = None

    def objection(self, usage: ProjectUsage, amounts: Mapping[str, int], preemptible: bool) -> str | None:
        """Says why the project may not have these amounts besides its usage, as a clause. None if it may."""
        for name in sorted(self.limit.keys() & amounts.keys()):
            asked, used = amounts[name], usage.total.get(name, 0)
            firm = used - usage.preemptible.get(name, 0)
            if asked > 0 and used + asked > self.limit[name]:
                return _beyond(name, asked, used, f"limit of {self.limit[name]}")
            if asked > 0 and not preemptible and firm + asked > self.guaranteed[name]:
                beyond = _beyond(name, asked, firm, f"guarantee of {self.guaranteed[name]}")
                return f"{beyond}; only preemptible work may borrow beyond the guarantee"
        return None

    def could_ever_have(self, amounts: Mapping[str, int], preemptible: bool) -> bool:
        return self.objection(ProjectUsage(), amounts, preemptible) is None

    def guarantees(self, usage: ProjectUsage, amounts: Mapping[str, int]) -> bool:
        """Returns whether the guarantee covers these amounts besides all that the project holds."""
        named = self.guaranteed.keys() & amounts.keys()
        return bool(named) and all(usage.total.get(name, 0) + amounts[name] <= self.guaranteed[name] for name in named)

    def borrows(self, usage: ProjectUsage, classes: Iterable[str]) -> bool:
        """Returns whether the project has more than its guarantee of any of these classes."""
        return any(usage.total.get(name, 0) > self.guaranteed[name] for name in classes if name in self.guaranteed)


def _beyond(name: str, asked: int, used: int, bound: str) -> str:
    why = f"and the project already uses {used} of its" if used else "which is more than the project's"
    return f"the request asks for {name}:{asked}, {why} {bound}"


def check_member(quota: Quota | None, project_id: str, amounts: Mapping[str, int]) -> None:
    """Raises `Forbidden` unless a project's members may ask for these classes."""
    if not quota:
        raise Forbidden(f"The project {project_id!r} has no quota, so its members may not place anything.")
    if unnamed := sorted(amounts.keys() - quota.limit.keys()):
        raise Forbidden(f"A member may ask only for classes that the project's quota names, and not {unnamed[0]}.")
