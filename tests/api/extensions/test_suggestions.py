"""Explain suggests the query that would work."""

import random
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from placement.config import Limits
from placement.engine.budget import Budget
from placement.engine.explain.explanation import explain
from placement.engine.state.overlay import Overlay
from placement.model.query import Query, RequestGroup, Requirement
from placement.model.snapshot import Snapshot
from placement.model.tree import Tree
from placement.query.parsing import parse_query_string
from placement.query.writing import query_string
from tests import oracle, strategies

ZONE = "aaaaaaaa-0000-4000-8000-000000000000"


@pytest.fixture
def gpus(api):
    """On a host with two cells of 8 VCPU and 8 MEMORY_MB, each with two GPUs."""
    host = api.provider("host", traits=["HW_CPU_X86_AVX2"], aggregates=[ZONE])
    api.call("PUT", f"/aggregates/{ZONE}", {"label": "zone=a"}, expect=200)
    cells = [api.provider(None, host, ["HW_NUMA_ROOT"], VCPU=8, MEMORY_MB=8) for _ in range(2)]
    return [api.provider(None, cell, ["CUSTOM_FAST"], PGPU=1) for cell in cells * 2]


def suggestions(api, query):
    return api.get(f"/allocation_candidates/explain?{query}")["suggestions"]


TWO_GPUS = "resources_PGPU=PGPU:2&can_split_PGPU=2"


@pytest.mark.parametrize(
    ("query", "suggested"),
    [
        ("resources=PGPU:2&limit=5", f"{TWO_GPUS}&limit=5"),
        ("resources=VCPU:1&required=HW_CPU_X86_AVX2", "resources=VCPU:1&root_required=HW_CPU_X86_AVX2"),
        (
            "resources=VCPU:1&required=in:HW_CPU_X86_AVX,HW_CPU_X86_AVX2",
            "resources=VCPU:1&root_required=HW_CPU_X86_AVX2",
        ),
        (
            "resources1=VCPU:1&required1=HW_CPU_X86_AVX2,HW_NUMA_ROOT&root_required=!CUSTOM_FAST",
            "resources1=VCPU:1&required1=HW_NUMA_ROOT&root_required=HW_CPU_X86_AVX2,!CUSTOM_FAST",
        ),
        (
            "resources=VCPU:1,PGPU:2&required=HW_CPU_X86_AVX2,CUSTOM_FAST",
            "resources=VCPU:1&resources_PGPU=PGPU:2&required_PGPU=CUSTOM_FAST&can_split_PGPU=2"
            "&root_required=HW_CPU_X86_AVX2",
        ),
        (f"resources=PGPU:2&member_of={ZONE}", f"{TWO_GPUS}&root_member_of={ZONE}"),
        ("resources=PGPU:2&member_of=zone=a", f"{TWO_GPUS}&root_member_of=zone=a"),
        ("resources_G=PGPU:4&can_split_G=2", "resources_G=PGPU:4&can_split_G=4"),
        ("resources=VCPU:12,MEMORY_MB:12", "resources_VCPU=VCPU:12,MEMORY_MB:12&can_split_VCPU=2"),
        (
            "resources=VCPU:12,PGPU:2",
            f"resources_VCPU=VCPU:12&can_split_VCPU=2&{TWO_GPUS}&group_policy=none",
        ),
        (
            "resources_A=VCPU:1&resources_B=VCPU:1&resources_M=MEMORY_MB:1&group_policy=isolate",
            "resources_A=VCPU:1&resources_B=VCPU:1&resources_M=MEMORY_MB:1&isolate=_A,_B&group_policy=none",
        ),
        (
            "resources_C=VCPU:11,MEMORY_MB:4",
            "resources_C=VCPU:11,MEMORY_MB:4&can_split_C=2",
        ),
        (
            "resources_C=VCPU:1&resources_PGPU=PGPU:2&same_subtree=_C,_PGPU&group_policy=isolate",
            f"resources_C=VCPU:1&{TWO_GPUS}&same_subtree=_C,_PGPU&group_policy=isolate",
        ),
        (
            f"resources_C=VCPU:1&member_of_C={ZONE}",
            f"resources_C=VCPU:1&root_member_of={ZONE}",
        ),
    ],
)
def test_the_query_that_would_work(api, gpus, query, suggested):
    assert [(one["query"], one["verdict"]) for one in suggestions(api, query)] == [(suggested, "fits")]
    assert api.candidates(suggested) and not api.candidates(query)


