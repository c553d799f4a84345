"""What it costs that `placement serve` is safe from slow clients: it is timed beside gunicorn's plain worker."""

import contextlib
import socket
import statistics

import rig
from stage import OURS, Stage
from workloads import BY_NAME

_STALLED = 300
_ROUNDS_FACTOR = 10
_NOISE = 1.15


def measure(stage: Stage) -> None:
    with stage.rivals(BY_NAME["flat"]) as (roots, plain, _), rig.placement_serve(OURS, plain.database_url) as served:
        _compare(stage, roots, [plain, served], judged=True)
        with contextlib.ExitStack() as stack:
            for _ in range(_STALLED):
                stack.enter_context(socket.create_connection(("127.0.0.1", served.port))).sendall(b"GET / HT")
            print(f"with {_STALLED} stalled clients on placement serve")
            _compare(stage, roots, [plain, served], judged=False)


def _compare(stage: Stage, roots: list[str], servers: list[rig.Server], judged: bool) -> None:
    times: dict[str, list[list[float]]] = {}
    for name in "flat", "flat-one-host":
        for turn in range(_ROUNDS_FACTOR):
            # Both use one database, so whoever asks second finds its pages warm.
            order = 1 if turn % 2 else -1
            timings, _ = stage.take_turns(servers[::order], lambda name=name: BY_NAME[name].query(roots, stage.draw))
            for at, (queries, claims) in enumerate(timings[::order]):
                times.setdefault(name, [[], []])[at] += queries[1:]
                times.setdefault("claim", [[], []])[at] += claims[1:]
    for name, both in times.items():
        plain, served = map(statistics.median, both)
        verdict = stage.judge(f"serving {name}", served <= _NOISE * plain) if judged else ""
        print(f"{name:14} placement serve {served:6.2f} ms, plain {plain:6.2f} ms, {served / plain:.2f}x{verdict}")
