"""Cordons on cells and devices."""

import pytest

from placement.db import tables
from placement.services import schema
from tests import harness, races, tenants
from tests.claims import claim, fleet, hosts
from tests.groups import create
from tests.harness import new_uuid

CELLS = [hosts(f"cell{at}", traits=["HW_NUMA_ROOT"], children=[hosts(f"gpu{at}", PGPU=1)], VCPU=4) for at in (0, 1)]
FLEET = [hosts("h1", children=CELLS, MEMORY_MB=64), hosts("h2", MEMORY_MB=64)]


@pytest.fixture
def uuids(api):
    found = fleet(api, *FLEET)
    api.candidates("resources=PGPU:1")
    return found


def cordon(api, uuid):
    return api.call("PUT", f"/cordons/{uuid}", {"reason": "ECC"}, expect=200).json


def cordoned(api):
    return [(one["root_provider_name"], one["provider_name"]) for one in api.get("/cordons")["cordons"]]


def offered(api, query="resources=PGPU:1"):
    return {uuid for candidate in api.candidates(query) for uuid in candidate}


@pytest.mark.parametrize("name", ["gpu0", "cell0"])
def test_only_what_is_under_the_cordon_leaves_service(api, make_api, uuids, name):
    cordon(api, uuids[name])
    for worker in api, make_api():
        for more in "", "&limit=5", f"&in_tree={uuids['h1']}":
            assert offered(worker, f"resources=PGPU:1{more}") == {uuids["gpu1"]}
    assert offered(api, "resources=MEMORY_MB:1") == {uuids["h1"], uuids["h2"]}
    api.claim({uuids["gpu0"]: {"PGPU": 1}})
    assert offered(api, "resources=PGPU:1") == {uuids["gpu1"]}
    api.call("DELETE", f"/cordons/{uuids['h1']}", expect=404)
    api.call("DELETE", f"/cordons/{uuids[name]}", expect=204)
    assert offered(api, "resources=VCPU:1") == {uuids["cell0"], uuids["cell1"]}
    races.assert_sound(api.database)


def test_a_cordoned_cell_serves_no_group_without_resources(api, uuids):
    cordon(api, uuids["cell0"])
    query = "resources_M=MEMORY_MB:1&required_C=HW_NUMA_ROOT&same_subtree=_M,_C&group_policy=none"
    found = api.get(f"/allocation_candidates?{query}")["allocation_requests"]
    assert [one["mappings"]["_C"] for one in found] == [[uuids["cell1"]]]


def test_it_shows_in_explain_capacity_trees_metrics_and_events(api, uuids):
    cordon(api, uuids["gpu0"])
    counted = api.get("/allocation_candidates/capacity?resources=PGPU:1")
    assert (counted["fits"], counted["at_most"]) == (1, 1)
    assert counted["notes"] == ["Cordoned parts of hosts are left out: gpu0."]
    tree = api.get(f"/provider_trees/{uuids['h1']}")
    assert tree["cordon"] is None and tree["resources"]["PGPU"] == {"capacity": 2, "used": 0, "free": 1}
    assert {one["name"]: one["cordon"] for one in tree["providers"] if one["cordon"]} == {"gpu0": "ECC"}
    metrics = api.call("GET", "/metrics", expect=200).body.decode().splitlines()
    assert "placement_cordoned_hosts 0.0" in metrics
    assert [line.split()[-1] for line in metrics if "_free{" in line and "PGPU" in line] == ["1.0"]
    assert [one["subject"] for one in api.get("/events?kind=provider.cordoned")["events"]] == [uuids["gpu0"]]
    cordon(api, uuids["cell1"])
    detail = claim(api, "resources=VCPU:4&resources_MORE=VCPU:4", 409)["detail"]
    assert "its cell1 is cordoned: ECC" in detail and "gpu0" not in detail
    [near] = api.get("/allocation_candidates/explain?resources=PGPU:1")["nearest"]
    assert near["reasons"][:2] == ["its cell1 is cordoned: ECC", "its gpu0 is cordoned: ECC"]
    assert "is cordoned" not in claim(api, "resources=MEMORY_MB:65", 409)["detail"]


