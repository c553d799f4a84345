"""What the services that place things need of their process: its settings, and what it has learned of the fleet."""

import functools
import itertools
import logging
import random
import secrets
import threading
import time
from collections.abc import Callable, Iterable, Mapping

import cachetools

from placement.db.core.transaction import Transaction
from placement.db.database import Database
from placement.db.index import snapshots
from placement.db.store import providers, recent_requests
from placement.engine.budget import Budget
from placement.engine.explain.census import Censuses
from placement.engine.scheduler.kept_rankings import KeptRankings
from placement.engine.scheduler.ranking import KeptRanking
from placement.engine.scheduler.scheduler import Scheduler
from placement.engine.scoring.request_mix import MAX_REQUESTS, RequestMix, sample_of
from placement.engine.search.compiled import CompiledQuery
from placement.engine.state.columns import Columns
from placement.engine.state.fleet import FleetIndex
from placement.engine.state.state import State
from placement.model.errors import Invalid, Unavailable
from placement.model.jobs import DEFAULT_GRACE
from placement.model.query import Query
from placement.model.snapshot import Snapshot
from placement.query.parsing import parse_query_string
from placement.services import labels
from placement.services.key_members import KeyMembers
from placement.services.line import LineReader

LOG = logging.getLogger(__name__)

_MOST_AT_ONCE = 16
"""A large group counts as so many requests, or it would push all others out of the mix."""
_RACE_SECONDS = 2
_STALE_SHARE = 8
"""The mix is read again once the fleet has had an eighth as many writes as there are recent requests."""


class Context:
    def __init__(self, max_groups: int, budget: int, grace: int = DEFAULT_GRACE) -> None:
        """`grace` is how many seconds a preempted job has left."""
        self.max_groups, self.budget, self.grace = max_groups, budget, grace
        self.line, self.key_members = LineReader(), KeyMembers()
        self.censuses = Censuses()
        self.advance_line: Callable[[], object] = lambda: None
        """Serves the first in line. The application sets it, since that in turn places through this context."""
        self._columns = Columns()
        self._rankings: KeptRankings[KeptRanking] = KeptRankings()
        self._rotation = self._rotates_until = 0.0
        self._turns = itertools.count(secrets.randbelow(recent_requests.SLOTS))
        self._parsed = functools.lru_cache(2 * MAX_REQUESTS)(
            functools.partial(parse_query_string, max_groups=max_groups)
        )
        self._compiled: cachetools.LRUCache[Query, CompiledQuery] = cachetools.LRUCache(2 * MAX_REQUESTS)
        self._unwarmed, self._reading_mix = threading.Lock(), threading.Lock()
        self._mix, self._mix_holds_for = RequestMix({}), range(0)

    def parse(self, tx: Transaction, request: str) -> Query:
        return labels.resolved(tx, self._parsed(request))

    def fleet(self, snapshot: Snapshot) -> FleetIndex:
        """Returns a snapshot of the whole fleet with this process's columns, and a few trees with their own."""
        return FleetIndex(snapshot, self._columns) if len(snapshot.parts) > 1 else FleetIndex(snapshot)

    def scheduler(self, tx: Transaction, snapshot: Snapshot) -> Scheduler:
        """Returns a scheduler on the whole fleet. Its first choice must be made while the transaction lasts."""
        self.censuses.forget_unused()
        read_mix = functools.cache(functools.partial(self.request_mix, tx, snapshot))
        kept = self._rankings if len(snapshot.parts) > 1 else None
        scheduler = Scheduler(State(self.fleet(snapshot)), Budget(self.budget), read_mix, kept)
        scheduler.rotation = self._rotation if time.monotonic() < self._rotates_until else 0
        return scheduler

    def note_lost_race(self) -> None:
        """Makes this worker choose among equal hosts from a place of its own for a while, away from other workers."""
        now = time.monotonic()
        if now >= self._rotates_until:
            self._rotation = random.random()
        self._rotates_until = now + _RACE_SECONDS

    def warm_up(self, database: Database) -> None:
        """Loads the whole fleet, if the cache can hold it. It does so once, and no other thread waits for it."""
        if self._unwarmed.acquire(blocking=False):
            try:
                database.read(self._load_fleet)
            except Unavailable:
                self._unwarmed.release()
            except Exception:  # no request is left to answer for it
                LOG.exception("The fleet could not be loaded, so this worker goes on narrowing in SQL.")

    def _load_fleet(self, tx: Transaction) -> None:
        if providers.count(tx) <= tx.memory.max_providers:
            snapshot = snapshots.whole_fleet(tx)
            with self._columns.lock:
                self._columns.update(snapshot)

    def learn(self, tx: Transaction, request: str, count: int = 1) -> None:
        """Adds granted requests to the recent ones, which `fit` keeps room for."""
        self.learn_each(tx, itertools.repeat(request, count))

    def learn_each(self, tx: Transaction, requests: Iterable[str]) -> None:
        for request in itertools.islice(requests, _MOST_AT_ONCE):
            recent_requests.record(tx, next(self._turns), request)

    def is_mix_due(self, writes: int) -> bool:
        """Returns whether the recent requests would be read again for a snapshot with so many writes."""
        return writes not in self._mix_holds_for

    def request_mix(self, tx: Transaction, snapshot: Snapshot) -> RequestMix:
        writes = snapshot.writes
        with self._reading_mix:
            if self.is_mix_due(writes):
                requests = recent_requests.counts(tx)
                counts = self._compiled_counts(tx, sample_of(requests, MAX_REQUESTS))
                total = sum(counts.values())
                self._mix = self._mix.updated({compiled: count / total for compiled, count in counts.items()})
                self._mix_holds_for = range(writes, writes + max(1, sum(requests.values()) // _STALE_SHARE))
            return self._mix

    def _compiled_counts(self, tx: Transaction, requests: Mapping[str, float]) -> dict[CompiledQuery, float]:
        counts: dict[CompiledQuery, float] = {}
        for request, count in requests.items():
            try:
                query = self.parse(tx, request).in_any_tree().on_enabled_hosts()
            except Invalid:  # its label is gone, or a limit has been lowered
                continue
            if (compiled := self._compiled.get(query)) is None:
                compiled = self._compiled[query] = CompiledQuery(query)
            counts[compiled] = counts.get(compiled, 0) + count
        return counts
