"""What OpenStack Placement or a restore did to the shared tables is noticed, and our rows stay with their records."""

import contextlib
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import sqlalchemy as sa

from placement.db import tables
from placement.db.core.transaction import Transaction
from placement.db.index import derived
from placement.services import accounting, catching_up, checking, schema
from tests import harness, races
from tests.harness import new_uuid

RP = "/resource_providers"
OURS = [table for name, table in tables.metadata.tables.items() if name.startswith("engine_")]
OWNER = {"project_id": "project", "user_id": "user"}
A, B, C, CHILD, ZONE, CONSUMER = sorted(new_uuid() for _ in range(6))
MENDERS = pytest.mark.parametrize("mend", [schema.get_ready, schema.sync])


@contextlib.contextmanager
def unnoticed(api):
    """Undoes what the block does to our tables, so that its writes are as OpenStack Placement's."""
    saved = api.database.read(lambda tx: {table: tx.rows(table.select()) for table in OURS})
    yield

    def put_back(tx):
        for table, rows in saved.items():
            tx.run(table.delete())
            tx.run_each(table.insert(), [dict(zip(table.c.keys(), row, strict=True)) for row in rows])

    api.database.write(put_back)


def sql(api, *statements):
    for statement in statements:
        api.database.write(Transaction.run, sa.text(statement))


def found(api):
    kinds = [*checking.shared_damage(), checking.DRIFT]
    return {finding.kind for finding in checking.check(api.database, kinds) if finding.cases}


def put(api, provider, part, value):
    body = {part: value, "resource_provider_generation": api.get(f"{RP}/{provider}")["generation"]}
    api.call("PUT", f"{RP}/{provider}/{part}", body, expect=200)


def answers(api):
    queries = ["resources=VCPU:1", "resources=VCPU:3", f"resources=VCPU:1&member_of={ZONE}", "resources=DISK_GB:1"]
    return [
        api.get("/allocation_candidates/capacity?resources=VCPU:1")["fits"],
        *(api.get(f"/allocation_candidates?{query}")["provider_summaries"] for query in queries),
        *(sorted(map(sorted, api.candidates(query))) for query in queries),
        api.get("/fleet"),
    ]


WRITES = {
    "claim": lambda api: api.claim({B: {"VCPU": 2}}),
    "release": lambda api: api.call("DELETE", f"/allocations/{CONSUMER}", expect=204),
    "move": lambda api: api.claim({B: {"VCPU": 2}}, CONSUMER, consumer_generation=1),
    "ratio": lambda api: put(api, B, "inventories", {"VCPU": {"total": 4, "allocation_ratio": 0.5}}),
    "max_unit": lambda api: put(api, B, "inventories", {"VCPU": {"total": 4, "max_unit": 2}}),
    "new inventory": lambda api: put(api, B, "inventories", {"VCPU": {"total": 4}, "DISK_GB": {"total": 1}}),
    "no inventory": lambda api: put(api, B, "inventories", {}),
    "trait": lambda api: put(api, B, "traits", ["HW_CPU_X86_AVX2"]),
    "aggregate": lambda api: api.call("PUT", f"{RP}/{B}/aggregates", [ZONE], version="1.1", expect=200),
    "name": lambda api: api.call("PUT", f"{RP}/{B}", {"name": "renamed"}, expect=200),
    "class name": lambda api: api.call(
        "PUT", "/resource_classes/CUSTOM_A", {"name": "CUSTOM_B"}, version="1.6", expect=200
    ),
    "other parent": lambda api: api.call(*races.reparent(CHILD, B), expect=200),
    "no parent": lambda api: api.call(*races.reparent(CHILD, None), expect=200),
    "root gets a parent": lambda api: api.call(*races.reparent(B, A), expect=200),
    "new host": lambda api: api.provider(VCPU=4),
    "new child": lambda api: api.provider(parent=B, DISK_GB=4),
    "deleted host": lambda api: api.call("DELETE", f"{RP}/{B}", expect=204),
    "deleted child": lambda api: api.call("DELETE", f"{RP}/{CHILD}", expect=204),
    "replaced host": lambda api: (api.call("DELETE", f"{RP}/{B}", expect=204), api.provider(VCPU=4)),
}


