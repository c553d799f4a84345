"""History: what a write changed, who asked for it, and when."""

from collections.abc import Collection, Mapping
from typing import Any, Literal, NamedTuple

Facts = Mapping[str, Any]
"""A subject's state, as JSON."""
Noun = Literal[
    "history",
    "resource_class",
    "trait",
    "aggregate",
    "provider",
    "quota",
    "reservation",
    "job",
    "node_group",
    "consumer",
]
"""In the order that one write's events have, so that a thing is made before it is used."""

KINDS = (
    *(f"provider.{verb}" for verb in ("created", "updated", "deleted", "cordoned", "uncordoned")),
    *(f"consumer.{verb}" for verb in ("created", "updated", "deleted", "renewed", "expired", "constrained")),
    *(
        f"{noun}.{verb}"
        for noun in ("node_group", "resource_class", "quota")
        for verb in ("created", "updated", "deleted")
    ),
    *(f"job.{verb}" for verb in ("queued", "started", "withdrawn", "lapsed", "preempted")),
    *(f"reservation.{verb}" for verb in ("created", "moved", "at_risk", "restored", "ended", "deleted")),
    *("trait.created", "trait.deleted", "aggregate.updated", "history.interrupted"),
)


class Actor(NamedTuple):
    """Neither is known when the service acts by itself."""

    user_id: str | None = None
    request_id: str | None = None


class Change(NamedTuple):
    kind: str
    subject: str
    before: Facts | None
    after: Facts | None
    trees: Collection[str]
    """The UUIDs of the roots that it concerns."""
    names: Mapping[str, str]
    """By UUID, as they were then: a provider's history outlives it."""

    @property
    def projects(self) -> set[str]:
        return {facts["project_id"] for facts in (self.before, self.after) if facts and "project_id" in facts}


class Event(NamedTuple):
    cursor: int
    time: int
    """In milliseconds since 1970."""
    actor: Actor
    change: Change
