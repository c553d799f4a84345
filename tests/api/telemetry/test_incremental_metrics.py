"""A scrape costs what changed, and what it remembers never goes stale."""

import random
from collections import Counter

import pytest

from placement.db import tables
from placement.services import insight
from placement.services.monitoring import room
from placement.services.node_groups import health, members
from tests import groups, harness
from tests.claims import claim, fleet, hosts
from tests.scraping import figures, named

METRICS = {
    "label_keys": ["zone", "rack"],
    "max_hosts": 5,
    "request": ["small: resources=VCPU:2,DISK_GB:1", "near: resources=VCPU:1&member_of=zone=a"],
}
SPREAD = {"label": "zone", "max_per_host": 1}


@pytest.fixture
def api(make_api):
    return make_api(metrics=METRICS)


@pytest.fixture
def uuids(api):
    zones = [hosts(f"{zone}[0:2]", {"zone": zone, "rack": f"{zone}1"}, VCPU=16) for zone in "ab"]
    return fleet(api, *zones, hosts("pool", {"zone": "a"}, groups.POOL, DISK_GB=9))


def swap(api, one, other):
    """In one write, which leaves every stock as it was if their amounts are equal."""
    held = [api.get(f"/allocations/{consumer}") for consumer in (one, other)]
    body = {
        consumer: harness.claim_body(
            {uuid: entry["resources"] for uuid, entry in theirs["allocations"].items()},
            consumer_generation=own.get("consumer_generation"),
        )
        for consumer, own, theirs in zip((one, other), held, reversed(held), strict=True)
    }
    api.call("POST", "/allocations", body)


def calls_of(monkeypatch, module, name):
    calls, real = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *arguments: calls.append(arguments[0]) or real(*arguments))
    return calls


def test_only_what_changed_is_worked_out_again(api, uuids, monkeypatch):
    changed, _ = groups.create(api, 2, spread=SPREAD), groups.create(api, 2, spread=SPREAD)
    api.database.upkeep = None
    before = figures(api)
    summed, judged = calls_of(monkeypatch, room, "_sums_of"), calls_of(monkeypatch, members, "state_of")
    counted = calls_of(monkeypatch, insight, "capacity_of")
    with harness.statements() as statements:
        assert figures(api) == before
    assert summed == judged == counted == []
    # Whether the database is up, the counters, the classes' order, a request's label, and the last write's mark.
    assert len(statements) == 5

    member = changed["members"][0]
    groups.release(api, member)
    assert figures(api)["unhealthy_node_groups", "missing_members"] == 1
    assert {tree.root.name for tree in summed} == {member["root_provider_name"]}
    assert [group.uuid for group in judged] == [changed["uuid"]] and len(counted) == 2


def test_a_member_that_swaps_places_with_its_like_is_noticed(api, uuids):
    first, second = groups.create(api, 2, spread={"max_per_host": 1})["members"]
    api.claim({first["root_provider_uuid"]: {"VCPU": 2}}, stranger := harness.new_uuid())
    for violated in 0, 1, 0:
        assert figures(api)["unhealthy_node_groups", "violations"] == violated
        swap(api, second["consumer_uuid"], stranger)


def test_a_group_row_changed_by_hand_is_noticed_once_trust_runs_out(api, uuids, monkeypatch):
    monkeypatch.setattr(health, "_TRUSTED_SECONDS", 0)
    groups.create(api, 2, spread=SPREAD)
    assert figures(api)["unhealthy_node_groups", "violations"] == 0
    api.database.write(lambda tx: tx.run(tables.node_groups.update(), replication_factor=3))
    assert figures(api)["unhealthy_node_groups", "violations"] == 1


def test_a_fleet_beyond_the_cache_is_summed_alike(api, uuids, make_api):
    small = make_api(metrics=METRICS, placement={"tree_cache_providers": 2})
    for _ in range(2):
        claim(api)
        assert figures(small) == figures(api)


