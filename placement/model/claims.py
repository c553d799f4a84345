"""Claims whose host the service chooses."""

from collections.abc import Mapping
from typing import NamedTuple

from placement.model.attributes import Attributes
from placement.model.constraints import Stated
from placement.model.errors import Conflict
from placement.model.jobs import NO_TERMS, Job, Standing, Terms
from placement.model.records import Owner, Planned

CONSUMER_TYPE = "CLAIM"
DEFAULT_STRATEGY = "fit"


class ClaimOrder(NamedTuple):
    request: str
    stated: Stated
    owner: Owner
    consumer_type: str
    consumer_uuid: str | None = None
    ttl: int | None = None
    terms: Terms = NO_TERMS


class Renewal(NamedTuple):
    ttl: int
    lease_id: str | None = None
    """If given, only the lease with this id is renewed."""
    take_over: bool = False
    """Gives the lease a new id, so that its earlier holder can no longer renew or release it."""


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
    is_job: bool = False


class ClaimState(NamedTuple):
    """A claim as it is now."""

    claim: StoredClaim
    owner: Owner
    consumer_type: str | None
    now: Planned
    provider_names: Mapping[str, str]
    """By UUID, of its host and its providers."""
    job: Job | None = None
    standing: Standing | None = None
    provider_attributes: Mapping[str, Attributes] = {}
    """By UUID, of its host, its providers and their ancestors."""


class OtherClaim(Conflict):
    code = "placement.claim.conflict"
