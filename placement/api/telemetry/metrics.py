"""Counts what the service does, for Prometheus. No label takes its values from a request's text."""

import functools
import os
import threading
from collections.abc import Iterable
from pathlib import Path

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.metrics_core import GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from placement.api.http.routing import Route
from placement.api.telemetry import gauges
from placement.api.telemetry.observation import EMPTY, FAILURES, ROUTE, SHORTFALL, Exchange
from placement.db.database import Database
from placement.model.errors import Invalid, NoRoom, StaleGeneration
from placement.services.monitoring.monitor import Figures

_SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
_CLAIM_RULES = ("allocations:update", "allocations:manage", "reshaper:reshape")


class _SharedFolder(Collector):
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def collect(self) -> Iterable[Metric]:
        # A worker's file is empty for a moment, and prometheus_client 0.24 fails on it.
        files = [str(path) for path in self._folder.glob("*.db") if path.stat().st_size]
        return list(MultiProcessCollector.merge(files))  # type: ignore[no-untyped-call]


class _Instruments:
    def __init__(self) -> None:
        own = CollectorRegistry()
        # With a shared folder every process writes its values there, and any of them can add them up.
        self.collector: Collector = own
        if folder := os.environ.get(_SHARED_FOLDER):
            if not (os.path.isdir(folder) and os.access(folder, os.W_OK)):
                raise Invalid(f"{_SHARED_FOLDER} must name a folder that the service can write to, not {folder}.")
            self.collector = _SharedFolder(Path(folder))
        counter = functools.partial(Counter, namespace="placement", registry=own)
        by_request = ["method", "route", "status"]
        self.requests = counter("requests", "Requests answered.", by_request)
        self.seconds = Histogram(
            "placement_request_duration_seconds", "Time to answer.", by_request, registry=own, buckets=_SECONDS
        )
        self.empty = counter("empty_answers", "Candidates queries for which nothing fitted.")
        self.truncated = counter("truncated_answers", "Candidates answers that the server cut short.", ["cause"])
        self.conflicts = counter("claim_conflicts", "Claims refused with 409.", ["cause"])
        self.retries = counter("transaction_retries", "Transactions run again after losing a race.")
        self.hits = counter("tree_cache_hits", "Trees found in a worker's cache.")
        self.misses = counter("tree_cache_misses", "Trees loaded from the database.")
        self.expired = counter("expired_leases", "Claims released because their leases ran out.")
        self.preemptions = counter("preemptions", "Claims and clusters that were preempted.")
        self.unrecorded = counter("unrecorded_refusals", "Refusals that came too fast to be recorded.")


_instruments = functools.cache(_Instruments)


@functools.cache
def _series(route: Route | None, status: int) -> tuple[Counter, Histogram]:
    labels = (route.method, route.path, status) if route else ("other", "other", status)
    return _instruments().requests.labels(*labels), _instruments().seconds.labels(*labels)


class Recorder:
    """An observer of requests."""

    def __init__(self, database: Database) -> None:
        self._database, self._instruments = database, _instruments()
        self._lock = threading.Lock()
        self._recorded = self._tallies()
        # A background thread also counts, and its worker may get no request for a long time.
        database.on_count = self._catch_up

    def __call__(self, exchange: Exchange) -> None:
        instruments, environ = self._instruments, exchange.environ
        route = environ.get(ROUTE)
        requests, seconds = _series(route, exchange.status)
        requests.inc()
        seconds.observe(exchange.seconds)
        if shortfall := environ.get(SHORTFALL):
            (instruments.empty if shortfall == EMPTY else instruments.truncated.labels(shortfall)).inc()
        for failure in environ.get(FAILURES, ()):
            if issubclass(failure, NoRoom):
                instruments.conflicts.labels("no_room").inc()
            elif issubclass(failure, StaleGeneration) and route and route.rule in _CLAIM_RULES:
                instruments.conflicts.labels("generation").inc()
        self._catch_up()

    def _catch_up(self) -> None:
        """Adds to the counters what this process has counted since the last call."""
        instruments = self._instruments
        with self._lock:
            before, self._recorded = self._recorded, self._tallies()
            counters: tuple[Counter, ...] = instruments.retries, instruments.hits, instruments.misses
            counters += instruments.expired, instruments.preemptions, instruments.unrecorded
            for counter, old, new in zip(counters, before, self._recorded, strict=True):
                if new > old:
                    counter.inc(new - old)

    def _tallies(self) -> tuple[int, ...]:
        trees, counts = self._database.memory.trees, self._database.counts
        others = counts["expired_leases"], counts["preemptions"], counts["unrecorded_refusals"]
        return counts["retries"], trees.hits, trees.misses, *others


class _Listed(Collector):
    def __init__(self, metrics: Iterable[Metric]) -> None:
        self._metrics = metrics

    def collect(self) -> Iterable[Metric]:
        return self._metrics


def of_the_service(is_database_up: bool, has_siblings: bool) -> bytes:
    """Returns the workers' counters, in Prometheus's text format. With `has_siblings`, other processes answer too."""
    collector = _instruments().collector
    counters = list(collector.collect())
    if has_siblings and not isinstance(collector, _SharedFolder):
        # In one series, the counts of processes that answer in turn would look like resets and leaps.
        for metric in counters:
            metric.samples = [one._replace(labels=one.labels | {"pid": str(os.getpid())}) for one in metric.samples]
    up = GaugeMetricFamily("placement_database_up", "Whether this scrape read the database.", is_database_up)
    return generate_latest(_Listed([*counters, up]))


def of_the_fleet(figures: Figures) -> bytes:
    """Returns the fleet's gauges, in Prometheus's text format."""
    return generate_latest(_Listed(gauges.of(figures)))
