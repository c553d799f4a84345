"""Plans on the flat fleet, beside an explanation and beside loading the fleet. The peer takes no part."""

import statistics
from typing import Any

import rig
from stage import OURS, Stage
from workloads import BY_NAME

_FLAT = BY_NAME["flat"]
_RACK = 40
_ROUNDS = 5


def measure(stage: Stage) -> None:
    fleet = _FLAT.fleet(int(_FLAT.hosts * stage.scale), stage.seed)
    with rig.serve(OURS, stage.database(OURS, fleet)) as server:

        def usually(method: str, path: str, bodies: list[Any]) -> float:
            return statistics.median(server.timed(method, path, body)[0] for body in bodies)

        def some_hosts(count: int) -> list[dict[str, list[str]]]:
            return [{"hosts": stage.draw.sample(fleet.roots, count)} for _ in range(_ROUNDS)]

        query = f"{_FLAT.query([], stage.draw)}&resources1=VCPU:257"
        loading = server.timed("GET", f"/allocation_candidates/explain?{query}")[0]
        explain = usually("GET", f"/allocation_candidates/explain?{query}", [None] * _ROUNDS)
        host, rack = (usually("POST", "/plans/drain", some_hosts(count)) for count in (1, _RACK))
        survive, reply = server.timed("POST", "/plans/survive", {})
        memory = server.peak_memory_mb()
    domains = reply.json["domains"]
    print(f"{len(domains):,} hosts with {sum(one['consumers'] for one in domains):,} consumers")
    print(f"explain, when nothing fits: {loading:.0f} ms while it loads the fleet, then {explain:.0f} ms")
    for name, cost, base, most in [
        ("drain of a host", host, explain, 1.5),
        (f"drain of {_RACK} hosts", rack, explain, 10),
        ("survive", survive, loading, 10),
    ]:
        print(f"{name:18}{cost:8.0f} ms, {cost / base:.2f}x (at most {most}){stage.judge(name, cost <= most * base)}")
    print(f"{sum(one['survives'] is True for one in domains):,} survive; peak memory {memory} MB")
