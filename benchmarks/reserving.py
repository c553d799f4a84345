"""What 1,000 reservations cost a query and a claim on the `flat` fleet, in the worker's CPU time.

Two servers have the same fleet, and one of them has the reservations. They take turns, in batches.
"""

import functools
import time
from collections.abc import Callable

import rig
from stage import OURS, Stage
from workloads import BY_NAME

from placement.model.times import format_time

_FLAT, _TARGET, _BATCH = BY_NAME["flat"], 1.25, 20
_HOUR = 3_600_000
_RESERVED = "resources=VCPU:8,MEMORY_MB:16384,DISK_GB:200"
_TERMS = {"plain": {}, "pack": {"strategy": "pack"}, "with a duration": {"duration": 600}}


def measure(stage: Stage) -> None:
    hosts = int(_FLAT.hosts * stage.scale)
    fleet = _FLAT.fleet(hosts, stage.seed)
    with rig.serve(OURS, stage.database(OURS, fleet)) as plain, rig.serve(OURS, stage.database(OURS, fleet)) as booked:

        def query(server: rig.Server) -> None:
            server.timed("GET", f"/allocation_candidates?{_FLAT.query([], stage.draw)}")

        def claim(server: rig.Server, terms: dict[str, object]) -> None:
            made = server.timed("POST", "/claims", {"request": _FLAT.query([], stage.draw), **terms})[1].json
            server.timed("DELETE", f"/claims/{made['consumer_uuid']}")

        for server in plain, booked:  # Each loads the whole fleet before anything is measured.
            query(server)
            claim(server, {})
        enabled = booked.timed("GET", "/resource_providers?required=!COMPUTE_STATUS_DISABLED")[1].json
        _reserve(stage, booked, stage.draw.sample([one["uuid"] for one in enabled["resource_providers"]], hosts // 10))
        work = {f"a claim and its release, {name}": functools.partial(claim, terms=one) for name, one in _TERMS.items()}
        for title, send in {"the flat query": query, **work}.items():
            without, among = _take_turns(stage, [plain, booked], send)
            verdict = stage.judge(title, among <= _TARGET * without)
            print(f"{title:45}{without:6.1f} ms,{among:6.1f} ms: {among / without:.2f}{verdict}", flush=True)
        _refuse(booked)
    with rig.serve(OURS, booked.database_url) as fresh:
        before = fresh.cpu_seconds()
        query(fresh)
        fresh.timed("GET", "/reservations?limit=1")
        print(f"a new worker reads the fleet and reviews every reservation: {fresh.cpu_seconds() - before:.1f} s")


def _reserve(stage: Stage, server: rig.Server, hosts: list[str]) -> None:
    """Books windows of up to eight hours in the next week.

    Left to themselves the reservations would share a few hosts, so nine in ten name a host of their own.
    """
    now, used = int(1000 * time.time()), set()

    def book(request: str) -> None:
        body = {"request": request, "project_id": f"team{stage.draw.randrange(20)}"}
        body["start"] = format_time(now + _HOUR * stage.draw.randint(2, 168))
        reply = server.timed("POST", "/reservations", body | {"duration": 3600 * stage.draw.randint(1, 8)})[1]
        used.update(reply.json["hosts"])

    free = len(hosts) // 10
    for host in hosts[free:]:
        book(f"{_RESERVED}&in_tree={host}")
    server.timed("GET", "/reservations?limit=1")
    before = server.cpu_seconds()
    for _ in range(free):
        book(_RESERVED)
    server.timed("GET", "/reservations?limit=1")
    cost = 1000 * (server.cpu_seconds() - before) / free
    print(f"{len(hosts):,} reservations on {len(used):,} hosts: a grant and its review {cost:.0f} ms", flush=True)


def _refuse(server: rig.Server) -> None:
    """Asks for room on one reserved host that is only there once a reservation has ended."""
    [first] = server.timed("GET", "/reservations?limit=1")[1].json["reservations"]
    body = {"request": f"{_RESERVED}&in_tree={first['hosts'][0]}", "start": first["start"], "duration": 3600}
    while True:
        before, reply = server.cpu_seconds(), server.call("POST", "/reservations", body, timeout=300)
        if reply.status != 201:
            break
    assert "earliest_start" in reply.json["errors"][0], reply.body
    print(f"a refusal with its earliest start: {1000 * (server.cpu_seconds() - before):.0f} ms", flush=True)


def _take_turns(stage: Stage, servers: list[rig.Server], send: Callable[[rig.Server], None]) -> list[float]:
    """Returns each server's milliseconds for one call, its background work included."""
    for server in servers * _BATCH:
        send(server)
    before = [server.cpu_seconds() for server in servers]
    for server in servers * stage.rounds:
        for _ in range(_BATCH):
            send(server)
    calls = _BATCH * stage.rounds
    return [1000 * (server.cpu_seconds() - at) / calls for server, at in zip(servers, before, strict=True)]
