"""Reads what the scheduling cycle needs, all from one transaction."""

import functools
import itertools
from collections.abc import Collection, Iterator, Sequence

from placement.db.core.transaction import Transaction
from placement.db.store import holds, jobs, quotas
from placement.engine.queue.calendar import Calendar
from placement.engine.queue.cycle import Cycle
from placement.engine.queue.demand import Demand
from placement.engine.queue.line import Order
from placement.model.holds import Running
from placement.model.jobs import Job
from placement.model.quotas import ProjectUsage
from placement.model.snapshot import Snapshot
from placement.services.context import Context
from placement.services.queue import demands


class _RunningJobs:
    def __init__(self, tx: Transaction) -> None:
        self._tx = tx
        self._ending = jobs.ending(tx)
        self._lowest = functools.cache(functools.partial(jobs.lowest_preemptible, tx))
        self._preemptible = functools.cache(functools.partial(jobs.preemptible, tx))

    def ending(self) -> Iterator[Running]:
        self._ending, from_the_start = itertools.tee(self._ending)
        return from_the_start

    def lowest_preemptible(self) -> int | None:
        return self._lowest()

    def preemptible(self) -> Sequence[Running]:
        return self._preemptible()

    def on(self, provider_ids: Collection[int]) -> Sequence[Running]:
        return jobs.running_on(self._tx, provider_ids)


def calendar(tx: Transaction, snapshot: Snapshot, root_ids: Collection[int] | None = None) -> Calendar:
    """Returns the calendar of the whole fleet, or of a snapshot that has only these trees."""
    return Calendar(snapshot, *holds.room(tx, root_ids), _RunningJobs(tx))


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
