from datetime import timedelta

import pytest

from placement.db import tables
from tests.claims import OWNER, claim, fleet, hosts, part
from tests.groups import POOL
from tests.harness import new_uuid


@pytest.fixture
def uuids(api):
    cells = [hosts("{parent}-cell[0:1]", VCPU=64)]
    racks = [hosts(f"h{rack}", {"zone": "a", "rack": f"r{rack}"}, children=cells) for rack in (1, 2)]
    return fleet(api, *racks, hosts("pool", {"zone": "a", "rack": "r1"}, POOL, DISK_GB=99))


def put(api, allocations, **fields):
    api.claim(allocations, consumer := new_uuid(), **fields)
    return consumer


def make_older(api, consumer, seconds):
    statement = tables.consumers.update().where(tables.consumers.c.uuid == consumer)
    api.database.write(lambda tx: tx.run(statement, created_at=tables.now() - timedelta(seconds=seconds)))


def listed(api, query="", **options):
    return {one["uuid"] for one in api.get(f"/consumers?{query}", **options)["consumers"]}


def test_filters(api, uuids):
    first = put(api, {uuids["h1-cell0"]: {"VCPU": 1}, uuids["h1-cell1"]: {"VCPU": 2}})
    second = put(api, {uuids["h2-cell1"]: {"VCPU": 1}, uuids["pool"]: {"DISK_GB": 5}}, project_id="other")
    volume = put(api, {uuids["pool"]: {"DISK_GB": 5}}, consumer_type="unknown")
    make_older(api, first, 7200)
    wanted = {
        "": {first, second, volume},
        f"in_tree={uuids['h1']}": {first},
        f"in_tree={uuids['h2-cell0']}": {second},
        f"in_tree={uuids['pool']}": {second, volume},
        f"in_tree={new_uuid()}": set(),
        "label=rack=r1": {first},
        "label=zone=a": {first, second},
        "label=zone=a,rack=r2": {second},
        "project_id=other": {second},
        "consumer_type=INSTANCE&project_id=project": {first},
        "consumer_type=unknown": {volume},
        "older_than=3600": {first},
        "older_than=9999999999": set(),
        f"uuid={second.upper()}": {second},
    }
    assert {query: listed(api, query) for query in wanted} == wanted
    by_uuid = {one["uuid"]: one for one in api.get("/consumers")["consumers"]}
    assert [by_uuid[one]["hosts"] for one in (first, second, volume)] == [[uuids["h1"]], [uuids["h2"]], []]
    assert sorted(by_uuid[second]["provider_names"].values()) == ["h2", "h2-cell1", "pool"]
    assert by_uuid[first]["allocations"][uuids["h1-cell1"]] == {"resources": {"VCPU": 2}}


def test_leases_and_groups_show(api, uuids):
    leased = claim(api, ttl=600)
    group = api.call("POST", "/node_groups", OWNER | part("g", 1, "resources=VCPU:1"), expect=201).json
    found = {(one["expires_at"], one["node_group_uuid"]) for one in api.get("/consumers")["consumers"]}
    assert found == {(leased["expires_at"], None), (None, group["uuid"])}


def test_a_marker_outlives_its_consumer(api, uuids):
    made = sorted(put(api, {uuids["h1-cell0"]: {"VCPU": 1}}) for _ in range(4))
    marker = api.get("/consumers?limit=2")["next_marker"]
    api.call("DELETE", f"/allocations/{marker}", expect=204)
    rest = api.get(f"/consumers?limit=2&marker={marker}")
    assert ([one["uuid"] for one in rest["consumers"]], rest["next_marker"]) == (made[2:], None)


def test_a_reader_sees_only_its_own_project(api, uuids):
    own, *others = (put(api, {uuids["h1-cell0"]: {"VCPU": 1}}, project_id=one) for one in ("project", "x", "x", "x"))
    reader = {"headers": {"X-Auth-Token": "ann:project", "X-Roles": "reader"}}
    assert listed(api, "limit=1", **reader) == {own}
    assert listed(api, f"in_tree={uuids['h1']}", **reader) == set()
    assert listed(api, f"uuid={others[0]}", **reader) == set()
    assert api.get("/consumers?project_id=x&limit=1", **reader) == {"consumers": [], "next_marker": None}


@pytest.mark.parametrize(
    ("query", "cause"),
    [("label=rack=r3", "The values of rack are r1, r2."), ("older_than=1h", "a whole number"), ("host=h1", "host")],
)
def test_refusals(api, uuids, query, cause):
    assert cause in api.call("GET", f"/consumers?{query}", expect=400).error["detail"]
