import time

import pytest

from placement.db import tables
from placement.services import history as service
from tests.claims import claim, fleet, hosts
from tests.groups import POOL
from tests.harness import new_uuid
from tests.history import Follower, events, kinds
from tests.leases import release_ended, run_out

READER = {"headers": {"X-Auth-Token": "ann:project", "X-Roles": "reader"}}


@pytest.fixture
def uuids(api):
    cell = hosts("{parent}-cell", VCPU=8)
    return fleet(api, hosts("h[1:2]", {"zone": "a"}, children=[cell]), hosts("pool", {"zone": "a"}, POOL, DISK_GB=99))


def now(api):
    return f"after={api.get('/events?latest=true&limit=1')['next']}"


def age(api, seconds):
    api.database.write(lambda tx: tx.run(tables.events.update().values(time=tables.events.c.time - 1000 * seconds)))


def count(api, table):
    return len(api.database.read(lambda tx: tx.rows(table.select())))


def test_a_move_is_in_the_history_of_both_hosts_and_the_pool(api, uuids):
    start, consumer, disk = now(api), new_uuid(), {uuids["pool"]: {"DISK_GB": 5}}
    api.claim({uuids["h1-cell"]: {"VCPU": 2}} | disk, consumer)
    api.claim({uuids["h2-cell"]: {"VCPU": 2}} | disk, consumer, consumer_generation=1)
    api.call("DELETE", f"/allocations/{consumer}", expect=204)
    api.claim({uuids["h1-cell"]: {"VCPU": 99}}, expect=409)
    made, moved, ended = events(api, start)
    assert moved["text"] == (
        f"The INSTANCE {consumer} now holds VCPU:2 on h2-cell, DISK_GB:5 on pool, "
        "in place of VCPU:2 on h1-cell, DISK_GB:5 on pool."
    )
    assert events(api, f"{start}&in_tree={uuids['h1']}") == [made, moved]
    assert events(api, f"{start}&in_tree={uuids['h2-cell'].upper()}") == [moved, ended]
    assert events(api, f"{start}&in_tree={uuids['pool']}") == events(api, f"consumer_uuid={consumer}")
    assert events(api, f"consumer_uuid={consumer}&in_tree={uuids['h2']}") == [moved, ended]
    assert events(api, f"after={made['cursor']}") == events(api, "latest=true&limit=2") == [moved, ended]
    assert events(api, "kind=consumer,!consumer.updated") == [made, ended]


def test_a_providers_change_names_what_differs_and_outlives_it(api, uuids):
    start, wanted = now(api), {"name": "h1", "labels": {"zone": "b"}, "traits": ["HW_CPU_X86_AVX"]}
    fleet(api, wanted, {"name": "h1-cell", "inventories": {"VCPU": {"total": 8, "allocation_ratio": 4}}})
    fleet(api, {"name": "h1", "state": "absent", "children": [{"name": "h1-cell"}]})
    found = events(api, f"{start}&in_tree={uuids['h1']}")
    assert [event["text"] for event in found] == [
        "h1 gained the trait HW_CPU_X86_AVX; gained the label zone=b; lost the label zone=a.",
        "h1-cell changed its VCPU allocation_ratio from 1.0 to 4.0.",
        "h1 was deleted.",
        "h1-cell was deleted.",
    ]
    assert found[1]["before"].keys() == {"inventories"} and found[2]["before"]["labels"] == {"zone": "b"}


def test_a_lease_that_runs_out_is_not_the_doing_of_whoever_noticed(api, make_api, uuids):
    claim(api, ttl=600)
    run_out(api)
    release_ended(api)
    event = events(make_api())[-1]
    assert (event["kind"], event["user_id"], event["request_id"]) == ("consumer.expired", None, None)


@pytest.mark.parametrize("limit", [1, 7, 100, 1000])
def test_pages_divide_a_large_write_anywhere(api, limit):
    api.call("POST", "/fleet", {"providers": [hosts(f"h[1:{12 if limit == 1 else 1250}]", VCPU=1)]}, expect=200)
    cursors = [int(event["cursor"]) for event in Follower().catch_up(api, limit)]
    assert cursors == sorted(set(cursors)) and len(cursors) == (12 if limit == 1 else 1250)


