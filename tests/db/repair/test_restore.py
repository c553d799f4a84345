"""Backups, and restores while the service is asked."""

import contextlib
import os
import random
import shutil
import sqlite3
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa
import webob

from placement.cli import manage
from placement.db import tables
from placement.db.core.transaction import Transaction
from placement.services import schema
from tests import faults, harness, races

HOSTS = 60
GOLD = "/allocation_candidates?resources=VCPU:3&required=CUSTOM_GOLD"
QUESTIONS = [
    GOLD,
    "/allocation_candidates?resources=VCPU:1",
    "/allocation_candidates?resources=CUSTOM_GPU:1,DISK_GB:1&required=HW_CPU_X86_AVX2",
    "/allocation_candidates/capacity?resources=VCPU:1&by=zone",
    "/allocation_candidates/explain?resources=VCPU:4&required=CUSTOM_GOLD",
    "/provider_trees",
]


def fill(api, trait, zone):
    gpu = {"name": "{parent}_gpu", "inventories": {"CUSTOM_GPU": 1}}
    host = {"name": f"h[1:{HOSTS}]", "traits": [trait, "HW_CPU_X86_AVX2"], "inventories": {"VCPU": 4}}
    pool = {"name": "pool", "traits": ["MISC_SHARES_VIA_AGGREGATE"], "inventories": {"DISK_GB": 100}}
    providers = [one | {"labels": {"zone": zone}} for one in (host | {"children": [gpu]}, pool)]
    api.call("POST", "/fleet", {"providers": providers}, expect=200)
    for candidate in api.candidates("resources=VCPU:1&limit=5"):
        api.claim(candidate)


def answers(api):
    return [api.get(path) for path in QUESTIONS]


def ask_regardless(api):
    """Half a database may give any answer, or none."""
    for path in QUESTIONS:
        request = webob.Request.blank(
            path, headers={"X-Auth-Token": "admin", "OpenStack-API-Version": "placement 1.39"}
        )
        request.get_response(api.application)


@pytest.fixture
def own_api(empty_url):
    with contextlib.closing(harness.open_database(empty_url)) as manager:
        schema.sync(manager)
    api = harness.local_api(empty_url)
    with contextlib.closing(api.database):
        yield api


def back_up(url, folder, target):
    return manage.main(["--config-file", str(harness.write_config(folder, url)), "db", "backup", str(target)])


@pytest.mark.skipif(bool(harness.ADMIN_URL), reason="foreign keys would dictate the order")
@pytest.mark.parametrize("seed", range(6))
def test_tables_restored_in_any_order_leave_no_wrong_answer(own_api, seed):
    """The backup is of another installation, which numbered even the standard traits differently."""
    api, everything = own_api, list(tables.metadata.tables.values())
    fill(api, "CUSTOM_GOLD", "a")
    right = answers(api)
    saved = api.database.read(lambda tx: {table: tx.rows(table.select()) for table in everything})
    harness.wipe(api.database)
    api.database.write(lambda tx: tx.run(tables.traits.update().values(id=tables.traits.c.id + 5000)))
    fill(api, "CUSTOM_IRON", "b")

    draw = random.Random(seed)
    steps = everything * 2
    draw.shuffle(steps)
    emptied = set()
    for table in steps:
        if table in emptied:
            rows = [dict(zip(table.c.keys(), row, strict=True)) for row in saved[table]]
            api.database.write(lambda tx, table=table, rows=rows: tx.run_each(table.insert(), rows))
        else:
            emptied.add(table)
            api.database.write(lambda tx, table=table: tx.run(table.delete()))
        ask_regardless(api)
    assert answers(api) == right


