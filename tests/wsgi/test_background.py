"""Heavy routes: bounded, stopped when their client leaves, and outside any transaction while they compute."""

import contextlib
import json
import os
import signal
import socket
import time
from pathlib import Path

import pytest

from placement.api.http.routing import Heavy
from placement.api.routes import ROUTES
from placement.engine.budget import Budget
from placement.services import insight
from placement.services.workloads import WorkloadReader
from placement.wsgi.background import PLACES
from tests import faults, harness
from tests.claims import claim, fleet, hosts
from tests.harness import eventually

_QUERY = "resources=VCPU:6"
_QUESTIONS = [
    ("GET", f"/allocation_candidates/explain?{_QUERY}", None),
    ("GET", f"/allocation_candidates/capacity?{_QUERY}", None),
    ("GET", "/fleet", None),
    ("POST", "/plans/drain", {"label": "rack=a"}),
    ("POST", "/plans/make_room", {"request": _QUERY}),
    ("POST", "/plans/survive", {}),
    ("POST", "/plans/capacity", {"request": _QUERY}),
    ("POST", "/plans/rebalance", {"goal": "consolidate"}),
    ("POST", "/plans/rolling", {}),
    ("GET", "/usages/history?since=2020-01-01&until=2020-01-02", None),
]


@pytest.fixture
def uuids(api):
    made = fleet(api, hosts("a", {"rack": "a"}, VCPU=8), hosts("b[1:7]", VCPU=8))
    for host in made.values():
        api.claim({host: {"VCPU": 3}})
    return made


def children(pid):
    return [int(one) for task in Path(f"/proc/{pid}/task").iterdir() for one in (task / "children").read_text().split()]


def background_processes(server):
    return [pid for worker in children(server.process.pid) for pid in children(worker)]


def ask_for_a_plan(server):
    client = socket.create_connection(("127.0.0.1", server.port), timeout=120)
    headers = "Host: x\r\nX-Auth-Token: admin\r\nContent-Type: application/json\r\nContent-Length: 2"
    client.sendall(f"POST /plans/survive HTTP/1.1\r\n{headers}\r\n\r\n{{}}".encode())
    return client


def with_an_endless_plan(server):
    """A stopped process stands for one that computes for ever."""
    server.call("POST", "/plans/survive", {}, expect=200)
    [pid] = background_processes(server)
    os.kill(pid, signal.SIGSTOP)
    return pid


def test_every_heavy_route_is_asked_here():
    asked = {(method, path.partition("?")[0]) for method, path, _ in _QUESTIONS} | {("GET", "/metrics")}
    assert {(one.method, one.path) for one in ROUTES if one.heavy or one.path.startswith("/plans")} == asked


def test_a_background_process_answers_as_the_worker_would_and_ends_with_it(api, uuids, database_url, tmp_path):
    refused = [("POST", "/plans/drain", {"hosts": 1}), ("GET", "/allocation_candidates/explain?resources=NO:1", None)]
    with harness.running_server(database_url, tmp_path) as server:
        for question in [*_QUESTIONS, *refused]:
            there, here = server.call(*question), api.call(*question)
            assert there.status == here.status
            assert there.headers.get_all("OpenStack-API-Version") == ["placement 1.39"]
            if here.status == 200:
                assert there.json == here.json
            else:
                assert there.error == here.error | {"request_id": there.headers["X-OpenStack-Request-ID"]}
        scrape = server.call("GET", "/metrics", expect=200).body.decode()
        assert 'route="/plans/drain"' in scrape and 'placement_fleet_used{resource_class="VCPU"} 24' in scrape
        started = background_processes(server)
        assert len(started) == len(Heavy)
        server.process.terminate()
        for pid in started:
            stat = Path(f"/proc/{pid}/stat")
            with contextlib.suppress(OSError):
                eventually(lambda stat=stat: stat.read_text().rpartition(")")[2].split()[0] == "Z")