def test_a_page_that_passes_over_many_events_says_that_there_is_more(api, uuids, monkeypatch):
    claim(api)
    monkeypatch.setattr(service, "MAX_EXAMINED", 4)
    first = api.get("/events?kind=consumer")
    assert (first["events"], first["more"]) == ([], True)
    assert kinds(api, f"kind=consumer&after={first['next']}") == ["consumer.created"]


def test_a_page_of_the_latest_that_ends_early_says_where_to_go_on(api, uuids, monkeypatch):
    for _ in range(3):
        claim(api)
    expected = events(api, "kind=provider")
    monkeypatch.setattr(service, "MAX_EXAMINED", 2)
    page = api.get("/events?kind=provider&latest=true")
    found = page["events"]
    assert found == []
    while "earlier" in page:
        page = api.get(f"/events?kind=provider&latest=true&before={page['earlier']}")
        found = page["events"] + found
    assert found == expected
    assert "earlier" not in api.get("/events?latest=true&limit=2")
    assert "latest" in api.call("GET", "/events?before=1", expect=400).error["detail"]


def test_since(api, uuids):
    age(api, 7200)
    claim(api)
    hour_ago = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(time.time() - 3600))
    assert kinds(api, f"since={hour_ago}Z") == ["consumer.created"]
    assert kinds(api, f"since={hour_ago}%2B03:00") == kinds(api, "since=0001-01-01") == kinds(api)


def test_a_reader_sees_only_its_own_projects_events(api, uuids):
    own, other, held = new_uuid(), new_uuid(), {uuids["h1-cell"]: {"VCPU": 1}}
    api.claim(held, own)
    api.claim(held, other, project_id="secret")
    api.claim({uuids["h2-cell"]: {"VCPU": 1}}, own, project_id="secret", consumer_generation=1)
    assert kinds(api, **READER) == ["consumer.created", "consumer.deleted"]
    assert kinds(api, "kind=consumer.deleted", **READER) == ["consumer.deleted"]
    assert kinds(api, "kind=consumer.updated", **READER) == []
    seen = api.call("GET", "/events", **READER).body.decode()
    assert not any(text in seen for text in ("secret", other, "h2", uuids["h2"], uuids["h2-cell"]))
    assert events(api, f"consumer_uuid={other}", **READER) == events(api, f"in_tree={uuids['pool']}", **READER) == []
    assert events(api, "project_id=secret", **READER) == []
    api.call("GET", "/events", headers={"X-Auth-Token": "ann:project", "X-Roles": "none"}, expect=403)


def test_old_events_are_dropped_and_a_cursor_that_missed_some_is_gone(make_api):
    api = make_api(events={"keep_seconds": 3600})
    empty = now(api)
    fleet(api, hosts("h[1:3]", VCPU=8))
    *_, behind, last = (event["cursor"] for event in events(api, empty))
    age(api, 4000)
    claim(api)
    assert kinds(api) == kinds(api, f"after={last}") == ["consumer.created"]
    for query in empty, f"after={behind}":
        assert api.call("GET", f"/events?{query}", expect=410).error["code"] == "placement.events.cursor_expired"
    newest = now(api)
    age(api, 4000)
    assert events(api, newest) == [] and now(api) == newest
    assert count(api, tables.events) == count(api, tables.event_keys) == 0


def test_a_cursor_of_a_history_that_a_restore_undid_is_gone(api, uuids):
    claim(api)
    undone = now(api)
    api.database.write(lambda tx: tx.run(tables.events.delete().where(tables.events.c.size == 1)))
    claim(api)
    assert "restored" in api.call("GET", f"/events?{undone}", expect=410).error["detail"]


def test_writes_alone_prune_a_history_that_nobody_reads(make_api, monkeypatch):
    monkeypatch.setattr(service, "_WRITES_BETWEEN_STEPS", 3)
    api = make_api(events={"keep_seconds": 3600})
    api.call("POST", "/fleet", {"providers": [hosts("h[1:2500]", VCPU=1)]}, expect=200)
    age(api, 4000)
    for number in range(8):
        api.call("PUT", f"/traits/CUSTOM_{number}", expect=201)
    assert count(api, tables.events) == 8


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("after=soon", "a whole number"),
        ("after=" + "9" * 19, "after"),
        ("since=yesterday", "since must be a time such as"),
        ("kind=provider.cordonned", "Did you mean provider.cordoned?"),
        ("in_tree=h1", "UUID"),
        ("host=h1", "host"),
    ],
)
def test_refusals(api, query, cause):
    assert cause in api.call("GET", f"/events?{query}", expect=400).error["detail"]
