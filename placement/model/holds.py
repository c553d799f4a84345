"""Room that is held for work that starts later, and the one rule for how much of a stock that leaves to others."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from placement.model.jobs import NO_TERMS, Job, Terms

StockKey = tuple[int, int, str]
"""A root id, a provider id and a class."""
Room = Mapping[StockKey, int]
HoldKind = Literal["first", "preemptor", "passed"]
"""Room is held for the first in line, and for each job whose victims are in their grace.

A job that would be first, but for which no room could be held, is "passed" over, and so are the jobs of its shape.
"""


class Asker(NamedTuple):
    """The work that wants room. By default it is work that we know nothing of, which every hold binds."""

    terms: Terms = NO_TERMS
    start: int | None = None
    """In milliseconds since 1970. It may be None if the work has no duration."""
    id: str | None = None
    is_ahead: bool = False
    """Whether it goes before the first in line, or is the first."""

    @property
    def end(self) -> int | None:
        return self.start + 1000 * self.terms.duration if self.start is not None and self.terms.duration else None


class Hold(NamedTuple):
    holder: str
    kind: HoldKind
    priority: int
    starts_at: int | None
    """None if that is not known. The room is then held from now on."""

    def binds(self, asker: Asker | None) -> bool:
        """Returns whether some work must leave this room to the holder. None stands for all work that has no terms."""
        if asker is None:
            return True
        if asker.id == self.holder or self.kind == "passed":
            return False
        if self.kind == "preemptor":
            return True
        ends_in_time = asker.end is not None and self.starts_at is not None and asker.end <= self.starts_at
        return not (asker.is_ahead or asker.terms.priority > self.priority or ends_in_time)


class Running(NamedTuple):
    """A job with what it holds now."""

    job: Job
    room: Room


def held_back(
    capacity: int, used: int, holds: Sequence[tuple[Hold, int]], running: Iterable[tuple[Job, int]], start: int = 0
) -> int:
    """Returns how much of a stock's free room must stay free from `start` on, so that each hold finds its amount.

    `holds` and `running` have the amounts that they take of it. What ends before a hold starts makes room for that.
    """
    ending, peak = [(job.ends_at, amount) for job, amount in running if job.ends_at is not None], used
    for moment in {max(hold.starts_at or 0, start) for hold, _ in holds}:
        needed = sum([amount for hold, amount in holds if (hold.starts_at or 0) <= moment])
        peak = max(peak, used + needed - sum([amount for end, amount in ending if end <= moment]))
    return min(peak - used, max(0, capacity - used))
