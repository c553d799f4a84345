"""Replays a batch queue's log through the scheduling cycle and the scheduler, with a given clock and no database.

The log is a CSV file with submitted, ran, processors, duration and user, in seconds. `duration` is what the user asked
for, and `ran` what the job took. The machine is one host that has all the processors, and each job is a claim.
"""

import csv
import functools
import heapq
import math
import statistics
import time
from collections import defaultdict, deque
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from stage import Stage

from placement.engine.queue.calendar import Calendar
from placement.engine.queue.cycle import Cycle, DropHold, HoldRoom, Start, Tried
from placement.engine.queue.line import Line, Order
from placement.engine.state.workloads import Spec, Workload
from placement.model.claims import DEFAULT_STRATEGY
from placement.model.holds import Hold, Running, held_back
from placement.model.inventory import Stock
from placement.model.jobs import Job, Terms, predicted_run_time
from placement.model.quotas import ProjectUsage
from placement.model.records import Owner
from placement.model.snapshot import Snapshot
from placement.model.tree import Provider, Tree
from placement.query.parsing import parse_query_string
from placement.services.context import Context
from placement.services.queue.demands import ClaimDemand

_SLOWDOWN_TARGET, _WAIT_TARGET = 69, 300_000
_SHORTEST = 10
"""In a bounded slowdown, a job counts as having run for at least so many seconds."""
_STOCK = 1, 1, "VCPU"


class Machine:
    """Stands in for the database: it keeps the line and the running jobs, and does what the cycle decides."""

    def __init__(self, processors: int) -> None:
        self.line, self._processors = Line(), processors
        self._running: dict[str, Running] = {}
        self._held: list[tuple[Hold, int]] = []
        self._context = Context(max_groups=1, budget=100_000)
        self._demand = functools.cache(self._demand_for)
        self._snapshot = functools.cache(self._snapshot_with)

    def serve(self, now: int) -> Iterator[Job]:
        """Runs the cycle until it has nothing more to do, and yields the jobs that it starts."""
        while self.line.jobs and (action := self._cycle(now).next_action(Tried())) is not None:
            if isinstance(action, Start):
                self._start(action.job, now)
                yield action.job
            elif isinstance(action, HoldRoom):
                self._hold([(action.hold, action.room[_STOCK])])
            elif isinstance(action, DropHold):
                self._hold([])

    def release(self, job: Job) -> None:
        del self._running[job.id]

    def ending(self) -> Iterator[Running]:
        return iter(sorted(self._running.values(), key=lambda one: one.job.ends_at or 0))

    def on(self, provider_ids: Collection[int]) -> list[Running]:
        return list(self._running.values())

    def lowest_preemptible(self) -> None:
        return None

    def preemptible(self) -> list[Running]:
        return []

    def _start(self, job: Job, now: int) -> None:
        started = job._replace(state="running", started_at=now, ends_at=now + 1000 * (job.terms.duration or 0))
        self._running[job.id] = Running(started, {_STOCK: job.amounts["VCPU"]})
        assert sum(room[_STOCK] for _, room in self._running.values()) <= self._processors
        self.line = self.line.updated(left=[job.id])
        self._hold([one for one in self._held if one[0].holder != job.id])

    def _hold(self, held: list[tuple[Hold, int]]) -> None:
        self._held, self.line = held, replace(self.line, holds={hold.holder: hold for hold, _ in held})

    def _cycle(self, now: int) -> Cycle:
        running = [(job, room[_STOCK]) for job, room in self._running.values()]
        used = sum(amount for _, amount in running)
        held = held_back(self._processors, used, self._held, running)
        snapshot = self._snapshot(used + held)
        calendar = Calendar(snapshot, {_STOCK: self._held} if self._held else {}, {_STOCK: held}, self)
        free, order = self._context.fleet(snapshot).free, Order(self.line, {}, now)
        return Cycle(order, calendar, free, lambda job: self._demand(job.shape), lambda _: ProjectUsage(), 0)

    def _snapshot_with(self, used: int) -> Snapshot:
        stock = Stock(self._processors, used, 1, self._processors, 1)
        return Snapshot([Tree([Provider(1, "host", "host", None, frozenset(), frozenset(), {"VCPU": stock})])])

    def _demand_for(self, processors: int) -> ClaimDemand:
        query = parse_query_string(f"resources=VCPU:{processors}", max_groups=1)
        return ClaimDemand(self._context, Workload("", Spec(query, DEFAULT_STRATEGY)))


def measure(stage: Stage, log: Path) -> None:
    with log.open(newline="") as file:
        rows = [{name: int(value) for name, value in row.items()} for row in csv.DictReader(file)]
    start = time.process_time()
    waits = _waits(rows)
    mean = statistics.fmean(
        max(1, (waits[at] + row["ran"]) / max(row["ran"], _SHORTEST)) for at, row in enumerate(rows)
    )
    longest = max(waits.values())
    print(f"{len(rows):,} jobs in {time.process_time() - start:.0f} s of CPU")
    print(f"mean bounded slowdown {mean:.2f}{stage.judge('slowdown', mean <= _SLOWDOWN_TARGET)}")
    print(f"longest wait {longest:,} s{stage.judge('longest wait', longest <= _WAIT_TARGET)}")


def _waits(rows: list[dict[str, int]]) -> dict[int, int]:
    """Returns each job's wait in seconds, by its row. The machine is as large as the largest job."""
    machine, arrivals = Machine(max(row["processors"] for row in rows)), deque(enumerate(rows))
    ends: list[tuple[int, int, Job]] = []
    ran: defaultdict[int, tuple[int, ...]] = defaultdict(tuple)
    waits = {}
    while arrivals or ends:
        now = int(min(arrivals[0][1]["submitted"] if arrivals else math.inf, ends[0][0] if ends else math.inf))
        while ends and ends[0][0] <= now:
            _, number, job = heapq.heappop(ends)
            machine.release(job)
            ran[rows[number]["user"]] = (rows[number]["ran"], *ran[rows[number]["user"]][:1])
        while arrivals and arrivals[0][1]["submitted"] <= now:
            number, row = arrivals.popleft()
            machine.line = machine.line.updated([_job(number, row, ran[row["user"]])])
        for job in machine.serve(1000 * now):
            row = rows[job.number]
            waits[job.number] = now - row["submitted"]
            heapq.heappush(ends, (now + min(row["ran"], row["duration"]), job.number, job))
    return waits


def _job(number: int, row: dict[str, int], latest: tuple[int, ...]) -> Job:
    name, size, duration = str(number), row["processors"], row["duration"]
    job = Job(name, "claim", name, Owner("", str(row["user"])), Terms(duration=duration), {"VCPU": size})
    return job._replace(number=number, shape=size, predicted=predicted_run_time(duration, latest))
