"""Puts jobs into the line, says why they wait, and takes them out."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from placement.db.core import clock, locks
from placement.db.core.transaction import Transaction
from placement.db.index import shards
from placement.db.store import consumers, holds, jobs, leases, node_groups
from placement.db.store.consumer_details import ENDED
from placement.engine.queue.line import Order
from placement.model.claims import ClaimOrder
from placement.model.errors import PastLimit
from placement.model.jobs import Job, Standing
from placement.model.records import Visible
from placement.model.times import format_time
from placement.services.clusters.planning import ClusterDraft
from placement.services.context import Context
from placement.services.queue import admission, demands

MAX_WAITING, MAX_WAITING_OF_PROJECT = 100_000, 20_000


class Waiting(NamedTuple):
    job: Job
    standing: Standing
    body: Mapping[str, Any]


def join(
    tx: Transaction,
    context: Context,
    asked: ClaimOrder | ClusterDraft,
    amounts: Mapping[str, int],
    is_member: bool = False,
) -> Job | None:
    """Puts a request at the end of the line. Returns None if another request has taken its name meanwhile."""
    number, job = jobs.number_at(*shards.change_line(tx)), admission.job_for(asked, amounts)
    locks.lock_by_digest(tx, "quota", job.owner.project_id)
    line, project = context.line.read(tx), job.owner.project_id
    if job.kind == "claim":
        is_taken = bool(consumers.allocations_of(tx, [job.id]))
    else:
        is_taken = bool(node_groups.headings(tx, {"project_id": project, "cluster": job.name}))
    if is_taken or job.id in line.jobs:
        return None
    if len(line.jobs) >= MAX_WAITING or line.counts[project] >= MAX_WAITING_OF_PROJECT:
        raise PastLimit(
            f"The line is full: at most {MAX_WAITING:,} jobs may wait, "
            f"and at most {MAX_WAITING_OF_PROJECT:,} jobs of one project."
        )
    now, predicted = clock.now(tx), jobs.predict(tx, job.owner, job.terms.duration)
    job = admission.leased(job._replace(number=number, submitted_at=now, predicted=predicted), asked.ttl, now)
    jobs.insert(tx, job, demands.body_of(asked) | {"is_member": is_member})
    return job


def find(tx: Transaction, context: Context, job_id: str, visible: Visible) -> Waiting | None:
    """Returns a job if it waits, and exists for the caller."""
    job, body = jobs.with_body(tx, job_id)
    if not job or job.expires_at == ENDED or not visible(job.owner):
        return None
    order = context.line.order(tx, is_for_a_poll=True)
    return Waiting(job, standing(order, job, order.position(job), visible), body)


def page(
    tx: Transaction, context: Context, project_id: str | None, visible: Visible, limit: int, offset: int
) -> tuple[Sequence[tuple[Job, Standing]], int]:
    """Returns a part of the line in its order, and how many of its jobs the listing has in all."""
    order = context.line.order(tx)
    numbered = ((job, at) for at, job in enumerate(order, 1) if project_id in (None, job.owner.project_id))
    chosen = [(job, at) for job, at in itertools.islice(numbered, offset, offset + limit) if visible(job.owner)]
    stored = jobs.by_id(tx, [job.id for job, _ in chosen])
    total = len(order.line.jobs) if project_id is None else order.line.counts[project_id]
    return [(stored.get(job.id, job), standing(order, job, at, visible)) for job, at in chosen], total


def standing(order: Order, job: Job, position: int, visible: Visible) -> Standing:
    """Says in a sentence why a job waits. It names no job that does not exist for the caller."""
    hold, first = order.line.holds.get(job.id), order.first
    start = hold.starts_at if hold else None
    if order.has_preempted(job):
        reason = f"The job has preempted other work, whose grace period ends at {format_time(start or 0)}."
    elif objection := order.quota_objection(job):
        reason = f"The job waits for quota: {objection}."
    elif job.shape in order.line.passed_shapes:
        reason = (
            "The job waits for room that no host could give at present, even if the host were empty. "
            "Later jobs may start first."
        )
    elif first and first.id != job.id:
        who = f"the {first.kind} {first.name}" if visible(first.owner) else "another project's job"
        reason = (
            f"The job waits behind {who}, which is first in line. "
            "There is no room that the job could use without delaying the first job."
        )
    elif start:
        reason = "The job is first in line, and waits for running work to end. The job then gets the freed room."
    else:
        reason = (
            "The job is first in line, and waits for room. Room that becomes free is held for the job. "
            "It is not known when the running work will end."
        )
    return Standing(position, reason, start)


def renew(tx: Transaction, job: Job, ttl: int, lease_id: str | None, take_over: bool) -> Job | None:
    """Renews the lease of a waiting job or a cluster. Returns None if it has ended, or has another `lease_id`."""
    now = jobs.lock(tx, job.id)
    if not now or now.expires_at == ENDED or (now.state, now.owner) != (job.state, job.owner):
        return None
    if lease_id and lease_id != now.lease_id:
        return None
    if now.state == "preempted":
        return now
    renewed = admission.leased(now, ttl, clock.now(tx))
    renewed = renewed if take_over or not now.lease_id else renewed._replace(lease_id=now.lease_id)
    leases.renew_job(tx, renewed)
    return renewed


def withdraw(
    tx: Transaction, job_id: str, visible: Visible, lease_id: str | None = None, verb: str = "withdrawn"
) -> bool:
    """Takes a job out of the line, if it waits there and has this lease or none is given. Returns whether it did."""
    seen = jobs.by_id(tx, [job_id]).get(job_id)
    if not (seen and seen.state == "waiting" and visible(seen.owner)):
        return False
    shards.change_line(tx)
    job = jobs.lock(tx, job_id)
    if not job or (job.state, job.number) != ("waiting", seen.number) or lease_id not in (None, job.lease_id):
        return False
    holds.drop(tx, [job_id])
    jobs.delete(tx, job_id)
    jobs.note(tx, job, None, verb)
    return True
