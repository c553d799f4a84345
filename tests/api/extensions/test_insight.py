"""Explain and capacity over HTTP."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests import oracle, strategies
from tests.harness import new_uuid

ROUTES = ["/allocation_candidates/explain", "/allocation_candidates/capacity"]


def explain(api, query):
    return api.get(f"/allocation_candidates/explain?{query}")


def capacity(api, query):
    return api.get(f"/allocation_candidates/capacity?{query}")


def claim_all(api, query):
    """Claims the first candidate until there is none, and says how many that made."""
    claimed = 0
    while found := api.candidates(f"{query}&limit=1"):
        api.claim(found[0])
        claimed += 1
    return claimed


def test_a_full_fleet_is_explained_by_its_emptiest_hosts(api):
    for number, used in enumerate([8000, 5120, 7000]):
        api.claim({api.provider(f"host{number}", VCPU=8, MEMORY_MB=8192): {"MEMORY_MB": used}})
    api.provider("small", VCPU=8, MEMORY_MB=4000)
    api.provider("disabled", traits=["COMPUTE_STATUS_DISABLED"], VCPU=1, MEMORY_MB=8192)

    answer = explain(api, "resources=VCPU:2,MEMORY_MB:4096&root_required=!COMPUTE_STATUS_DISABLED&limit=1")
    assert (answer["verdict"], answer["trees"], answer["viable_trees"]) == ("full", 5, 0)
    assert [tuple(step.values()) for step in answer["constraints"]] == [
        ("resources=VCPU:2", 4, 4),
        ("resources=MEMORY_MB:4096", 1, 0),
        ("root_required=!COMPUTE_STATUS_DISABLED", 4, 0),
    ]
    assert answer["conflict"] == ["resources=MEMORY_MB:4096", "root_required=!COMPUTE_STATUS_DISABLED"]
    assert [near["name"] for near in answer["nearest"]] == ["host1", "host2", "host0", "small", "disabled"]
    assert answer["nearest"][0]["reasons"] == ["largest free MEMORY_MB is 3,072; 4,096 asked"]


@pytest.mark.parametrize(("rule", "value"), [("max_unit", 2), ("min_unit", 4), ("step_size", 2)])
def test_the_unit_rule_is_named(api, rule, value):
    api.provider("host", VCPU={"total": 64, rule: value})
    answer = explain(api, "resources=VCPU:3")
    assert (answer["verdict"], answer["conflict"]) == ("impossible", ["resources=VCPU:3"])
    assert answer["nearest"][0]["reasons"] == [f"{rule} of VCPU on host is {value}; 3 asked"]


def test_a_sum_past_max_unit_is_named(api):
    api.provider("host", VCPU={"total": 64, "max_unit": 4})
    reasons = explain(api, "resources=VCPU:3&resources1=VCPU:3")["nearest"][0]["reasons"]
    assert reasons[1] == "free VCPU is 64 on host, and max_unit is 4; 6 asked in 2 pieces"


def test_the_nearest_host_is_the_one_that_has_the_class_though_it_is_reserved(api):
    for number in range(5):
        api.provider(f"vm{number}", VCPU=8)
    api.provider("metal", traits=["COMPUTE_STATUS_DISABLED"], CUSTOM_METAL={"total": 1, "reserved": 1})
    reasons = ["largest free CUSTOM_METAL is 0; 1 asked", "1 of 1 CUSTOM_METAL on metal is reserved"]
    assert [(one["name"], one["reasons"]) for one in explain(api, "resources=CUSTOM_METAL:1")["nearest"]] == [
        ("metal", reasons)
    ]
    [near] = explain(api, "resources=CUSTOM_METAL:1&root_required=!COMPUTE_STATUS_DISABLED")["nearest"]
    assert near["name"] == "metal"


def test_a_reserve_is_named_only_where_it_is_the_cause(api):
    zone = new_uuid()
    api.provider("host", aggregates=[zone], VCPU={"total": 8, "reserved": 2})
    api.provider("pool", traits=[oracle.SHARING], aggregates=[zone], DISK_GB={"total": 10, "reserved": 5})
    for amounts, named in {
        "VCPU:7,DISK_GB:1": "2 of 8 VCPU on host",
        "VCPU:1,DISK_GB:6": "5 of 10 DISK_GB on pool",
    }.items():
        assert explain(api, f"resources={amounts}")["nearest"][0]["reasons"][1:] == [f"{named} is reserved"]
    assert explain(api, "resources=VCPU:9")["nearest"][0]["reasons"] == ["largest free VCPU is 6; 9 asked"]


def gpu_groups(count, more=""):
    return "".join(f"resources{at}=PGPU:1&{more.format(at)}" for at in range(count)) + "group_policy=none"


def test_a_shortage_counts_all_that_the_query_asks(api):
    for free in 5, 0, 6:
        host = api.provider(f"free{free}")
        for gpu in [api.provider(parent=host, PGPU=1) for _ in range(8)][free:]:
            api.claim({gpu: {"PGPU": 1}})
    reasons = [near["reasons"] for near in explain(api, gpu_groups(8))["nearest"]]
    assert reasons == [[f"PGPU: 8 asked, {free} free"] for free in (6, 5, 0)]


def test_a_shortage_among_suitable_providers_counts_all_alike_groups(api):
    host = api.provider("host")
    for number in range(8):
        api.provider(parent=host, traits=["CUSTOM_FAST"] * (number < 2), PGPU=1)
    [near] = explain(api, gpu_groups(5, "required{}=CUSTOM_FAST&") + "&resources_ANY=PGPU:1")["nearest"]
    assert near["reasons"][1] == "free PGPU is 2 on 2 suitable providers, at most 1 on one; 5 asked in 5 pieces"


def test_a_hosts_labels_are_its_roots(api):
    rack = new_uuid()
    api.provider("cell", api.provider("below"), aggregates=[rack], VCPU=2)
    api.provider("own cell", api.provider("above", aggregates=[rack]), aggregates=[rack], VCPU=3)
    api.call("PUT", f"/aggregates/{rack}", {"label": "rack=1"}, expect=200)

    def listed(query):
        return [tree["name"] for tree in api.get(f"/provider_trees?{query}")["provider_trees"]]

    answer = capacity(api, "resources=VCPU:1&by=rack")
    assert {value: count["fits"] for value, count in answer["by"].items()} == {"": 2, "1": 3}
    assert answer["notes"] == [
        "Only the labels of a host's root provider count, so the rack label of a child provider is ignored. "
        "Hosts with such a child: 1, such as below."
    ]
    assert listed("root_label=rack=1") == listed("root_label=rack=1&name=own+cell") == ["above"]
    assert listed("root_label=rack=1&name=cell") == listed("root_label=rack=2") == []
    assert listed("label=rack=1") == ["below", "above"]


def test_what_no_release_would_cure_is_the_conflict(api):
    api.claim({api.provider("host", VCPU=1): {"VCPU": 1}})
    answer = explain(api, "resources=VCPU:1&required=in:HW_NUMA_ROOT,HW_CPU_X86_AVX2")
    assert (answer["verdict"], answer["conflict"]) == ("impossible", ["required=in:HW_NUMA_ROOT,HW_CPU_X86_AVX2"])


def test_groups_are_explained_among_the_providers_that_suit_them(api):
    host = api.provider("host")
    cells = [api.provider(f"cell{number}", host, VCPU=8) for number in range(2)]
    api.provider("nic-a", cells[0], ["CUSTOM_PHYSNET_A"], SRIOV_NET_VF=2)
    api.provider("nic-b", cells[1], SRIOV_NET_VF=16)
    api.claim({cells[0]: {"VCPU": 6}})

    answer = explain(api, "resources_NIC=SRIOV_NET_VF:4&required_NIC=CUSTOM_PHYSNET_A")
    reason = "where required_NIC=CUSTOM_PHYSNET_A is met, largest free SRIOV_NET_VF is 2; 4 asked"
    assert answer["nearest"][0]["reasons"] == [reason]

    query = "resources_NIC=SRIOV_NET_VF:1&required_NIC=CUSTOM_PHYSNET_A&resources_CPU=VCPU:4&same_subtree=_NIC,_CPU"
    answer = explain(api, f"{query}&group_policy=isolate")
    assert answer["verdict"] == "full"
    assert answer["conflict"] == ["required_NIC=CUSTOM_PHYSNET_A", "resources_CPU=VCPU:4", "same_subtree=_NIC,_CPU"]
    assert answer["nearest"][0]["reasons"][1:] == [
        "under cell1, no provider suits the group _NIC",
        "under nic-a, no suitable provider has room for VCPU; 4 asked",
    ]
    assert api.candidates("&".join([*answer["conflict"], "group_policy=none"])) == []


def test_what_does_not_exist_is_called_out(api):
    zone, nobody = "12345678-0000-4000-8000-00000000000a", new_uuid()
    host = api.provider("host", aggregates=[zone], VCPU=1)
    api.provider("other", VCPU=2)
    assert explain(api, f"resources=VCPU:1&member_of={zone[:-1]}b&in_tree={nobody}")["notes"] == [
        f"The aggregate {zone[:-1]}b does not exist. Did you mean {zone}?",
        f"The in_tree provider {nobody} does not exist.",
    ]
    answer = explain(api, f"resources=VCPU:2&member_of={zone}&in_tree={host}")
    assert (answer["notes"], [near["uuid"] for near in answer["nearest"]]) == ([], [host])


def test_an_empty_fleet(api):
    answer = explain(api, "resources=VCPU:1")
    assert (answer["verdict"], answer["notes"]) == ("impossible", ["There are no resource providers."])
    nothing = {"fits": 0, "at_most": 0, "limiting_resource": None, "by": {}, "truncated": False}
    notes = ["No aggregate has a label with the key zone."]
    assert capacity(api, "resources=VCPU:1&by=zone") == nothing | {"notes": notes}


def test_the_capacity_by_zone_can_be_claimed(api):
    zones, storage = {"a": new_uuid(), "b": new_uuid(), "c": new_uuid()}, new_uuid()
    for zone, cpus in ("a", 8), ("a", 5), ("b", 12), ("c", 1):
        api.provider(aggregates=[zones[zone], storage], VCPU={"total": cpus, "max_unit": 2})
    api.provider(VCPU=2, DISK_GB=10)
    pool = api.provider(traits=[oracle.SHARING], aggregates=[storage], DISK_GB=95)
    for value, uuid in zones.items():
        api.call("PUT", f"/aggregates/{uuid}", {"label": f"zone={value}"}, expect=200)

    assert capacity(api, "resources=VCPU:2,DISK_GB:1")["limiting_resource"] == "VCPU"
    query = "resources=VCPU:2,DISK_GB:10"
    answer = capacity(api, f"{query}&by=zone&limit=1")
    assert (answer["fits"], answer["at_most"], answer["limiting_resource"]) == (10, 10, "DISK_GB")
    assert {value: tuple(count.values()) for value, count in answer["by"].items()} == {
        "": (1, 1),
        "a": (6, 6),
        "b": (3, 6),
        "c": (0, 0),
    }
    assert claim_all(api, query) == 10
    assert api.get(f"/resource_providers/{pool}/usages")["usages"] == {"DISK_GB": 90}
    assert (capacity(api, query)["at_most"], capacity(api, query)["limiting_resource"]) == (0, "DISK_GB")


def test_vast_capacities_are_counted_at_once(api):
    for _ in range(3):
        api.provider(VCPU={"total": 2**31 - 1, "allocation_ratio": 1e30})
    assert capacity(api, "resources=VCPU:1")["fits"] == 2**63 - 1


@settings(max_examples=10)
@given(seed=st.integers(0, 2**32))
def test_both_routes_agree_with_the_candidates(api, seed):
    draw = random.Random(seed)
    trees = strategies.random_fleet(draw)
    strategies.load(api, trees)
    for make_query in [strategies.random_query, strategies.extended_query] * 4:
        query = strategies.query_string(make_query(draw, trees))
        verdict, counted = explain(api, query)["verdict"], capacity(api, query)
        claimed = claim_all(api, query)
        assert (verdict == "fits") == bool(counted["fits"]) == bool(claimed)
        assert claimed <= counted["at_most"]


@pytest.mark.parametrize("route", ROUTES)
def test_the_query_is_read_as_the_candidates_route_reads_it_at_the_latest_version(api, route):
    api.provider(parent=api.provider(VCPU=1), PGPU=1)
    answer = api.get(f"{route}?resources=VCPU:1&resources_GPU=PGPU:1&limit=1", version="1.0")
    assert answer.get("viable_trees", answer.get("fits")) == 1
    for query in "", "resources=VCPU:0", "resources=CUSTOM_NONE:1", "resources=VCPU:1&required=NONE", "colour=red":
        refusal = api.call("GET", f"{route}?{query}", version="1.0", expect=400).error
        assert refusal["code"] == api.call("GET", f"/allocation_candidates?{query}", expect=400).error["code"]
    for by in "by=", "by=a%20b", "by=a&by=b":
        api.call("GET", f"{route}?resources=VCPU:1&{by}", expect=400)


@pytest.mark.parametrize("route", ROUTES)
def test_an_answer_that_was_cut_short_says_so(make_api, route):
    api = make_api(placement={"search_budget": 1})
    amounts, host = [26 + number * 7 % 17 for number in range(48)], api.provider()
    share, extra = divmod(sum(amounts), 16)
    for number in range(16):
        api.provider(parent=host, VGPU=share + (number < extra))
    query = "".join(f"resources_{number}=VGPU:{amount}&" for number, amount in enumerate(amounts))
    reply = api.call("GET", f"{route}?{query}group_policy=none", expect=200)
    assert (reply.json["truncated"], reply.headers["Placement-Truncated"]) == (True, "budget")


@pytest.mark.parametrize(
    ("condition", "fits", "is_noted"),
    [
        ("", 4, True),
        ("&required=!COMPUTE_STATUS_DISABLED", 4, True),  # the cells serve the query, and only the root has the trait
        ("&root_required=!COMPUTE_STATUS_DISABLED", 2, False),
        ("&root_required=COMPUTE_STATUS_DISABLED", 2, False),
    ],
)
def test_capacity_says_when_it_counts_disabled_hosts(api, condition, fits, is_noted):
    for name, traits in ("on", []), ("off", ["COMPUTE_STATUS_DISABLED"]):
        api.provider(f"{name}_cell", api.provider(name, traits=traits), VCPU=2)
    found = capacity(api, f"resources=VCPU:1{condition}")
    assert found["fits"] == fits
    assert ["disabled hosts, which claims do not use: off." in note for note in found["notes"]] == [True] * is_noted
