"""SQL narrowing, the loader, the search and the renderer together, held to the oracle."""

import os
import random
from dataclasses import replace
from unittest import mock

from hypothesis import given, settings
from hypothesis import strategies as st

from placement.db.index import narrowing, snapshots
from placement.db.index.conditions import conditions_for
from placement.db.store.catalog import CLASSES, TRAITS
from placement.model.query import Query
from placement.services import anchors
from tests import harness, oracle, strategies

EXTENDED_FLEETS = int(os.environ.get("PLACEMENT_TEST_FLEETS", 12))
"""Each is asked 20 queries."""


def narrowed_uuids(tx, query):
    """The roots that all conditions let through, with each condition in the lead once."""
    conditions = conditions_for(
        query, anchors.load_pools(tx), CLASSES.ids(tx, query.class_names), TRAITS.ids(tx, query.trait_names)
    )
    roots = {tree.root_id: tree.root.uuid for tree in snapshots.whole_fleet(tx).trees}
    orders = [conditions[start:] + conditions[:start] for start in range(len(conditions))]
    return [
        {roots[root] for root, _ in narrowing.page(tx, order, -1, 100, rare)}
        for order in orders
        for rare in (False, True)
    ]


def check_answer(api, trees, query, draw):
    labels = {uuid: label for uuid, label in strategies.labels_of(trees).items() if draw.random() < 0.5}
    answer = api.get(f"/allocation_candidates?{strategies.query_string(query.renaming_aggregates(labels))}")
    requests = answer["allocation_requests"]
    oracle.check_answer(list(map(oracle.Candidate.from_json, requests)), trees, query)

    givers = {uuid for request in requests for uuid in request["allocations"]}
    assert {
        uuid: summary | {"traits": set(summary["traits"])} for uuid, summary in answer["provider_summaries"].items()
    } == {
        one.uuid: {
            "resources": {name: {"capacity": stock.capacity, "used": stock.used} for name, stock in one.stocks.items()},
            "traits": one.traits,
            "parent_provider_uuid": None if one.parent is None else tree.uuids[one.parent],
            "root_provider_uuid": tree.root.uuid,
        }
        for tree in trees
        if givers.intersection(tree.uuids)
        for one in tree.providers
    }
    limited = api.get(f"/allocation_candidates?{strategies.query_string(query)}&limit=3")
    assert limited["allocation_requests"] == requests[:3]
    for request in draw.sample(requests, min(2, len(requests))):
        consumer = harness.new_uuid()
        amounts = {uuid: entry["resources"] for uuid, entry in request["allocations"].items()}
        api.claim(amounts, consumer, mappings=request["mappings"])
        api.call("DELETE", f"/allocations/{consumer}", expect=204)


def check_narrowing(api, trees, query):
    viable = {tree.root.uuid for tree in trees if oracle.anchored_at(tree, trees, query)}
    assert all(viable <= let_through for let_through in api.database.read(narrowed_uuids, query))


def check_both_ways(api, query):
    """From the snapshot, and through SQL as a new worker answers."""
    path = f"/allocation_candidates?{strategies.query_string(query)}"
    assert api.database.read(snapshots.if_at_hand)
    sifted = api.get(path)
    with mock.patch.object(snapshots, "if_at_hand", return_value=None):
        assert api.get(path) == sifted


def check_listing(api, trees, group):
    text = strategies.query_string(Query((replace(group, suffix=""),))).removeprefix("group_policy=none&")
    alone = Query((replace(group, suffix="_ONE"),))
    expected = {uuid for candidate in oracle.candidates(trees, alone) for _, uuid in candidate.mappings}
    assert {one["uuid"] for one in api.get(f"/resource_providers?{text}")["resource_providers"]} == expected


@settings(max_examples=25)
@given(seed=st.integers(0, 2**32))
def test_answers_are_the_oracles_and_can_be_claimed(api, seed):
    draw = random.Random(seed)
    trees = strategies.random_fleet(draw)
    strategies.load(api, trees)
    for _ in range(12):
        query = strategies.random_query(draw, trees)
        check_answer(api, trees, query, draw)
        check_listing(api, trees, query.groups[0])
        check_narrowing(api, trees, query)
        check_both_ways(api, query)


@settings(max_examples=15)
@given(seed=st.integers(0, 2**32))
def test_answers_under_cordons_are_the_oracles(api, seed):
    draw = random.Random(seed)
    trees = strategies.with_cordons(draw, strategies.random_fleet(draw))
    strategies.load(api, trees)
    for uuid in [one.uuid for tree in trees for one in tree.providers if one.id in tree.cordons]:
        api.call("PUT", f"/cordons/{uuid}", {"reason": "repair"}, expect=200)
    for _ in range(12):
        query = strategies.random_query(draw, trees)
        check_answer(api, trees, query, draw)
        check_narrowing(api, trees, query)
        check_both_ways(api, query)


@settings(max_examples=EXTENDED_FLEETS)
@given(seed=st.integers(0, 2**32))
def test_answers_to_our_additions_are_the_oracles_and_can_be_claimed(api, seed):
    draw = random.Random(seed)
    trees = strategies.extended_fleet(draw)
    strategies.load(api, trees)
    for _ in range(20):
        query = strategies.extended_query(draw, trees)
        check_answer(api, trees, query, draw)
        check_narrowing(api, trees, query)
        check_both_ways(api, query)