@pytest.mark.skipif(bool(harness.ADMIN_URL), reason="foreign keys would dictate the order")
@pytest.mark.parametrize("seed", range(4))
def test_a_restore_in_any_order_leaves_no_wrong_figure(api, uuids, seed):
    group, everything = groups.create(api, 4, spread=SPREAD), list(tables.metadata.tables.values())
    right = figures(api)
    saved = api.database.read(lambda tx: {table: tx.rows(table.select()) for table in everything})
    groups.release(api, group["members"][0])
    fleet(api, hosts("a0", {"zone": "c"}, VCPU=64))
    assert figures(api) != right
    random.Random(seed).shuffle(everything)
    for table in everything:
        api.database.write(lambda tx, table=table: tx.run(table.delete()))
    for table in everything:
        rows = [dict(zip(table.c.keys(), row, strict=True)) for row in saved[table]]
        api.database.write(lambda tx, table=table, rows=rows: tx.run_each(table.insert(), rows))
        api.call("GET", "/metrics")
    assert figures(api) == right


def write_at_random(api, draw):
    """Some are refused, which is as good."""
    roots = {one["name"]: one["uuid"] for one in api.get("/resource_providers")["resource_providers"]}
    name = draw.choice(sorted(roots.keys() - {"pool"}))
    group = draw.choice(sorted(api.get("/node_groups")["node_groups"], key=lambda one: one["name"]))
    member = draw.choice(group["members"] or [{"consumer_uuid": harness.new_uuid()}])
    path, zone = f"/node_groups/{group['uuid']}", draw.choice("abc")
    aggregate = draw.choice(api.get("/aggregates")["aggregates"])["uuid"]

    def edit(**fields):
        api.call("POST", "/fleet", {"providers": [{"name": name, **fields}]})

    def swap_with_a_stranger():
        api.claim({roots[name]: {"VCPU": 2}}, stranger := harness.new_uuid(), None)
        figures(api)
        swap(api, member["consumer_uuid"], stranger)

    writes = [
        lambda: claim(api, "resources=VCPU:3,DISK_GB:1", None),
        lambda: edit(inventories={"VCPU": draw.randint(1, 20)}),
        lambda: edit(traits=draw.choice([[], ["COMPUTE_STATUS_DISABLED"]])),
        lambda: edit(labels={"zone": zone}),
        lambda: edit(name=f"new{draw.randrange(3)}", labels={"rack": zone}, inventories={"PGPU": 1}),
        lambda: api.call("DELETE", f"/resource_providers/{roots[name]}"),
        lambda: api.call("PUT", f"/cordons/{roots[name]}", {"reason": "fan"}),
        lambda: api.call("DELETE", f"/cordons/{roots[name]}"),
        lambda: api.call("PUT", f"/aggregates/{aggregate}", {"label": f"zone={draw.choice('acd')}"}),
        lambda: api.call("DELETE", f"/allocations/{member['consumer_uuid']}"),
        lambda: groups.move(api, member, {roots[name]: {"VCPU": 2}}, None),
        lambda: groups.scale(api, group, draw.randint(1, 4), None),
        lambda: api.call("PATCH", path, {"spread": {"max_skew": draw.randint(1, 3)}}),
        swap_with_a_stranger,
    ]
    draw.choice(writes)()


@pytest.mark.parametrize("seed", range(4))
def test_after_any_writes_the_figures_are_a_fresh_workers(api, uuids, make_api, seed):
    draw = random.Random(seed)
    for name in "one", "other":
        groups.create(api, 3, name=name, spread=SPREAD)
    for _ in range(20):
        for _ in range(draw.randint(1, 3)):
            write_at_random(api, draw)
        fresh = make_api(metrics=METRICS)
        found = figures(api)
        assert found == figures(fresh)
        fresh.database.close()
        listed = api.get("/node_groups")["node_groups"]
        broken = Counter({(one["name"], one["uuid"]): len(one["violations"]) for one in listed})
        assert Counter(named(found, "node_group_violations")) == broken
