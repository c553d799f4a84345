"""What `order_candidates_by` and a storm of refusals cost the flat query, in the workers' CPU time."""

import contextlib
import itertools
import statistics
import time
import uuid
from collections import Counter
from collections.abc import Iterator

import rig
import sqlalchemy as sa
from stage import OURS, Stage
from workloads import BY_NAME, claim_of

_FLAT = BY_NAME["flat"]
_STRATEGIES = ("spread", "pack", "fit")
_ORDER_TARGET, _STORM_TARGET = 1.5, 1.25
_QUERIES_PER_ROUND, _HISTORY = 30, 1000
_STORM_SECONDS, _REFUSALS_PER_QUERY = 4, 5


def measure_order(stage: Stage) -> None:
    """The servers share one database and get the same queries in turn. A claim precedes each query."""
    url = stage.database(OURS, _FLAT.fleet(int(_FLAT.hosts * stage.scale), stage.seed))
    with contextlib.ExitStack() as stack:
        writer, plain = (stack.enter_context(rig.serve(OURS, url)) for _ in range(2))
        servers = {"unset": plain} | {
            name: stack.enter_context(rig.serve(OURS, url, f"[placement]\norder_candidates_by = {name}\n"))
            for name in _STRATEGIES
        }

        def claim() -> None:
            found = writer.timed("GET", _path(stage).replace("limit=1000", "limit=50"))[1].json["allocation_requests"]
            writer.timed("PUT", f"/allocations/{uuid.uuid4()}", claim_of(stage.draw.choice(found)))

        def spent(queries: int) -> dict[str, float]:
            before = {name: server.cpu_seconds() for name, server in servers.items()}
            for _ in range(queries):
                claim()
                path = _path(stage)
                for server in servers.values():
                    server.timed("GET", path)
            return {name: 1000 * (server.cpu_seconds() - before[name]) / queries for name, server in servers.items()}

        spent(5)
        for title, claims in ("at first", 0), (f"after {_HISTORY:,} claims", _HISTORY):
            for _ in range(claims):
                claim()
            spent(2)
            ms = spent(_QUERIES_PER_ROUND * stage.rounds)
            for name in _STRATEGIES:
                ratio = ms[name] / ms["unset"]
                verdict = stage.judge(f"{name} order {title}", ratio <= _ORDER_TARGET)
                print(f"{name:7}{title:20}{ms[name]:6.1f} ms, unordered {ms['unset']:.1f} ms: {ratio:.2f}{verdict}")


def measure_refusals(stage: Stage) -> None:
    """Two servers get the same mix of refused and flat queries, as fast as they answer. One records no refusals.

    A worker allows itself a burst of explanations, so the start of a storm is shown apart, and has no target.
    """
    url = stage.database(OURS, _FLAT.fleet(int(_FLAT.hosts * stage.scale), stage.seed))
    for title, amounts in ("one query", itertools.repeat(9_999)), ("all different", itertools.count(10_000)):
        with rig.serve(OURS, url) as recording, rig.serve(OURS, url, "[refusals]\nmax_entries = 0\n") as silent:
            for server in (recording, silent) * 3:
                server.timed("GET", _path(stage))
            for phase in "start", "later":
                rows = _rows(url)
                refused, (cpu, silent_cpu), (ms, silent_ms) = _storm(stage, [recording, silent], amounts)
                added, is_met = _rows(url) - rows, cpu <= _STORM_TARGET * silent_cpu
                print(
                    f"{title:15}{phase}: {refused:,} refusals, {added['engine_refusals']:,} entries, "
                    f"{added['engine_refused_requests']:,} ids; flat {ms:.1f} ms, unrecorded {silent_ms:.1f} ms; "
                    f"CPU {cpu:.1f} s, unrecorded {silent_cpu:.1f} s: {cpu / silent_cpu:.2f}"
                    + (stage.judge(f"refusals, {title}", is_met) if phase == "later" else "")
                )


def _storm(stage: Stage, servers: list[rig.Server], amounts: Iterator[int]) -> tuple[int, list[float], list[float]]:
    """Returns the number of refusals, and each server's CPU seconds and median milliseconds for the flat query."""
    before, end = [server.cpu_seconds() for server in servers], time.monotonic() + _STORM_SECONDS * stage.rounds
    rounds = []
    while time.monotonic() < end:
        for amount, server in itertools.product(itertools.islice(amounts, _REFUSALS_PER_QUERY), servers):
            server.timed("GET", f"/allocation_candidates?resources=VCPU:{amount}")
        path = _path(stage)
        rounds.append([server.timed("GET", path)[0] for server in servers])
    spent = [server.cpu_seconds() - start for server, start in zip(servers, before, strict=True)]
    return _REFUSALS_PER_QUERY * len(rounds), spent, list(map(statistics.median, zip(*rounds, strict=True)))


def _path(stage: Stage) -> str:
    return f"/allocation_candidates?{_FLAT.query([], stage.draw)}"


def _rows(url: str) -> Counter[str]:
    with sa.create_engine(url, poolclass=sa.NullPool).connect() as db:
        tables = "engine_refusals", "engine_refused_requests"
        return Counter({name: db.exec_driver_sql(f"SELECT count(*) FROM {name}").scalar_one() for name in tables})
