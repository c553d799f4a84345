"""Claims a second on 10,000 hosts, one at a time and in batches. With --kubernetes, beside kube-scheduler."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import kubernetes
import rig
from stage import OURS, Stage

_HOSTS = [(64, 256), (96, 384), (128, 1024)]
_FLAVORS = [
    (cpus, gib)
    for cpus, sizes in {2: (4, 8), 4: (8, 16, 32), 8: (16, 32, 64), 16: (32, 64, 128), 32: (128,)}.items()
    for gib in sizes
]
"""Each host and each flavor is a number of CPUs and of GiB."""
_CLIENTS, _WORKERS, _BATCH, _WARM_UP = 4, 2, 100, 40
_TARGETS = {"one at a time": 1.25, "in batches": 5}
"""Times kube-scheduler's rate."""


def measure(stage: Stage, programs: Path | None = None) -> None:
    """`programs` is a folder with etcd, kube-apiserver and kube-scheduler."""
    hosts = stage.draw.choices(_HOSTS, k=int(10_000 * stage.scale))
    requests = stage.draw.choices(_FLAVORS, k=int(3_000 * stage.scale))
    theirs = programs and kubernetes.bindings_a_second(programs, hosts, requests)
    if theirs:
        print(f"kube-scheduler: {theirs:.0f} a second")
    for (name, target), rate in zip(_TARGETS.items(), _our_rates(stage, hosts, requests), strict=True):
        verdict = theirs and f", {rate / theirs:.2f}x (at least {target}){stage.judge(name, rate >= target * theirs)}"
        print(f"{name}: {rate:.0f} a second{verdict or ''}", flush=True)


def _our_rates(stage: Stage, hosts: Sequence[kubernetes.Size], requests: Sequence[kubernetes.Size]) -> list[float]:
    providers = [
        {"name": f"host{number}", "inventories": {"VCPU": cpus, "MEMORY_MB": 1024 * gib}}
        for number, (cpus, gib) in enumerate(hosts)
    ]
    bodies = [{"request": f"resources=VCPU:{cpus},MEMORY_MB:{1024 * gib}"} for cpus, gib in requests]
    with rig.empty_database(stage.kind) as url, ThreadPoolExecutor(_CLIENTS) as clients:
        rig.db_sync(OURS, rig.write_config(url))
        with rig.serve(OURS, url, workers=_WORKERS) as server:

            def one(body: Any) -> None:
                server.timed("POST", "/claims", body)

            def batch(start: int) -> None:
                _, reply = server.timed("POST", "/claims/batch", {"claims": bodies[start : start + _BATCH]})
                assert not any("errors" in result for result in reply.json["results"])

            def rate(send: Callable[[Any], None], items: Sequence[Any]) -> float:
                start = time.perf_counter()
                list(clients.map(send, items))
                return len(bodies) / (time.perf_counter() - start)

            server.timed("POST", "/fleet", {"providers": providers})
            rig.analyze(url)
            list(clients.map(one, bodies[:_WARM_UP]))
            return [rate(one, bodies), rate(batch, range(0, len(bodies), _BATCH))]
