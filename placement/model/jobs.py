"""Jobs: the claims and clusters that wait in the line, or run with a priority, a duration or leave to be preempted."""

import hashlib
from collections.abc import Mapping
from typing import Literal, NamedTuple

from placement.model.records import Owner

MAX_PRIORITY = 1_000_000
DEFAULT_GRACE = 60
JobKind = Literal["claim", "cluster"]
JobState = Literal["waiting", "running", "preempted"]


class Terms(NamedTuple):
    """How a claim or a cluster shares the fleet."""

    priority: int = 0
    preemptible: bool = False
    duration: int | None = None
    """In seconds from its start."""
    reservation: str | None = None
    """The UUID of the reservation whose room it takes, and with which it ends."""


NO_TERMS = Terms()


class Job(NamedTuple):
    """Times are in milliseconds since 1970."""

    id: str
    """A claim's consumer UUID, or the `cluster_id`."""
    kind: JobKind
    name: str
    owner: Owner
    terms: Terms
    amounts: Mapping[str, int]
    """By class, what it asks for in all."""
    state: JobState = "waiting"
    number: int = 0
    """Rises with each job that joins the line, so it stands for age. A job gets another when it starts."""
    shape: int = 0
    """Equal for jobs that fit the same room."""
    submitted_at: int = 0
    predicted: int | None = None
    """The seconds that it is likely to run. That only orders the backfill."""
    started_at: int | None = None
    ends_at: int | None = None
    """The end of its duration, or of its grace."""
    preempted_by: str | None = None
    ttl: int | None = None
    expires_at: int | None = None
    lease_id: str | None = None
    """The lease of a waiting job or of a cluster. A running claim has its own."""

    def ends_by(self, moment: int) -> bool:
        return self.ends_at is not None and self.ends_at <= moment


class Standing(NamedTuple):
    """Where a waiting job is in the line."""

    position: int
    reason: str
    expected_start: int | None


def cluster_id(project_id: str, name: str) -> str:
    """Returns the id of a cluster's job. It has no hyphens, so it never equals the UUID of a claim."""
    return hashlib.blake2b(f"{len(project_id)}:{project_id}{name}".encode(), digest_size=16).hexdigest()


def predicted_run_time(duration: int | None, latest: tuple[int | None, ...]) -> int | None:
    """Predicts from the mean of a user's last two run times, as Tsafrir, Etsion and Feitelson do."""
    known = [one for one in latest if one is not None]
    return min(duration, sum(known) // len(known)) if duration and known else duration