@pytest.mark.parametrize("write", WRITES)
def test_a_starting_worker_takes_in_every_kind_of_write(api, make_api, write):
    api.provider("a", uuid=A, aggregates=[ZONE], VCPU=4)
    api.provider("child", uuid=CHILD, parent=A, DISK_GB=4, CUSTOM_A=1)
    api.provider("b", uuid=B, VCPU=4)
    api.claim({A: {"VCPU": 2}}, CONSUMER)
    before, other = answers(api), make_api()
    with unnoticed(other):
        WRITES[write](other)
        right = answers(other)
    assert right != before
    assert found(api) == {checking.DRIFT}
    schema.get_ready(api.database)
    assert answers(make_api()) == answers(api) == right
    races.assert_sound(api.database)


@MENDERS
def test_the_gap_in_the_history_is_marked_once(api, mend):
    api.provider(uuid=A, VCPU=4)
    cursor = api.get("/events")["next"]
    mend(api.database)
    assert api.get(f"/events?after={cursor}")["events"] == []
    for total in 5, 6:
        sql(api, f"UPDATE inventories SET total = {total}")
        mend(api.database)
    api.claim({A: {"VCPU": 1}})
    gap, claim = api.get(f"/events?after={cursor}")["events"]
    assert (gap["kind"], claim["kind"]) == ("history.interrupted", "consumer.created")
    assert "has a gap" in gap["text"]


def test_a_first_switch_marks_no_gap(api):
    with unnoticed(api):
        api.provider(VCPU=4)
    schema.sync(api.database)
    assert api.get("/events")["events"] == []


def test_a_starting_worker_respells_uuids(api):
    api.provider(uuid=A, aggregates=[ZONE], VCPU=4)
    api.claim({A: {"VCPU": 1}}, CONSUMER)
    sql(api, *(f"UPDATE {table} SET uuid = upper(uuid)" for table in ("placement_aggregates", "consumers")))
    sql(api, "UPDATE allocations SET consumer_id = upper(consumer_id)")
    schema.get_ready(api.database)
    assert api.candidates(f"resources=VCPU:1&member_of={ZONE}") == [{A: {"VCPU": 1}}]
    assert found(api) == set()


def test_a_server_answers_nothing_before_it_has_mended(api, database_url, tmp_path):
    api.provider(uuid=A, VCPU=4)
    with unnoticed(api):
        api.claim({A: {"VCPU": 4}})
        api.provider(uuid=B, VCPU=4)
    with harness.running_server(database_url, tmp_path, workers=2) as server:
        assert server.candidates("resources=VCPU:1") == [{B: {"VCPU": 1}}]


def test_a_start_on_a_sound_database_changes_no_tree(api):
    api.provider(uuid=A, VCPU={"total": 10, "allocation_ratio": 0.7})
    api.claim({A: {"VCPU": 1}})
    accounting.reconcile(api.database)  # The first start of all begins the ledger.
    before = harness.stored_rows(api.database)
    schema.get_ready(api.database)
    after = harness.stored_rows(api.database)
    assert [name for name in before if before[name] != after[name]] == ["engine_locks"]


@pytest.fixture
def full_hosts(api, monkeypatch):
    """Eight hosts, each in a part of its own, whose stocks say that they have room."""
    monkeypatch.setattr(catching_up, "_NEIGHBOURS", 1)
    api.call("POST", "/fleet", {"providers": [{"name": "h[1:8]", "inventories": {"VCPU": 1}}]}, expect=200)
    sql(api, "UPDATE inventories SET reserved = 1")


