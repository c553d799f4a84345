"""Capacity, held to the oracle: what it counts can be claimed, and no way of claiming beats its bound."""

import functools
import random
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from placement.engine.budget import Budget
from placement.engine.capacity.count import capacity
from placement.model.inventory import Stock
from placement.model.query import Query, RequestGroup, Requirement
from placement.model.snapshot import Snapshot
from placement.model.tree import Tree
from tests import oracle
from tests.strategies import AGGREGATES, cordoned_scenarios, extended_scenarios, provider, scenarios

draws = st.integers(0, 2**32).map(random.Random)


def bindings_of(found):
    return [entry for packing in found.packings for entry in packing.bindings()]


def counted(trees, query, budget=None, value_of=None):
    """Checks that the bindings are candidates which fit together."""
    found = capacity(query, Snapshot(trees), budget or Budget(), value_of)
    taken = Counter()
    for binding, times in bindings_of(found):
        for giver, name, amount in binding.takes:
            assert oracle.fits(giver, name, amount)
            taken[giver.uuid, name] += amount * times
    free = free_units(trees)
    assert all(0 < amount <= free[key] for key, amount in taken.items())
    assert found.total.fits == sum(times for _, times in bindings_of(found))
    return found


def free_units(trees):
    return {
        (one.uuid, name): stock.free for tree in trees for one in tree.providers for name, stock in one.stocks.items()
    }


def optimum(trees, options):
    free = free_units(trees)
    needs = sorted({tuple({(u, n): a for u, n, a in one.allocations}.get(key, 0) for key in free) for one in options})

    @functools.cache
    def most(left):
        rests = (tuple(map(int.__sub__, left, need)) for need in needs)
        return max((1 + most(rest) for rest in rests if min(rest) >= 0), default=0)

    return most(tuple(free.values()))


@settings(max_examples=400)
@given(scenarios())
def test_on_small_fleets_both_numbers_are_the_best_packing(scenario):
    trees, query = scenario
    found = counted(trees, query, value_of=lambda tree: str(tree.root_id % 2))
    options = oracle.candidates(trees, query)
    assert bool(found.total.fits) == bool(found.total.at_most) == bool(options)
    assert sum(count.fits for count in found.by.values()) == found.total.fits
    assert all(count.fits <= count.at_most for count in [found.total, *found.by.values()])
    for binding, _ in bindings_of(found):
        assert oracle.Candidate.from_binding(binding) in oracle.anchored_at(binding.host, trees, query)
    if len({entry[:2] for one in options for entry in one.allocations}) <= 5:
        assert found.total.fits == optimum(trees, options) == found.total.at_most


@settings(max_examples=400)
@given(extended_scenarios() | cordoned_scenarios())
def test_with_our_additions_the_best_packing_lies_between_the_numbers(scenario):
    trees, query = scenario
    found = counted(trees, query)
    options = set().union(*(oracle.claimable_at(tree, trees, query) for tree in trees))
    assert bool(found.total.fits) == bool(found.total.at_most) == bool(options)
    for binding, _ in bindings_of(found):
        assert oracle.Candidate.from_binding(binding) in oracle.claimable_at(binding.host, trees, query)
    if len({entry[:2] for one in options for entry in one.allocations}) <= 5:
        assert found.total.fits <= optimum(trees, options) <= found.total.at_most


def stock(draw, size, max_unit=2**31 - 1):
    return Stock(size, draw.choice([0, draw.randint(0, size)]), 1, max_unit, 1)


@settings(max_examples=200)
@given(draws)
def test_flat_hosts_are_exact_however_they_share_disks(draw):
    trees = []
    for number in range(1, draw.randint(2, 9)):
        local = {"DISK_GB": stock(draw, 60)} if draw.random() < 0.4 else {}
        reached = draw.sample(AGGREGATES, draw.randint(0, 2))
        trees.append(
            Tree([provider(number, None, [], reached, VCPU=stock(draw, 16), MEMORY_MB=stock(draw, 64), **local)])
        )
    for number, aggregate in enumerate(AGGREGATES, 100):
        trees.append(Tree([provider(number, None, [oracle.SHARING], [aggregate], DISK_GB=stock(draw, 150))]))
    asked = [(name, draw.randint(1, 9)) for name in draw.sample(["VCPU", "MEMORY_MB", "DISK_GB"], draw.randint(1, 3))]
    fits, at_most = counted(trees, Query((RequestGroup("", tuple(asked)),))).total
    assert fits == at_most


@settings(max_examples=200)
@given(draws)
def test_identical_devices_are_exact_at_any_size(draw):
    size, amount = draw.choice([1, 3, 4, 8, 16, 10**9]), draw.choice([1, 1, 2])
    max_unit = draw.choice([1, 2, 3, size, size])
    devices = [provider(number, 0, VGPU=stock(draw, size, max_unit)) for number in range(2, draw.randint(3, 12))]
    groups = [RequestGroup(f"_{number}", (("VGPU", amount),)) for number in range(draw.randint(1, 8))]
    query = Query((RequestGroup("", (("VCPU", 2),)), *groups), isolate=draw.random() < 0.5)
    found = counted([Tree([provider(1, VCPU=size * draw.randint(1, 20)), *devices])], query)
    assert (found.total.fits, found.truncated) == (found.total.at_most, False)


