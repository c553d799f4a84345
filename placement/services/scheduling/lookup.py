"""Shows, renews and releases claims. Those that the caller may not see do not exist."""

from placement.db.core.transaction import Transaction
from placement.db.store import consumer_states, consumers, placed_claims, providers
from placement.model.claims import ClaimState, StoredClaim
from placement.model.errors import NotFound
from placement.model.records import Consumer, Visible
from placement.services import claims
from placement.services.context import Context
from placement.services.locating import Locator


def show(tx: Transaction, context: Context, uuid: str, visible: Visible) -> ClaimState:
    stored, consumer = _find(tx, uuid, visible)
    locator = Locator(tx, context, {uuid: stored.planned})
    if not locator.hosts(uuid):
        raise _no_such_claim(uuid)
    now = locator.now(uuid, stored.wish.request)
    named = {now.root_uuid, *now.allocations, *(one for served in now.mappings.values() for one in served)}
    names = {uuid: record.name for uuid, record in providers.by_uuid(tx, named).items()}
    return ClaimState(stored, consumer.owner, consumer.consumer_type, now, names)


def renew(tx: Transaction, context: Context, uuid: str, visible: Visible, ttl: int) -> ClaimState:
    state = show(tx, context, uuid, visible)
    if (expires_at := placed_claims.renew(tx, uuid, ttl)) is None:
        raise _no_such_claim(uuid)
    before, after = (consumer_states.leased(state.owner, end) for end in (state.claim.expires_at, expires_at))
    tx.journal.note("consumer", uuid, before, after, "renewed")
    return state._replace(claim=state.claim._replace(expires_at=expires_at))


def release(tx: Transaction, uuid: str, visible: Visible) -> None:
    claims.lock(tx, [uuid], ())
    _find(tx, uuid, visible)
    claims.release(tx, [uuid])


def _find(tx: Transaction, uuid: str, visible: Visible) -> tuple[StoredClaim, Consumer]:
    stored, consumer = placed_claims.find(tx, uuid), consumers.by_uuid(tx, [uuid]).get(uuid)
    if not (stored and consumer and visible(consumer.owner)):
        raise _no_such_claim(uuid)
    return stored, consumer


def _no_such_claim(uuid: str) -> NotFound:
    return NotFound(f"No claim with uuid {uuid[:80]} found. It may have been released, or its lease may have run out.")