def test_a_worker_skips_only_what_another_has_finished_since_it_began(api, full_hosts, monkeypatch):
    compared, drifted = [], derived.drifted

    def overtaken(tx, root_ids):
        compared.extend(root_ids)
        if len(compared) == 1:
            with ThreadPoolExecutor(1) as pool:
                pool.submit(schema.get_ready, api.database).result()
        return drifted(tx, root_ids)

    monkeypatch.setattr(derived, "drifted", overtaken)
    schema.get_ready(api.database)
    assert len(compared) == 1 + 8
    sql(api, "UPDATE inventories SET reserved = 0")
    schema.get_ready(api.database)
    assert len(api.candidates("resources=VCPU:1")) == 8


def test_each_of_several_starting_workers_is_right_when_it_is_ready(make_api, full_hosts):
    def start(worker):
        schema.get_ready(worker.database)
        return worker.candidates("resources=VCPU:1")

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(start, [make_api() for _ in range(4)])) == [[]] * 4


def label(api, aggregate, text):
    api.call("PUT", f"/aggregates/{aggregate}", {"label": text}, expect=200)


def labels_of(api):
    return {one["uuid"]: one["label"] for one in api.get("/aggregates")["aggregates"]}


def cordon(api, host):
    api.call("PUT", f"/cordons/{host}", {"reason": "repair"}, expect=200)


@MENDERS
def test_after_a_restore_of_only_the_shared_tables_new_records_inherit_nothing(api, mend):
    api.provider(uuid=A, aggregates=[ZONE], VCPU=4)
    label(api, ZONE, "zone=a")
    api.call("POST", "/claims", {"request": "resources=VCPU:1", "ttl": 600, **OWNER}, expect=201)
    group = {"name": "g", "node_count": 1, "request": "resources=VCPU:1", **OWNER}
    group = api.call("POST", "/node_groups", group, expect=201).json["uuid"]
    cordon(api, A)
    sql(api, "UPDATE resource_providers SET root_provider_id = NULL")
    emptied = "allocations consumers inventories resource_provider_aggregates placement_aggregates resource_providers"
    sql(api, *(f"DELETE FROM {table}" for table in emptied.split()))
    assert found(api) == {checking.STRAY_LABELS, checking.STRAY_CORDONS, checking.STRAY_CLAIMS, checking.DRIFT}

    mend(api.database)
    left = harness.stored_rows(api.database)
    assert [name for name in ("labels", "cordons", "claims", "trees", "stocks") if left[f"engine_{name}"]] == []
    api.provider(uuid=B, aggregates=[other := new_uuid()], VCPU=4)
    api.claim({B: {"VCPU": 1}}, CONSUMER)
    assert labels_of(api) == {other: None}
    assert api.candidates("resources=VCPU:1") == [{B: {"VCPU": 1}}]
    assert api.call("DELETE", f"/node_groups/{group}").status == 204
    assert list(api.get(f"/allocations/{CONSUMER}")["allocations"]) == [B]
    races.assert_sound(api.database)


def test_a_running_worker_gives_no_stray_label_or_cordon_to_the_record_that_has_its_id(api, make_api):
    api.provider(uuid=A, aggregates=[ZONE], VCPU=4)
    label(api, ZONE, "zone=a")
    cordon(api, A)
    sql(api, f"UPDATE placement_aggregates SET uuid = '{C}'", f"UPDATE resource_providers SET uuid = '{B}'")
    assert labels_of(api) == {C: None}
    assert api.get("/cordons")["cordons"] == []
    assert make_api().candidates("resources=VCPU:1") == [{B: {"VCPU": 1}}]
    api.provider(aggregates=[other := new_uuid()])
    label(api, other, "zone=a")
    cordon(api, B)
    assert labels_of(api) == {other: "zone=a", C: None}
    assert api.candidates("resources=VCPU:1") == []
    races.assert_sound(api.database)


def swap_uuids(api, table, first, second):
    steps = (first, C), (second, first), (C, second)
    sql(api, *(f"UPDATE {table} SET uuid = '{new}' WHERE uuid = '{old}'" for old, new in steps))