@pytest.mark.parametrize(("cpus", "expected"), [(2, (2 + 1, "PGPU")), (40, (1 + 1, "VCPU"))])
def test_cells_are_counted_apart(cpus, expected):
    cells = [provider(2, 0, ["HW_NUMA_ROOT"], VCPU=64), provider(3, 0, ["HW_NUMA_ROOT"], VCPU=64)]
    gpus = [provider(10 + number, 1 + (number > 4), PGPU=1) for number in range(8)]
    groups = [RequestGroup(f"_G{number}", (("PGPU", 1),)) for number in range(2)]
    groups.append(RequestGroup("_CPU", (("VCPU", cpus),), Requirement((frozenset(["HW_NUMA_ROOT"]),))))
    query = Query(tuple(groups), same_subtree=(frozenset(group.suffix for group in groups),))
    found = counted([Tree([provider(1), *cells, *gpus])], query)
    assert (*found.total, found.limiting_resource) == (expected[0], *expected)


def test_an_anchor_that_the_search_gave_up_on_stays_in_the_bound():
    amounts = [26 + number * 7 % 17 for number in range(48)]
    share, extra = divmod(sum(amounts), 16)
    host = Tree([provider(1), *(provider(at + 2, 0, VGPU=share + (at < extra)) for at in range(16))])
    groups = (RequestGroup(f"_{at}", (("VGPU", amount),)) for at, amount in enumerate(amounts))
    found = counted([host], Query(tuple(groups)), Budget(1))
    assert (found.total, found.truncated) == ((0, 1), True)


def test_many_pools_in_reach_cost_no_more_of_the_budget_than_their_number():
    def spent(racks):
        hosts = [Tree([provider(n, None, [], ["zone"], VCPU=64)]) for n in range(1, 20 * racks + 1)]
        pools = [
            Tree([provider(10_000 * at + rack, None, [oracle.SHARING], ["zone"], **{name: 100 + rack})])
            for at, name in enumerate(["DISK_GB", "IPV4_ADDRESS"], 1)
            for rack in range(racks)
        ]
        query, budget = Query((RequestGroup("", (("VCPU", 4), ("DISK_GB", 10), ("IPV4_ADDRESS", 1))),)), Budget()
        expected = sum((100 + rack) // 10 for rack in range(racks))
        assert counted(hosts + pools, query, budget)[:2] == ((expected, expected), "DISK_GB")
        return budget.size - budget.remaining, budget.size - budget.optional

    assert spent(10) == spent(150) == (0, 0)


def test_groups_that_ask_for_no_resources_limit_nothing():
    cells = [provider(10 + at, 0, ["CUSTOM_A"]) for at in range(9)]
    host = Tree([provider(1, VCPU=8), *cells, *(provider(100 + at, 1 + at // 8, ["CUSTOM_B"]) for at in range(72))])
    marks = (RequestGroup(f"_{name}", (), Requirement((frozenset([f"CUSTOM_{name}"]),))) for name in "AB")
    query = Query((RequestGroup("", (("VCPU", 1),)), *marks), same_subtree=(frozenset(["_A", "_B"]),))
    assert counted([host], query).total == (8, 8)


def test_hosts_that_each_share_a_disk_with_all_the_others_are_counted_whole():
    hosts = [
        Tree([provider(n, VCPU=8), provider(1000 + n, 0, [oracle.SHARING], ["all"], DISK_GB=70)]) for n in range(1, 601)
    ]
    found = counted(hosts, Query((RequestGroup("", (("VCPU", 1), ("DISK_GB", 10))),)))
    assert (found.total, found.truncated) == ((4200, 4200), False)


def test_every_host_is_packed_before_any_is_packed_thoroughly():
    draw = random.Random(1)
    hosts = [
        Tree([provider(first), *(provider(first + at, 0, VCPU=draw.randint(6, 24)) for at in range(1, 17))])
        for first in range(20, 4020, 20)
    ]
    groups = tuple(RequestGroup(f"_{amount}", (("VCPU", amount),)) for amount in range(3, 8))
    found = counted(hosts, Query(groups))
    assert (found.total.fits > 0.9 * found.total.at_most, found.truncated) == (True, False)


def test_two_volumes_from_many_pools_are_counted_whole():
    hosts = [Tree([provider(n, None, [], ["zone"], VCPU=8)]) for n in range(1, 2001)]
    pools = [Tree([provider(n, None, [oracle.SHARING], ["zone"], DISK_GB=15_000)]) for n in range(3001, 3101)]
    volumes = (RequestGroup(f"_{size}", (("DISK_GB", size),)) for size in (100, 50))
    found = counted(hosts + pools, Query((RequestGroup("", (("VCPU", 1),)), *volumes)))
    assert (found.total, found.truncated) == ((10_000, 10_000), False)


def test_a_subtree_that_holds_every_device_does_not_make_them_dear():
    devices = [provider(n, 0, [], [], SRIOV_NET_VF=1) for n in range(2, 1002)]
    groups = RequestGroup("_cpu", (("VCPU", 1),)), RequestGroup("_vf", (("SRIOV_NET_VF", 1),))
    query = Query(groups, same_subtree=(frozenset({"_cpu", "_vf"}),))
    found = counted([Tree([provider(1, None, [], [], VCPU=5000), *devices])], query)
    assert (found.total, found.truncated) == ((1000, 1000), False)


def test_what_was_packed_before_the_budget_ended_is_counted():
    cells = [provider(n, 0, [], [], VCPU=5000) for n in (2, 3)]
    devices = [provider(n, 1 + n % 2, [], [], SRIOV_NET_VF=1) for n in range(4, 1004)]
    groups = RequestGroup("_cpu", (("VCPU", 1),)), RequestGroup("_vf", (("SRIOV_NET_VF", 1),))
    query = Query(groups, same_subtree=(frozenset({"_cpu", "_vf"}),))
    found = counted([Tree([provider(1, None, [], []), *cells, *devices])], query)
    assert found.truncated
    assert 1 < found.total.fits < found.total.at_most == 1000
