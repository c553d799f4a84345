"""Stored things other than trees, as the services hand them out and take them in."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

Allocations = Mapping[str, Mapping[str, int]]
"""Amounts by provider UUID and resource class."""
Mappings = Mapping[str, Sequence[str]]
"""Provider UUIDs by request group suffix."""


class ProviderRecord(NamedTuple):
    id: int
    uuid: str
    name: str
    generation: int
    parent_id: int | None
    root_id: int
    parent_uuid: str | None
    root_uuid: str
    modified: datetime | None


class Owner(NamedTuple):
    project_id: str
    user_id: str


Visible = Callable[[Owner], bool]
"""Whether the caller may see what this owner has."""


class Consumer(NamedTuple):
    uuid: str
    generation: int
    project_id: str
    user_id: str
    consumer_type: str | None

    @property
    def owner(self) -> Owner:
        return Owner(self.project_id, self.user_id)


class Allocation(NamedTuple):
    """One consumer's use of one inventory."""

    consumer_uuid: str
    consumer_generation: int | None
    provider_id: int
    provider_uuid: str
    provider_generation: int
    root_id: int
    class_id: int
    resource_class: str
    used: int
    modified: datetime | None
    provider_name: str | None
    root_uuid: str


@dataclass(frozen=True, slots=True)
class Claim:
    """All that a consumer should hold from now on."""

    consumer_uuid: str
    allocations: Allocations
    owner: Owner
    consumer_type: str | None = None
    """None keeps the type that the consumer has."""
    generation: int | None = None
    """The generation that the client last saw; None expects a new consumer."""
    checks_generation: bool = True

    def type_after(self, known: Consumer | None) -> str | None:
        return self.consumer_type or (known.consumer_type if known else None)


class Planned(NamedTuple):
    """Where a consumer was put. Where it is now, only the allocations say."""

    root_uuid: str
    allocations: Allocations
    mappings: Mappings
    preferred: Sequence[str] = ()


class Cordon(NamedTuple):
    provider_id: int
    provider_uuid: str
    provider_name: str
    root_id: int
    root_uuid: str
    root_name: str
    reason: str
    user_id: str
    created_at: int
    """In milliseconds since 1970."""


class Usage(NamedTuple):
    amounts: dict[str, int]
    consumers: int
