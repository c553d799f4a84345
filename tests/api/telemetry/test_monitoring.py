import contextlib
import logging
import os
import re
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
import webob

from placement.api.http import openapi
from placement.api.routes import ROUTES
from placement.api.telemetry import gauges
from placement.db.core.transaction import Retry
from placement.services import schema
from tests import harness
from tests.claims import batch
from tests.harness import eventually
from tests.scraping import growth, scrape

ANONYMOUS = {"X-Auth-Token": None, "X-Roles": None}


def test_requests_are_counted_by_template_whatever_the_client_sends(api):
    before = scrape(api)
    for number in range(3):
        api.call("GET", f"/resource_providers/name-{number}", expect=404)
        api.call(f"METHOD{number}", f"/nowhere-{number}", expect=404)
    grown = growth(before, scrape(api))
    assert {key[1:]: value for key, value in grown.items() if key[0] == "requests_total"} == {
        ("GET", "/resource_providers/{uuid}", "404"): 3,
        ("other", "other", "404"): 3,
        ("GET", "/metrics", "200"): 1,
    }
    assert grown["request_duration_seconds_count", "GET", "/resource_providers/{uuid}", "404"] == 3


def test_answers_conflicts_retries_and_the_cache_are_counted(make_api):
    api = make_api(placement={"max_allocation_candidates": 1})
    host, _ = api.provider(VCPU=4), api.provider(VCPU=4)
    before = scrape(api)
    for query in "VCPU:5", "VCPU:1", "VCPU:1":
        api.candidates(f"resources={query}")
    api.claim({host: {"VCPU": 5}}, expect=409)
    api.claim({host: {"VCPU": 1}}, consumer_generation=7, expect=409)
    api.call("PUT", f"/resource_providers/{host}/traits", {"traits": [], "resource_provider_generation": 7}, expect=409)
    losses = [Retry, Retry]

    def lose_twice(tx):
        if losses:
            raise losses.pop()

    api.database.write(lose_twice)
    api.get("/")
    grown = growth(before, scrape(api))
    assert {key: value for key, value in grown.items() if not key[0].startswith("request") and "_total" in key[0]} == {
        ("empty_answers_total",): 1,
        ("truncated_answers_total", "max_allocation_candidates"): 2,
        ("claim_conflicts_total", "no_room"): 1,
        ("claim_conflicts_total", "generation"): 1,
        ("transaction_retries_total",): 2,
        ("tree_cache_misses_total",): 2,  # by the first scrape
        ("tree_cache_hits_total",): 4,  # The query that fits nowhere searches no tree.
    }


def test_each_refused_claim_of_a_batch_is_counted(api):
    api.provider(VCPU=2)
    before = scrape(api)
    batch(api, *[{"request": "resources=VCPU:2"}] * 3)
    assert growth(before, scrape(api))["claim_conflicts_total", "no_room"] == 2


def test_the_fleet_is_summed_by_class_up_to_a_bound(api, monkeypatch):
    vast = {"total": 2**31 - 1, "allocation_ratio": 1e30}
    host = api.provider(VCPU={"total": 10, "reserved": 2, "allocation_ratio": 1.5}, DISK_GB=vast)
    api.provider(VCPU=4, DISK_GB=vast, CUSTOM_GOLD=1)
    api.claim({host: {"VCPU": 3}})
    monkeypatch.setattr(gauges, "MAX_CLASSES", 2)
    assert {key: value for key, value in scrape(api).items() if key[0].startswith("fleet")} == {
        ("fleet_capacity", "VCPU"): 16,
        ("fleet_used", "VCPU"): 3,
        ("fleet_capacity", "DISK_GB"): pytest.approx(2.0**64),
        ("fleet_used", "DISK_GB"): 0,
        ("fleet_free", "VCPU"): 13,
        ("fleet_free", "DISK_GB"): pytest.approx(2.0**64),
        ("fleet_omitted_classes",): 1,
    }


