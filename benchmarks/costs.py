"""What a group of one, a claim with a key and a refusal cost beside a plain claim, as the median time of a request.

The fleet has three zones and racks of 40 hosts, and each host is partly used. The peer takes no part.
"""

import itertools
import random
import statistics
import time
import uuid
from collections.abc import Callable, Mapping
from typing import Any

import rig
from stage import OURS, Stage

OWNER = {"project_id": "project", "user_id": "user"}
SMALL = "resources=VCPU:2,MEMORY_MB:2048,DISK_GB:20"
RACK = 40
_RACKS, _MEMBERS, _CALLS_PER_ROUND, _AT_ONCE = 250, 3000, 15, 500
_APART, _TOGETHER = {"apart": {"key": "hosts"}}, {"together": {"key": "zone", "label": "zone"}}
_BY_RACK = {"apart": {"key": "racks", "label": "rack", "most": RACK}}
_PLAIN = "A plain claim"

Send = Callable[[], float]
"""Sends a request, and returns its milliseconds."""


def measure(stage: Stage) -> None:
    racks, members = max(6, int(_RACKS * stage.scale)), int(_MEMBERS * stage.scale)
    url = stage.enter_context(rig.empty_database(stage.kind))
    rig.db_sync(OURS, rig.write_config(url))
    names = map(str, itertools.count())

    def claim(**fields: Any) -> Send:
        return lambda: server.timed("POST", "/claims", {"request": SMALL, **OWNER, **fields})[0]

    def group(**fields: Any) -> Send:
        body = {"request": SMALL, "node_count": 1, **OWNER, **fields}
        return lambda: server.timed("POST", "/node_groups", {**body, "name": next(names)})[0]

    def cluster(**fields: Any) -> Send:
        body = {"node_groups": [{"name": "only", "request": SMALL, "node_count": 1}], **OWNER, **fields}
        return lambda: server.timed("POST", "/clusters", {**body, "name": next(names)})[0]

    def refusal(memory: int = 262_144, after: Send | None = None) -> float:
        if after:
            after()
        start = time.perf_counter()
        reply = server.call("POST", "/claims", {"request": f"resources=VCPU:64,MEMORY_MB:{memory}", **OWNER})
        elapsed = 1000 * (time.perf_counter() - start)
        assert reply.status == 409 and reply.json["errors"][0]["verdict"] == "full", reply.body[:300]
        return elapsed

    print("| Request | Hosts | ms | In plain claims |\n|---|---:|---:|---:|")
    with rig.serve(OURS, url) as server:
        add_racks(server, range(racks // 2), stage.draw)
        sizes = itertools.count(200_000)
        sends = {
            "A refused claim, repeated": refusal,
            "The same, with a granted claim in between": lambda: refusal(after=claim()),
            "A refused claim, never asked before": lambda: refusal(next(sizes)),
        }
        _print(racks // 2, _take_turns(stage, {_PLAIN: claim(), **sends}))

        add_racks(server, range(racks // 2, racks), stage.draw)
        for stated in _APART | _TOGETHER, _BY_RACK:
            _claim_many(server, members, stated)
        sends = {
            "A node group of one": group(),
            "The same, with `max_per_host`": group(spread={"max_per_host": 1}),
            "The same, spread over 3 zones": group(spread={"label": "zone"}),
            f"The same, spread over {racks} racks": group(spread={"label": "rack"}),
            "A cluster of one": cluster(),
            "The same, within a zone": cluster(within=["zone"]),
            "The same, within a rack": cluster(within=["rack", "zone"]),
            f"A claim beside {members:,} of its `apart` key": claim(**_APART),
            "The same, `apart` by rack": claim(**_BY_RACK),
            "The same, `together` by zone": claim(**_TOGETHER),
        }
        _print(racks, _take_turns(stage, {_PLAIN: claim(), **sends}))


def add_racks(server: rig.Server, numbers: range, draw: random.Random) -> list[str]:
    """Adds racks whose hosts each have a consumer of a random size. Returns the UUIDs of those hosts."""

    def roots() -> set[str]:
        return {one["uuid"] for one in server.timed("GET", "/resource_providers")[1].json["resource_providers"]}

    inventories, before = {"VCPU": 64, "MEMORY_MB": 262_144, "DISK_GB": 4000}, roots()
    racks = [
        {
            "name": f"r{at}-host[1:{RACK}]",
            "labels": {"zone": f"z{at % 3}", "rack": f"r{at}"},
            "inventories": inventories,
        }
        for at in numbers
    ]
    server.timed("POST", "/fleet", {"providers": racks})
    added = sorted(roots() - before)
    for start in range(0, len(added), _AT_ONCE):
        body = {
            str(uuid.uuid4()): allocation_on(host, VCPU=draw.randint(1, 48), MEMORY_MB=1024 * draw.randint(1, 200))
            for host in added[start : start + _AT_ONCE]
        }
        server.timed("POST", "/allocations", body)
    return added


def allocation_on(host: str, **amounts: int) -> dict[str, Any]:
    return {
        "allocations": {host: {"resources": amounts}},
        **OWNER,
        "consumer_generation": None,
        "consumer_type": "INSTANCE",
    }


def _claim_many(server: rig.Server, count: int, stated: Mapping[str, Any]) -> None:
    for start in range(0, count, _AT_ONCE):
        bodies = [{"request": SMALL, **OWNER, **stated}] * min(_AT_ONCE, count - start)
        results = server.timed("POST", "/claims/batch", {"claims": bodies})[1].json["results"]
        assert not any("errors" in one for one in results), results[-1]


def _take_turns(stage: Stage, sends: Mapping[str, Send]) -> dict[str, float]:
    """Returns the median milliseconds of each. In its turn, each is sent several times in a row."""
    times: dict[str, list[float]] = {title: [] for title in sends}
    for title, send in list(sends.items()) * stage.rounds:
        times[title] += [send() for _ in range(_CALLS_PER_ROUND)]
    return {title: statistics.median(own) for title, own in times.items()}


def _print(racks: int, costs: Mapping[str, float]) -> None:
    for title, cost in costs.items():
        print(f"| {title} | {RACK * racks:,} | {cost:.1f} | {cost / costs[_PLAIN]:.1f} |", flush=True)
