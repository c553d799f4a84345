"""Explanations, held to the oracle. Fragments are read back from their text, as a user would paste them."""

from collections import defaultdict
from dataclasses import replace

from hypothesis import given, settings

from placement.engine.budget import Budget
from placement.engine.explain.constraints import NOT_CORDONED
from placement.engine.explain.explanation import explain
from placement.engine.state.overlay import Overlay
from placement.model.inventory import Stock
from placement.model.query import Query, RequestGroup, Requirement
from placement.model.snapshot import Snapshot
from placement.model.tree import Tree
from tests import oracle
from tests.strategies import all_scenarios, cordoned_scenarios, provider

ANY = Stock(99, 0, 1, 99, 1)


def explained(trees, query, budget=None):
    return explain(query, trees, Overlay(Snapshot(trees)), budget or Budget())


def restocked(trees, change):
    return [tree.with_stocks(lambda one: change(one.stocks)) for tree in trees]


def requirement(values):
    clauses = tuple(frozenset(value.removeprefix("in:").split(",")) for value in values if value[0] != "!")
    return Requirement(clauses, frozenset(value[1:] for value in values if value[0] == "!"))


def meeting(trees, constraints, dropped_classes=0, unlimited=()):
    """How many trees meet these. An open slot is a class that every provider has.

    The groups in `unlimited` may be split any number of ways, unless these say otherwise.
    """
    given = defaultdict(list)
    for parameter, value in (str(one).split("=") for one in constraints if one != NOT_CORDONED):
        given[parameter].append(value)
    lists = tuple(frozenset(value.split(",")) for value in given["same_subtree"])
    isolated = tuple(frozenset(value.split(",")) for value in given["isolate"])
    groups = []
    for suffix in "", "_0", "_1", "_2", "_3":
        resources = [(value.split(":")[0], int(value.split(":")[1])) for value in given[f"resources{suffix}"]]
        traits, aggregates = requirement(given[f"required{suffix}"]), requirement(given[f"member_of{suffix}"])
        in_tree = next(iter(given[f"in_tree{suffix}"]), None)
        splits = given[f"can_split{suffix}"]
        if resources or traits or aggregates or in_tree or splits or any(suffix in one for one in lists + isolated):
            can_split = 1 if not resources else int(splits[0]) if splits else 99 if suffix in unlimited else 1
            if not suffix:
                slots = dropped_classes if resources else max(1, len(traits.clauses))
                resources += [("ANY", 1)] * slots
            groups.append(RequestGroup(suffix, tuple(resources), traits, aggregates, in_tree, 0, can_split))
    query = Query(tuple(groups), requirement(given["root_required"]), lists, bool(given["group_policy"]))
    query = replace(query, root_aggregates=requirement(given["root_member_of"]), isolated=isolated)
    query = replace(query, heeds_cordons=NOT_CORDONED in constraints)
    trees = restocked(trees, lambda stocks: {**stocks, "ANY": ANY})
    return sum(bool(oracle.anchored_at(tree, trees, query)) for tree in trees)


@settings(max_examples=800)
@given(all_scenarios())
def test_the_verdict_and_the_conflict_are_the_oracles(scenario):
    trees, query = scenario
    found = explained(trees, query)
    empty = restocked(trees, lambda stocks: {name: stock._replace(used=0) for name, stock in stocks.items()})
    verdict = "fits" if oracle.candidates(trees, query) else "full" if oracle.candidates(empty, query) else "impossible"
    assert (found.verdict, found.trees, found.truncated) == (verdict, len(trees), False)
    assert found.viable_trees == sum(bool(oracle.anchored_at(tree, trees, query)) for tree in trees)
    assert bool(found.conflict) == bool(found.nearest) == (verdict != "fits")
    assert all(near.reasons and "budget" not in near.reasons[0] for near in found.nearest)
    if found.conflict:
        assert not meeting(trees, found.conflict)
        for dropped in (one for one in found.conflict if one.key != "can_split"):
            rest = [one for one in found.conflict if one != dropped]
            asking = {one.suffix for one in rest if one.key == "resources"}
            assert meeting(trees, [one for one in rest if one.key != "can_split" or one.suffix in asking])


@settings(max_examples=250)
@given(all_scenarios())
def test_the_funnel_is_the_oracles(scenario):
    trees, query = scenario
    steps = explained(trees, query).steps
    constraints = [step.constraint for step in steps]
    split = {group.suffix for group in query.groups if group.is_split}
    for at, step in enumerate(steps, 1):
        dropped = sum(one.parameter == "resources" for one in constraints[at:])
        assert step.alone == meeting(trees, [step.constraint], unlimited=split)
        assert step.remaining == meeting(trees, constraints[:at], dropped, split)


@settings(max_examples=500)
@given(cordoned_scenarios())
def test_a_cordon_is_named_wherever_it_is_all_that_stands_in_the_way(scenario):
    trees, query = scenario
    found = explained(trees, query)
    assert found.viable_trees == sum(bool(oracle.anchored_at(tree, trees, query)) for tree in trees)
    assert not found.conflict or not meeting(trees, found.conflict)
    for tree, reasons in found.nearest:
        if oracle.anchored_at(tree, trees, replace(query, heeds_cordons=False)):
            assert any(" is cordoned: " in reason for reason in reasons)


def devices(amounts, isolate=False):
    groups = (RequestGroup(f"_{at}", (("VGPU", amount),)) for at, amount in enumerate(amounts))
    return Query(tuple(groups), isolate=isolate)


def host(sizes, number=0):
    children = (provider(1000 * number + at, 0, VGPU=size) for at, size in enumerate(sizes, 2))
    return Tree([provider(1000 * number + 1), *children])


def test_one_group_too_many_among_128_is_explained_within_the_budget():
    found = explained([host([8] * 15 + [7 - number % 7], number) for number in range(100)], devices([1] * 128))
    assert (found.verdict, len(found.conflict), found.truncated) == ("impossible", 128, False)
    assert found.nearest[0].reasons == ["VGPU: 128 asked, 127 free"]


def test_isolation_is_explained_in_providers():
    found = explained([host([8, 8])], devices([1] * 4, isolate=True))
    assert [one.key for one in found.conflict] == ["resources"] * 3 + ["group_policy"]
    assert "4 isolated groups need a provider each; 2 could serve any of them" in found.nearest[0].reasons


def test_a_lone_pool_that_the_query_names_is_explained():
    stock = Stock(4, 0, 1, 2, 1)
    pool = provider(1, traits=["MISC_SHARES_VIA_AGGREGATE"], aggregates=["shared"], DISK_GB=stock)
    gold = Requirement((frozenset({"CUSTOM_GOLD"}),))
    groups = RequestGroup("", (("DISK_GB", 2),), gold, in_tree=pool.uuid), RequestGroup("_0", (("DISK_GB", 1),))
    [near] = explained([Tree([pool])], Query(groups)).nearest
    assert "free DISK_GB is 4 on provider1, and max_unit is 2; 3 asked in 2 pieces" in near.reasons


def test_a_verdict_is_not_guessed_when_the_budget_runs_out():
    amounts = [26 + number * 7 % 17 for number in range(48)]
    share, extra = divmod(sum(amounts), 16)
    found = explained([host([share + (at < extra) for at in range(16)])], devices(amounts), Budget(1))
    assert (found.verdict, found.conflict, found.truncated) == ("unknown", [], True)
