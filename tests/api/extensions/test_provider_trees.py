import pytest

from tests.harness import new_uuid

SHARING = "MISC_SHARES_VIA_AGGREGATE"


def labelled(api, aggregate, label):
    api.call("PUT", f"/aggregates/{aggregate}", {"label": label}, expect=200)


def names(api, query):
    return [tree["name"] for tree in api.get(f"/provider_trees?{query}")["provider_trees"]]


def test_a_tree_comes_whole_with_the_pools_that_it_reaches(api):
    zone = new_uuid()
    host = api.provider("host", aggregates=[zone])
    cell = api.provider("cell", host, ["HW_NUMA_ROOT"], VCPU={"total": 10, "reserved": 2, "allocation_ratio": 1.5})
    gpu = api.provider("gpu", cell, PGPU=1)
    api.provider("disks", traits=[SHARING], aggregates=[zone], DISK_GB=100)
    api.provider("far disks", traits=[SHARING], aggregates=[new_uuid()], DISK_GB=100)
    labelled(api, zone, "zone=a")
    api.claim({cell: {"VCPU": 5}})

    tree = api.get(f"/provider_trees/{gpu}", version="1.0")
    assert tree == api.get(f"/provider_trees/{host}") == api.get("/provider_trees?name=cell")["provider_trees"][0]
    assert (tree["root_provider_uuid"], tree["name"]) == (host, "host")
    assert [one["uuid"] for one in tree["providers"]] == [host, cell, gpu]
    assert (tree["providers"][0]["labels"], tree["providers"][0]["aggregates"]) == ({"zone": "a"}, [zone])
    stated = api.get(f"/resource_providers/{cell}/inventories")
    assert tree["providers"][1] == {
        "attributes": {},
        "cordon": None,
        "uuid": cell,
        "name": "cell",
        "generation": stated["resource_provider_generation"],
        "parent_provider_uuid": host,
        "root_provider_uuid": host,
        "inventories": {"VCPU": stated["inventories"]["VCPU"] | {"capacity": 12, "used": 5}},
        "usages": {"VCPU": 5},
        "traits": ["HW_NUMA_ROOT"],
        "aggregates": [],
        "labels": {},
    }
    assert [(one["name"], one["usages"]) for one in tree["shared_pools"]] == [("disks", {"DISK_GB": 0})]


def test_the_light_form_sums_each_class(api):
    host = api.provider("host")
    cells = [api.provider(f"cell{number}", host, VCPU=8) for number in range(2)]
    for number in range(3):
        api.provider(f"vast{number}", host, DISK_GB={"total": 2**31 - 1, "allocation_ratio": 1e30})
    api.provider("disks", traits=[SHARING])
    api.claim({cell: {"VCPU": 3} for cell in cells})

    first, second = api.get("/provider_trees?detail=false")["provider_trees"]
    resources = {
        "VCPU": {"capacity": 16, "used": 6, "free": 10},
        "DISK_GB": {"capacity": 2**63 - 1, "used": 0, "free": 2**63 - 1},
    }
    root = {"root_provider_uuid": host, "name": "host", "cordon": None, "labels": {}, "is_pool": False}
    assert first == root | {"disabled": False, "resources": resources}
    assert second["is_pool"]


def test_pages_keep_their_filters(api):
    zone, rack = new_uuid(), new_uuid()
    for number in range(7):
        api.provider(f"host{number}", aggregates=[zone] * (number != 2) + [rack] * (number > 4))
    labelled(api, zone, "zone=a & b")
    labelled(api, rack, "rack=1")

    pages, path = [], "/provider_trees?label=zone%3Da+%26+b&limit=3"
    while path:
        page = api.get(path)
        pages.append([tree["name"][-1] for tree in page["provider_trees"]])
        path = page["next"]
    assert pages == [["0", "1", "3"], ["4", "5", "6"]]
    assert (
        names(api, "label=rack=1&label=zone=a+%26+b") == names(api, "label=rack=1,zone=a+%26+b") == ["host5", "host6"]
    )
    assert names(api, "label=rack=1&name=host5") == ["host5"]
    assert names(api, "label=rack=1&name=host4") == names(api, "label=rack=2") == names(api, "name=host") == []
    assert len(names(api, f"limit={10**30}")) == 7


@pytest.mark.parametrize(
    "query",
    ["limit=0", "limit=x", "marker=x", f"marker={'1' * 32}", "label=zone", "detail=no", "name=a&name=b", "colour=red"],
)
def test_bad_filters_are_refused(api, query):
    api.call("GET", f"/provider_trees?{query}", expect=400)


@pytest.mark.parametrize("uuid", ["1" * 32, "host"])
def test_an_unknown_tree_is_not_found(api, uuid):
    api.call("GET", f"/provider_trees/{uuid}", expect=404)


def test_a_page_ends_early_where_hosts_reach_many_pools(api):
    pools = {"name": "p[1:100]", "labels": {"zone": "a"}, "traits": ["MISC_SHARES_VIA_AGGREGATE"]}
    api.call("POST", "/fleet", {"providers": [{"name": "h[1:150]", "labels": {"zone": "a"}}, pools]}, expect=200)
    first = api.get("/provider_trees")
    assert [len(tree["shared_pools"]) for tree in first["provider_trees"]] == [100] * 150 + [99] * 48
    second = api.get(first["next"])
    assert (len(second["provider_trees"]), second["next"]) == (52, None)
    lean = api.get("/provider_trees?shared_pools=false")["provider_trees"]
    assert [tree["shared_pools"] for tree in lean] == [[]] * 250


def test_free_room_leaves_out_a_remainder_that_no_claim_could_get(api):
    host = api.provider("host", VCPU={"total": 10, "step_size": 4})
    api.claim({host: {"VCPU": 8}})
    assert api.get(f"/provider_trees/{host}")["resources"]["VCPU"] == {"capacity": 10, "used": 8, "free": 0}
