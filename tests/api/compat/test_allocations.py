"""Claims, consumers, usages and reshaping."""

import pytest

from tests.harness import claim_body, new_uuid

GENERATION = "resource_provider_generation"
ONE, OTHER = "aaaaaaaa-0000-4000-8000-000000000001", "aaaaaaaa-0000-4000-8000-000000000002"


@pytest.fixture
def host(api):
    """At generation 1."""
    return api.provider(VCPU=8, DISK_GB={"total": 100, "min_unit": 10, "max_unit": 50, "step_size": 5})


def used(api, provider, name="VCPU"):
    return api.get(f"/resource_providers/{provider}/usages")["usages"].get(name)


def test_a_claim_is_read_written_back_and_released(api, host):
    api.claim({host: {"VCPU": 2}}, ONE)
    held = api.get(f"/allocations/{ONE}")
    assert held == claim_body({}, consumer_generation=1) | {
        "allocations": {host: {"resources": {"VCPU": 2}, "generation": 2}}
    }
    api.call("PUT", f"/allocations/{ONE}", held, expect=204)
    assert api.get(f"/resource_providers/{host}/allocations") == {
        "allocations": {ONE: {"resources": {"VCPU": 2}, "consumer_generation": 2}},
        GENERATION: 3,
    }
    api.call("DELETE", f"/allocations/{ONE}", expect=204)
    assert (api.get(f"/allocations/{ONE}"), used(api, host)) == ({"allocations": {}}, 0)
    api.call("DELETE", f"/allocations/{ONE}", expect=404)


def test_a_candidate_is_claimed_as_it_comes(api, host):
    query = "resources=VCPU:1&resources_DISK=DISK_GB:10"
    [candidate] = api.get(f"/allocation_candidates?{query}")["allocation_requests"]
    api.call("PUT", f"/allocations/{ONE}", claim_body({}) | candidate, expect=204)
    assert used(api, host, "DISK_GB") == 10


def test_each_version_takes_its_own_body_and_no_other(api, host):
    listed = {"allocations": [{"resource_provider": {"uuid": host}, "resources": {"VCPU": 1}}]}
    owned = listed | {"project_id": "p", "user_id": "u"}
    keyed = owned | {"allocations": {host: {"resources": {"VCPU": 1}}}}
    guarded = keyed | {"consumer_generation": None}
    for body, first, last in [
        (listed, 0, 7),
        (owned, 8, 11),
        (keyed, 12, 27),
        (guarded, 28, 37),
        (guarded | {"mappings": {"": [host]}}, 34, 37),
        (guarded | {"consumer_type": "INSTANCE"}, 38, 39),
    ]:
        for minor in {max(first - 1, 0), first, last, min(last + 1, 39)}:
            api.call("PUT", f"/allocations/{ONE}", body, f"1.{minor}", expect=204 if first <= minor <= last else 400)
            api.call("DELETE", f"/allocations/{ONE}")


def test_what_each_version_shows_of_a_consumer(api, host):
    body = {"allocations": [{"resource_provider": {"uuid": host}, "resources": {"VCPU": 1}}]}
    api.call("PUT", f"/allocations/{ONE}", body, "1.0", expect=204)
    nobody, expected = "00000000-0000-0000-0000-000000000000", {}
    for version, more in {
        "1.11": {"allocations": {host: {"resources": {"VCPU": 1}, "generation": 2}}},
        "1.12": {"project_id": nobody, "user_id": nobody},
        "1.28": {"consumer_generation": 1},
        "1.38": {"consumer_type": "unknown"},
    }.items():
        expected |= more
        assert api.get(f"/allocations/{ONE}", version=version) == expected
    api.call("PUT", f"/allocations/{ONE}", expected, expect=204)


@pytest.mark.parametrize(
    ("amounts", "status", "text"),
    [
        ({"VCPU": 9}, 409, "exceed the capacity"),
        ({"VCPU": 2**70}, 409, "max_unit"),
        ({"VCPU": 1, "DISK_GB": 5}, 409, "min_unit"),
        ({"DISK_GB": 55}, 409, "max_unit"),
        ({"DISK_GB": 12}, 409, "step_size"),
        ({"PGPU": 1}, 409, "has no PGPU"),
        ({"CUSTOM_NO": 1}, 400, "No such resource class"),
        ({"VCPU": 0}, 400, "minimum"),
        ({}, 400, "minProperties"),
    ],
)
def test_a_refused_first_claim_leaves_no_consumer(api, host, amounts, status, text):
    error = api.claim({host: amounts}, ONE, status).error
    assert text in error["detail"] and error["code"] == "placement.undefined_code"
    api.claim({host: {"VCPU": 8}}, ONE)


def test_a_consumer_without_allocations_does_not_exist(api, host):
    api.claim({new_uuid(): {"VCPU": 1}}, ONE, 400)
    api.claim({}, ONE)
    api.claim({host: {"VCPU": 1}}, ONE)
    api.claim({}, ONE, consumer_generation=1)
    api.claim({host: {"VCPU": 1}}, ONE)


