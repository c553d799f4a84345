import pytest

from tests.harness import new_uuid

GENERATION = "resource_provider_generation"
DEFAULTS = {"reserved": 0, "min_unit": 1, "max_unit": 2**31 - 1, "step_size": 1, "allocation_ratio": 1.0}


@pytest.fixture
def host(api):
    """At generation 1."""
    return api.provider(VCPU={"total": 8, "reserved": 1})


@pytest.fixture
def path(host):
    return f"/resource_providers/{host}/inventories"


def test_each_change_advances_the_generation(api, path):
    added = api.call("POST", path, {"resource_class": "DISK_GB", "total": 5}, expect=201)
    assert added.json == api.get(added.headers["Location"]) == DEFAULTS | {"total": 5, GENERATION: 2}
    replaced = api.call("PUT", f"{path}/VCPU", {"total": 4, GENERATION: 2}, expect=200)
    assert replaced.json == DEFAULTS | {"total": 4, GENERATION: 3}
    api.call("DELETE", f"{path}/DISK_GB", expect=204)
    assert api.get(path) == {"inventories": {"VCPU": DEFAULTS | {"total": 4}}, GENERATION: 4}
    everything = api.call("PUT", path, {"inventories": {"PGPU": {"total": 2}}, GENERATION: 4}, expect=200)
    assert everything.json == api.get(path) == {"inventories": {"PGPU": DEFAULTS | {"total": 2}}, GENERATION: 5}
    api.call("DELETE", path, expect=204)
    assert api.get(path) == {"inventories": {}, GENERATION: 6}


@pytest.mark.parametrize(
    ("method", "part", "body", "status", "text"),
    [
        ("GET", "/DISK_GB", None, 404, "No inventory of class"),
        ("DELETE", "/DISK_GB", None, 404, "No inventory of class"),
        ("POST", "", {"resource_class": "VCPU", "total": 1}, 409, "already has"),
        ("POST", "", {"resource_class": "VCPUS", "total": 1}, 400, "Did you mean VCPU?"),
        ("PUT", "/DISK_GB", {"total": 1, GENERATION: 1}, 400, "No inventory record"),
        ("PUT", "/CUSTOM_NO", {"total": 1, GENERATION: 1}, 404, "No such resource class"),
        ("PUT", "/VCPU", {"total": 1}, 400, GENERATION),
        ("PUT", "", {"inventories": {"CUSTOM_NO": {"total": 1}}, GENERATION: 1}, 400, "Unknown resource class"),
    ],
)
def test_refusals(api, path, method, part, body, status, text):
    before = api.get(path)
    error = api.call(method, path + part, body, expect=status).error
    assert text in error["detail"] and error["code"] == "placement.undefined_code"
    assert api.get(path) == before


@pytest.mark.parametrize(
    ("part", "body"),
    [
        ("inventories", {"inventories": {}}),
        ("inventories/VCPU", {"total": 1}),
        ("traits", {"traits": []}),
        ("aggregates", {"aggregates": []}),
    ],
)
def test_a_stale_generation_has_the_code_that_clients_retry_on(api, host, part, body):
    error = api.call("PUT", f"/resource_providers/{host}/{part}", body | {GENERATION: 0}, expect=409).error
    assert error["code"] == "placement.concurrent_update" and "consumer generation conflict" not in error["detail"]
    api.call("PUT", f"/resource_providers/{new_uuid()}/{part}", body | {GENERATION: 0}, expect=404)


def test_an_inventory_in_use_can_shrink_but_not_go(api, host, path):
    api.claim({host: {"VCPU": 6}})
    for method, part, body, code in [
        ("PUT", "", {"inventories": {}, GENERATION: 2}, "inventory.inuse"),
        ("DELETE", "", None, "inventory.inuse"),
        ("DELETE", "/VCPU", None, "concurrent_update"),
    ]:
        assert api.call(method, path + part, body, expect=409).error["code"] == f"placement.{code}"
    api.call("PUT", f"{path}/VCPU", {"total": 2, GENERATION: 2}, expect=200)
    assert api.get(f"/resource_providers/{host}/usages") == {"usages": {"VCPU": 6}, GENERATION: 3}


def test_removing_an_inventory_in_use_has_the_text_that_nova_asserts(api, host, path):
    api.claim({host: {"VCPU": 6}})
    nothing = {"inventories": {}, GENERATION: 2}
    reshaping = {"inventories": {host: nothing}, "allocations": {}}
    for request in ("PUT", path, nothing), ("POST", "/reshaper", reshaping):
        assert api.call(*request, expect=409).error["detail"] == (
            "There was a conflict when trying to complete your request.\n\n "
            f"update conflict: Inventory for 'VCPU' on resource provider '{host}' in use.  "
        )


@pytest.mark.parametrize(("version", "status"), [("1.25", 400), ("1.26", 200)])
def test_everything_can_be_reserved_from_1_26(api, path, version, status):
    api.call("PUT", f"{path}/VCPU", {"total": 4, "reserved": 4, GENERATION: 1}, version, expect=status)
