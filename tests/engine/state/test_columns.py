"""The columns' arithmetic, held to the search and to columns that are made anew."""

import random

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from placement.engine.scoring.best_fit import BestFit
from placement.engine.scoring.least_stranded import LeastStranded
from placement.engine.search.compiled import CompiledQuery
from placement.engine.search.host_class import HostClass
from placement.engine.state.columns import Columns
from placement.engine.state.fleet import FleetIndex
from placement.engine.state.runs import Runs
from placement.engine.state.state import State
from placement.model.snapshot import Snapshot
from placement.model.tree import Tree
from tests import strategies
from tests.engine.scheduler.test_ranking import mix_of, scheduler_on, seeds


@given(st.lists(st.integers(0, 3), max_size=4), st.booleans())
def test_runs_add_up_each_owners_items(counts, interleaved):
    runs = Runs(np.array(counts, np.intp), interleaved)
    values = 10.0 * runs.owners + runs.offsets + 1
    expected = [sum(10 * owner + offset + 1 for offset in range(count)) for owner, count in enumerate(counts)]
    assert runs.sum(np.array([values, 2 * values])).tolist() == [expected, [2 * one for one in expected]]


@settings(max_examples=300)
@given(strategies.all_scenarios() | strategies.cordoned_scenarios())
def test_the_prefilter_counts_the_stocks_that_the_search_could_take(scenario):
    trees, query = scenario[0], scenario[1].in_any_tree()
    state, compiled = State(FleetIndex(Snapshot(trees))), CompiledQuery(query)
    with state.host_rows(query, only=trees) as hosts:
        for row, tree in enumerate(trees):
            found = set()
            for need in hosts.prefilter.needs:
                by_host, at, _ = need.entries(hosts.rows)
                positions = need.givers.positions[at][(by_host.owners == row) & need.eligible[at]]
                found |= {(position, name) for position in positions.tolist() for name in need.givers.names}
            assert not query.anchors_at(tree) or found == set(HostClass(compiled, tree, ()).stocks)
            assert query.anchors_at(tree) or not hosts.has_room[row]


@settings(max_examples=100)
@given(seeds)
def test_scores_of_all_classes_follow_usage_and_capacity(draw):
    (trees, query), columns = strategies.scenario(draw), Columns()
    mix = mix_of(draw, trees)

    def changed(provider):
        return {
            name: stock._replace(used=draw.randint(0, 3), capacity=stock.capacity + (draw.random() < 0.1))
            for name, stock in provider.stocks.items()
        }

    for _ in range(4):
        trees = [tree.with_stocks(changed) if draw.random() < 0.4 else tree for tree in trees]
        followed, anew = (scheduler_on(FleetIndex(Snapshot(trees), one), mix) for one in (columns, Columns()))
        assert followed.state.fleet.free == anew.state.fleet.free
        for score in LeastStranded, BestFit:
            assert np.array_equal(*(one.ranking_by(query, score)[0].costs() for one in (followed, anew)))


def test_a_host_keeps_its_layout_however_many_others_there_are():
    draw = random.Random(1)
    trees = [Tree([strategies.provider(at, traits=[f"CUSTOM_{draw.random()}"], VCPU=1)]) for at in range(25_000)]
    assert trees[0].with_stocks(lambda one: one.stocks).layout is trees[0].layout
