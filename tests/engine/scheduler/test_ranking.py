"""The ranking of a whole fleet, held to the oracle."""

import random
from dataclasses import astuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from placement.engine.budget import Budget
from placement.engine.scheduler.scheduler import Scheduler
from placement.engine.scoring import BY_STRATEGY
from placement.engine.scoring.request_mix import RequestMix
from placement.engine.search.compiled import CompiledQuery
from placement.engine.state.columns import Columns
from placement.engine.state.fleet import FleetIndex
from placement.engine.state.state import State
from placement.engine.state.workloads import Spec, Workload
from placement.model.inventory import Stock
from placement.model.query import Query, RequestGroup
from placement.model.snapshot import Snapshot
from placement.model.tree import Tree
from tests import oracle, strategies
from tests.strategies import provider

seeds = st.integers(0, 2**32).map(random.Random)


def mix_of(draw, trees):
    queries = [make(draw, trees) for make in (strategies.random_query, strategies.extended_query) * 2]
    return RequestMix({CompiledQuery(query.in_any_tree()): 1 / 4 for query in queries})


def scheduler_on(fleet, mix=None):
    return Scheduler(State(fleet), Budget(), lambda: mix or RequestMix({}))


def ranked(scheduler, query, strategy):
    return [(one.binding.host.root_id, one.cost) for one in scheduler.choices(Workload("", Spec(query, strategy)))]


@settings(max_examples=600)
@given(seeds)
def test_it_has_every_host_that_fits_but_those_that_only_pass_on_another(draw):
    trees, query = draw.choice([strategies.scenario, strategies.extended_scenario])(draw)
    scheduler = scheduler_on(FleetIndex(Snapshot(trees)), mix_of(draw, trees))
    found = ranked(scheduler, query, draw.choice(list(BY_STRATEGY)))
    fitting = [tree.root_id for tree in trees if oracle.anchored_at(tree, trees, query)]
    assert sorted(host.root_id for host in scheduler.hosts_for(Workload("", Spec(query)))) == fitting
    assert bool(found) == bool(fitting) and dict(found).keys() <= set(fitting)
    if not scheduler.state.snapshot.pools:
        assert sorted(dict(found)) == fitting
        assert [cost for _, cost in found] == sorted(cost for _, cost in found)


@settings(max_examples=200)
@given(seeds)
def test_a_ranking_that_follows_placements_and_undoing_equals_a_new_one(draw):
    trees, query = strategies.scenario(draw)
    strategy, mix = draw.choice(list(BY_STRATEGY)), mix_of(draw, trees)
    scheduler = scheduler_on(FleetIndex(Snapshot(trees)), mix)
    workloads = [Workload("", Spec(query, strategy)) for _ in range(3)]
    for workload in workloads:
        scheduler.move(workload)
    scheduler.state.undo(draw.sample(workloads, 1))
    if not scheduler.state.snapshot.pools:
        after = scheduler_on(FleetIndex(Snapshot(map(scheduler.state.stocks.tree, trees))), mix)
        assert ranked(scheduler, query, strategy) == ranked(after, query, strategy)


@settings(max_examples=100)
@given(seeds)
def test_columns_that_follow_any_changes_rank_as_new_ones_do(draw):
    columns, known = Columns(), {}
    for _ in range(5):
        fresh = {tree.root_id: tree for tree in strategies.random_fleet(draw)}
        known = {root: tree for root, tree in known.items() if draw.random() < 0.7} | fresh
        trees = list(fresh.values()) + [tree for tree in known.values() if tree.root_id > 20]
        query, mix, snapshot = strategies.random_query(draw, trees), mix_of(draw, trees), Snapshot(trees)
        followed, anew = FleetIndex(snapshot, columns), FleetIndex(snapshot)
        assert astuple(followed.totals) == astuple(anew.totals)
        assert ranked(scheduler_on(followed, mix), query, "fit") == ranked(scheduler_on(anew, mix), query, "fit")


@pytest.mark.parametrize("strategy", BY_STRATEGY)
def test_a_large_fleet_is_ranked_whole_and_in_order(strategy):
    used = np.random.default_rng(1).integers(0, 100, 9000).tolist()
    trees = [Tree([provider(at, VCPU=Stock(100, one, 1, 100, 1))]) for at, one in enumerate(used, 1)]
    query = Query((RequestGroup("", (("VCPU", 10),)),))
    found = [root for root, _ in ranked(scheduler_on(FleetIndex(Snapshot(trees))), query, strategy)]
    sign = 1 if strategy == "spread" else -1
    expected = sorted((at for at, one in enumerate(used, 1) if one <= 90), key=lambda at: sign * used[at - 1])
    assert [used[at - 1] for at in found] == [used[at - 1] for at in expected]
    assert found[:500] == expected[:500] and set(found) == set(expected)


def test_a_mix_stays_the_same_only_while_nothing_but_noise_changes_it():
    small, large, rare = (CompiledQuery(Query((RequestGroup("", (("VCPU", size),)),))) for size in (1, 8, 64))
    mix = RequestMix({small: 0.5, large: 0.5})
    assert mix.updated({large: 0.47, small: 0.53}) is mix
    # The drift is measured from the mix in use, so small steps add up.
    assert mix.updated({small: 0.53, large: 0.47}).updated({small: 0.56, large: 0.44}).demand["VCPU"] < 4.1
    assert mix.updated({small: 0.5, large: 0.499, rare: 0.001}).variety > mix.variety
