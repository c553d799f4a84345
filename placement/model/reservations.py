"""Reservations: room on the ordinary fleet that is promised to a project for a window of time."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from placement.model.errors import Conflict, NoRoom
from placement.model.holds import Asker, Hold
from placement.model.labels import Label
from placement.model.records import Allocations, Owner
from placement.model.times import format_time

ReservationState = Literal["pending", "active", "at_risk"]


class NoWindow(NoRoom):
    """The room for a reservation will not be there."""

    code = "placement.no_room"


class NotReserved(Conflict):
    """Work names a reservation that does not serve it now."""

    code = "placement.not_reserved"


class Slot(NamedTuple):
    """The room for one of a reservation's `count` requests."""

    host: str
    """The UUID of a root."""
    allocations: Allocations
    structure: int
    """A digest of all but the stocks on which it was chosen. While that is the same, the request still matches."""


@dataclass(frozen=True)
class Reservation:
    """Times are in milliseconds since 1970."""

    uuid: str
    name: str
    owner: Owner
    request: str
    count: int
    within: Sequence[str]
    starts_at: int
    ends_at: int
    created_at: int
    amounts: Mapping[str, int]
    """By class, what it asks for in all."""
    domain: Sequence[Label] = ()
    """The label that all of its hosts have, and then their looser labels."""
    is_imminent: bool = False
    """Whether the preemptible work in its way has been preempted."""
    is_at_risk: bool = False

    def __str__(self) -> str:
        return f"{self.name!r} ({self.uuid})" if self.name else self.uuid

    @functools.cached_property
    def hold(self) -> Hold:
        return Hold(self.uuid, "imminent" if self.is_imminent else "reservation", 0, self.starts_at, self.ends_at)

    @property
    def window(self) -> str:
        return f"from {format_time(self.starts_at)} to {format_time(self.ends_at)}"

    @property
    def age(self) -> tuple[int, str]:
        """Orders reservations from the oldest, which keeps its room when a host cannot serve them all."""
        return self.created_at, self.uuid

    def asker(self, now: int) -> Asker:
        """Returns the reservation as work that wants room for the rest of its window."""
        return Asker(start=max(self.starts_at, now), id=self.uuid, until=self.ends_at)

    def state(self, now: int) -> ReservationState:
        return "at_risk" if self.is_at_risk else "pending" if now < self.starts_at else "active"
