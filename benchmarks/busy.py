"""What the scheduler's requests cost while eight clients ask for the heaviest plan. The peer takes no part."""

import contextlib
import statistics
import threading
import time
import uuid
from collections import Counter, defaultdict

import fleets
import rig
from stage import OURS, Stage
from workloads import BY_NAME, claim_of

_FLAT = BY_NAME["flat"]
_PLANNERS, _ZONES, _ROUNDS, _MOST_TIMES_IDLE = 8, 3, 200, 3
_PATIENCE_SECONDS, _PAUSE_SECONDS = 20, 0.1


def measure(stage: Stage) -> None:
    fleet = _FLAT.fleet(int(_FLAT.hosts * stage.scale), stage.seed)
    with rig.placement_serve(OURS, stage.database(OURS, fleet)) as server:
        for number in range(_ZONES):
            server.timed("PUT", f"/aggregates/{fleets.zone(number)}", {"label": f"zone=z{number}"})
        idle = _scheduler_traffic(stage, server)
        outcomes: Counter[str] = Counter()
        over = threading.Event()
        planners = [threading.Thread(target=_plan, args=(server, outcomes, over)) for _ in range(_PLANNERS)]
        for planner in planners:
            planner.start()
        try:
            busy = _scheduler_traffic(stage, server)
            memory = server.peak_memory_mb()
        finally:
            over.set()
            for planner in planners:
                planner.join()
    for name, times in busy.items():
        before, during = statistics.median(idle[name]), statistics.median(times)
        verdict = stage.judge(f"busy {name}", during <= _MOST_TIMES_IDLE * before)
        print(f"{name:14}{before:6.1f} ms idle,{during:6.1f} busy: {during / before:.2f}x{verdict}")
    print(f"plans: {dict(outcomes)}; peak memory {memory} MB")


def _scheduler_traffic(stage: Stage, server: rig.Server) -> dict[str, list[float]]:
    times = defaultdict(list)

    def timed(name: str, method: str, path: str, body: object = None) -> rig.Reply:
        elapsed, reply = server.timed(method, path, body)
        times[name].append(elapsed)
        return reply

    for _ in range(_ROUNDS):
        found = timed("candidates", "GET", f"/allocation_candidates?{_FLAT.query([], stage.draw)}").json
        timed("claim", "PUT", f"/allocations/{uuid.uuid4()}", claim_of(stage.draw.choice(found["allocation_requests"])))
        made = timed("decision", "POST", "/claims", {"request": "resources=VCPU:1", "ttl": 600}).json
        timed("renewal", "POST", f"/claims/{made['consumer_uuid']}/renew", {"ttl": 600})
        timed("health check", "GET", "/healthcheck")
        time.sleep(_PAUSE_SECONDS)
    return times


def _plan(server: rig.Server, outcomes: Counter[str], over: threading.Event) -> None:
    while not over.is_set():
        outcome = "left"
        with contextlib.suppress(TimeoutError):
            reply = server.call("POST", "/plans/survive", {"label": "zone"}, timeout=_PATIENCE_SECONDS)
            outcome = str(reply.status)
            over.wait(float(reply.headers.get("Retry-After", 0)))
        outcomes[outcome] += 1
