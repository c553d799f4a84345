"""Reads the calendar of held room and of running jobs."""

import functools
import itertools
from collections.abc import Collection, Iterator, Sequence

from placement.db.core.transaction import Transaction
from placement.db.store import holds, jobs
from placement.engine.queue.calendar import Calendar
from placement.model.holds import Running
from placement.model.snapshot import Snapshot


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
