"""A census that has followed any changes explains as a look at every tree does."""

import itertools
import random

from hypothesis import given, settings
from hypothesis import strategies as st

from placement.engine.budget import DEFAULT_BUDGET, Budget
from placement.engine.constraints.apart import Apart
from placement.engine.explain.census import Census
from placement.engine.explain.explanation import explain
from placement.engine.state.overlay import Overlay
from placement.model.snapshot import Snapshot
from placement.model.tree import Tree
from tests.strategies import all_scenarios, cordoned_scenarios, provider


def used_anew(draw, tree):
    def stocks(one):
        return {name: held._replace(used=draw.randint(0, held.capacity)) for name, held in one.stocks.items()}

    return tree.with_stocks(stocks)


def twin(tree, numbers):
    members = [provider(next(numbers), one.parent, one.traits, one.aggregates, **one.stocks) for one in tree.providers]
    return Tree(members, cordon=tree.cordon)


@settings(max_examples=40)
@given(all_scenarios() | cordoned_scenarios(), st.integers(0, 2**32))
def test_it_explains_as_all_the_trees_would(scenario, shuffle):
    (trees, query), draw, numbers = scenario, random.Random(shuffle), itertools.count(100)
    for tree in [one for one in trees if not any(member.is_pool for member in one.providers)]:
        usual = used_anew(draw, tree)
        trees = [*trees, *(twin(usual if draw.random() < 0.7 else used_anew(draw, tree), numbers) for _ in range(12))]
    census, stated, members = Census(query), {"key": "k"}, draw.sample(trees, draw.choice([0, 1]))
    for _ in range(5):
        snapshot, constraints = Snapshot(trees), [Apart(stated, {}, members)]
        census.follow(snapshot, constraints)
        for with_barred in False, True:
            counted = [one for one in snapshot.trees if with_barred or constraints[0].allows(None, one)]
            right = explain(query, counted, Overlay(snapshot), Budget(), max_groups=9)
            assert census.explain(with_barred, DEFAULT_BUDGET, lambda _: {}, 9) == right
            assert set(census.trees(with_barred)) == set(counted)
            assert census.cordoned_trees(with_barred) == [one for one in counted if one.cordons]
        trees = [used_anew(draw, one) if draw.random() < 0.1 else one for one in trees if draw.random() < 0.97] or trees
        members = members if draw.random() < 0.7 else draw.sample(trees, 1)
