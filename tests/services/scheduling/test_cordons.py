import pytest

from placement.db import tables
from placement.services import schema
from tests import harness, races
from tests.claims import claim, fleet, host_of, hosts
from tests.groups import POOL, create, tally
from tests.harness import new_uuid

FLEET = [
    hosts("h1", {"zone": "a"}, children=[hosts("gpu", PGPU=1)], VCPU=8),
    hosts("h2", {"zone": "b"}, VCPU=4),
    hosts("disks", {"zone": "a"}, POOL, DISK_GB=9),
]


def cordon(api, uuid, reason="new fan", expect=200):
    return api.call("PUT", f"/cordons/{uuid}", {"reason": reason}, expect=expect)


@pytest.fixture
def uuids(api):
    found = fleet(api, *FLEET)
    api.candidates("resources=VCPU:1")
    cordon(api, found["h1"])
    return found


def test_a_cordoned_host_is_no_anchor_but_still_takes_allocations(api, uuids):
    for version in "1.12", "1.39":
        assert api.candidates("resources=VCPU:1", version=version) == [{uuids["h2"]: {"VCPU": 1}}]
    assert api.candidates(f"resources=VCPU:1&in_tree={uuids['h1']}") == []
    assert host_of(api) == "h2" and tally(create(api, 1), "root_provider_name") == {"h2": 1}
    assert "it is cordoned: new fan" in claim(api, "resources=PGPU:1", 409)["detail"]
    api.claim({uuids["h1"]: {"VCPU": 1}})
    api.call("DELETE", f"/cordons/{uuids['h1']}", expect=204)
    api.call("DELETE", f"/cordons/{uuids['h1']}", expect=404)
    assert host_of(api) == "h1"
    races.assert_sound(api.database)


def test_it_shows_in_the_list_explain_capacity_trees_and_metrics(api, uuids):
    first = api.get("/cordons")["cordons"]
    assert [(one["root_provider_name"], one["reason"], one["user_id"]) for one in first] == [("h1", "new fan", "admin")]
    assert cordon(api, uuids["h1"], "風扇").json == first[0] | {"reason": "風扇"}
    explained = api.get("/allocation_candidates/explain?resources=VCPU:8")
    assert explained["conflict"] == ["resources=VCPU:8", "(not cordoned)"]
    assert {one["name"]: one["reasons"] for one in explained["nearest"]}["h1"] == ["it is cordoned: 風扇"]
    counted = api.get("/allocation_candidates/capacity?resources=VCPU:1")
    assert (counted["fits"], counted["at_most"], counted["notes"]) == (4, 4, ["Cordoned hosts are left out: h1."])
    for detail in "true", "false":
        trees = api.get(f"/provider_trees?detail={detail}")["provider_trees"]
        assert {one["name"]: one["cordon"] for one in trees} == {"h1": "風扇", "h2": None, "disks": None}
    assert b"placement_cordoned_hosts 1.0" in api.call("GET", "/metrics", expect=200).body


def test_fleet_files_and_a_sync_leave_it_alone(api, uuids):
    fleet(api, FLEET[0] | {"inventories": {"VCPU": 16}}, *FLEET[1:])
    schema.sync(api.database)
    assert "cordon" not in str(api.get("/fleet")) and api.candidates("resources=VCPU:8") == []


def test_a_cordoned_zone_is_still_a_domain(api, uuids):
    assert "zone=a takes 0 of 1" in create(api, 2, expect=409, spread={"label": "zone"})["detail"]


def test_a_pool_cannot_be_cordoned(api, uuids):
    assert "is a pool" in cordon(api, api.provider("nfs", uuids["h2"], traits=POOL), expect=400).error["detail"]
    assert "is a pool" in cordon(api, uuids["disks"], expect=400).error["detail"]
    cordon(api, new_uuid(), expect=404)


def test_it_goes_with_its_host(api):
    host = api.provider(VCPU=1)
    cordon(api, host)
    api.call("DELETE", f"/resource_providers/{host}", expect=204)
    api.provider(uuid=host, VCPU=1)
    assert api.get("/cordons")["cordons"] == [] and api.candidates("resources=VCPU:1")


def test_a_sync_drops_what_another_service_left_behind(api, uuids):
    claim(api, ttl=600)

    def replace_both(tx):
        tx.run(tables.providers.update().where(tables.providers.c.name == "h1"), uuid=new_uuid())
        tx.run(tables.consumers.update().values(id=tables.consumers.c.id + 1))

    api.database.write(replace_both)
    schema.sync(api.database)
    rows = harness.stored_rows(api.database)
    assert not rows[tables.cordons.name] and not rows[tables.claims.name] and api.candidates("resources=VCPU:8")
