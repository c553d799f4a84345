"""The same questions on the tidy flat fleet, and on as many hosts of which no two are alike. The peer takes no part."""

import random
import statistics
import uuid
from collections.abc import Callable
from typing import Any

import fleets
import rig
from stage import OURS, Stage
from workloads import BY_NAME

_FLAT = BY_NAME["flat"]
_WARM_UP = 100
"""Claims that give `fit` a full mix of requests to weigh."""
_ROUNDS, _HEAVY_ROUNDS = 30, 3
_MEMBERS, _RACK = 1000, 40


def measure(stage: Stage) -> None:
    hosts = int(_FLAT.hosts * stage.scale)
    tidy, unlike = (_figures(stage, build(hosts, stage.seed)) for build in (fleets.flat, fleets.unlike))
    print(f"| {hosts:,} hosts | Tidy | Unlike | Ratio |\n|---|---:|---:|---:|")
    for name, base in tidy.items():
        shown = (
            f"{one:,.1f}" if isinstance(one, float) and one < 100 else f"{one:,.0f}" for one in (base, unlike[name])
        )
        print(f"| {name} | {' | '.join(shown)} | {f'{unlike[name] / base:.1f}' if base else ''} |")
    undecided = sum(one[name] for one in (tidy, unlike) for name in one if name.endswith("left unknown"))
    if verdict := stage.judge("survive decides every domain", not undecided):
        print(f"survive decides every domain{verdict}")


def _figures(stage: Stage, fleet: fleets.Fleet) -> dict[str, float]:
    """Returns the table's column for one fleet. Both fleets are asked the same requests."""
    draw, members = random.Random(stage.seed), max(1, int(_MEMBERS * stage.scale))
    found: dict[str, float] = {"Consumers": len(fleet.rows["consumers"])}
    # A plan would otherwise assume that each consumer must stay in all the aggregates of its host.
    anywhere = {"drop_aggregates": [row["uuid"] for row in fleet.rows["placement_aggregates"]]}

    def request() -> str:
        return _FLAT.query([], draw).removesuffix("&limit=1000")

    def group() -> dict[str, Any]:
        named = {"name": str(uuid.uuid4()), "project_id": "project", "user_id": "user"}
        return named | {"request": request(), "node_count": members, "spread": {"label": "zone", "max_per_host": 1}}

    with rig.serve(OURS, stage.database(OURS, fleet)) as server:

        def usually(rounds: int, ask: Callable[[], tuple[str, str, Any]]) -> float:
            """The first round, in which a process may load the fleet, does not count."""
            return statistics.median([server.timed(*ask())[0] for _ in range(1 + rounds)][1:])

        def claim(strategy: str) -> tuple[str, str, Any]:
            return "POST", "/claims", {"request": request(), "strategy": strategy}

        for number in range(3):
            server.timed("PUT", f"/aggregates/{fleets.zone(number)}", {"label": f"zone={number}"})
        usually(_WARM_UP, lambda: claim("spread"))
        found["Candidates, limit 1,000, ms"] = usually(
            _ROUNDS, lambda: ("GET", f"/allocation_candidates?{request()}&limit=1000", None)
        )
        found["A claim under spread, ms"] = usually(_ROUNDS, lambda: claim("spread"))
        found["A claim under fit, ms"] = usually(_ROUNDS, lambda: claim("fit"))
        found[f"A group of {members:,}, ms"] = usually(_HEAVY_ROUNDS, lambda: ("POST", "/node_groups", group()))
        found["Capacity, ms"] = usually(
            _HEAVY_ROUNDS, lambda: ("GET", f"/allocation_candidates/capacity?{request()}", None)
        )
        rack = max(1, min(_RACK, len(fleet.roots) // 10))
        found[f"A drain of {rack} hosts, ms"] = usually(
            _HEAVY_ROUNDS, lambda: ("POST", "/plans/drain", anywhere | {"hosts": draw.sample(fleet.roots, rack)})
        )
        for name, body in ("host", {}), ("zone", {"label": "zone"}):
            elapsed, reply = server.timed("POST", "/plans/survive", anywhere | body)
            found[f"`survive` by {name}, ms"] = elapsed
            found[f"{name.title()}s left unknown"] = sum(one["survives"] is None for one in reply.json["domains"])
        found["Peak memory, MB"] = server.peak_memory_mb()
    return found
