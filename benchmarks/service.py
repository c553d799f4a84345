"""A cloud's daily traffic on the flat fleet: scheduling decisions, compute nodes' reads, and queries amid claims."""

import multiprocessing
import random
import statistics
import time
import uuid
import zlib
from concurrent.futures import ProcessPoolExecutor
from multiprocessing.sharedctypes import Synchronized
from multiprocessing.synchronize import Event
from typing import Any

import orjson
import rig
from stage import OURS, Stage
from workloads import BY_NAME, claim_of

_FLAT = BY_NAME["flat"]
_SECONDS = 8
_READS = ("inventories", "aggregates", "traits", "allocations")


def measure(stage: Stage) -> None:
    for clients in 1, 4:
        with stage.rivals(_FLAT, workers=clients) as (_, *servers):
            ours, theirs = (_decisions_a_second(server.port, clients) for server in servers)
        print(f"query and claim, {clients} workers: {ours:.1f} a second, peer {theirs:.2f}, {ours / theirs:.1f}x")
    with stage.rivals(_FLAT) as (roots, *servers):
        hosts = stage.draw.sample(roots, min(50, len(roots)))
        for read in "?in_tree={}", *(f"/{{}}/{part}" for part in _READS):
            ours, theirs = (
                statistics.median(server.timed("GET", "/resource_providers" + read.format(host))[0] for host in hosts)
                for server in servers
            )
            print(f"GET /resource_providers{read:16} {ours:6.1f} ms, peer {theirs:6.1f} ms, {theirs / ours:.1f}x")
        _amid_claims(stage, servers[0])


def _decisions_a_second(port: int, clients: int) -> float:
    with ProcessPoolExecutor(clients) as pool:
        return sum(pool.map(_schedule, [port] * clients, range(clients)))


def _schedule(port: int, seed: int) -> float:
    """One scheduler's rate. A decision is a query, reading its answer, and a claim that is granted."""
    client, draw = rig.Client(port), random.Random(seed)
    client.call("GET", _flat_path(draw))
    start, granted = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < _SECONDS:
        found = orjson.loads(client.call("GET", _flat_path(draw)).body)["allocation_requests"]
        granted += client.call("PUT", f"/allocations/{uuid.uuid4()}", claim_of(draw.choice(found))).status == 204
    return granted / elapsed


def _flat_path(draw: random.Random) -> str:
    return f"/allocation_candidates?{_FLAT.query([], draw)}"


def _amid_claims(stage: Stage, server: rig.Server) -> None:
    def usual_ms() -> float:
        return statistics.median(server.timed("GET", _flat_path(stage.draw))[0] for _ in range(100))

    answer = server.call("GET", "/allocation_candidates?resources=DISK_GB:1&limit=1000")
    quiet = usual_ms()
    with rig.serve(OURS, server.database_url) as other:
        stop, claims = multiprocessing.Event(), multiprocessing.Value("i")
        arguments = other.port, answer.json["allocation_requests"], stop, claims
        claimant = multiprocessing.Process(target=_claim_steadily, args=arguments)
        claimant.start()
        start = time.perf_counter()
        busy = usual_ms()
        rate = claims.value / (time.perf_counter() - start)
        stop.set()
        claimant.join()
    verdict = stage.judge("flat amid claims", busy <= 2 * quiet)
    print(
        f"flat {quiet:.1f} ms; amid {rate:.0f} claims a second {busy:.1f} ms, {quiet / busy:.0%} of its speed{verdict}"
    )

    start = time.perf_counter()
    packed = zlib.compress(answer.body, 1)
    zlib.decompress(packed)
    elapsed = (time.perf_counter() - start) * 1000
    print(f"compressing {len(answer.body):,} bytes to {len(packed):,} and back would take {elapsed:.1f} ms")


def _claim_steadily(port: int, found: list[dict[str, Any]], stop: Event, claims: "Synchronized[int]") -> None:
    """Claims on the very hosts that the query returns, as fast as another server takes them."""
    client, deadline = rig.Client(port), time.monotonic() + 60
    while not stop.is_set() and time.monotonic() < deadline:
        claims.value += client.call("PUT", f"/allocations/{uuid.uuid4()}", claim_of(random.choice(found))).status == 204
