"""`order_candidates_by`, `POST /rankings`, and what `fit` learns from `/allocations`."""

import random

import pytest

from tests import harness, oracle, strategies
from tests.claims import fleet, hosts, preview

pytestmark = pytest.mark.sqlite_suffices
STRATEGIES = ["fit", "pack", "spread"]
IN_A_CELL = "resources_C=VCPU:2&resources_G=PGPU:1&same_subtree=_C,_G&group_policy=none"


def amounts(answer):
    return {uuid: one["resources"] for uuid, one in answer["allocations"].items()}


@pytest.fixture
def used(api):
    """Hosts of two cells with two GPUs each, unevenly used. Returns the UUIDs by name."""
    cells = hosts("{parent}c[1:2]", children=[hosts("{parent}g[1:2]", PGPU=4)], VCPU=16)
    uuids, draw = fleet(api, hosts("h[1:6]", children=[cells])), random.Random(1)
    for name, uuid in uuids.items():
        if len(name) > 2:
            api.claim({uuid: {"PGPU": draw.randint(1, 3)} if "g" in name else {"VCPU": draw.randint(1, 12)}})
    return uuids


@pytest.mark.parametrize("seed", range(12))
def test_an_ordered_answer_has_the_same_candidates(make_api, seed):
    draw = random.Random(seed)
    options = {
        "order_candidates_by": STRATEGIES[seed % 3],
        "allocation_candidates_generation_strategy": draw.choice(["depth-first", "breadth-first"]),
        "randomize_allocation_candidates": draw.random() < 0.3,
    }
    api, trees = make_api(placement=options), strategies.extended_fleet(draw)
    strategies.load(api, trees)
    for _ in range(15):
        query = draw.choice([strategies.extended_query, strategies.random_query])(draw, trees)
        path = f"/allocation_candidates?{strategies.query_string(query)}"
        found = list(map(oracle.Candidate.from_json, api.get(path)["allocation_requests"]))
        oracle.check_answer(found, trees, query)
        limited = list(map(oracle.Candidate.from_json, api.get(f"{path}&limit=3")["allocation_requests"]))
        claimable = set().union(*(oracle.claimable_at(tree, trees, query) for tree in trees))
        assert len(set(limited)) == min(3, len(found)) and set(limited) <= claimable


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize(
    "query", [IN_A_CELL, "resources=VCPU:2", "resources1=PGPU:1&resources2=PGPU:1&group_policy=none"]
)
def test_a_limit_keeps_what_claims_would_choose(make_api, used, strategy, query):
    api = make_api(placement={"order_candidates_by": strategy})
    ranked = api.call("POST", "/rankings", {"request": query, "hosts": [used[f"h{n}"] for n in range(1, 7)]}).json
    assert ranked["allocations"] == preview(api, query, strategy=strategy)["allocations"]
    for host, candidate in zip(ranked["hosts"][:4], api.candidates(f"{query}&limit=4"), strict=True):
        on_host = query + "".join(f"&in_tree{one}={host}" for one in ("_C", "1", "") if f"resources{one}=" in query)
        assert candidate == amounts(preview(api, on_host, strategy=strategy)) == api.candidates(on_host)[0]


def test_inside_a_host_all_candidates_are_in_order(make_api):
    api = make_api(placement={"order_candidates_by": "pack"})
    uuids = fleet(api, hosts("h", children=[hosts("g[1:4]", VGPU=8)]))
    for name, amount in ("g2", 3), ("g3", 1), ("g4", 5):
        api.claim({uuids[name]: {"VGPU": amount}})
    assert api.candidates("resources=VGPU:1") == [{uuids[name]: {"VGPU": 1}} for name in ("g4", "g2", "g3", "g1")]


def test_a_ranking_keeps_to_the_hosts_that_are_named_and_have_room(api):
    uuids = fleet(api, hosts("tiny", VCPU=1), hosts("h[1:3]", VCPU=8))
    for name, amount in ("h1", 6), ("h3", 2):
        api.claim({uuids[name]: {"VCPU": amount}})
    named = [uuids["tiny"], uuids["h2"], harness.new_uuid(), uuids["h3"]]
    body = {"allocations": {uuids["h2"]: {"resources": {"VCPU": 2}}}, "hosts": named, "strategy": "pack"}
    assert api.call("POST", "/rankings", body, expect=200).json == {
        "hosts": [uuids["h3"], uuids["h2"]],
        "allocations": {uuids["h3"]: {"resources": {"VCPU": 2}}},
    }
    assert api.call("POST", "/rankings", body | {"hosts": []}).json == {"hosts": [], "allocations": None}
    assert "either" in api.call("POST", "/rankings", {"hosts": []}, expect=400).error["detail"]


def test_fit_learns_from_allocations(api):
    uuids = fleet(api, hosts("five", VCPU=5), hosts("six", VCPU=6))
    assert preview(api)["root_provider_name"] == "five"
    api.claim({uuids["six"]: {"VCPU": 4}}, consumer := harness.new_uuid())
    api.call("DELETE", f"/allocations/{consumer}", expect=204)
    assert preview(api)["root_provider_name"] == "six"
