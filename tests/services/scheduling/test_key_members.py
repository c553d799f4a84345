"""A worker's count of a key's members costs what has changed, and is never stale."""

import random
from collections import Counter

import pytest

from placement.db import tables
from placement.db.index import snapshots
from placement.db.store import consumer_details
from placement.engine.budget import DEFAULT_BUDGET
from placement.services import catching_up
from placement.services.constraints import RuleReader
from placement.services.context import Context
from tests.claims import OWNER, claim, fleet, host_of, hosts, preview
from tests.groups import POOL, move, release
from tests.harness import claim_body, new_uuid
from tests.services.scheduling.test_leases import backup_of, restore
from tests.work import work_of

ONE = "resources=VCPU:1"
APART = {"apart": {"key": "k"}}
KEYED = {
    "apart": APART,
    "soft": {"apart": {"key": "k", "soft": True}},
    "by label": {"apart": {"key": "k", "label": "zone", "most": 1000}},
    "together": {"together": {"key": "k", "label": "zone"}},
    "both": {**APART, "together": {"key": "k", "label": "zone"}},
}


def new_context():
    return Context(max_groups=16, budget=DEFAULT_BUDGET)


def add_members(api, roots, stated):
    uuids = {new_uuid(): root for root in roots}
    body = {uuid: claim_body({root: {"VCPU": 1}}, **OWNER) for uuid, root in uuids.items()}
    api.call("POST", "/allocations", body, expect=204)
    for uuid in uuids:
        api.call("PUT", f"/consumers/{uuid}/constraints", stated, expect=200)


@pytest.mark.parametrize("stated", KEYED.values(), ids=KEYED)
def test_a_claim_costs_no_more_beside_many_members_of_its_key(api, stated):
    """`pack` likes the members' hosts best, and each claim changes the pool that they all could use."""
    pool = hosts("pool", {"zone": "a"}, POOL, DISK_GB=1000)
    uuids = fleet(api, hosts("h[1:140]", {"zone": "a"}, VCPU=64), pool)
    roots, costs = [uuids[f"h{number}"] for number in range(140, 0, -1)], []
    for some in roots[:5], roots[5:125]:
        add_members(api, some, stated)
        costs.append(work_of(lambda: claim(api, f"{ONE},DISK_GB:1", strategy="pack", **stated)))
    few, many = costs
    assert many["statements"] == few["statements"]
    assert many["rows"] <= few["rows"] + 30 and many["calls"] <= few["calls"] + 300


def test_together_on_one_host_looks_at_no_other_host(api):
    uuids = fleet(api, hosts("h[1:200]", VCPU=64))
    costs = []
    for key, name in ("first", "h1"), ("last", "h200"):
        add_members(api, [uuids[name]], stated := {"together": {"key": key}})
        costs.append(work_of(lambda stated=stated: claim(api, ONE, strategy="spread", **stated)))
    plain = work_of(lambda: claim(api, ONE, strategy="spread"))
    assert max(one["calls"] for one in costs) < 1.7 * plain["calls"]


def test_a_member_and_another_consumer_trade_places_without_any_change_of_usage(api):
    uuids = fleet(api, hosts("h[1:2]", VCPU=4))
    member, other = (
        claim(api, ONE, **APART)["consumer_uuid"],
        claim(api, f"{ONE}&in_tree={uuids['h2']}")["consumer_uuid"],
    )
    assert preview(api, ONE, **APART)["root_provider_name"] == "h2"
    places = {member: uuids["h2"], other: uuids["h1"]}
    body = {one: claim_body({on: {"VCPU": 1}}, consumer_generation=1, **OWNER) for one, on in places.items()}
    api.call("POST", "/allocations", body, expect=204)
    assert host_of(api, ONE, **APART) == "h1"


@pytest.mark.parametrize("whole", [True, False], ids=["with our tables", "without them, and a sync"])
def test_a_restore_is_noticed_although_every_tree_and_counter_looks_the_same(api, make_api, whole):
    uuids = fleet(api, hosts("h[1:2]", VCPU=4))
    member, other = claim(api, ONE, **APART), claim(api, f"{ONE}&in_tree={uuids['h2']}")
    ours = [table for name, table in tables.metadata.tables.items() if name.startswith("engine_") and whole]
    backup = backup_of(api, [tables.allocations, *ours])
    move(api, member, {uuids["h2"]: {"VCPU": 1}})
    move(api, other, {uuids["h1"]: {"VCPU": 1}})
    assert preview(api, ONE, **APART)["root_provider_name"] == "h1"
    counters = backup_of(api, [tables.shards, tables.trees])
    restore(api, backup | counters)
    if not whole:
        catching_up.catch_up(make_api().database)
    assert host_of(api, ONE, **APART) == "h2"


