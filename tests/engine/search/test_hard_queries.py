"""Queries that defeat plain enumeration. They are held to the search budget, not to a clock."""

import itertools
import random
from collections import Counter

import pytest

from placement.engine.budget import Budget
from placement.engine.search.candidates import candidates
from placement.engine.search.search import Search
from placement.model.query import Query, RequestGroup, Requirement
from placement.model.tree import NO_POOLS, Tree
from tests.strategies import provider

RARE = "CUSTOM_RARE"


def hosts(units, count=100):
    """Two cells of eight devices; six devices a host, not the same six, have the rare trait."""
    draw, trees = random.Random(1), []
    for first in range(100, 100 * count + 1, 100):
        rare = draw.sample(range(16), 6)
        cells = [provider(first + cell, 0, ["HW_NUMA_ROOT"]) for cell in (1, 2)]
        devices = [provider(first + 3 + at, 1 + at // 8, [RARE] * (at in rare), PGPU=units) for at in range(16)]
        trees.append(Tree([provider(first), *cells, *devices]))
    return trees


def having(trait):
    return Requirement((frozenset([trait]),))


def devices(amounts, isolate=False, rare=0, per_cell=0):
    """The last `rare` groups need the rare trait, and each run of `per_cell` groups shares a cell."""
    groups = [
        RequestGroup(f"_{at}", (("PGPU", amount),), having(RARE) if at >= len(amounts) - rare else Requirement())
        for at, amount in enumerate(amounts)
    ]
    starts = range(0, len(amounts), per_cell) if per_cell else ()
    lists = [frozenset([f"_CELL{at}", *(group.suffix for group in groups[at : at + per_cell])]) for at in starts]
    groups += [RequestGroup(f"_CELL{at}", (), having("HW_NUMA_ROOT")) for at in starts]
    return Query(tuple(groups), same_subtree=tuple(lists), isolate=isolate)


@pytest.mark.parametrize(
    ("units", "query", "expected"),
    [
        pytest.param(1, devices([1] * 16), 1000, id="16 of 16"),
        pytest.param(1, devices([1] * 17), 0, id="17 of 16"),
        pytest.param(8, devices([1] * 128), 1000, id="every unit"),
        pytest.param(4, devices([1] * 65), 0, id="one unit too many"),
        pytest.param(1, devices([1] * 14, rare=7), 0, id="one rare device too many"),
        pytest.param(1, devices([1] * 16, rare=6), 1000, id="scarce groups last"),
        pytest.param(1, devices([1] * 8, per_cell=8), 1000, id="a whole cell"),
        pytest.param(1, devices([1] * 9, per_cell=9), 0, id="more than a cell"),
        pytest.param(1, devices([1] * 15, per_cell=3), 0, id="five threes in two cells"),
        pytest.param(20, devices(range(1, 18), isolate=True), 0, id="isolate, too few providers"),
        pytest.param(10, devices([6, 7, 8] * 5 + [6, 7]), 0, id="no two pieces share"),
        pytest.param(10, devices([7] * 10 + [4] * 13), 0, id="the sum fits, the pieces do not"),
        pytest.param(10, devices([2, 3, 5] * 16), 1000, id="exact packing"),
        pytest.param(10, devices([6, 4, 5, 3, 2, 4, 3, 3, 7, 3] * 4), 1000, id="exact mixed packing"),
        pytest.param(100, devices([*range(20, 36), *range(65, 81)]), 1000, id="exact packing, all different"),
    ],
)
def test_hard_queries_are_answered_within_the_budget(units, query, expected):
    search = Search(query, NO_POOLS, Budget())
    found = list(itertools.islice(candidates(search, hosts(units)), 1000))
    assert len({(anchor, assignment) for anchor, _, assignment in found}) == expected
    assert not search.budget.exhausted
    for _, _, assignment in found[:200]:
        assert max(amounts.get("PGPU", 0) for amounts in search.compiled.allocations(assignment).values()) <= units


def packs(amounts, rooms):
    """Every way to put each amount in a room, by brute force."""
    for places in itertools.product(range(len(rooms)), repeat=len(amounts)):
        load = Counter()
        for place, amount in zip(places, amounts, strict=True):
            load[place] += amount
        if all(load[place] <= room for place, room in enumerate(rooms)):
            yield places


@pytest.mark.parametrize("seed", range(40))
def test_pruning_loses_no_tight_packing(seed):
    draw = random.Random(seed)
    amounts = [draw.randint(1, 5) for _ in range(6)]
    rare = draw.randint(0, 3)
    fleet = [[draw.randint(sum(amounts) // 4, sum(amounts) // 4 + 2) for _ in range(4)] for _ in range(3)]
    trees = [
        Tree(
            [
                provider(first),
                *(provider(first + 1 + at, 0, [RARE] * (at < 2), PGPU=room) for at, room in enumerate(rooms)),
            ]
        )
        for first, rooms in zip((10, 20, 30), fleet, strict=True)
    ]
    found = Counter(
        anchor for anchor, _, _ in candidates(Search(devices(amounts, rare=rare), NO_POOLS, Budget()), trees)
    )
    for tree, rooms in zip(trees, fleet, strict=True):
        assert found[tree] == sum(all(at < 2 for at in places[6 - rare :]) for places in packs(amounts, rooms))


def test_a_list_for_every_pair_of_groups_puts_them_all_on_one_device():
    groups = devices([1] * 32).groups
    pairs = tuple(frozenset([one.suffix, other.suffix]) for one, other in itertools.combinations(groups, 2))
    search = Search(Query(groups, same_subtree=pairs), NO_POOLS, Budget())
    assert [len(set(assignment)) for _, _, assignment in candidates(search, hosts(32, count=1))] == [1] * 16
    assert not search.budget.exhausted


def test_a_search_that_succeeds_at_great_length_is_cut_short_too():
    trees = [
        Tree([provider(first), *(provider(first + at, 0, PGPU=2000 + first + at) for at in range(1, 17))])
        for first in range(20, 6000, 20)
    ]
    search = Search(devices(range(1, 129)), NO_POOLS, Budget())
    found = list(itertools.islice(candidates(search, trees), len(trees)))
    assert search.budget.exhausted
    assert 5 < len({anchor for anchor, _, _ in found}) < len(trees)
