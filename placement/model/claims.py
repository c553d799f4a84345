"""Claims whose host the service chooses."""

from collections.abc import Mapping
from typing import NamedTuple

from placement.model.constraints import Stated
from placement.model.errors import Conflict
from placement.model.records import Owner, Planned

CONSUMER_TYPE = "CLAIM"
DEFAULT_STRATEGY = "fit"


class StoredClaim(NamedTuple):
    consumer_uuid: str
    request: str
    stated: Stated
    planned: Planned
    expires_at: int | None = None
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