def test_plans_have_a_bounded_share_and_stop_when_their_clients_leave(uuids, database_url, tmp_path):
    with harness.running_server(database_url, tmp_path) as server, contextlib.ExitStack() as clients:
        pid = with_an_endless_plan(server)
        waiting = [clients.enter_context(ask_for_a_plan(server)) for _ in range(PLACES[Heavy.PLAN] + 4)]
        for client in waiting:
            client.setblocking(False)
        answers = []

        def four_are_answered():
            for client in waiting:
                with contextlib.suppress(BlockingIOError):
                    answers.append(client.recv(65536))
            return b"".join(answers).count(b"placement.busy") >= 4

        eventually(four_are_answered)
        assert b"".join(answers).count(b"HTTP/1.1 503") == b"".join(answers).count(b"Retry-After") == 4
        server.get("/healthcheck")
        assert server.candidates("resources=VCPU:1&limit=1")
        server.call("POST", f"/claims/{claim(server, ttl=600)['consumer_uuid']}/renew", {"ttl": 600}, expect=200)
        assert b"placement_fleet_used" in server.call("GET", "/metrics", expect=200).body
        clients.close()
        eventually(lambda: pid not in background_processes(server))
        eventually(lambda: server.call("POST", "/plans/survive", {}).status == 200)


def test_a_scrape_that_has_begun_is_finished_for_the_next_one(uuids, database_url, tmp_path):
    with harness.running_server(database_url, tmp_path) as server:
        server.call("GET", "/metrics", expect=200)
        [pid] = background_processes(server)
        os.kill(pid, signal.SIGSTOP)
        with socket.create_connection(("127.0.0.1", server.port)) as client:
            client.sendall(b"GET /metrics HTTP/1.1\r\nHost: x\r\nX-Auth-Token: admin\r\n\r\n")
            time.sleep(0.5)
        time.sleep(2)  # any other request would have been stopped by now
        assert background_processes(server) == [pid]
        os.kill(pid, signal.SIGCONT)
        assert b"placement_fleet_used" in server.call("GET", "/metrics", expect=200).body


def test_a_plan_stops_under_gunicorn_too_and_a_killed_process_is_replaced(uuids, database_url, tmp_path):
    with faults.under_gunicorn(database_url, tmp_path) as server:
        pid = with_an_endless_plan(server)
        with ask_for_a_plan(server) as client:
            os.kill(pid, signal.SIGKILL)
            assert client.recv(12) in (b"HTTP/1.1 503", b"HTTP/1.1 200")
        pid = with_an_endless_plan(server)
        with ask_for_a_plan(server):
            assert background_processes(server) == [pid]
        server.get("/healthcheck")


def test_a_request_that_runs_out_of_memory_names_the_option(api, uuids, monkeypatch):
    monkeypatch.setattr(insight, "capacity_of", lambda *_: bytearray(2**62))
    detail = api.call(*_QUESTIONS[1], expect=422).error["detail"]
    assert "max_background_memory_mb" in detail and "raise that option" in detail and "search_budget" not in detail


def test_no_transaction_is_open_while_a_heavy_route_computes(make_api, uuids, monkeypatch):
    api, open_while_computing, real = make_api(metrics={"request": [f"six: {_QUERY}"]}), [], Budget.work

    def work(budget, units):
        open_while_computing.append(api.database._backends[False].engine.pool.checkedout())
        real(budget, units)

    monkeypatch.setattr(Budget, "work", work)
    for question in [*_QUESTIONS, ("GET", "/metrics", None)]:
        open_while_computing.clear()
        api.call(*question, expect=200)
        searches = not question[1].startswith(("/fleet", "/usages"))
        assert set(open_while_computing) == ({0} if searches else set()), question


def test_a_plan_is_of_one_instant_although_it_reads_several_times(api, uuids, monkeypatch):
    real, newcomer = WorkloadReader.on, harness.new_uuid()

    def after_a_claim(self, asked):
        if asked and not api.get(f"/allocations/{newcomer}")["allocations"]:
            api.claim({uuids["a"]: {"VCPU": 5}}, newcomer)
            for name in uuids.keys() - {"a", "b7"}:
                api.claim({uuids[name]: {"VCPU": 5}})
        return real(self, asked)

    monkeypatch.setattr(WorkloadReader, "on", after_a_claim)
    plan = api.call("POST", "/plans/drain", {"label": "rack=a"}, expect=200).json
    assert plan["verdict"] == "impossible" and {move["to_name"] for move in plan["moves"]} == {"b7"}, json.dumps(plan)


def test_the_write_ahead_log_shrinks(api, database_url):
    if not database_url.startswith("sqlite"):
        pytest.skip("Only SQLite has one of ours.")
    log = Path(database_url.removeprefix("sqlite:///") + "-wal")
    for statement in "CREATE TABLE ballast AS SELECT zeroblob(30000000)", "DROP TABLE ballast":
        api.database.write(lambda tx, statement=statement: tx.connection.exec_driver_sql(statement))
        assert "DROP" in statement or log.stat().st_size > 25 * 2**20
    api.provider(VCPU=1)
    assert log.stat().st_size <= 8 * 2**20
