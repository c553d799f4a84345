"""Requests that found no room, as they are recorded."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

Kind = Literal["candidates", "claim", "node_group", "cluster"]


class Subject(NamedTuple):
    """What was refused. Refusals with an equal subject and cause are repeats."""

    kind: Kind
    request: str
    project_id: str
    name: str | None = None
    """Of the node group or the cluster."""


class Occurrence(NamedTuple):
    time: int
    request_id: str
    global_request_id: str | None
    """The id that the caller sent, which is the one that Nova logs."""


class Cause(NamedTuple):
    """Why it was refused. All of it is None if a storm left no time to work that out."""

    verdict: str | None = None
    detail: str | None = None
    explanation: Mapping[str, Any] | None = None


class Refusal(NamedTuple):
    subject: Subject
    cause: Cause
    latest: Occurrence
    first_time: int
    repeats: int
    """How many times it was refused in all."""
