"""Behind PgBouncer in transaction mode, which it starts in front of the server in PLACEMENT_TEST_DATABASE."""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest
import sqlalchemy as sa

from tests import harness, races

SETTINGS = "SELECT current_setting('lock_timeout'), current_setting('jit'), count(*) FROM pg_prepared_statements"


@pytest.fixture(params=["psycopg2", "psycopg"])
def pooled_url(database_url, request):
    """Two sessions serve every client."""
    target, [port] = sa.make_url(database_url), harness.free_ports(1)
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    assert program and target.get_backend_name() == "postgresql", "These tests need pgbouncer and PostgreSQL."
    password = f" password={target.password}" if target.password else ""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        (config := Path(folder, "pgbouncer.ini")).write_text(
            f"[databases]\n* = host={target.host} port={target.port or 5432} user={target.username}{password}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
            "pool_mode = transaction\ndefault_pool_size = 2\nserver_round_robin = 1\n"
        )
        # It refuses to run as root.
        with subprocess.Popen([program, "-q", config], user="nobody" if os.geteuid() == 0 else None) as process:
            try:
                harness.eventually(lambda: listening(port))
                yield target.set(drivername=f"postgresql+{request.param}", port=port).render_as_string(False)
            finally:
                process.kill()


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_settings_hold_in_every_transaction_and_reach_no_other_client(pooled_url):
    api, stranger = harness.local_api(pooled_url), sa.create_engine(pooled_url, poolclass=sa.NullPool)

    def seen_by_strangers():
        with stranger.connect() as one, stranger.connect() as other:
            return [tuple(connection.exec_driver_sql(SETTINGS).one()) for connection in (one, other)]

    before = seen_by_strangers()
    with contextlib.closing(api.database):
        host = api.provider(VCPU=8)
        for _ in range(8):
            api.claim(api.candidates(f"resources=VCPU:1&in_tree={host}")[0])
            for run in api.database.read, api.database.write:
                assert run(lambda tx: tx.rows(sa.text(SETTINGS))) == [("5s", "off", 0)]
        assert api.database.counts["retries"] == 0
    assert seen_by_strangers() == before


def test_races_end_right(pooled_url, tmp_path):
    with harness.running_server(pooled_url, tmp_path, workers=2) as server:
        races.last_units([server])
        races.opposite_orders([server])
