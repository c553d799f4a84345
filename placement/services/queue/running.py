"""Lists the jobs that have started, with their ends and their hosts."""

from collections.abc import Callable

from placement.db.core.transaction import Transaction
from placement.db.store import jobs, providers
from placement.model.jobs import Job
from placement.services import anchors


def page(
    tx: Transaction, project_id: str | None, visible: Callable[[Job], bool], limit: int, offset: int
) -> tuple[list[tuple[Job, list[str]]], int]:
    """Returns some jobs with the root UUIDs of their hosts, the earliest end first, and the number of jobs in all."""
    found, total = jobs.started(tx, project_id, limit, offset)
    pool_ids = {pool.provider.id for pool in anchors.load_pools(tx)}
    roots = [(job, {root for root, provider, _ in room if provider not in pool_ids}) for job, room in found]
    uuids = {one.id: one.uuid for one in providers.by_id(tx, {root for _, ids in roots for root in ids})}
    return [(job, sorted(uuids[root] for root in ids)) for job, ids in roots if visible(job)], total
