"""What must not blow up: hard queries, huge answers, and ten times the hosts. The peer takes no part."""

import functools
import time

import deciding
import fleets
import rig
from stage import OURS, Stage, usual
from workloads import BY_NAME, HARD_QUERIES


def measure_hard_queries(stage: Stage) -> None:
    urls = functools.cache(lambda units: stage.database(OURS, fleets.devices(units)(100, stage.seed)))
    for name, (units, query, expected) in HARD_QUERIES.items():
        with rig.serve(OURS, urls(units)) as server:
            elapsed, reply = server.timed("GET", f"/allocation_candidates?{query}")
        count = len(reply.json["allocation_requests"])
        verdict = stage.judge(name, count == expected and elapsed < 1000 and "Placement-Truncated" not in reply.headers)
        print(f"{name:36}{count:5} candidates {elapsed:7.1f} ms{verdict}", flush=True)

    gpus = BY_NAME["gpu-8"]
    with rig.serve(OURS, stage.database(OURS, gpus.fleet(gpus.hosts, stage.seed))) as server:
        query = gpus.query([], stage.draw).replace("&limit=1000", "")
        elapsed, reply = server.timed("GET", f"/allocation_candidates?{query}")
        memory = server.peak_memory_mb()
    cut = f"{len(reply.json['allocation_requests']):,} candidates, cut by {reply.headers['Placement-Truncated']}"
    print(f"gpu-8 without a limit: {cut}, {elapsed:.0f} ms, {memory} MB{stage.judge('gpu-8 unlimited', memory < 1024)}")


def measure_growth(stage: Stage) -> None:
    urls, syncs = [], []
    for factor in 1, 10:
        fleet = fleets.flat(int(BY_NAME["flat"].hosts * stage.scale * factor), stage.seed)
        urls.append(stage.enter_context(rig.peer_database(stage.kind, fleet.rows)))
        del fleet
        rig.analyze(urls[-1])
        start = time.perf_counter()
        rig.db_sync(OURS, rig.write_config(urls[-1]))
        syncs.append((time.perf_counter() - start) * 1000)
        rig.analyze(urls[-1])
    costs = {"db sync": (*syncs, 12)}
    with rig.serve(OURS, urls[0]) as small, rig.serve(OURS, urls[1]) as large:
        # Claims are drawn from the small fleet, whose hosts are also the first of the large one.
        for name, bound in ("flat", 1.5), ("flat-unlimited", 12):
            timings, _ = stage.take_turns([small, large], functools.partial(BY_NAME[name].query, [], stage.draw))
            costs[name] = *(usual(times.queries) for times in timings), bound
            costs.setdefault("claim", (*(usual(times.claims) for times in timings), 1.5))
        costs["decision"] = *(decision for decision, _ in deciding.warm_costs(stage, [small, large])), 2
    for name, (before, after, bound) in costs.items():
        verdict = stage.judge(f"growth of {name}", after <= bound * before)
        print(
            f"{name:15}{before:9.1f} ms; at ten times the hosts {after:9.1f} ms, "
            f"{after / before:.2f}x (at most {bound}){verdict}"
        )