@pytest.mark.parametrize(
    "query",
    [
        "resources=PGPU:1",
        "resources=PGPU:5",
        "resources=PGPU:2000000000",
        "resources=PGPU:2&required=HW_CPU_X86_AVX",
        "resources=PGPU:2&required=!CUSTOM_FAST",
        f"resources=PGPU:2&member_of=!{ZONE}",
        "resources_C=VCPU:1&resources_G=PGPU:3&same_subtree=_C,_G&group_policy=none",
    ],
)
def test_nothing_is_suggested_that_asks_for_less_or_is_not_needed(api, gpus, query):
    assert suggestions(api, query) == []


def test_the_smallest_providers_are_tried_among_many_sizes(api):
    for sizes in [1] * 8, [4, 2], [3, 3]:
        host = api.provider()
        for size in sizes:
            api.provider(parent=host, PGPU=size)
    assert [one["query"] for one in suggestions(api, "resources=PGPU:8")] == ["resources_PGPU=PGPU:8&can_split_PGPU=8"]


def test_a_suggestion_says_when_it_has_no_room_now(api, gpus):
    api.claim({gpus[0]: {"PGPU": 1}})
    [suggestion] = suggestions(api, "resources=PGPU:4")
    assert suggestion["verdict"] == "full"
    assert suggestion["why"] == "It takes more providers to give PGPU:4, which can_split allows."


def test_a_full_query_is_offered_only_what_fits(api, gpus):
    api.claim({api.provider("flat", PGPU=4): {"PGPU": 1}})
    assert [one["verdict"] for one in suggestions(api, "resources=PGPU:4")] == ["fits"]
    api.claim({gpus[0]: {"PGPU": 1}})
    assert suggestions(api, "resources=PGPU:4") == []


@pytest.mark.parametrize("limit", [{"max_query_groups": 1}, {"max_query_bytes": 60}])
def test_a_suggestion_is_within_the_servers_limits(make_api, gpus, limit):
    assert suggestions(make_api(api=limit), "resources=PGPU:4&resources_C=VCPU:1") == []


def misread(draw, trees):
    """Asks for the whole of a tree's class, and for what its root has, as if the tree were one provider."""
    tree = draw.choice(trees)
    totals = sum(
        (Counter({name: stock.capacity for name, stock in one.stocks.items()}) for one in tree.providers), Counter()
    )
    names = draw.sample(sorted(totals), min(len(totals), draw.randint(1, 2)))
    resources = tuple((name, draw.randint(1, totals[name])) for name in names) or (("VCPU", 1),)
    traits, aggregates = (
        Requirement(tuple(frozenset([one]) for one in sorted(held) if draw.random() < 0.4))
        for held in (tree.root.traits, tree.root.aggregates)
    )
    return Query((RequestGroup(draw.choice(["", "_0"]), resources, traits, aggregates),))


def totals_of(query):
    return sum((Counter(dict(group.resources)) for group in query.groups), Counter())


def emptied(trees):
    def empty(one):
        return one._replace(stocks={name: stock._replace(used=0) for name, stock in one.stocks.items()})

    return [Tree(list(map(empty, tree.providers))) for tree in trees]


def test_every_suggestion_parses_asks_for_as_much_and_has_the_oracles_verdict():
    checked = 0
    for seed in range(1500):
        draw = random.Random(seed)
        trees = strategies.random_fleet(draw)
        query = draw.choice([misread, strategies.random_query, strategies.extended_query])(draw, trees)
        for one in explain(query, trees, Overlay(Snapshot(trees)), Budget(), max_groups=4).suggestions:
            parsed = parse_query_string(query_string(one.query), Limits.max_query_groups)
            assert totals_of(parsed) == totals_of(query) and parsed.aggregate_uuids == query.aggregate_uuids, seed
            assert bool(oracle.candidates(trees, parsed)) == (one.verdict == "fits"), seed
            assert oracle.candidates(emptied(trees), parsed), seed
            checked += 1
    assert checked > 30


@settings(max_examples=200)
@given(seed=st.integers(0, 2**32))
def test_a_query_is_written_as_it_is_read(seed):
    draw = random.Random(seed)
    _, drawn = draw.choice([strategies.scenario, strategies.extended_scenario])(draw)
    query = parse_query_string(strategies.query_string(drawn), Limits.max_query_groups)
    assert parse_query_string(query_string(query), Limits.max_query_groups) == query
