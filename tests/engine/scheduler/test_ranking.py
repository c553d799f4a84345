"""The ranking of a whole fleet, held to the oracle and to the placer."""

import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from placement.engine.budget import Budget
from placement.engine.capacity.filling import Placer
from placement.engine.scheduler.scheduler import Ranking
from placement.engine.scoring import BY_STRATEGY
from placement.engine.scoring.load import Load
from placement.engine.scoring.request_mix import RequestMix
from placement.engine.search.compiled import CompiledQuery
from placement.engine.state.columns import Columns
from placement.engine.state.fleet import FleetIndex
from placement.engine.state.overlay import Overlay
from placement.model.inventory import Stock
from placement.model.query import Query, RequestGroup
from placement.model.snapshot import Snapshot
from placement.model.tree import Tree
from tests import oracle, strategies
from tests.strategies import provider

seeds = st.integers(0, 2**32).map(random.Random)


def outlook_of(draw, trees, columns=None):
    queries = [make(draw, trees) for make in (strategies.random_query, strategies.extended_query) * 2]
    mix = RequestMix({CompiledQuery(query.in_any_tree()): 1 / 4 for query in queries})
    return FleetIndex(Snapshot(trees), columns or Columns(), lambda: mix)


def ranked(fleet, query, strategy):
    return list(Ranking(fleet, BY_STRATEGY[strategy], (), Budget()).hosts(query, ()))


@settings(max_examples=600)
@given(seeds)
def test_it_has_every_host_that_fits_at_the_cost_that_the_placer_gives_it(draw):
    trees, query = draw.choice([strategies.scenario, strategies.extended_scenario])(draw)
    fleet = outlook_of(draw, trees)
    found = ranked(fleet, query, draw.choice(list(BY_STRATEGY)))
    assert sorted(one.tree.root_id for one in found) == [
        t.root_id for t in trees if oracle.anchored_at(t, trees, query)
    ]
    if found and not fleet.snapshot.pools and not any(group.in_tree for group in query.groups):
        overlay = Overlay(fleet.snapshot)
        hosts = Placer(query, overlay, Budget()).hosts
        ranks = found[0].score.hosts([Load(host, overlay, 0) for host in hosts])
        costs = {host.tree: rank[0] for host, rank in zip(hosts, ranks, strict=True)}
        assert {one.tree: one.cost for one in found} == pytest.approx(costs, abs=1e-8)
        assert [one.cost for one in found] == sorted(one.cost for one in found)


@settings(max_examples=100)
@given(seeds)
def test_columns_that_follow_any_changes_rank_as_new_ones_do(draw):
    columns, known = Columns(), {}
    for _ in range(5):
        fresh = {tree.root_id: tree for tree in strategies.random_fleet(draw)}
        known = {root: tree for root, tree in known.items() if draw.random() < 0.7} | fresh
        trees = list(fresh.values()) + [tree for tree in known.values() if tree.root_id > 20]
        query, fleet = strategies.random_query(draw, trees), outlook_of(draw, trees, columns)
        anew = FleetIndex(fleet.snapshot, Columns(), fleet.read_mix)
        assert fleet.totals == anew.totals
        assert [one[:2] for one in ranked(fleet, query, "fit")] == [one[:2] for one in ranked(anew, query, "fit")]


@pytest.mark.parametrize("strategy", BY_STRATEGY)
def test_a_large_fleet_is_ranked_whole_and_in_order(strategy):
    used = np.random.default_rng(1).integers(0, 100, 9000).tolist()
    trees = [Tree([provider(at, VCPU=Stock(100, one, 1, 100, 1))]) for at, one in enumerate(used, 1)]
    query = Query((RequestGroup("", (("VCPU", 10),)),))
    found = [one.tree.root_id for one in ranked(FleetIndex(Snapshot(trees)), query, strategy)]
    sign = 1 if strategy == "spread" else -1
    expected = sorted((at for at, one in enumerate(used, 1) if one <= 90), key=lambda at: sign * used[at - 1])
    assert [used[at - 1] for at in found] == [used[at - 1] for at in expected]
    assert found[:500] == expected[:500] and set(found) == set(expected)
