"""placement-manage and placement-status, on databases damaged as OpenStack Placement's races damage them."""

import json

import pytest
import sqlalchemy as sa

from placement.cli import manage, status
from placement.db import tables
from tests import harness, races
from tests.harness import new_uuid

RP = "/resource_providers"


@pytest.fixture
def run(database_url, tmp_path, capsys):
    def command(words, expect=0, main=manage.main):
        code = main(["--config-file", str(harness.write_config(tmp_path, database_url)), *words.split()])
        output = "".join(capsys.readouterr())
        assert code == expect, output
        return output

    return command


@pytest.fixture
def sql(api):
    def execute(statement, **values):
        api.database.write(lambda tx: tx.run(sa.text(statement), **values))

    return execute


@pytest.fixture
def tree(api):
    """A root, its child, and a consumer on the child."""
    root, consumer = api.provider("root", VCPU=4), new_uuid()
    child = api.provider("child", parent=root, DISK_GB=10)
    api.claim({child: {"DISK_GB": 3}}, consumer)
    return root, child, consumer


MENDABLE = {
    "UPDATE engine_stocks SET used = 9, room = 0": "drifted",
    "DELETE FROM engine_stocks": "drifted",
    "DELETE FROM engine_trees": "drifted",
    "INSERT INTO engine_trees (root_id, version, structure_version) VALUES (999999, 1, 1)": "deleted tree",
    "UPDATE resource_providers SET root_provider_id = NULL": "without a root",
    "UPDATE resource_providers SET root_provider_id = id": "wrong root",
    "UPDATE resource_providers SET name = 'other' WHERE name = 'child'": "drifted",
    "UPDATE engine_trees SET version = 7": "drifted",
    "INSERT INTO engine_labels (aggregate_id, aggregate_uuid, label_key, label_value) "
    "VALUES (999999, 'gone', 'zone', 'a')": "zone=a of aggregate gone",
    "INSERT INTO engine_cordons (provider_id, provider_uuid, reason, user_id, created_at) "
    "SELECT id, 'gone', '', '', 0 FROM resource_providers WHERE name = 'root'": "Cordons whose provider",
    "INSERT INTO engine_claims (consumer_uuid, consumer_id, details) VALUES ('gone', 1, '')": "Claims whose consumer",
    "DELETE FROM projects": "project, user or type is gone",
    "DELETE FROM users": "project, user or type is gone",
    "INSERT INTO resource_provider_aggregates (resource_provider_id, aggregate_id) "
    "SELECT id, 999999 FROM resource_providers": "class, trait or aggregate is gone",
    "DELETE FROM consumers": "without a consumer",
    "DELETE FROM allocations": "without allocations",
    "UPDATE allocations SET resource_provider_id = 999999": "without a provider or class",
    "UPDATE allocations SET resource_class_id = 999999": "without a provider or class",
    "INSERT INTO resource_provider_aggregates (resource_provider_id, aggregate_id) VALUES (999999, 1)": "memberships",
}


@pytest.mark.parametrize("statement", MENDABLE)
def test_damage_is_reported_and_repaired(api, run, sql, tree, statement):
    sql(statement)
    assert MENDABLE[statement] in run("db check", expect=3)
    assert "repaired" in run("db check --repair")
    assert run("db check") == "No damage found.\n"
    assert api.candidates("resources=VCPU:4,DISK_GB:7") == [{tree[0]: {"VCPU": 4}, tree[1]: {"DISK_GB": 7}}]


def test_a_consumer_whose_project_is_gone_keeps_its_user_and_can_be_written_again(api, run, sql, tree):
    _, child, consumer = tree
    sql("DELETE FROM projects")
    assert consumer in run("db check", expect=3)
    run("db check --repair")
    shown = api.get(f"/allocations/{consumer}")
    assert (shown["project_id"], shown["user_id"]) == ("00000000-0000-0000-0000-000000000000", "user")
    api.claim({child: {"DISK_GB": 4}}, consumer, consumer_generation=shown["consumer_generation"])


CYCLE = "UPDATE resource_providers SET parent_provider_id = (SELECT * FROM (SELECT max(id) FROM resource_providers) t)"


