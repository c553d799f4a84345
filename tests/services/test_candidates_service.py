"""What stands between the search and the client: paging, the tree cache, order and truncation."""

import pytest

from placement.db.index import snapshots
from tests.harness import new_uuid, statements

HOSTS = 1500
"""Enough for several pages and for the sample that chooses the SQL conditions."""


def roots(api, query):
    answer = api.get(f"/allocation_candidates?{query}")
    summaries = answer["provider_summaries"]
    return [summaries[min(one["allocations"])]["root_provider_uuid"] for one in answer["allocation_requests"]]


@pytest.mark.parametrize("cached", [HOSTS, HOSTS - 1], ids=["from the snapshot", "through SQL"])
def test_narrowing_drops_no_host_however_scarce_the_match(make_api, cached):
    api = make_api(placement={"tree_cache_providers": cached})
    hosts = [
        {
            "name": f"host{number}",
            "uuid": new_uuid(),
            "labels": {"rack": str(number // 20)},
            "traits": ["HW_CPU_X86_AVX2"] * (number % 3 == 0) + ["CUSTOM_RARE"] * (number % 400 == 399),
            "inventories": {"VCPU": 1 + number % 100, "DISK_GB": 1 + number},
        }
        for number in range(HOSTS)
    ]
    api.call("POST", "/fleet", {"providers": hosts}, expect=200)
    rack = next(one["uuid"] for one in api.get("/aggregates")["aggregates"] if one["label"] == "rack=70")
    for query, matches in {
        "resources=VCPU:1": lambda number: True,
        "resources=VCPU:20": lambda number: number % 100 >= 19,
        "resources=VCPU:100": lambda number: number % 100 == 99,
        "resources=VCPU:50,DISK_GB:1200&required=HW_CPU_X86_AVX2": (
            lambda number: number % 100 >= 49 and number >= 1199 and number % 3 == 0
        ),
        "resources=VCPU:1&required=CUSTOM_RARE": lambda number: number % 400 == 399,
        "resources=VCPU:1&root_required=!HW_CPU_X86_AVX2": lambda number: number % 3,
        f"resources=VCPU:5&member_of={rack}": lambda number: 1404 <= number < 1420,
    }.items():
        found = roots(api, query)
        assert sorted(found) == sorted(host["uuid"] for number, host in enumerate(hosts) if matches(number)), query
        for limit in 1, 100:
            assert roots(api, f"{query}&limit={limit}") == found[:limit], query


def test_hosts_of_one_class_are_told_apart_by_their_pools(api):
    expected = []
    for disk in 5, {"total": 50, "step_size": 4}, 50, 60, {"total": 50, "max_unit": 5}:
        group = new_uuid()
        pool = api.provider(traits=["MISC_SHARES_VIA_AGGREGATE"], aggregates=[group], DISK_GB=disk)
        host = api.provider(aggregates=[group], VCPU=1)
        expected += [{host: {"VCPU": 1}, pool: {"DISK_GB": 10}}] * (disk in (50, 60))
    assert api.candidates("resources=VCPU:1,DISK_GB:10") == expected


def test_a_tree_that_is_loaded_twice_is_summarized_once(make_api):
    api, group = make_api(placement={"tree_cache_providers": 1}), new_uuid()
    host, _ = (api.provider(aggregates=[group], VCPU=1) for _ in range(2))
    api.provider(parent=host, traits=["MISC_SHARES_VIA_AGGREGATE"], aggregates=[group], DISK_GB=1)
    body = api.call("GET", "/allocation_candidates?resources=VCPU:1,DISK_GB:1").body
    assert body.count(b'"root_provider_uuid"') == 3


def test_another_process_sees_every_kind_of_write(make_api):
    writer, reader = make_api(), make_api()
    host, other = writer.provider(VCPU=2, CUSTOM_OLD=1), writer.provider()
    child = writer.provider(parent=host, DISK_GB=1)

    def summaries():
        return reader.get("/allocation_candidates?resources=VCPU:1")["provider_summaries"]

    assert summaries().keys() == {host, child}
    writer.claim({host: {"VCPU": 1}})
    assert summaries()[host]["resources"]["VCPU"] == {"capacity": 2, "used": 1}
    traits = {"traits": ["HW_NUMA_ROOT"], "resource_provider_generation": 1}
    writer.call("PUT", f"/resource_providers/{child}/traits", traits, expect=200)
    assert summaries()[child]["traits"] == ["HW_NUMA_ROOT"]
    writer.call("PUT", "/resource_classes/CUSTOM_OLD", {"name": "CUSTOM_NEW"}, version="1.6", expect=200)
    assert summaries()[host]["resources"].keys() == {"VCPU", "CUSTOM_NEW"}
    writer.call("DELETE", f"/resource_providers/{child}/inventories", expect=204)
    assert summaries()[child]["resources"] == {}
    writer.call("PUT", f"/resource_providers/{child}", {"name": "moved", "parent_provider_uuid": other}, expect=200)
    assert summaries().keys() == {host}


@pytest.mark.parametrize("is_warm", [False, True])
def test_a_query_in_one_tree_takes_one_statement_and_is_never_stale(make_api, is_warm):
    writer, reader = make_api(), make_api()
    first, host, other = (writer.provider(VCPU=2) for _ in range(3))
    cell = writer.provider(parent=host, DISK_GB=1)
    reader.candidates("resources=VCPU:1" if is_warm else f"resources=VCPU:1,DISK_GB:1&in_tree={host}")
    assert bool(reader.database.read(snapshots.if_at_hand)) == is_warm
    for named, found in (first, first), (cell, host):
        with statements() as seen:
            assert reader.candidates(f"resources=VCPU:2&in_tree={named}") == [{found: {"VCPU": 2}}]
        assert len(seen) == 1

    writer.claim({host: {"VCPU": 1}})
    answer = reader.get(f"/allocation_candidates?resources=VCPU:1&in_tree={cell}")
    assert answer["provider_summaries"][host]["resources"]["VCPU"]["used"] == 1
    writer.call("PUT", f"/resource_providers/{cell}", {"name": "moved", "parent_provider_uuid": other}, expect=200)
    assert reader.candidates(f"resources=VCPU:1&in_tree={cell}") == [{other: {"VCPU": 1}}]
    writer.call("DELETE", f"/resource_providers/{cell}", expect=204)
    assert reader.candidates(f"resources=VCPU:1&in_tree={cell}") == []


def test_a_warm_worker_looks_up_only_the_names_that_its_first_candidate_lacks(api):
    api.provider(traits=["CUSTOM_FAST"], CUSTOM_SEAT=1)
    path = "/allocation_candidates?resources=CUSTOM_SEAT:1"
    api.get(path)
    with statements() as seen:
        assert api.get(f"{path}&required=CUSTOM_FAST")["allocation_requests"]
    assert len(seen) == 1
    for wrong in "&required=!CUSTOM_NONE", "&required=in:CUSTOM_FAST,CUSTOM_SEAT", ",CUSTOM_FAST:1":
        api.call("GET", path + wrong, expect=400)


@pytest.mark.parametrize(("bound", "reloaded"), [(0, 4), (3, 1), (4, 0)])
def test_the_cache_keeps_no_more_providers_than_its_bound(make_api, bound, reloaded):
    api = make_api(placement={"tree_cache_providers": bound})
    hosts = [api.provider(VCPU=1) for _ in range(4)]
    assert roots(api, "resources=VCPU:1") == hosts
    misses = api.database.memory.trees.misses
    assert roots(api, "resources=VCPU:1") == hosts
    assert api.database.memory.trees.misses - misses == reloaded


def test_anchors_can_be_shuffled_or_exhausted_in_turn(make_api):
    api = make_api()
    hosts = [api.provider() for _ in range(4)]
    for host in hosts * 2:
        api.provider(parent=host, VCPU=1)
    assert roots(api, "resources=VCPU:1") == hosts * 2
    depth_first = make_api(placement={"allocation_candidates_generation_strategy": "depth-first"})
    assert roots(depth_first, "resources=VCPU:1") == [host for host in hosts for _ in range(2)]
    shuffling = make_api(placement={"randomize_allocation_candidates": True})
    assert {roots(shuffling, "resources=VCPU:1&limit=1")[0] for _ in range(100)} == set(hosts)


@pytest.mark.parametrize(
    ("cap", "limit", "count", "header"),
    [
        (2, "", 2, "max_allocation_candidates"),
        (2, "&limit=3", 2, "max_allocation_candidates"),
        (2, "&limit=2", 2, None),
        (3, "", 3, None),
        (-1, "", 3, None),
    ],
)
def test_an_answer_cut_by_the_cap_says_so(make_api, cap, limit, count, header):
    api = make_api(placement={"max_allocation_candidates": cap})
    for _ in range(3):
        api.provider(VCPU=1)
    reply = api.call("GET", f"/allocation_candidates?resources=VCPU:1{limit}", expect=200)
    assert (len(reply.json["allocation_requests"]), reply.headers.get("Placement-Truncated")) == (count, header)


def test_giving_up_never_looks_like_no_room(make_api):
    api = make_api(placement={"search_budget": 1})
    # Six exact triples, which only a long search finds.
    amounts = [612, 251, 137, 498, 333, 169, 455, 301, 244, 420, 389, 191, 575, 222, 203, 367, 349, 284]
    groups = "&".join(f"resources{number}=PGPU:{amount}" for number, amount in enumerate(amounts, 1))
    path = f"/allocation_candidates?{groups}&group_policy=none"
    host = api.provider()
    for _ in range(6):
        api.provider(parent=host, PGPU=1000)
    error = api.call("GET", path, expect=422).error
    assert error["code"] == "placement.query.too_complex" and "raise [placement] search_budget" in error["detail"]
    assert len(make_api().get(f"{path}&limit=1")["allocation_requests"]) == 1

    roomy = api.provider(PGPU=6000)
    reply = api.call("GET", path, expect=200)
    assert reply.headers["Placement-Truncated"] == "budget"
    assert [list(one["allocations"]) for one in reply.json["allocation_requests"]] == [[roomy]]


@pytest.mark.parametrize("hosts", [0, 1, 256, 600])
@pytest.mark.parametrize("version", ["1.10", "1.39"])
def test_content_length_is_that_of_the_chunks_sent(api, hosts, version):
    providers = [{"name": f"höst{number}", "inventories": {"VCPU": 1}} for number in range(hosts)]
    api.call("POST", "/fleet", {"providers": [{"name": "empty"}, *providers]}, expect=200)
    reply = api.call("GET", "/allocation_candidates?resources=VCPU:1", version=version, expect=200)
    assert int(reply.headers["Content-Length"]) == len(reply.body)
    assert len(reply.json["allocation_requests"]) == len(reply.json["provider_summaries"]) == hosts


def test_a_cache_a_little_too_small_still_serves_most_trees(make_api):
    api = make_api(placement={"tree_cache_providers": 300})
    api.call("POST", "/fleet", {"providers": [{"name": "h[1:400]", "inventories": {"VCPU": 1}}]}, expect=200)
    cache = api.database.memory.trees
    for _ in range(3):
        before = cache.misses
        assert api.get("/allocation_candidates/explain?resources=VCPU:1")["viable_trees"] == 400
    assert cache.misses - before < 240
