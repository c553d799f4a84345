import contextlib
import json
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from placement.db.core import locks
from placement.db.store import providers
from placement.services import schema
from tests import faults, harness, races
from tests.harness import eventually

RP = "/resource_providers"


@pytest.fixture
def proxy(database_url):
    if not harness.ADMIN_URL:
        pytest.skip("SQLite has no server to lose")
    with contextlib.closing(faults.Proxy(database_url)) as running:
        yield running


def assert_unavailable(reply, cause="unavailable"):
    assert (reply.status, reply.headers["Retry-After"]) == (503, "2")
    assert cause in reply.error["detail"]


def test_kill_9_under_load_loses_no_claim_and_leaves_no_half(api, server):
    hosts = [api.provider(VCPU=100_000) for _ in range(2)]
    with faults.claims_under_way([server, server], hosts) as outcomes:
        eventually(lambda: len(outcomes) > 30)
        faults.kill(server)
    assert {status for *_, status in outcomes} <= {204, None}
    faults.assert_claims_are_whole(api, hosts, outcomes)
    races.assert_sound(api.database)
    api.call(*races.claim(hosts), expect=204)


def test_sigterm_finishes_a_request_in_flight(api, database_url, tmp_path):
    host, consumer = api.provider(VCPU=1), harness.new_uuid()
    body = json.dumps(races.claim_body([host])).encode()
    head = (
        f"PUT /allocations/{consumer} HTTP/1.1\r\nHost: test\r\nX-Auth-Token: admin\r\nExpect: 100-continue\r\n"
        f"OpenStack-API-Version: placement 1.39\r\nContent-Type: application/json\r\n"
        f"Content-Length: {len(body)}\r\n\r\n"
    )
    with (
        harness.running_server(database_url, tmp_path) as server,
        socket.create_connection(("127.0.0.1", server.port), timeout=90) as client,
        client.makefile("rb") as answer,
    ):
        client.sendall(head.encode())
        assert b" 100 " in answer.readline() + answer.readline()
        server.process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            server.process.wait(1)
        client.sendall(body)
        assert b" 204 " in answer.readline()
        client.shutdown(socket.SHUT_RDWR)
        assert server.process.wait(90) == 0
    assert races.used(api, host) == 1


@pytest.mark.parametrize("mode", ["refuse", "hang"])
def test_a_lost_database_gives_503_until_it_is_back(proxy, mode):
    api = harness.local_api(proxy.url, placement_database={"answer_timeout": 2})
    host = api.provider(VCPU=1)
    api.get(RP)
    proxy.mode = mode
    if mode == "refuse":
        proxy.cut()
    for request in races.claim([host]), ("GET", RP), ("GET", "/allocation_candidates?resources=VCPU:1"):
        assert_unavailable(api.call(*request))
    eventually(lambda: api.call("GET", "/").status == 200)
    proxy.mode = "pass"
    eventually(lambda: api.call("GET", RP).status == 200)
    api.call(*races.claim([host]), expect=204)


def test_a_database_that_hangs_at_connection_gives_503(proxy):
    proxy.mode = "hang"
    assert_unavailable(harness.local_api(proxy.url, placement_database={"answer_timeout": 1}).call("GET", RP))


def test_connections_cut_while_idle_go_unnoticed(proxy):
    api = harness.local_api(proxy.url)
    host = api.provider(VCPU=1)
    api.get(RP)
    proxy.cut()
    api.call(*races.claim([host]), expect=204)
    assert races.used(api, host) == 1


def test_a_long_wait_for_a_lock_is_not_taken_for_a_lost_database(make_api):
    api = make_api(placement_database={"answer_timeout": 3})
    host = api.provider(VCPU=1)

    def hold_the_tree(tx, pool):
        locks.lock_trees(tx, providers.roots_of(tx, [host]).values(), structure=False)
        waiting = pool.submit(api.call, *races.claim([host]))
        with pytest.raises(TimeoutError):
            waiting.result(4)
        return waiting

    with ThreadPoolExecutor(1) as pool:
        assert api.database.write(hold_the_tree, pool).result().status == 204


def test_the_locks_of_a_server_that_fell_silent_before_its_commit_are_freed(api, proxy):
    host = api.provider(VCPU=1)
    lost = harness.local_api(proxy.url, placement_database={"answer_timeout": 1, "orphan_timeout": 2})
    lost.claim({host: {"VCPU": 2}}, expect=409)  # which opens its connection
    proxy.hang_at = b"COMMIT(?!TED)"
    assert_unavailable(lost.call(*races.claim([host])), "during the commit")
    api.call(*races.claim([host]), expect=204)


def test_a_write_that_says_so_may_pause_for_longer(make_api):
    api = make_api(placement_database={"orphan_timeout": 1})
    attempts = []

    def pause(tx):
        attempts.append(tx)
        tx.expect_pause(10)
        locks.lock_catalog(tx)
        time.sleep(2)

    api.database.write(pause)
    assert len(attempts) == 1


@pytest.mark.skipif(bool(harness.ADMIN_URL), reason="only SQLite's size can be capped from here")
def test_a_full_disk_is_named_and_logged(api, caplog):
    with api.database.writer.connect() as connection:
        connection.exec_driver_sql("VACUUM")  # earlier tests have left free pages
    api.database.close()
    sa.event.listen(api.database.writer, "connect", lambda connection, _: connection.execute("PRAGMA max_page_count=1"))
    document = {"providers": [{"name": "h[1:20000]", "inventories": {"VCPU": 1}}]}
    assert_unavailable(api.call("POST", "/fleet", document), "disk is full")
    assert "database or disk is full" in caplog.text
    assert api.get(RP)["resource_providers"] == []


def test_a_worker_that_starts_without_its_database_syncs_when_it_comes(empty_url, tmp_path):
    if empty_url.startswith("sqlite"):
        url, bring_up = f"sqlite:///{tmp_path}/later/placement.db", (tmp_path / "later").mkdir
        proxy = contextlib.nullcontext()
    else:
        down = faults.Proxy(empty_url)
        down.mode, url, proxy = "refuse", down.url, contextlib.closing(down)

        def bring_up():
            down.mode = "pass"

    with proxy, faults.under_gunicorn(url, tmp_path, "sync_on_startup = true") as server:
        assert_unavailable(server.call("GET", RP))
        bring_up()
        server.provider(VCPU=1)


def test_a_worker_on_an_unsynced_database_says_what_to_do(empty_url, tmp_path):
    with faults.under_gunicorn(empty_url, tmp_path) as server:
        assert_unavailable(server.call("GET", RP), "placement-manage db sync")
        assert "placement-manage db sync" in server.log.read_text()
        with contextlib.closing(harness.open_database(empty_url)) as database:
            schema.sync(database)
        server.provider(VCPU=1)


def test_several_workers_sync_at_once(empty_url, tmp_path):
    extra = "sync_on_startup = true\n[placement]\nnot_ours = 1"
    with faults.under_gunicorn(empty_url, tmp_path, extra, workers=3) as server:
        eventually(lambda: server.process.poll() is not None or server.log.read_text().count("not_ours") == 3)
        races.last_units([server])
        assert "Traceback" not in server.log.read_text()