@pytest.mark.parametrize("statement", [*MENDABLE, CYCLE, "DELETE FROM inventories"])
def test_damage_stops_no_query_write_or_sync(api, run, sql, tree, statement):
    root, child, consumer = tree
    sql(statement)
    requests = [
        ("GET", "/allocation_candidates?resources=VCPU:1,DISK_GB:1"),
        ("GET", f"{RP}?in_tree={child}"),
        ("GET", f"{RP}/{child}/allocations"),
        ("GET", f"/allocations/{consumer}"),
        ("GET", "/usages?project_id=project"),
        ("POST", RP, {"name": "new", "parent_provider_uuid": child}),
        races.claim([root], consumer),
        ("DELETE", f"/allocations/{consumer}"),
        ("PUT", f"{RP}/{child}", {"name": "child", "parent_provider_uuid": None}),
        ("DELETE", f"{RP}/{root}"),
    ]
    for request in requests:
        reply = api.call(*request)
        assert reply.status < 500, (request, reply.body)
    run("db sync")


def test_a_cycle_is_left_for_the_operator_to_break(api, run, sql, tree):
    sql(f"{CYCLE} WHERE name = 'root'")
    assert "cycle" in run("db sync")
    assert tree[0] in run("db check --repair", expect=3)
    assert api.candidates("resources=VCPU:1") == []
    api.call(*races.reparent(tree[0], None), expect=200)
    run("db check")
    assert len(api.candidates("resources=VCPU:1,DISK_GB:1")) == 1


def test_allocations_without_inventory_are_kept(api, run, sql, tree):
    sql("DELETE FROM inventories")
    assert f"holds DISK_GB on provider {tree[1]}" in run("db check --repair", expect=3)
    assert api.get(f"/allocations/{tree[2]}")["allocations"]


def test_an_over_full_inventory_is_not_damage(api, run, tree):
    api.call("PUT", f"{RP}/{tree[1]}/inventories/DISK_GB", {"total": 2, "resource_provider_generation": 2}, expect=200)
    assert "3 DISK_GB used of 2" in run("db check")


def test_online_data_migrations_and_upgrade_check_exit_as_tools_expect(api, run, sql, tree):
    run("upgrade check", 0, status.main)
    sql("DELETE FROM consumers")
    assert "Result: Warning" in run("upgrade check", 1, status.main)
    sql("UPDATE resource_providers SET root_provider_id = NULL")
    checks = json.loads(run("upgrade check --json", 2, status.main))["checks"]
    assert [check["result"] for check in checks] == [0, 2, 1, 0, 0]
    for bad in "0", "-1", "many":
        run(f"db online_data_migrations --max-count={bad}", 127)
    for expected in 1, 1, 1, 0:
        run("db online_data_migrations --max-count 1", expected)
    run("db online_data_migrations")
    run("db check")
    assert api.get(f"/allocations/{tree[2]}")["project_id"] == "00000000-0000-0000-0000-000000000000"


@pytest.mark.parametrize("spell", [str.upper, lambda uuid: uuid.replace("-", "")])
def test_sync_respells_uuids_and_merges_twin_aggregates(api, run, sql, tree, spell):
    (root, child, consumer), zone, twin = tree, new_uuid(), new_uuid()
    api.call("PUT", f"{RP}/{root}/aggregates", [zone, twin], version="1.1", expect=200)
    api.call("PUT", f"{RP}/{child}/aggregates", [twin], version="1.1", expect=200)
    sql("UPDATE placement_aggregates SET uuid = :odd WHERE uuid = :twin", odd=spell(zone), twin=twin)
    sql("UPDATE resource_providers SET uuid = :odd WHERE name = 'child'", odd=spell(child))
    sql("UPDATE consumers SET uuid = :odd", odd=spell(consumer))
    sql("UPDATE allocations SET consumer_id = :odd", odd=spell(consumer))
    assert run("db sync") == ""
    assert [api.get(f"{RP}/{one}/aggregates")["aggregates"] for one in (root, child)] == [[zone], [zone]]
    stored = api.get(f"/allocations/{consumer}")
    assert (list(stored["allocations"]), stored["project_id"]) == ([child], "project")
    assert len(api.database.read(lambda tx: tx.rows(tables.aggregates.select()))) == 1
    run("db check")


def test_twin_consumers_are_reported_until_one_is_deleted(api, run, sql, tree):
    (root, _, consumer), twin = tree, new_uuid()
    api.claim({root: {"VCPU": 1}}, twin)
    sql("UPDATE consumers SET uuid = :odd WHERE uuid = :twin", odd=consumer.upper(), twin=twin)
    sql("UPDATE allocations SET consumer_id = :odd WHERE consumer_id = :twin", odd=consumer.upper(), twin=twin)
    assert "a second record has that UUID" in run("db sync")
    assert consumer.upper() in run("db check --repair", expect=3)
    api.call("DELETE", f"/allocations/{consumer}", expect=204)
    assert run("db sync") == ""
    assert list(api.get(f"/allocations/{consumer}")["allocations"]) == [root]
