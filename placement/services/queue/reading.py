"""Reads what the scheduling cycle needs, all from one transaction."""

import functools

from placement.db.core.transaction import Transaction
from placement.db.store import quotas
from placement.engine.queue.cycle import Cycle
from placement.engine.queue.demand import Demand
from placement.engine.queue.line import Order
from placement.model.jobs import Job
from placement.model.quotas import ProjectUsage
from placement.model.snapshot import Snapshot
from placement.services.context import Context
from placement.services.queue import demands
from placement.services.queue.calendars import calendar


def cycle(tx: Transaction, context: Context, snapshot: Snapshot, order: Order) -> Cycle:
    known: dict[int, Demand] = {}

    def demand_of(job: Job) -> Demand:
        if job.shape not in known:
            known[job.shape] = demands.demand_of(tx, context, snapshot, job)
        return known[job.shape]

    @functools.cache
    def usage_of(project_id: str) -> ProjectUsage:
        return order.usages.get(project_id) or quotas.usage_of(tx, [project_id])[project_id]

    return Cycle(order, calendar(tx, snapshot), context.fleet(snapshot).free, demand_of, usage_of, 1000 * context.grace)
