"""`POST /claims`: beside the peer's query and claim, beside our own plain claim, and as a rate."""

import random
import statistics
import time
import uuid
from concurrent.futures import ProcessPoolExecutor

import rig
from stage import Stage, usual
from workloads import BY_NAME, Workload, claim_of

_TARGETS = {"flat": 200, "numa": 140}
_MOST_CLAIMS = 3
"""What a decision may cost, in plain claims."""
_WARM_UP = 300
"""Decisions that give `fit` a full mix of requests to weigh."""
_ROUNDS = 100
_SECONDS = 8


def measure(stage: Stage) -> None:
    for name, target in _TARGETS.items():
        _beside_the_peer(stage, BY_NAME[name], target)
    with stage.rivals(BY_NAME["flat"]) as (_, ours, _):
        ((decision, claim),) = warm_costs(stage, [ours])
    verdict = stage.judge("decision against claim", decision <= _MOST_CLAIMS * claim)
    print(f"a decision {decision:.1f} ms, a plain claim {claim:.1f} ms, {decision / claim:.2f}x (at most 3){verdict}")
    for clients in 1, 4:
        with stage.rivals(BY_NAME["flat"], workers=clients) as (_, ours, _), ProcessPoolExecutor(clients) as pool:
            rate = sum(pool.map(_decisions_a_second, [ours.port] * clients, range(clients)))
        print(f"decisions a second, {clients} clients and workers: {rate:.1f}", flush=True)


def warm_costs(stage: Stage, servers: list[rig.Server]) -> list[tuple[float, float]]:
    """For each server of the flat fleet, the milliseconds of a decision and of a plain claim of the same."""
    times: list[list[tuple[float, float]]] = [[] for _ in servers]
    for _ in range(_WARM_UP + _ROUNDS):
        body = {"request": BY_NAME["flat"].query([], stage.draw)}
        for server, own in zip(servers, times, strict=True):
            decision, made = server.timed("POST", "/claims", body)
            server.timed("DELETE", f"/claims/{made.json['consumer_uuid']}")
            same = claim_of({"allocations": made.json["allocations"]})
            own.append((decision, server.timed("PUT", f"/allocations/{uuid.uuid4()}", same)[0]))
    return [tuple(map(statistics.median, zip(*own[_WARM_UP:], strict=True))) for own in times]


def _beside_the_peer(stage: Stage, workload: Workload, target: int) -> None:
    """The peer answers the query, and then takes the claim that we chose."""
    own, theirs = [], []
    with stage.rivals(workload) as (roots, ours, peer):
        for _ in range(stage.rounds + 1):
            query = workload.query(roots, stage.draw)
            elapsed, made = ours.timed("POST", "/claims", {"request": query})
            own.append(elapsed)
            claim = claim_of({"allocations": made.json["allocations"]})
            asked = peer.timed("GET", f"/allocation_candidates?{query}")[0]
            theirs.append(asked + peer.timed("PUT", f"/allocations/{uuid.uuid4()}", claim)[0])
    name, ratio = f"{workload.name}-decide", usual(theirs) / usual(own)
    figures = f"first {own[0]:.0f} ms, then {usual(own):.1f} ms, peer {usual(theirs):.0f} ms, {ratio:.0f}x"
    print(f"{name}: {figures} (at least {target}){stage.judge(name, ratio >= target)}", flush=True)


def _decisions_a_second(port: int, seed: int) -> float:
    client, draw = rig.Client(port), random.Random(seed)

    def decide() -> None:
        assert client.call("POST", "/claims", {"request": BY_NAME["flat"].query([], draw)}, timeout=300).status == 201

    for _ in range(20):  # every worker loads the fleet
        decide()
    start, made = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < _SECONDS:
        decide()
        made += 1
    return made / elapsed
