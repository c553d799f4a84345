import contextlib
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from placement.cli import manage, status
from placement.db import tables
from placement.db.core.transaction import Transaction
from placement.db.schema import revisions
from placement.model.errors import Invalid, NoSchema
from placement.services import schema
from tests import harness, races


@pytest.fixture
def database(empty_url):
    with contextlib.closing(harness.open_database(empty_url)) as opened:
        yield opened


@pytest.fixture
def run(empty_url, tmp_path, capsys):
    def command(words, main=manage.main):
        code = main(["--config-file", str(harness.write_config(tmp_path, empty_url)), *words.split()])
        return code, "".join(capsys.readouterr()).strip()

    return command


def layout(database):
    inspector = sa.inspect(database.writer)
    return {
        name: (
            {one["name"] for one in inspector.get_columns(name)},
            {one["name"] for one in inspector.get_indexes(name)},
        )
        for name in inspector.get_table_names()
    }


def test_the_declared_tables_are_the_migrated_ones(api):
    migrated = {name: columns for name, (columns, _) in layout(api.database).items() if "alembic" not in name}
    assert migrated == {name: set(table.c.keys()) for name, table in tables.metadata.tables.items()}


def test_a_sync_interrupted_at_any_stage_can_be_run_again(api, database):
    """Each attempt gets a few more changes through before it dies."""
    allowed = 0

    @sa.event.listens_for(database.writer, "before_cursor_execute")
    def die(connection, cursor, statement, *_):
        nonlocal allowed
        allowed -= statement.lstrip().startswith(("CREATE", "INSERT", "UPDATE"))
        if allowed < 0:
            raise KeyboardInterrupt

    for attempt in range(1, 400, 4):
        allowed = attempt
        # Interrupted while it copies a table of SQLite's, Alembic tries to tidy up on the broken connection.
        with contextlib.suppress(KeyboardInterrupt, sa.exc.PendingRollbackError):
            schema.sync(database)
            break
    assert attempt > 20
    assert layout(database) == layout(api.database)
    database.read(revisions.require_current)


def test_a_starting_worker_derives_the_trees_that_a_sync_did_not_reach(api):
    host = api.provider(VCPU=1)
    for table in tables.trees, tables.stocks:
        api.database.write(Transaction.run, table.delete())
    schema.get_ready(api.database)
    assert api.candidates("resources=VCPU:1") == [{host: {"VCPU": 1}}]


@pytest.mark.parametrize("next_step", ["INSERT INTO engine_constraint_keys", "DROP COLUMN apart"])
def test_a_sync_goes_on_when_another_drops_a_column_that_it_has_just_seen(database, next_step):
    if database.writer.dialect.name != "mysql":
        pytest.skip("only on MySQL do migrations run side by side")
    rival = ["ALTER TABLE engine_claims DROP COLUMN apart"]

    @sa.event.listens_for(database.writer, "before_cursor_execute")
    def overtake(connection, cursor, statement, *_):
        if rival and next_step in statement:
            cursor.execute(rival.pop())

    schema.sync(database)
    assert not rival and database.read(revisions.all_recorded) == revisions.ours()[-1:]


def test_syncs_at_once_agree(empty_url, database):
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(schema.sync, [database] * 3)) == [[]] * 3
    assert database.read(revisions.all_recorded) == revisions.ours()[-1:]


def test_versions_are_stamped_and_older_schemas_refused(run, database):
    assert run("db version") == (0, "None")
    assert run("upgrade check", status.main)[0] == 255
    assert run("db sync") == (0, "")
    assert run("db version --engine") == (0, revisions.ours()[-1])
    assert run("db stamp bogus")[0] == 1
    for stamp, advice in ("b4ed", "OpenStack Placement 16.0.0"), ("base", "db stamp VERSION"):
        assert run(f"db stamp {stamp}") == (0, "")
        code, output = run("db sync")
        assert (code, advice in output) == (1, True)
        assert run("upgrade check", status.main)[0] == 2
    run("db stamp head")
    assert run("db version") == (0, "a082b8bb98d0")
    run("db stamp 0002")
    with pytest.raises(Invalid, match=r"revision 0002.*db sync"):
        schema.get_ready(database)
    assert run("db sync") == (0, "")
    schema.get_ready(database)


def test_a_schema_that_is_older_or_newer_is_refused_with_what_to_do(database):
    with pytest.raises(NoSchema, match="db sync"):
        database.read(revisions.require_same)
    schema.sync(database)
    with harness.statements() as seen:
        database.read(revisions.require_same)
    assert len(seen) == 1
    for revision, advice in ("0009", "0009.*db sync"), ("9999", "9999.*install the later release"):
        database.write(Transaction.run, revisions.version_table(revisions.VERSION_TABLE).update(), version_num=revision)
        with pytest.raises(Invalid, match=advice):
            schema.get_ready(database)
        with pytest.raises(NoSchema, match=advice):
            database.read(revisions.require_same)


@pytest.mark.skipif("mysql" not in (harness.ADMIN_URL or ""), reason="only MySQL has these column types")
def test_an_adopted_mysql_database_keeps_its_floats_and_collation(empty_url, database):
    schema.sync(database)
    with database.writer.begin() as connection:
        connection.exec_driver_sql("ALTER TABLE inventories MODIFY allocation_ratio FLOAT NOT NULL")
        for name in (name for name in tables.metadata.tables if not name.startswith("engine_")):
            connection.exec_driver_sql(f"ALTER TABLE {name} CONVERT TO CHARSET utf8mb3 COLLATE utf8mb3_general_ci")
    api = harness.local_api(empty_url)
    for total, ratio in (10, 0.7), (100, 1.15), (100_000_000, 1.23456789), (16_777_217, 1.0):
        host = api.provider(VCPU={"total": total, "allocation_ratio": ratio})
        query = f"in_tree={host}&resources=VCPU:"
        summary = api.get(f"/allocation_candidates?{query}1")["provider_summaries"][host]
        capacity = summary["resources"]["VCPU"]["capacity"]
        assert (len(api.candidates(f"{query}{capacity}")), api.candidates(f"{query}{capacity + 1}")) == (1, [])
        api.claim({host: {"VCPU": capacity + 1}}, expect=409)
        api.claim({host: {"VCPU": capacity}}, project_id="Project" if ratio > 1 else "project")
    api.provider("host", aggregates=[zone := harness.new_uuid()])
    api.call("POST", "/resource_providers", {"name": "HOST"}, expect=409)
    assert (
        "character set" in api.call("POST", "/resource_providers", {"name": "\U0001f680"}, expect=400).error["detail"]
    )
    with database.writer.begin() as connection:
        for table, column in ("placement_aggregates", "uuid"), ("consumers", "uuid"), ("allocations", "consumer_id"):
            connection.exec_driver_sql(f"UPDATE {table} SET {column} = upper({column})")
    assert schema.sync(database) == []
    assert api.get("/aggregates")["aggregates"][0]["uuid"] == zone
    races.assert_sound(database)
    api.database.close()
