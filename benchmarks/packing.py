"""How much of a GPU cluster each strategy allocates, when tasks worth 130% of its GPUs arrive in random order.

It reads a folder with `hosts.csv` (sn, cpu_milli, memory_mib, gpu, model) and a file for each workload (cpu_milli,
memory_mib, num_gpu, gpu_milli, gpu_spec, and optionally count). Those are the columns of Alibaba's openb trace.
"""

import csv
import random
import time
from pathlib import Path
from typing import NamedTuple

import fleets
import rig
from stage import OURS, Stage

_OFFERED = 1.3
_WHOLE = 1000


class Task(NamedTuple):
    request: str
    gpus: int
    """In thousandths."""


def measure(stage: Stage, folder: Path, strategy: str) -> None:
    hosts = _rows(folder / "hosts.csv")
    gpus = _WHOLE * sum(int(host["gpu"]) for host in hosts)
    for workload in sorted(set(folder.glob("*.csv")) - {folder / "hosts.csv"}):
        tasks = [_task(row) for row in _rows(workload) for _ in range(int(row.get("count", 1)))]
        with rig.serve(OURS, stage.database(OURS, fleets.Fleet(stage.seed))) as server:
            server.timed("POST", "/fleet", {"providers": list(map(_host, hosts))})
            start = time.perf_counter()
            allocated, decisions = _replay(server, _arrivals(tasks, gpus, stage.draw), strategy)
        rate = decisions / (time.perf_counter() - start)
        print(f"{workload.stem:15}{allocated / gpus:8.2%} of the GPUs, {rate:.0f} decisions a second", flush=True)


def _rows(path: Path) -> list[dict[str, str]]:
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def _host(row: dict[str, str]) -> dict[str, object]:
    devices = [{"name": f"{{parent}}-{at}", "inventories": {"CUSTOM_GPU": _WHOLE}} for at in range(int(row["gpu"]))]
    inventories = {"CUSTOM_CPU": int(row["cpu_milli"]), "MEMORY_MB": int(row["memory_mib"])}
    traits = [f"CUSTOM_{row['model']}"] if row["model"] else []
    return {"name": row["sn"], "traits": traits, "inventories": inventories, "children": devices}


def _task(row: dict[str, str]) -> Task:
    count, share = int(row["num_gpu"]), int(row["gpu_milli"])
    amounts = [
        f"{name}:{row[key]}"
        for name, key in (("CUSTOM_CPU", "cpu_milli"), ("MEMORY_MB", "memory_mib"))
        if int(row[key])
    ]
    parts = [f"resources={','.join(amounts)}", *(f"resources{at + 1}=CUSTOM_GPU:{share}" for at in range(count))]
    if row["gpu_spec"]:
        parts.append("required=in:" + ",".join(f"CUSTOM_{model}" for model in row["gpu_spec"].split("|")))
    return Task("&".join([*parts, "group_policy=none"]), count * share)


def _arrivals(tasks: list[Task], gpus: int, draw: random.Random) -> list[Task]:
    """All of them once, as far as they are needed, and then more at random."""
    waiting, arrivals, asked = draw.sample(tasks, len(tasks)), [], 0
    while (asked := asked + (task := waiting.pop() if waiting else draw.choice(tasks)).gpus) <= _OFFERED * gpus:
        arrivals.append(task)
    return arrivals


def _replay(server: rig.Server, tasks: list[Task], strategy: str) -> tuple[int, int]:
    """Nothing is released, so a task that was refused is not sent again."""
    refused: set[Task] = set()
    allocated = decisions = 0
    for task in (task for task in tasks if task not in refused):
        reply = server.call("POST", "/claims", {"request": task.request, "strategy": strategy}, timeout=300)
        assert reply.status in (201, 409), reply.body
        decisions += 1
        if reply.status == 201:
            allocated += task.gpus
        else:
            refused.add(task)
    return allocated, decisions
