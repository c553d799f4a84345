"""Node groups: alike members that are placed together, and the ways in which a change to one is refused."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from placement.model.errors import Invalid
from placement.model.records import Allocations, Owner

MAX_MEMBERS = 10_000
CONSUMER_TYPE = "NODE_GROUP_MEMBER"

Strategy = Literal["spread", "pack"]
Domain = str | None
"""A value of the group's label. A group without a label has the one domain None."""
Mappings = Mapping[str, Sequence[str]]
"""Provider UUIDs by request group suffix."""


class Spread(NamedTuple):
    label: str | None = None
    values: Sequence[str] | None = None
    max_per_host: int | None = None


@dataclass(frozen=True, slots=True)
class NodeGroup:
    uuid: str
    generation: int
    name: str
    cluster: str
    description: str
    project_id: str
    user_id: str
    node_count: int
    request: str
    spread: Spread
    replication_factor: int
    allow_shrink: bool
    strategy: Strategy
    domains: Sequence[str]
    """Settled at creation, so that a zone under maintenance is a failure and not a reason to skew."""

    @property
    def owner(self) -> Owner:
        return Owner(self.project_id, self.user_id)


class Member(NamedTuple):
    """A consumer that holds allocations, where it is now."""

    position: int
    """Later members have higher ones."""
    consumer_uuid: str
    root_id: int
    root_uuid: str
    root_name: str
    domain: Domain
    allocations: Allocations
    mappings: Mappings


class GroupState(NamedTuple):
    group: NodeGroup
    members: Sequence[Member]


class Violation(NamedTuple):
    field: str
    rule: str
    detail: str


class NotAdmitted(Invalid):
    code = "placement.node_group.invalid"

    def __init__(self, violations: Sequence[Violation]) -> None:
        detail = " ".join(f"{field} ({rule}): {detail}" for field, rule, detail in violations)
        super().__init__(detail, extra={"violations": [violation._asdict() for violation in violations]})
