"""Split groups on 100 hosts of 16 devices, no two alike. They are held to the search budget, not to a clock."""

import itertools
import random

import pytest

from placement.engine.budget import Budget
from placement.engine.capacity.count import capacity
from placement.engine.search.candidates import EARNING, candidates
from placement.engine.search.search import Search
from placement.model.inventory import Stock
from placement.model.snapshot import Snapshot
from placement.model.tree import NO_POOLS, Tree
from placement.query.parsing import parse_query_string
from tests.groups import POOL
from tests.strategies import provider


def hosts(device, count=100):
    """Two cells of eight devices. `device` draws the stocks of each."""
    draw, trees = random.Random(1), []
    for first in range(100, 100 * count + 1, 100):
        cells = [
            provider(
                first + cell, 0, ["HW_NUMA_ROOT"], VCPU=draw.randint(50, 64), MEMORY_MB=draw.randint(100_000, 131_072)
            )
            for cell in (1, 2)
        ]
        devices = [provider(first + 3 + at, 1 + at // 8, **device(draw, at)) for at in range(16)]
        trees.append(Tree([provider(first), *cells, *devices]))
    return trees


def single(draw, at):
    return {"PGPU": 1}


def uneven(draw, at):
    return {"PGPU": draw.randint(8, 12)}


def in_steps(draw, at):
    return {"PGPU": Stock(draw.randint(12, 40), 0, 1, 99, draw.choice([4, 6]))}


def four_or_five(draw, at):
    return {"PGPU": Stock(draw.randint(4, 9), 0, 4, 5, 1)}


def lopsided(draw, at):
    rich, poor = draw.randint(90, 100), draw.randint(1, 5)
    return {"PGPU": rich if at % 2 else poor, "VGPU": poor if at % 2 else rich}


def split(*groups, policy="none"):
    parts = (f"resources_{at}={asked}&can_split_{at}={most}" for at, (asked, most) in enumerate(groups))
    return f"{'&'.join(parts)}&group_policy={policy}"


IN_A_CELL = "&required_CELL=HW_NUMA_ROOT&same_subtree=_CELL,_0"
HARD = {
    "8 of 16": (single, split(("PGPU:8", 8)), 1000),
    "16 of 16": (single, split(("PGPU:16", 16)), 100),
    "17 of 16": (single, split(("PGPU:17", 17)), 0),
    "8 under a cell": (single, split(("PGPU:8", 16)) + IN_A_CELL, 200),
    "9 under a cell of 8": (single, split(("PGPU:9", 16)) + IN_A_CELL, 0),
    "8 and 8": (single, split(("PGPU:8", 8), ("PGPU:8", 8)), 1000),
    "8 and 9": (single, split(("PGPU:8", 16), ("PGPU:9", 16)), 0),
    "eight pairs": (single, split(*[("PGPU:2", 2)] * 8), 1000),
    "a wide share of uneven devices": (uneven, split(("PGPU:100", 16)), 1000),
    "two that compete for devices": (uneven, split(("PGPU:70", 16), ("PGPU:71", 16)), 1000),
    "two that are isolated": (uneven, split(("PGPU:70", 16), ("PGPU:71", 16), policy="isolate"), 1000),
    "two that need more than all": (uneven, split(("PGPU:97", 16), ("PGPU:96", 16)), 0),
    "two that compete for cells": (
        single,
        split(("VCPU:70,MEMORY_MB:140000", 2), ("VCPU:30,MEMORY_MB:60000", 2)),
        None,
    ),
    "too few providers allowed": (uneven, split(("PGPU:97", 8)), 0),
    "no steps add up": (in_steps, split(("PGPU:101", 16)), 0),
    "mixed steps": (in_steps, split(("PGPU:102", 16)), 1000),
    "between two counts": (four_or_five, split(("PGPU:11", 16)), 0),
    "rich in either class": (lopsided, split(("PGPU:500,VGPU:500", 8)), 0),
}


@pytest.mark.parametrize("name", HARD)
def test_hard_splits_are_answered_within_the_budget(name):
    device, text, expected = HARD[name]
    trees, search = hosts(device), Search(parse_query_string(text, 128), NO_POOLS, Budget(), EARNING)
    found = list(itertools.islice(candidates(search, trees), 1000))
    assert not search.budget.exhausted
    assert len({(anchor, assignment) for anchor, _, assignment in found}) == len(found)
    assert len(found) == expected or (expected is None and len({anchor for anchor, _, _ in found}) == len(trees))
    for anchor, _, assignment in found:
        for at, amounts in search.compiled.allocations(assignment).items():
            assert all(anchor.providers[at].stocks[one].fits(amount) for one, amount in amounts.items())


@pytest.mark.parametrize(("text", "each"), [(split(("PGPU:5", 5)), 3), (split(("PGPU:5", 5)) + IN_A_CELL, 2)])
def test_whole_devices_are_counted_exactly(text, each):
    found = capacity(parse_query_string(text, 128), Snapshot(hosts(single, 1000)), Budget())
    assert (*found.total, found.truncated) == (1000 * each, 1000 * each, False)


def two_cells(one, other):
    return [
        Tree([provider(1), *(provider(at, 0, VCPU=cpus, MEMORY_MB=mb) for at, (cpus, mb) in [(2, one), (3, other)])])
    ]


@pytest.mark.parametrize(
    ("trees", "text", "count"),
    [
        (two_cells((32, 1), (32, 1)), "resources_A=VCPU:4&" + split(("VCPU:8", 2), policy="isolate"), 5),
        (two_cells((35, 1), (21, 1)), "resources_A=VCPU:3&" + split(("VCPU:8", 2), policy="isolate"), 5),
        (two_cells((8, 2), (2, 8)), split(("VCPU:4,MEMORY_MB:4", 2)), 2),
        (two_cells((32, 32768), (16, 163840)), split(("VCPU:8,MEMORY_MB:32768", 2)), 6),
        (
            [Tree([provider(99, None, POOL, ["all"], DISK_GB=1000)])]
            + [Tree([provider(at, None, (), ["all"], VCPU=8, DISK_GB=900)]) for at in range(1, 11)],
            "resources=VCPU:1&" + split(("DISK_GB:1000", 2)),
            10,
        ),
    ],
)
def test_room_that_takes_uneven_divisions_is_counted(trees, text, count):
    assert capacity(parse_query_string(text, 128), Snapshot(trees), Budget()).total.fits == count
