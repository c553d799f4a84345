"""Room that is held for work that starts later, and the one rule for how much of a stock that leaves to others."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from placement.model.jobs import NO_TERMS, Job, Terms

StockKey = tuple[int, int, str]
"""A root id, a provider id and a class."""
Room = Mapping[StockKey, int]
HoldKind = Literal["first", "preemptor", "passed", "reservation", "imminent"]
"""Room is held for the first in line, for each job whose victims are in their grace, and for each reservation.

Preemptible work may use the room of a "reservation" until that becomes "imminent", one grace before its start.
A job that would be first, but for which no room could be held, is "passed" over, and so are the jobs of its shape.
"""
RESERVATION_KINDS = ("reservation", "imminent")


class Asker(NamedTuple):
    """The work that wants room. By default it is work that we know nothing of, which every hold binds."""

    terms: Terms = NO_TERMS
    start: int | None = None
    """In milliseconds since 1970. It may be None if the work has no duration."""
    id: str | None = None
    is_ahead: bool = False
    """Whether it goes before the first in line, or is the first."""
    until: int | None = None
    """The end of its window, if it is a reservation."""

    @property
    def end(self) -> int | None:
        if self.until:
            return self.until
        return self.start + 1000 * self.terms.duration if self.start is not None and self.terms.duration else None


class Hold(NamedTuple):
    holder: str
    kind: HoldKind
    priority: int
    starts_at: int | None
    """None if that is not known. The room is then held from now on."""
    ends_at: int | None = None

    @property
    def is_reservation(self) -> bool:
        return self.kind in RESERVATION_KINDS

    def binds(self, asker: Asker | None) -> bool:
        """Returns whether some work must leave this room to the holder. None stands for all work that has no terms."""
        if asker is None:
            return True
        if asker.id == self.holder or self.kind == "passed":
            return False
        ends_in_time = asker.end is not None and self.starts_at is not None and asker.end <= self.starts_at
        if self.is_reservation or asker.until:
            # A job in the line whose start is unknown would otherwise keep every later window from being booked.
            is_apart = self.starts_at is None or ends_in_time or self.ends_by(asker.start or 0)
            return not (is_apart or (self.kind == "reservation" and asker.terms.preemptible))
        return self.kind == "preemptor" or not (asker.is_ahead or asker.terms.priority > self.priority or ends_in_time)

    def meets(self, other: "Hold") -> bool:
        """Returns whether another hold is that of a reservation whose window overlaps this one's."""
        return other.is_reservation and other.binds(Asker(start=self.starts_at, id=self.holder, until=self.ends_at))

    def ends_by(self, moment: int) -> bool:
        return self.ends_at is not None and self.ends_at <= moment


class Running(NamedTuple):
    """A job with what it holds now."""

    job: Job
    room: Room


def by_stock(running: Iterable[Running]) -> defaultdict[StockKey, list[tuple[Job, int]]]:
    found = defaultdict(list)
    for job, room in running:
        for key, amount in room.items():
            found[key].append((job, amount))
    return found


def totals_by_class(room: Room) -> Counter[str]:
    totals: Counter[str] = Counter()
    for (_, _, name), amount in room.items():
        totals[name] += amount
    return totals


def peak_usage(used: int, holds: Sequence[tuple[Hold, int]], running: Iterable[tuple[Job, int]], start: int = 0) -> int:
    """Returns the most that a stock must serve at once when any of its holds is in force, from `start` on.

    `holds` and `running` have the amounts that they take of it. What ends before a hold starts makes room for that, and
    so does preemptible work for a reservation that can still preempt it. Work in a reservation is part of its amount.
    """
    running, peak = list(running), 0
    for moment in {max(hold.starts_at or 0, start) for hold, _ in holds}:
        staying, preemptible, reserved = used, 0, Counter[str | None]()
        for job, amount in running:
            if job.ends_by(moment):
                staying -= amount
            elif job.terms.preemptible and job.state == "running":
                preemptible += amount
            else:
                reserved[job.terms.reservation] += amount
        due = [(hold, amount) for hold, amount in holds if (hold.starts_at or 0) <= moment and not hold.ends_by(moment)]
        needed = sum([max(0, amount - reserved[hold.holder]) for hold, amount in due])
        may_preempt = sum([amount for hold, amount in due if hold.kind == "reservation"])
        peak = max(peak, staying + needed - min(preemptible, may_preempt))
    return peak


def held_back(
    capacity: int, used: int, holds: Sequence[tuple[Hold, int]], running: Iterable[tuple[Job, int]], start: int = 0
) -> int:
    """Returns how much of a stock's free room must stay free from `start` on, so that each hold finds its amount."""
    return max(0, min(peak_usage(used, holds, running, start), capacity) - used)