def test_it_lists_who_holds_anything_under_it(api, uuids, monkeypatch):
    first, second = sorted([new_uuid(), new_uuid()])
    api.claim({uuids["gpu0"]: {"PGPU": 1}, uuids["cell0"]: {"VCPU": 1}}, first)
    api.claim({uuids["cell0"]: {"VCPU": 1}}, second)
    api.claim({uuids["gpu1"]: {"PGPU": 1}})
    answers = [cordon(api, uuids[name]) for name in ("h1", "cell0", "gpu0")]
    assert [one["consumer_count"] for one in answers] == [3, 2, 1]
    assert [one["consumers"] for one in answers[1:]] == [[first, second], [first]]
    assert api.get("/cordons")["cordons"] == answers
    monkeypatch.setattr("placement.api.extensions.cordons.MAX_LISTED_CONSUMERS", 1)
    assert cordon(api, uuids["cell0"]) == answers[1] | {"consumers": [first]}


def test_who_may_not_list_consumers_is_not_told_of_them(api, make_api, tmp_path, uuids):
    api.claim({uuids["gpu0"]: {"PGPU": 1}})
    strict = tenants.under_policy(make_api, tmp_path, {"consumers:list": "!"})
    for one in cordon(strict, uuids["gpu0"]), *strict.get("/cordons")["cordons"]:
        assert (one["consumers"], one["consumer_count"]) == ([], None)


@pytest.mark.parametrize(("parent", "host"), [("h2", "h2"), ("cell1", "h1"), (None, "cell0")])
def test_it_follows_its_provider_to_another_parent_and_back(api, uuids, parent, host):
    cordon(api, uuids["cell0"])
    for above, root in (parent, host), ("h1", "h1"):
        body = {"name": "cell0", "parent_provider_uuid": uuids.get(above)}
        api.call("PUT", f"/resource_providers/{uuids['cell0']}", body, expect=200)
        assert cordoned(api) == [(root, "cell0")] and offered(api) == {uuids["gpu1"]}
        races.assert_sound(api.database)


def test_it_ends_with_its_provider(api, uuids):
    cordon(api, uuids["gpu1"])
    api.call("DELETE", f"/resource_providers/{uuids['gpu1']}", expect=204)
    assert not harness.stored_rows(api.database)[tables.cordons.name]
    api.provider("gpu1", uuids["cell1"], uuid=uuids["gpu1"], PGPU=1)
    assert offered(api) == {uuids["gpu0"], uuids["gpu1"]}


def test_a_sync_gives_it_to_the_record_that_has_its_uuid(api, uuids):
    cordon(api, uuids["gpu0"])

    def swap_uuids(tx):
        for name, uuid in ("gpu0", new_uuid()), ("gpu1", uuids["gpu0"]):
            tx.run(tables.providers.update().where(tables.providers.c.name == name), uuid=uuid)

    api.database.write(swap_uuids)
    assert cordoned(api) == []
    schema.sync(api.database)
    assert cordoned(api) == [("h1", "gpu1")] and len(offered(api) - {uuids["gpu0"]}) == len(offered(api)) == 1
    races.assert_sound(api.database)


def test_a_plan_that_assumes_a_changed_host_keeps_it(api, uuids):
    cordon(api, uuids["gpu0"])
    assuming = {"providers": [FLEET[0] | {"children": [*CELLS, hosts("gpu2", PGPU=4)]}]}
    body = {"request": "resources=PGPU:1", "assuming": assuming}
    assert api.call("POST", "/plans/capacity", body, expect=200).json["fits"] == 5


def test_a_group_first_sheds_the_member_that_holds_it(api, uuids):
    group = create(api, 2, request="resources=PGPU:1")
    oldest, newest = group["members"]
    cordon(api, next(iter(oldest["allocations"])))
    body = {"node_count": 1, "generation": group["generation"]}
    api.call("POST", f"/node_groups/{group['uuid']}/scale", body, expect=200)
    left = api.get(f"/node_groups/{group['uuid']}")["members"]
    assert [one["consumer_uuid"] for one in left] == [newest["consumer_uuid"]]
