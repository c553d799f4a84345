"""Keeps a worker's copy of the line and the quotas up to date, at the cost of what changed."""

import threading
import time
from dataclasses import replace

import cachetools

from placement.db.core import clock
from placement.db.core.transaction import Transaction
from placement.db.index import shards
from placement.db.store import holds, jobs, quotas, reservations
from placement.engine.queue.line import Line, Order

_EMPTY = Line()
_ORDER_SECONDS = 1
"""For so long, a poll may show a position that rests on the projects' earlier usage."""


class LineReader:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._known: cachetools.FIFOCache[shards.Mark, Line] = cachetools.FIFOCache(4)
        self._latest: tuple[int, Line] = 0, _EMPTY
        self._reservations = reservations.Known()
        self._order: tuple[float, Order] | None = None

    def read(self, tx: Transaction) -> Line:
        """Returns the line as this transaction sees it. That costs nothing if the transaction has read the fleet."""
        mark = shards.line_mark(tx)
        if not mark.counter:
            return _EMPTY
        with self._lock:
            found, (counter, line) = self._known.get(mark), self._latest
        if found:
            return found
        if counter >= mark.counter:  # an older transaction, or a restored database
            counter, line = 0, _EMPTY
        line = _followed(tx, line, counter)
        booked = reservations.everyone(tx, self._reservations)
        line = replace(line, quotas=quotas.everyone(tx), holds=holds.everyone(tx), reservations=booked.reservations)
        if not tx.backend.writes:  # A write sees several instants, and may be rolled back.
            with self._lock:
                self._known[mark], self._latest, self._reservations = line, (mark.counter, line), booked
        return line

    def order(self, tx: Transaction, is_for_a_poll: bool = False) -> Order:
        line, known = self.read(tx), self._order
        if is_for_a_poll and known and known[1].line is line and time.monotonic() < known[0]:
            return known[1]
        order = Order(line, quotas.usage_of(tx, line.limited_projects, line.reserving_projects), clock.now(tx))
        self._order = time.monotonic() + _ORDER_SECONDS, order
        return order


def _followed(tx: Transaction, line: Line, counter: int) -> Line:
    """Returns the waiting jobs, from a line that was right at this counter unless the database has been restored."""
    changed = jobs.changed_after(tx, counter)
    line = line.updated([job for job in changed if job.state == "waiting"], [job.id for job in changed])
    if not counter or jobs.are_waiting(tx, len(line.jobs), line.sum_of_numbers):
        return line
    line = line.updated(left=line.jobs.keys() - jobs.waiting_ids(tx))
    return line if jobs.are_waiting(tx, len(line.jobs), line.sum_of_numbers) else _followed(tx, _EMPTY, 0)