def test_workers_add_up_and_their_counts_outlive_them(server, tmp_path):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: server.get("/usages?project_id=p"), range(40)))
    key = "requests_total", "GET", "/usages", "200"
    eventually(lambda: scrape(server).get(key) == 40)
    logged = re.findall(r"(\d+) INFO placement.requests .*GET /usages", server.log.read_text())
    assert len(logged) == 40
    os.kill(int(logged[0]), signal.SIGKILL)
    eventually(lambda: "SIGKILL" in server.log.read_text())
    assert [scrape(server)[key] for _ in range(5)] == [40] * 5
    server.process.terminate()
    server.process.wait()
    assert not list(tmp_path.glob("placement-metrics-*"))


def test_separate_processes_share_the_folder_that_the_environment_names(database_url, tmp_path, monkeypatch):
    monkeypatch.setenv("PROMETHEUS_MULTIPROC_DIR", str(tmp_path))
    with harness.running_server(database_url, tmp_path) as one, harness.running_server(database_url, tmp_path) as other:
        for server in one, other:
            server.get("/")
        eventually(lambda: scrape(one).get(("requests_total", "GET", "/", "200")) == 2)


@pytest.mark.parametrize("has_siblings", [True, False])
def test_processes_that_share_no_folder_have_series_of_their_own(api, has_siblings):
    api.get("/")
    request = webob.Request.blank("/metrics", {"wsgi.multiprocess": has_siblings}, headers={"X-Auth-Token": "admin"})
    lines = request.get_response(api.application).text.splitlines()
    counts = [line for line in lines if line.startswith("placement_request")]
    assert {f'pid="{os.getpid()}"' in line for line in counts} == {has_siblings}
    assert "placement_database_up 1.0" in lines


def test_a_file_that_a_worker_has_only_just_made_does_not_fail_a_scrape(database_url, tmp_path, monkeypatch):
    monkeypatch.setenv("PROMETHEUS_MULTIPROC_DIR", str(tmp_path))
    (tmp_path / "counter_1.db").touch()
    with harness.running_server(database_url, tmp_path) as server:
        assert scrape(server)["database_up",] == 1


def test_health_follows_the_schema_and_metrics_outlast_it(empty_url):
    api = harness.local_api(empty_url)
    assert "db sync" in api.call("GET", "/healthcheck", headers=ANONYMOUS, expect=503).error["detail"]
    assert scrape(api)["database_up",] == 0
    with contextlib.closing(harness.open_database(empty_url)) as database:
        schema.sync(database)
    assert api.get("/healthcheck", headers=ANONYMOUS | {"Accept": "text/plain"}) == {"status": "ok"}
    assert scrape(api)["database_up",] == 1
    for damage in "ALTER TABLE engine_stocks RENAME COLUMN step_size TO other", "DROP TABLE engine_stocks":
        api.database.write(lambda tx, damage=damage: tx.connection.exec_driver_sql(damage))
        assert "db sync" in api.call("GET", "/healthcheck", expect=503).error["detail"]
    api.database.close()


@pytest.mark.parametrize(
    ("sent", "logged"),
    [(f"req-{'0' * 8}-aaaa", f"req-{'0' * 8}-aaaa"), (None, "-"), ("two words", "-"), ("x" * 200, "-")],
)
def test_a_request_leaves_one_line_with_both_ids(api, caplog, sent, logged):
    caplog.set_level(logging.INFO)
    headers = {"X-OpenStack-Request-ID": sent, "X-Auth-Token": "secret"}
    reply = api.call("GET", "/traits/a%0Ab?name=c", headers=headers, expect=404)
    own = reply.headers["X-OpenStack-Request-ID"]
    assert re.fullmatch("req-[-0-9a-f]{36}", own) and reply.error["request_id"] == own
    [line] = caplog.messages
    assert line.startswith(f'{own} {logged} - "GET /traits/a%0Ab?name=c" 404 {len(reply.body)} bytes ')
    assert "secret" not in line


def test_the_description_is_public(api):
    served = api.get("/openapi.json", headers=ANONYMOUS)
    assert served["paths"].keys() == {route.path for route in ROUTES}
    assert served["paths"]["/usages"] == openapi.document(ROUTES, "/")["paths"]["/usages"]