def test_a_members_host_is_deleted_before_the_worker_looks_again(api):
    uuids, together = fleet(api, hosts("h[1:2]", VCPU=4)), {"together": {"key": "k"}}
    member = claim(api, ONE, **together)
    assert preview(api, ONE, **together)["root_provider_name"] == "h1"
    move(api, member, {uuids["h2"]: {"VCPU": 1}})
    api.call("DELETE", f"/resource_providers/{uuids['h1']}", expect=204)
    assert host_of(api, ONE, **together) == "h2"


def test_an_older_transaction_builds_on_an_older_count(api, monkeypatch):
    fleet(api, hosts("h[1:5]", VCPU=4))
    claim(api, ONE, **APART)
    context = new_context()

    def count(tx):
        return RuleReader(context, snapshots.whole_fleet(tx)).for_new(tx, "p", APART)[0].counts.total()

    def overtaken(tx):
        assert count(tx) == 1
        monkeypatch.setattr("placement.db.store.key_members.anywhere", None)
        claim(api, ONE, **APART)
        assert api.database.read(count) == 2
        return count(tx)

    assert api.database.read(overtaken) == 1


def counts_in(constraints):
    return {(one.field, str(one.stated)): +one.counts for one in constraints if hasattr(one, "stated")}


@pytest.mark.parametrize("seed", range(4))
def test_after_any_writes_the_count_is_that_of_reading_every_member(api, make_api, seed):
    draw, workers = random.Random(seed), [api, make_api()]
    pool = hosts("pool", {"zone": "a"}, POOL, DISK_GB=1000)
    uuids = fleet(api, hosts("h[1:4]", {"zone": "a"}, VCPU=99), hosts("h[5:8]", {"zone": "b"}, VCPU=99), pool)
    ways = [KEYED["soft"], KEYED["by label"], {**KEYED["soft"], "together": {"key": "k", "label": "zone"}}]
    made, backups, contexts = [claim(api, ONE, **ways[0])], [], {id(one): new_context() for one in workers}

    restored = set()

    def somewhere():
        own = {uuids[f"h{number}"]: {"VCPU": 1} for number in draw.sample(range(1, 9), draw.choice([0, 1, 1, 2]))}
        return own | ({uuids["pool"]: {"DISK_GB": 1}} if not own or draw.random() < 0.3 else {})

    def restore_one(worker):
        backup, made[:] = draw.choice(backups)
        restore(worker, backup)
        restored.update(contexts)

    def relabel(worker):
        entry = hosts(f"h{draw.randint(1, 8)}", {"zone": draw.choice("abc")}, VCPU=99)
        worker.call("POST", "/fleet", {"providers": [entry]}, expect=200)

    def constrain(worker):
        path = f"/consumers/{draw.choice(made)['consumer_uuid']}/constraints"
        worker.call("PUT", path, draw.choice([{}, *ways]), expect=200)

    def compare(tx, context):
        snapshot = None if tx.backend.writes else snapshots.whole_fleet(tx)
        kept = counts_in(RuleReader(context, snapshot).for_new(tx, "p", ways[2]))
        rules = RuleReader(context).read(tx, consumer_details.of(tx, [one["consumer_uuid"] for one in made]))
        read = counts_in(one for each in rules.values() for one in each.constraints)
        assert {way: kept.get(way) for way in read} == read
        for field in {"apart", "together"} - {field for field, _ in read}:
            assert [counts for way, counts in kept.items() if way[0] == field] == [Counter()]
        assert len(kept) <= len(read) + 2

    writes = [
        lambda worker: made.append(claim(worker, draw.choice([ONE, "resources=DISK_GB:1"]), **draw.choice(ways[:2]))),
        lambda worker: made.append(claim(worker, ONE)),
        lambda worker: move(worker, draw.choice(made), somewhere()),
        lambda worker: len(made) > 1 and release(worker, made.pop(draw.randrange(len(made)))),
        lambda worker: backups.append((backup_of(worker, tables.metadata.tables.values()), list(made))),
        constrain,
        relabel,
    ]
    writes += writes[:3]
    for _ in range(50):
        can_restore = backups and api.database.writer.name == "sqlite"  # Foreign keys would dictate the order.
        (restore_one if can_restore and draw.random() < 0.05 else draw.choice(writes))(draw.choice(workers))
        worker = draw.choice(workers)
        # Under lock, a worker relies on its decision to have noticed a restore.
        for at, run in enumerate([worker.database.read, worker.database.write]):
            if draw.random() < 0.6 or (not at and id(worker) in restored):
                run(compare, contexts[id(worker)])
        restored.discard(id(worker))