@pytest.mark.parametrize(("consumer", "generation"), [(ONE, None), (ONE, 0), (ONE, 2**70), (OTHER, 0)])
def test_a_consumers_generation_is_checked(api, host, consumer, generation):
    api.claim({host: {"VCPU": 1}}, ONE)
    error = api.claim({host: {"VCPU": 2}}, consumer, 409, consumer_generation=generation).error
    assert error["code"] == "placement.concurrent_update" and "consumer generation conflict" in error["detail"]


def test_on_an_over_full_provider_a_claim_may_shrink_or_move_but_not_grow(api, host):
    api.claim({host: {"VCPU": 8}}, ONE)
    api.call("PUT", f"/resource_providers/{host}/inventories/VCPU", {"total": 4, GENERATION: 2}, expect=200)
    api.claim({host: {"VCPU": 6}}, ONE, consumer_generation=1)
    api.claim({host: {"VCPU": 7}}, ONE, 409, consumer_generation=2)
    move = {OTHER: claim_body({host: {"VCPU": 6}}), ONE: claim_body({}, consumer_generation=2)}
    api.call("POST", "/allocations", move, expect=204)
    assert list(api.get(f"/resource_providers/{host}/allocations")["allocations"]) == [OTHER]


def test_several_claims_are_all_or_none(api, host):
    five = claim_body({host: {"VCPU": 5}})
    api.call("POST", "/allocations", {ONE: five, OTHER: five}, expect=409)
    api.call("POST", "/allocations", {ONE: five, OTHER: claim_body({}, consumer_generation=3)}, expect=409)
    assert used(api, host) == 0
    api.call("POST", "/allocations", {ONE: five, OTHER: claim_body({host: {"VCPU": 3}})}, expect=204)
    assert used(api, host) == 8


def test_usages_of_a_project(api, host):
    api.claim({host: {"VCPU": 1, "DISK_GB": 10}})
    api.claim({host: {"VCPU": 2}}, user_id="second", consumer_type="MIGRATION")
    api.claim({host: {"VCPU": 3}}, consumer_type="unknown")
    api.claim({host: {"VCPU": 1}}, project_id="Project")
    by_type = {
        "INSTANCE": {"VCPU": 1, "DISK_GB": 10, "consumer_count": 1},
        "MIGRATION": {"VCPU": 2, "consumer_count": 1},
        "unknown": {"VCPU": 3, "consumer_count": 1},
    }
    for version, query, expected in [
        ("1.9", "", {"VCPU": 6, "DISK_GB": 10}),
        ("1.37", "&user_id=second", {"VCPU": 2}),
        ("1.38", "", by_type),
        ("1.38", "&user_id=nobody&consumer_type=all", {}),
        ("1.38", "&consumer_type=all", {"all": {"VCPU": 6, "DISK_GB": 10, "consumer_count": 3}}),
        *(("1.38", f"&consumer_type={name}", {name: usage}) for name, usage in by_type.items()),
    ]:
        assert api.get(f"/usages?project_id=project{query}", version=version) == {"usages": expected}, query
    for version, query in ("1.39", ""), ("1.39", "project_id="), ("1.37", "project_id=p&consumer_type=all"):
        api.call("GET", f"/usages?{query}", version=version, expect=400)


@pytest.fixture
def reshaping(api, host):
    """Moves the host's VCPU, and what is claimed of it, to a new child."""
    cell = api.provider(parent=host)
    api.claim({host: {"VCPU": 2}}, ONE)
    inventories = {
        host: {GENERATION: 2, "inventories": {}},
        cell: {GENERATION: 0, "inventories": {"VCPU": {"total": 8}}},
    }
    return cell, {
        "inventories": inventories,
        "allocations": {ONE: claim_body({cell: {"VCPU": 2}}, consumer_generation=1)},
    }


def test_reshaping_moves_inventory_and_claims_together(api, host, reshaping):
    cell, body = reshaping
    api.call("POST", "/reshaper", body, expect=204)
    assert (used(api, host), used(api, cell)) == (None, 2)
    assert api.candidates("resources=VCPU:6") == [{cell: {"VCPU": 6}}] and not api.candidates("resources=VCPU:7")


def test_a_refused_reshaping_changes_nothing(api, host, reshaping):
    cell, body = reshaping
    shapes, small = body["inventories"], {GENERATION: 0, "inventories": {"VCPU": {"total": 1}}}
    for change, status, code in [
        ({"allocations": {}}, 409, "inventory.inuse"),
        ({"allocations": {ONE: claim_body({cell: {"VCPU": 2}})}}, 409, "concurrent_update"),
        ({"inventories": shapes | {host: {GENERATION: 1, "inventories": {}}}}, 409, "concurrent_update"),
        ({"inventories": shapes | {cell: small}}, 409, "undefined_code"),
        ({"inventories": shapes | {new_uuid(): small}}, 400, "resource_provider.not_found"),
    ]:
        assert api.call("POST", "/reshaper", body | change, expect=status).error["code"] == f"placement.{code}"
        assert (used(api, host), used(api, cell)) == (2, None)
