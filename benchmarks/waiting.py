"""What a long line costs a release and a poll, in the worker's CPU time, its background cycle included.

Every host has 8 GPUs, and is full. On every tenth host the last GPU belongs to a job with a duration. Such jobs are
released at random, 20 a second, and each release lets one waiting job start. Releases of CPUs let none start.
"""

import time
from collections.abc import Callable

import fleets
import rig
from stage import OURS, Stage

_HOSTS, _PROJECTS, _RELEASE_TARGET = 10_000, 20, 3
_RELEASES, _POLLS, _PER_SECOND = 50, 200, 20


def measure(stage: Stage) -> None:
    count, fleet = int(_HOSTS * stage.scale), fleets.Fleet(stage.seed)
    for number in range(count):
        fleet.consume(fleet.provider(f"host{number}", PGPU=8, VCPU=64), PGPU=8 if number % 10 else 7)
    with rig.serve(OURS, stage.database(OURS, fleet)) as server:
        running = [_submit(stage, server) for _ in range(count // 10)]
        times = min(_RELEASES * stage.rounds, len(running) // 2)
        others = [_submit(stage, server, "VCPU") for _ in range(times)]

        def release(paths: list[str]) -> float:
            return _cpu(server, lambda: server.timed("DELETE", paths.pop(stage.draw.randrange(len(paths)))), times)

        def poll(paths: list[str]) -> float:
            return _cpu(server, lambda: server.timed("GET", stage.draw.choice(paths)), _POLLS * stage.rounds, 0)

        alone, claim = release(running), _cpu(server, lambda: running.append(_submit(stage, server)), times)
        read = poll(running)
        print(f"no line: a release {alone:.1f} ms, a claim {claim:.1f} ms, a read {read:.1f} ms", flush=True)
        waiting = [_submit(stage, server) for _ in range(count)]
        polled, idle, served = poll(waiting), release(others), release(running)
        started = count - server.timed("GET", "/queue?limit=1")[1].json["total"]
    print(f"{count:,} waiting, of which {times} releases started {started}{stage.judge('starts', started == times)}")
    for title, cost, plain, most in (
        ("a release that starts nothing, beside a release", idle, alone, _RELEASE_TARGET),
        ("a release and a start, beside a release and a claim", served, alone + claim, _RELEASE_TARGET),
        ("a release and a start, beside a release", served, alone, _RELEASE_TARGET),
        ("a poll, beside a read", polled, read, 1),
    ):
        print(f"{title:55}{cost:5.1f} ms: {cost / plain:.2f}{stage.judge(title, cost <= most * plain)}")


def _submit(stage: Stage, server: rig.Server, resource_class: str = "PGPU") -> str:
    """Returns the path of a new claim, which runs or waits."""
    body = {"request": f"resources={resource_class}:1", "strategy": "pack", "wait": True}
    body |= {"project_id": f"team{stage.draw.randrange(_PROJECTS)}", "duration": stage.draw.randrange(7200, 86400)}
    return f"/claims/{server.timed('POST', '/claims', body)[1].json['consumer_uuid']}"


def _cpu(server: rig.Server, send: Callable[[], object], times: int, pause: float = 1 / _PER_SECOND) -> float:
    """Returns the milliseconds for each request, counted until the line has had two seconds to follow the last."""
    before = server.cpu_seconds()
    for _ in range(times):
        send()
        time.sleep(pause)
    time.sleep(2)
    return 1000 * (server.cpu_seconds() - before) / times
