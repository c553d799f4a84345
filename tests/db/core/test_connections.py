"""Connection URLs and server settings that operators bring along."""

import contextlib

import pytest
import sqlalchemy as sa

from placement.cli import status
from placement.model.errors import Invalid
from placement.services import schema
from tests import harness

BACKEND = sa.make_url(harness.ADMIN_URL or "sqlite://").get_backend_name()


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("mysql+pymysql://u@127.0.0.1/p?plugin=dbcounter", "plugin dbcounter is not installed"),
        ("sqlite:///p.db?plugin=absent", "plugin absent is not installed"),
        ("postgresql+asyncpg://u@127.0.0.1/p", "use psycopg2 or psycopg"),
        ("mysql+pymysql://u@127.0.0.1/p?connect_timeout=soon", "parameter of .* is not valid"),
        ("oracle://u@127.0.0.1/p", "use sqlite, mysql or postgresql"),
    ],
)
def test_an_unusable_url_names_its_cause(url, cause):
    with pytest.raises(Invalid, match=cause):
        harness.open_database(url)


@pytest.mark.skipif(BACKEND != "postgresql", reason="these are PostgreSQL's drivers")
@pytest.mark.parametrize("driver", ["postgresql", "postgresql+psycopg2", "postgresql+psycopg"])
def test_either_postgresql_driver_serves(empty_url, driver):
    url = sa.make_url(empty_url).set(drivername=driver).render_as_string(hide_password=False)
    with contextlib.closing(harness.open_database(url)) as manager:
        schema.sync(manager)
    api = harness.local_api(url)
    with contextlib.closing(api.database):
        api.call("POST", "/fleet", {"providers": [{"name": "h[1:20]", "inventories": {"VCPU": 2}}]}, expect=200)
        for _ in range(8):
            api.claim(api.candidates("resources=VCPU:2&limit=1")[0])
        assert len(api.candidates("resources=VCPU:1")) == 12


@pytest.mark.skipif(BACKEND != "mysql", reason="only MySQL has a binary log")
def test_a_statement_binlog_is_named_at_the_start_by_the_check_and_in_refusals(database_url, tmp_path, capsys, caplog):
    url = f"{database_url}?init_command=SET+binlog_format%3DSTATEMENT"
    api = harness.local_api(url)
    with contextlib.closing(api.database):
        if not api.database.read(lambda tx: tx.rows(sa.text("SELECT @@log_bin")))[0][0]:
            pytest.skip("this server keeps no binary log")
        schema.get_ready(api.database)
        assert "binlog_format" in caplog.text
        assert "binlog_format" in api.call("POST", "/resource_providers", {"name": "a"}, expect=503).error["detail"]
    assert status.main(["--config-file", str(harness.write_config(tmp_path, url)), "upgrade", "check"]) == 2
    assert "Set binlog_format to ROW" in capsys.readouterr().out


@pytest.mark.skipif(BACKEND != "mysql", reason="only MySQL has storage engines")
def test_a_table_without_transactions_fails_the_check(empty_url, tmp_path, capsys):
    with contextlib.closing(harness.open_database(empty_url)) as database:
        schema.sync(database)
        database.write(lambda tx: tx.run(sa.text("ALTER TABLE allocations ENGINE = MyISAM")))
    assert status.main(["--config-file", str(harness.write_config(tmp_path, empty_url)), "upgrade", "check"]) == 2
    assert "no transactions, so claims are unsafe: allocations" in capsys.readouterr().out
