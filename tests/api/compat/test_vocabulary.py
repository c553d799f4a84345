"""Resource classes and traits, and the traits and aggregates of providers."""

import pytest

from placement.model.names import STANDARD_CLASSES, STANDARD_TRAITS
from tests.harness import new_uuid

GENERATION = "resource_provider_generation"
both = pytest.mark.parametrize("kind", ["resource_classes", "traits"])


def test_the_standard_names_are_there(api):
    assert [one["name"] for one in api.get("/resource_classes")["resource_classes"]] == list(STANDARD_CLASSES)
    assert set(api.get("/traits")["traits"]) == STANDARD_TRAITS


@both
def test_a_custom_name_comes_and_goes(api, kind):
    path = f"/{kind}/CUSTOM_GOLD"
    assert api.call("PUT", path, expect=201).headers["Location"].endswith(path)
    api.call("PUT", path, expect=204)
    api.call("GET", path, expect=204 if kind == "traits" else 200)
    host = api.provider(traits=["CUSTOM_GOLD"], CUSTOM_GOLD=1)
    api.call("DELETE", path, expect=409)
    api.call("DELETE", f"/resource_providers/{host}", expect=204)
    api.call("DELETE", path, expect=204)
    api.call("GET", path, expect=404)
    api.call("DELETE", path, expect=404)


@both
@pytest.mark.parametrize("name", ["GOLD", "CUSTOM_", "CUSTOM_gold", "CUSTOM_A%0A", "CUSTOM_" + "A" * 249])
def test_a_malformed_custom_name_is_refused(api, kind, name):
    api.call("PUT", f"/{kind}/{name}", expect=400)


@pytest.mark.parametrize("path", ["/resource_classes/VCPU", "/traits/HW_CPU_X86_AVX"])
def test_a_standard_name_cannot_be_changed(api, path):
    api.call("PUT", path, expect=400)
    api.call("DELETE", path, expect=400)


def test_before_1_7_put_renames_a_class_everywhere(api):
    host = api.provider(CUSTOM_OLD=2)
    assert api.candidates("resources=CUSTOM_OLD:1")
    api.call("POST", "/resource_classes", {"name": "CUSTOM_TAKEN"}, expect=201)
    api.call("POST", "/resource_classes", {"name": "CUSTOM_TAKEN"}, expect=409)
    for old, new, status in [("CUSTOM_OLD", "TAKEN", 409), ("VCPU", "NEW", 400), ("CUSTOM_OLD", "NEW", 200)]:
        api.call("PUT", f"/resource_classes/{old}", {"name": f"CUSTOM_{new}"}, "1.6", expect=status)
    summaries = api.get("/allocation_candidates?resources=CUSTOM_NEW:1")["provider_summaries"]
    assert summaries[host]["resources"] == {"CUSTOM_NEW": {"capacity": 2, "used": 0}}


def test_trait_filters(api):
    api.provider(traits=["CUSTOM_A_1"])
    api.call("PUT", "/traits/CUSTOM_AB1", expect=201)
    for query, expected in {
        "name=startswith:CUSTOM_A_": ["CUSTOM_A_1"],
        "name=startswith:CUSTOM%25": [],
        "name=in:CUSTOM_AB1,CUSTOM_NO": ["CUSTOM_AB1"],
        "associated=True": ["CUSTOM_A_1"],
        "associated=false&name=startswith:CUSTOM": ["CUSTOM_AB1"],
    }.items():
        assert api.get(f"/traits?{query}")["traits"] == expected, query
    for query in "name=CUSTOM_AB1", "name=endswith:1", "associated=maybe", "other=1":
        api.call("GET", f"/traits?{query}", expect=400)


def test_traits_advance_the_generation_only_when_they_change(api):
    path, traits = f"/resource_providers/{api.provider()}/traits", ["HW_CPU_X86_AVX", "HW_NUMA_ROOT"]
    for sent in 0, 1:
        reply = api.call("PUT", path, {"traits": traits, GENERATION: sent}, expect=200)
        assert reply.json == api.get(path) == {"traits": traits, GENERATION: 1}
    assert "CUSTOM_NO" in api.call("PUT", path, {"traits": ["CUSTOM_NO"], GENERATION: 1}, expect=400).error["detail"]
    api.call("DELETE", path, expect=204)
    assert api.get(path) == {"traits": [], GENERATION: 2}


def test_aggregates_have_a_generation_from_1_19(api):
    path, one, other = f"/resource_providers/{api.provider()}/aggregates", new_uuid(), new_uuid()
    assert api.call("PUT", path, [one], "1.18", expect=200).json == {"aggregates": [one]}
    api.call("PUT", path, [one], "1.19", expect=400)
    reply = api.call("PUT", path, {"aggregates": [other], GENERATION: 0}, "1.19", expect=200)
    assert reply.json == api.get(path) == {"aggregates": [other], GENERATION: 1}
    for bad in [one, one], [one, one.upper()], ["zone-a"]:
        api.call("PUT", path, {"aggregates": bad, GENERATION: 1}, expect=400)
