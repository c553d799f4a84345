"""Ends the jobs whose duration, grace or lease is over."""

import logging

from placement.db.core import clock
from placement.db.core.journal import acting
from placement.db.core.transaction import Transaction
from placement.db.database import Database
from placement.db.store import consumer_details, jobs
from placement.db.store.consumer_details import ENDED
from placement.model.events import Actor
from placement.model.jobs import Job
from placement.services import allocations
from placement.services.clusters import changes
from placement.services.queue import waiting

LOG = logging.getLogger(__name__)

_PER_STEP = 200


def end_due(database: Database) -> int:
    """Ends some of the jobs that are due, each in a transaction of its own. Returns how many."""
    due = database.read(lambda tx: jobs.due(tx, clock.now(tx), _PER_STEP))
    for job in due:
        with acting(Actor()):
            if database.write(_end, job):
                LOG.info("The time of the %s %r is over, and it was released.", job.kind, job.name)
    return len(due)


def _end(tx: Transaction, seen: Job) -> bool:
    if seen.state == "waiting":
        return waiting.withdraw(tx, seen.id, lambda _: True, seen.lease_id, "lapsed")
    if seen.kind == "cluster":
        groups = changes.lock(tx, seen.owner.project_id, seen.name)
    else:
        allocations.lock(tx, [seen.id], ())
    job, now = jobs.lock(tx, seen.id), clock.now(tx)
    if not job or job.state == "waiting" or not (job.expires_at == ENDED or (job.ends_at or now + 1) <= now):
        return False
    jobs.learn_run_time(tx, job, now)
    jobs.delete(tx, job.id)
    if job.kind == "cluster":
        changes.release(tx, groups, "expired")
    elif (claim := consumer_details.claims_among(tx, [job.id]).get(job.id)) and claim.is_job:
        allocations.release(tx, [job.id], "expired")
    return True
