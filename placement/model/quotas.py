"""Quotas, and the one rule for whether a project may have more."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from placement.model.errors import Conflict
from placement.model.jobs import Job


class OverQuota(Conflict):
    code = "placement.over_quota"


class ProjectUsage(NamedTuple):
    """What a project holds, by class."""

    total: Mapping[str, int] = {}
    preemptible: Mapping[str, int] = {}
    preempted: Mapping[str, int] = {}
    """Each is a part of the one before."""

    def plus(self, jobs: Iterable[Job]) -> "ProjectUsage":
        """Returns the usage as if these jobs ran too."""
        total, preemptible = Counter(self.total), Counter(self.preemptible)
        for job in jobs:
            total.update(job.amounts)
            preemptible.update(job.amounts if job.terms.preemptible else {})
        return ProjectUsage(total, preemptible, self.preempted)

    def after_preempting(self, amounts: Mapping[str, int]) -> "ProjectUsage":
        """Returns the usage once the preempted work, and so much more preemptible work, has ended."""
        gone = Counter(self.preempted) + Counter(amounts)
        return ProjectUsage(Counter(self.total) - gone, Counter(self.preemptible) - gone)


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
                return f"it asks for {name}:{asked}, and the project has {used} of its limit of {self.limit[name]}"
            if asked > 0 and not preemptible and firm + asked > self.guaranteed[name]:
                return (
                    f"it asks for {name}:{asked}, and the project has {firm} of its guarantee of "
                    f"{self.guaranteed[name]}; only preemptible work may borrow beyond that"
                )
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
