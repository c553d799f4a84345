"""The queries that are timed. Every round draws other amounts, so that no answer can be remembered.

The peer runs with the settings that its manual recommends for wide trees, except where they would cut its answer.
"""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import fleets

TUNED = (
    "[placement]\nmax_allocation_candidates = 1000\nallocation_candidates_generation_strategy = breadth-first\n"
    "[workarounds]\noptimize_for_wide_provider_trees = true\n"
)
RANDOMIZED = "[placement]\nrandomize_allocation_candidates = true\n"
ENABLED = "root_required=!COMPUTE_STATUS_DISABLED"
Query = Callable[[Sequence[str], random.Random], str]
"""Draws a query string, given the UUIDs of the fleet's roots."""


def flavor(draw: random.Random) -> str:
    return f"resources=VCPU:{draw.randint(1, 8)},MEMORY_MB:{draw.randint(1, 64) * 256},DISK_GB:{draw.randint(1, 80)}"


def gpus(count: int) -> Query:
    groups = "".join(f"&resources_GPU{index}=CUSTOM_PCI_10DE_2330:1" for index in range(count))
    return lambda _, draw: f"{flavor(draw)}{groups}&group_policy=none&{ENABLED}&limit=1000"


def cell_with_devices(_: Sequence[str], draw: random.Random) -> str:
    return (
        f"resources_DISK=DISK_GB:{draw.randint(1, 80)}"
        f"&resources_CPU=VCPU:{draw.randint(1, 8)},MEMORY_MB:{draw.randint(1, 64) * 256}"
        f"&resources_NIC=SRIOV_NET_VF:1,NET_BW_EGR_KILOBIT_PER_SEC:{draw.randint(1, 99) * 1000}"
        f"&required_NIC=CUSTOM_PHYSNET_A&resources_FPGA=FPGA:1&same_subtree=_CPU,_NIC,_FPGA"
        f"&group_policy=none&{ENABLED}&limit=1000"
    )


@dataclass(frozen=True)
class Workload:
    name: str
    fleet: Callable[[int, int], fleets.Fleet]
    hosts: int
    query: Query
    target: float
    """How many times as fast as the peer the candidates must come."""
    peer_config: str = TUNED
    config: str = ""


WORKLOADS = [
    Workload(
        "flat",
        fleets.flat,
        10_000,
        lambda _, draw: f"{flavor(draw)}&required=COMPUTE_IMAGE_TYPE_QCOW2&{ENABLED}&limit=1000",
        250,
    ),
    Workload(
        "flat-zone",
        fleets.flat,
        10_000,
        lambda _, draw: f"{flavor(draw)}&member_of={fleets.zone(draw.randrange(3))}&{ENABLED}&limit=1000",
        100,
    ),
    Workload(
        "flat-scarce",
        fleets.flat,
        10_000,
        lambda _, draw: (
            f"resources=VCPU:32,MEMORY_MB:{draw.randint(490_000, 500_000)},DISK_GB:100&{ENABLED}&limit=1000"
        ),
        70,
    ),
    Workload(
        "flat-one-host",
        fleets.flat,
        10_000,
        lambda roots, draw: f"{flavor(draw)}&in_tree={draw.choice(roots)}&limit=1000",
        10,
    ),
    Workload("flat-unlimited", fleets.flat, 10_000, lambda _, draw: f"{flavor(draw)}&{ENABLED}", 60, ""),
    Workload(
        "flat-random",
        fleets.flat,
        10_000,
        lambda _, draw: f"{flavor(draw)}&{ENABLED}&limit=1000",
        130,
        RANDOMIZED,
        RANDOMIZED,
    ),
    Workload("numa", fleets.numa, 2_000, cell_with_devices, 125),
    Workload("gpu-2", fleets.gpu, 1_000, gpus(2), 80),
    Workload("gpu-8", fleets.gpu, 1_000, gpus(8), 250),
]
BY_NAME = {workload.name: workload for workload in WORKLOADS}
CLAIM_TARGET = 5


def claim_of(candidate: dict[str, Any]) -> dict[str, Any]:
    return candidate | {
        "project_id": "project",
        "user_id": "user",
        "consumer_generation": None,
        "consumer_type": "INSTANCE",
    }


def _devices(amounts: Sequence[int], policy: str = "none", rare: int = 0, in_one_cell: bool = False) -> str:
    """The last `rare` groups need the rare trait."""
    numbers = range(len(amounts))
    parts = [f"resources_{number}=PGPU:{amount}" for number, amount in enumerate(amounts)]
    parts += [f"required_{number}=CUSTOM_RARE" for number in numbers[len(amounts) - rare :]]
    if in_one_cell:
        parts += ["required_CELL=HW_NUMA_ROOT", "same_subtree=_CELL," + ",".join(f"_{number}" for number in numbers)]
    return "&".join(["resources=VCPU:1", *parts, f"group_policy={policy}", "limit=1000"])


def _split(*amounts: str) -> str:
    parts = [f"resources_{number}={amount}&can_split_{number}=16" for number, amount in enumerate(amounts)]
    return "&".join(["resources=VCPU:1", *parts, "group_policy=none", "limit=1000"])


HARD_QUERIES = {
    # name: (units a device, query, candidates)
    "16 devices of 16": (1, _devices([1] * 16), 1000),
    "17 devices of 16": (1, _devices([1] * 17), 0),
    "7 devices with a trait that 6 have": (1, _devices([1] * 14, rare=7), 0),
    "8 devices under one cell": (1, _devices([1] * 8, in_one_cell=True), 1000),
    "9 devices under one cell of 8": (1, _devices([1] * 9, in_one_cell=True), 0),
    "the scarce groups written last": (1, _devices([1] * 16, rare=6), 1000),
    "one unit more than is free": (10, _devices([2] * 80 + [1]), 0),
    "isolate with too few providers": (10, _devices([1, 2, 3] * 5 + [4, 5], "isolate"), 0),
    "the sum fits, the pieces do not": (10, _devices([7] * 10 + [4] * 13), 0),
    "an exact packing of mixed amounts": (10, _devices([6, 4, 5, 3, 2, 4, 3, 3, 7, 3] * 4), 1000),
    "8 of 16, split": (1, _split("PGPU:8"), 1000),
    "16 of 16, split": (1, _split("PGPU:16"), 100),
    "17 of 16, split": (1, _split("PGPU:17"), 0),
    "two splits compete for the cells": (1, _split("PCPU:70", "PCPU:30"), 300),
    "the sum fits, no division does": (None, _split("PGPU:101"), 0),
}
