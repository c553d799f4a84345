"""Shows, renews and releases claims. Those that the caller may not see do not exist."""

from placement.db.core import clock
from placement.db.core.transaction import Transaction
from placement.db.store import consumer_details, consumer_states, consumers, jobs, leases, providers
from placement.model.claims import ClaimState, Renewal, StoredClaim
from placement.model.errors import NotFound
from placement.model.records import Consumer, Planned, Visible
from placement.model.tree import attributes_in
from placement.services import allocations
from placement.services.context import Context
from placement.services.locating import Locator
from placement.services.queue import waiting


def show(tx: Transaction, context: Context, uuid: str, visible: Visible) -> ClaimState:
    """Returns a claim where it is now, or where it stands in the line."""
    if not (found := _find(tx, uuid, visible)):
        return _waiting(tx, context, uuid, visible)
    stored, consumer = found
    locator = Locator(tx, context, {uuid: stored.planned})
    if not locator.hosts(uuid):
        raise _no_such_claim(uuid)
    now = locator.now(uuid, stored.request)
    named = {now.root_uuid, *now.allocations, *(one for served in now.mappings.values() for one in served)}
    names = {uuid: record.name for uuid, record in providers.by_uuid(tx, named).items()}
    return ClaimState(
        stored,
        consumer.owner,
        consumer.consumer_type,
        now,
        names,
        jobs.by_id(tx, [uuid] if stored.is_job else ()).get(uuid),
        provider_attributes=attributes_in(locator.trees.values(), named),
    )


def renew(tx: Transaction, context: Context, uuid: str, visible: Visible, renewal: Renewal) -> ClaimState:
    """Renews a claim's lease. That leaves an event only if the lease is new, is taken over, or gets another length."""
    state = show(tx, context, uuid, visible)
    if state.job and state.job.state == "waiting":
        if job := waiting.renew(tx, state.job, *renewal):
            return state._replace(job=job)
        state = show(tx, context, uuid, visible)  # It may just have started.
        if state.standing:
            raise _no_such_claim(uuid)
    if state.job and state.job.terms.preemptible:  # A preemption must not come between this look and the renewal.
        state = state._replace(job=jobs.lock(tx, uuid))
    if state.job and state.job.state == "preempted":
        if renewal.lease_id not in (None, state.claim.lease_id):
            raise _no_such_claim(uuid)
        return state
    asked = state.claim._replace(lease_id=None if renewal.take_over else renewal.lease_id or state.claim.lease_id)
    is_routine = bool(asked.lease_id) and leases.length_of(tx, uuid) == renewal.ttl
    if not (renewed := leases.renew(tx, asked, renewal.ttl, only_if_same=bool(renewal.lease_id))):
        raise _no_such_claim(uuid)
    if not is_routine:  # Routine renewals would outnumber all other events.
        before, after = (consumer_states.leased(state.owner, one.expires_at) for one in (state.claim, renewed))
        tx.journal.note("consumer", uuid, before, after, "renewed")
    return state._replace(claim=renewed)


def release(tx: Transaction, uuid: str, visible: Visible, lease_id: str | None) -> None:
    """Releases a claim, if its lease has this `lease_id` or none is given. One that waits is withdrawn."""
    if not allocations.lock(tx, [uuid], ()).held:
        if waiting.withdraw(tx, uuid, visible, lease_id):
            return
        allocations.lock(tx, [uuid], ())  # It may just have started.
    found = _find(tx, uuid, visible)
    if not found or (lease_id and not leases.revoke(tx, found[0]._replace(lease_id=lease_id))):
        raise _no_such_claim(uuid)
    for job in jobs.by_id(tx, [uuid] if found[0].is_job else ()).values():
        jobs.learn_run_time(tx, job, clock.now(tx))
    allocations.release(tx, [uuid])


def _find(tx: Transaction, uuid: str, visible: Visible) -> tuple[StoredClaim, Consumer] | None:
    stored = consumer_details.claims_among(tx, [uuid]).get(uuid)
    consumer = consumers.by_uuid(tx, [uuid] if stored else ()).get(uuid)
    return (stored, consumer) if stored and consumer and visible(consumer.owner) else None


def _waiting(tx: Transaction, context: Context, uuid: str, visible: Visible) -> ClaimState:
    found = waiting.find(tx, context, uuid, visible)
    if not (found and found.job.kind == "claim"):
        # A write sees the latest commits, so the claim may have started since it was looked for.
        if tx.backend.writes and _find(tx, uuid, visible):
            return show(tx, context, uuid, visible)
        raise _no_such_claim(uuid)
    job, standing, body = found
    stored = StoredClaim(uuid, body["request"], body["stated"], Planned("", {}, {}), project_id=job.owner.project_id)
    return ClaimState(stored, job.owner, body["consumer_type"], stored.planned, {}, job, standing)


def _no_such_claim(uuid: str) -> NotFound:
    return NotFound(
        f"No claim with uuid {uuid[:80]} found. It may have been released or preempted, its time may be over, or its "
        "lease may have been taken over."
    )
