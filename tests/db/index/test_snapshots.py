"""A worker's snapshot, whatever other workers write."""

import random
import time
from concurrent.futures import ThreadPoolExecutor

import sqlalchemy as sa
from hypothesis import given, settings
from hypothesis import strategies as st

from placement.db import tables
from placement.db.index import loader, snapshots
from placement.db.store import labels
from tests import faults, harness, races

RP = "/resource_providers"


def compare_with_the_tables(tx):
    snapshot = snapshots.whole_fleet(tx)
    roots = [root for (root,) in tx.rows(sa.select(tables.trees.c.root_id))]
    assert [tree.providers for tree in snapshot.trees] == sorted(tree.providers for tree in loader.read(tx, roots))
    assert snapshot.labels == labels.by_aggregate(tx)
    return snapshot


def hosts(api, pattern, **fields):
    provider = {"name": pattern, "inventories": {"VCPU": 100}, **fields}
    api.call("POST", "/fleet", {"providers": [provider]}, expect=200)


def write_something(api, draw):
    providers = api.get(RP)["resource_providers"]
    one, other = (draw.choice(providers) for _ in range(2))
    path = f"{RP}/{one['uuid']}"
    match draw.randrange(9):
        case 0:
            api.provider(parent=draw.choice([None, one["uuid"]]), VCPU=4, CUSTOM_A=1)
        case 1 if len(providers) > 1:
            api.call("DELETE", path)
        case 2:
            api.call("PUT", path, {"name": one["name"], "parent_provider_uuid": draw.choice([None, other["uuid"]])})
        case 3:
            hosts(api, one["name"], labels={"zone": draw.choice("ab")}, traits=draw.sample(["CUSTOM_X", "CUSTOM_Y"], 1))
        case 4:
            for aggregate in api.get("/aggregates")["aggregates"][:1]:
                api.call("PUT", f"/aggregates/{aggregate['uuid']}", {"label": draw.choice([None, "row=1"])})
        case 5:
            for consumer in api.get(f"{path}/allocations")["allocations"]:
                api.call("DELETE", f"/allocations/{consumer}", expect=204)
        case 6:
            api.call("PUT", "/resource_classes/CUSTOM_A", {"name": f"CUSTOM_B{draw.randrange(999)}"}, version="1.6")
        case _:
            api.claim({one["uuid"]: {"VCPU": 1}, other["uuid"]: {"VCPU": 1}}, expect=None)


@settings(max_examples=6)
@given(st.integers(0, 2**32).map(random.Random))
def test_it_follows_every_kind_of_write_by_another_worker(api, make_api, draw):
    harness.wipe(api.database)
    other = make_api()
    hosts(other, "h[1:4]")
    for _ in range(12):
        for _ in range(draw.randint(1, 3)):
            write_something(other, draw)
        api.database.read(compare_with_the_tables)
    races.assert_sound(api.database)


def test_it_costs_what_changed(api, make_api):
    other, cache = make_api(), api.database.memory.trees
    api.database.upkeep = None  # whose statements come by the clock
    hosts(other, "h[1:300]", labels={"zone": "a"})
    first = api.database.read(snapshots.whole_fleet)
    with harness.statements() as seen:
        assert api.get("/allocation_candidates/capacity?resources=VCPU:1&by=zone")["fits"] == 30_000
        assert api.get("/allocation_candidates/explain?resources=VCPU:1")["viable_trees"] == 300
    assert len(seen) == 2
    other.claim({first.trees[7].root.uuid: {"VCPU": 1}})
    looks = cache.hits + cache.misses
    second = api.database.read(snapshots.whole_fleet)
    assert cache.hits + cache.misses - looks == 1
    assert [at for at, tree in enumerate(second.trees) if tree is not first.trees[at]] == [7]


def test_a_worker_loads_the_fleet_after_its_first_answer_and_then_reads_only_what_changed(api, make_api):
    hosts(api, "h[1:300]")
    worker = make_api()
    worker.database.upkeep = None
    [first] = worker.candidates("resources=VCPU:100&limit=1")
    with harness.statements() as idle:
        assert len(worker.candidates("resources=VCPU:100")) == 300
    api.claim(first)
    with harness.statements() as busy:
        found = worker.candidates("resources=VCPU:100")
    assert len(found) == 299 and first not in found
    assert (len(idle), len(busy)) == (1, 2)


def test_an_older_transaction_does_not_see_what_a_newer_one_left_in_memory(api):
    host = api.provider(VCPU=4)

    def overtaken(tx):
        tx.rows(tables.trees.select())
        with ThreadPoolExecutor(1) as pool:
            pool.submit(lambda: (api.claim({host: {"VCPU": 1}}), api.database.read(snapshots.whole_fleet))).result()
        return compare_with_the_tables(tx)

    for used in range(2):
        assert api.database.read(overtaken).trees[0].root.stocks["VCPU"].used == used


def it_is_never_stale_amid_racing_claims(servers, database):
    roots = [servers[0].provider(VCPU=100_000) for _ in range(3)]
    with faults.claims_under_way(servers, roots) as outcomes:
        for _ in range(5000):
            database.read(compare_with_the_tables)
            if len(outcomes) > 60:
                break
            time.sleep(0.01)
    database.read(compare_with_the_tables)
    races.assert_sound(database)


def test_it_is_never_stale_amid_racing_claims(api, server):
    it_is_never_stale_amid_racing_claims([server], api.database)