def dump_and_restore(url, folder):
    """Takes a backup as the manual says, and returns the way to restore it."""
    parts, file = sa.make_url(url), folder / "backup"
    if parts.get_backend_name() == "sqlite":
        assert back_up(url, folder, file) == 0

        def restore():
            with contextlib.closing(sqlite3.connect(file)) as copy:
                copy.backup(live := sqlite3.connect(parts.database))
                live.close()

        return restore
    if parts.get_backend_name() == "postgresql":
        port = int(os.environ.get("PLACEMENT_TEST_UNPOOLED_PORT", parts.port or 5432))
        address = parts.set(drivername="postgresql", port=port).render_as_string(hide_password=False)
        dump = ["pg_dump", "--format=custom", f"--file={file}", address]
        load = ["pg_restore", "--clean", "--if-exists", f"--dbname={address}", file]
    else:
        login = [f"-h{parts.host}", f"-P{parts.port or 3306}", f"-u{parts.username}", parts.database]
        login += [f"-p{parts.password}"] * bool(parts.password)
        dump = ["mysqldump", "--single-transaction", f"--result-file={file}", *login]
        load = ["mysql", f"--execute=source {file}", *login]
    if not shutil.which(dump[0]):
        pytest.skip(f"{dump[0]} is not installed")
    subprocess.run(dump, check=True)
    return lambda: subprocess.run(load, check=True)


def test_a_restore_under_queries_needs_no_help(own_api, empty_url, tmp_path):
    api, done = own_api, threading.Event()
    fill(api, "CUSTOM_GOLD", "a")
    right = answers(api)
    assert len(right[0]["allocation_requests"]) == HOSTS
    restore = dump_and_restore(empty_url, tmp_path)
    fill(api, "CUSTOM_IRON", "b")
    assert api.get(GOLD)["allocation_requests"] == []

    def keep_asking():
        for _ in range(2000):
            ask_regardless(api)
            if done.is_set():
                return

    with ThreadPoolExecutor(1) as pool:
        asking = pool.submit(keep_asking)
        try:
            restore()
        finally:
            done.set()
        asking.result()
    assert answers(api) == right
    api.claim(api.candidates("resources=VCPU:4")[0])
    races.assert_sound(api.database)


def test_after_a_dump_from_before_the_switch_a_new_aggregate_inherits_no_label(own_api, empty_url, tmp_path):
    """On a database server, such a dump leaves our tables as they are."""
    api, zone = own_api, harness.new_uuid()
    with contextlib.closing(harness.open_database(empty_url)) as manager:
        for name in sa.inspect(manager.writer).get_table_names():
            if name.startswith("engine_"):
                manager.write(Transaction.run, sa.text(f"DROP TABLE {name}"))
        restore = dump_and_restore(empty_url, tmp_path)
        schema.sync(manager)
        fill(api, "CUSTOM_GOLD", "a")
        restore()
        assert schema.sync(manager) == []
    api.provider(aggregates=[zone], VCPU=4)
    assert [(one["uuid"], one["label"]) for one in api.get("/aggregates")["aggregates"]] == [(zone, None)]
    races.assert_sound(api.database)


@pytest.mark.skipif(bool(harness.ADMIN_URL), reason="the command copies SQLite")
def test_a_backup_amid_claims_has_all_that_were_acknowledged_before_it(api, database_url, tmp_path):
    hosts = [api.provider(VCPU=100_000) for _ in range(2)]
    with faults.claims_under_way([api], hosts) as outcomes:
        harness.eventually(lambda: len(outcomes) > 20)
        acknowledged = list(outcomes)
        assert back_up(database_url, tmp_path, tmp_path / "copy.db") == 0
    copy = harness.local_api(f"sqlite:///{tmp_path}/copy.db")
    with contextlib.closing(copy.database):
        faults.assert_claims_are_whole(copy, hosts, acknowledged)
        races.assert_sound(copy.database)


@pytest.mark.parametrize(
    ("source", "target", "cause"),
    [
        ("sqlite:///{}/live.db", "taken", "exists already"),
        ("sqlite:///{}/live.db", "absent/copy.db", "No such file or directory"),
        ("sqlite:///{}/mistyped.db", "copy.db", "There is no database"),
        ("sqlite:///{}/taken", "copy.db", "not a database"),
        ("postgresql://u@127.0.0.1/p", "copy.db", "pg_dump"),
    ],
)
def test_a_refused_backup_says_why_and_leaves_nothing(tmp_path, capsys, source, target, cause):
    (tmp_path / "live.db").touch()
    (tmp_path / "taken").write_text("an earlier backup")
    assert back_up(source.format(tmp_path), tmp_path, tmp_path / target) == 1
    assert cause in capsys.readouterr().err
    assert {path.name for path in tmp_path.iterdir() if path.suffix != ".conf"} == {"live.db", "taken"}
    assert (tmp_path / "taken").read_text() == "an earlier backup"
