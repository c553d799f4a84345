"""What a long line costs a release and a poll, in the worker's CPU time, its background cycle included.

Every host has 8 GPUs, of which 7 are taken by other work. A job takes the last, and has a duration.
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
        fleet.consume(fleet.provider(f"host{number}", PGPU=8), PGPU=7)
    with rig.serve(OURS, stage.database(OURS, fleet)) as server:
        running = [_submit(stage, server) for _ in range(count)]
        times = min(_RELEASES * stage.rounds, count // 4)

        def release() -> None:
            server.timed("DELETE", running.pop(stage.draw.randrange(len(running))))

        def poll(paths: list[str]) -> float:
            return _cpu(server, lambda: server.timed("GET", stage.draw.choice(paths)), _POLLS * stage.rounds, 0)

        alone = _cpu(server, release, times)
        claim = _cpu(server, lambda: running.append(_submit(stage, server)), times)
        read = poll(running)
        waiting = [_submit(stage, server) for _ in range(count)]
        polled, served = poll(waiting), _cpu(server, release, times)
        started = count - server.timed("GET", "/queue?limit=1")[1].json["total"]
    assert started == times, f"{times} releases started {started} jobs"
    ratio = served / (alone + claim)
    print(f"no line: a release {alone:.2f} ms, a claim {claim:.2f} ms, a read {read:.2f} ms")
    print(f"{count:,} waiting: a release with the start of the next job {served:.2f} ms")
    print(f"  {served / alone:.2f} of a release{stage.judge('release', served <= _RELEASE_TARGET * alone)}")
    print(f"  {ratio:.2f} of a release and a claim{stage.judge('release and start', ratio <= _RELEASE_TARGET)}")
    print(f"a poll {polled:.2f} ms: {polled / read:.2f} of a read{stage.judge('poll', polled <= read)}")


def _submit(stage: Stage, server: rig.Server) -> str:
    """Returns the path of a new claim, which runs or waits."""
    body = {"request": "resources=PGPU:1", "strategy": "pack", "wait": True}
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
