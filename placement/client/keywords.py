"""The keyword arguments that several of the client's methods share."""

from collections.abc import Mapping, Sequence
from typing import Any, Required, TypedDict

from placement.client.documents import Constraints


class ClaimOptions(Constraints, total=False):
    consumer_uuid: str
    consumer_type: str
    project_id: str
    user_id: str
    wait: bool
    priority: int
    preemptible: bool
    duration: int | None
    reservation: str | None


class ClaimSpec(ClaimOptions, total=False):
    """One claim of a batch."""

    request: Required[str]
    ttl: int | None


class ReservationOptions(TypedDict, total=False):
    duration: int
    count: int
    within: Sequence[str]
    name: str
    project_id: str
    user_id: str


class PlanOptions(TypedDict, total=False):
    assuming: dict[str, Any] | None
    strategy: str | None
    keep_labels: list[str]
    keep_traits: list[str]
    drop_traits: list[str]
    drop_aggregates: list[str]
    """Each is a UUID, or a label as `key=value`."""
    immovable: Sequence[str]
    """Consumer types."""
    constraints: Mapping[str, Constraints] | None
    """By consumer UUID, for this plan alone."""


class SummaryFilters(TypedDict, total=False):
    q: str | None
    project_id: str | None
    healthy: bool | None
    limit: int | None
    offset: int | None


class ConsumerFilters(TypedDict, total=False):
    in_tree: str | None
    label: Sequence[str]
    """Each is `key=value`, which the host must have."""
    project_id: str | None


class EventFilters(TypedDict, total=False):
    since: str | None
    in_tree: str | None
    consumer_uuid: str | None
    project_id: str | None
    kind: Sequence[str]