@MENDERS
def test_labels_and_cordons_follow_their_uuids_to_other_ids(api, mend):
    zones = {ZONE: "zone=a", new_uuid(): "zone=b"}
    for host, (zone, text) in zip((A, B), zones.items(), strict=True):
        api.provider(uuid=host, aggregates=[zone], VCPU=4)
        label(api, zone, text)
    cordon(api, A)
    cordons = api.get("/cordons")["cordons"]
    swap_uuids(api, "placement_aggregates", *zones)
    swap_uuids(api, "resource_providers", A, B)
    sql(api, "UPDATE placement_aggregates SET uuid = upper(uuid)")
    mend(api.database)
    assert labels_of(api) == zones
    assert api.get("/cordons")["cordons"] == [cordons[0] | {"root_provider_name": B, "provider_name": B}]
    assert api.candidates("resources=VCPU:1") == [{B: {"VCPU": 1}}]
    races.assert_sound(api.database)


@MENDERS
@pytest.mark.parametrize("change", ["id", "created_at"])
def test_a_consumer_that_was_made_anew_inherits_no_lease(api, mend, change):
    api.provider(uuid=A, VCPU=4)
    for consumer in CONSUMER, C:
        body = {"request": "resources=VCPU:1", "ttl": 600, "consumer_uuid": consumer, **OWNER}
        api.call("POST", "/claims", body, expect=201)
    values = {"id": tables.consumers.c.id + 1000, "created_at": tables.now() + timedelta(seconds=5)}
    made_anew = tables.consumers.update().where(tables.consumers.c.uuid == CONSUMER).values({change: values[change]})
    api.database.write(Transaction.run, made_anew)
    assert found(api) == {checking.STRAY_CLAIMS}
    mend(api.database)
    assert api.database.read(Transaction.rows, sa.select(tables.claims.c.consumer_uuid)) == [(C,)]
    assert list(api.get(f"/allocations/{CONSUMER}")["allocations"]) == [A]


def test_a_label_that_was_stored_without_a_uuid_is_kept(api):
    api.provider(aggregates=[ZONE])
    label(api, ZONE, "zone=a")
    sql(api, "UPDATE engine_labels SET aggregate_uuid = NULL")
    schema.get_ready(api.database)
    assert labels_of(api) == {ZONE: "zone=a"}


def test_a_provider_that_was_put_in_two_zones_is_reported(api):
    for host, zone, text in (A, ZONE, "zone=a"), (B, C, "zone=b"):
        api.provider(uuid=host, aggregates=[zone])
        label(api, zone, text)
    one_host = "(SELECT min(id) FROM resource_providers)"
    sql(api, f"UPDATE resource_provider_aggregates SET resource_provider_id = {one_host}")
    assert [(one.kind, one.cases) for one in schema.sync(api.database)] == [
        (checking.TWO_VALUES, [f"provider {A}, key zone"])
    ]


def test_the_upgrade_keeps_labels_and_claims_and_drops_a_label_without_an_aggregate(empty_url):
    api = harness.local_api(empty_url)
    with contextlib.closing(api.database), contextlib.closing(harness.open_database(empty_url)) as manager:
        schema.sync(manager)
        api.provider(uuid=A, aggregates=[ZONE], VCPU=4)
        label(api, ZONE, "zone=a")
        body = {"request": "resources=VCPU:1", "consumer_uuid": CONSUMER, **OWNER}
        api.call("POST", "/claims", body, expect=201)
        for statement in (
            "ALTER TABLE engine_labels DROP COLUMN aggregate_uuid",
            "ALTER TABLE engine_claims DROP COLUMN created_at",
            "INSERT INTO engine_labels VALUES (2, 'zone', 'stale')",
            "UPDATE engine_alembic_version SET version_num = '0009'",
        ):
            manager.write(Transaction.run, sa.text(statement))
        assert schema.sync(manager) == []
        api.provider(aggregates=[C])
        assert labels_of(api) == {ZONE: "zone=a", C: None}
        api.get(f"/claims/{CONSUMER}")
