"""Claims whose host the service chooses."""

from collections.abc import Mapping
from typing import NamedTuple

from placement.model.errors import Conflict
from placement.model.records import Owner, Planned

CONSUMER_TYPE = "CLAIM"


class Apart(NamedTuple):
    key: str
    label: str | None = None
    """None keeps the claims on different hosts."""


class Wish(NamedTuple):
    """What a claim asks for. A retry asks for the same."""

    request: str
    strategy: str = "fit"
    prefer: tuple[str, ...] = ()
    apart: Apart | None = None


class StoredClaim(NamedTuple):
    consumer_uuid: str
    wish: Wish
    planned: Planned
    expires_at: int | None
    """In milliseconds since 1970."""
    lease_id: str | None = None
    """It changes whenever the claim gets another holder."""
    project_id: str | None = None
    """The project that made it."""


class ClaimState(NamedTuple):
    """A claim as it is now."""

    claim: StoredClaim
    owner: Owner
    consumer_type: str | None
    now: Planned
    provider_names: Mapping[str, str]
    """By UUID, of its host and its providers."""


class OtherClaim(Conflict):
    code = "placement.claim.conflict"
