"""Shows, renews and releases claims. Those that the caller may not see do not exist."""

from typing import NamedTuple

from placement.db.core.transaction import Transaction
from placement.db.store import consumer_details, consumer_states, consumers, leases, providers
from placement.model.claims import ClaimState, StoredClaim
from placement.model.errors import NotFound
from placement.model.records import Consumer, Visible
from placement.services import allocations
from placement.services.context import Context
from placement.services.locating import Locator


class Renewal(NamedTuple):
    ttl: int
    lease_id: str | None = None
    """If given, only the lease with this id is renewed."""
    take_over: bool = False
    """Gives the lease a new id, so that its earlier holder can no longer renew or release it."""


def show(tx: Transaction, context: Context, uuid: str, visible: Visible) -> ClaimState:
    stored, consumer = _find(tx, uuid, visible)
    locator = Locator(tx, context, {uuid: stored.planned})
    if not locator.hosts(uuid):
        raise _no_such_claim(uuid)
    now = locator.now(uuid, stored.request)
    named = {now.root_uuid, *now.allocations, *(one for served in now.mappings.values() for one in served)}
    names = {uuid: record.name for uuid, record in providers.by_uuid(tx, named).items()}
    return ClaimState(stored, consumer.owner, consumer.consumer_type, now, names)


def renew(tx: Transaction, context: Context, uuid: str, visible: Visible, renewal: Renewal) -> ClaimState:
    state = show(tx, context, uuid, visible)
    asked = state.claim._replace(lease_id=None if renewal.take_over else renewal.lease_id or state.claim.lease_id)
    if not (renewed := leases.renew(tx, asked, renewal.ttl, only_if_same=bool(renewal.lease_id))):
        raise _no_such_claim(uuid)
    before, after = (consumer_states.leased(state.owner, one.expires_at) for one in (state.claim, renewed))
    tx.journal.note("consumer", uuid, before, after, "renewed")
    return state._replace(claim=renewed)


def release(tx: Transaction, uuid: str, visible: Visible, lease_id: str | None) -> None:
    """Releases a claim, if its lease has this `lease_id` or none is given."""
    allocations.lock(tx, [uuid], ())
    stored, _ = _find(tx, uuid, visible)
    if lease_id and not leases.revoke(tx, stored._replace(lease_id=lease_id)):
        raise _no_such_claim(uuid)
    allocations.release(tx, [uuid])


def _find(tx: Transaction, uuid: str, visible: Visible) -> tuple[StoredClaim, Consumer]:
    stored, consumer = consumer_details.claims_among(tx, [uuid]).get(uuid), consumers.by_uuid(tx, [uuid]).get(uuid)
    if not (stored and consumer and visible(consumer.owner)):
        raise _no_such_claim(uuid)
    return stored, consumer


def _no_such_claim(uuid: str) -> NotFound:
    return NotFound(
        f"No claim with uuid {uuid[:80]} found. It may have been released, or its lease may have run out or been "
        "taken over."
    )
