"""What was refused, and why, as the fleet was then."""

import time
from types import SimpleNamespace

import pytest

from placement.db import tables
from placement.db.store import refusals as store
from placement.model.refusals import Cause, Occurrence, Refusal, Subject
from placement.services import insight, refusals
from tests import groups, harness
from tests.claims import batch, claim, cluster, fleet, hosts, part
from tests.tenants import OWN, READER

NOVAS_ID = "req-0b0c7a3e-63d1-4bb0-9a6c-3f2b1f0e5d11"


@pytest.fixture
def recording(make_api):
    made = []

    def make(**options):
        made.append(make_api(refusals={"max_entries": 1000} | options))
        return made[-1]

    yield make
    for api in made:
        api.get("/refusals")


@pytest.fixture
def api(recording):
    api = recording()
    fleet(api, hosts("host", {"zone": "a"}, VCPU=8))
    return api


def ask(api, query, callers_id=None):
    reply = api.call("GET", f"/allocation_candidates?{query}", headers={"X-OpenStack-Request-ID": callers_id})
    assert reply.json["allocation_requests"] == []
    return reply.headers["X-OpenStack-Request-ID"]


def listed(api, query="", **options):
    return api.get(f"/refusals?{query}", **options)["refusals"]


def test_a_query_is_explained_as_the_fleet_was_then(api, recording, monkeypatch):
    monkeypatch.setattr(refusals.RefusalLog, "_run", lambda _: None)
    made = claim(api, "resources=VCPU:6")
    own_id = ask(api, "resources=VCPU%3A4&limit=1000", NOVAS_ID)
    api.call("DELETE", f"/claims/{made['consumer_uuid']}", expect=204)
    assert api.candidates("resources=VCPU:4")
    [entry] = listed(api)
    assert (entry["kind"], entry["request"], entry["count"]) == ("candidates", "resources=VCPU:4&limit=1000", 1)
    assert (entry["request_id"], entry["global_request_id"], entry["verdict"]) == (own_id, NOVAS_ID, "full")
    assert "2" in entry["explanation"]["nearest"][0]["reasons"][0]
    assert listed(recording(), f"request_id={NOVAS_ID}") == listed(api, f"request_id={own_id}") == [entry]


def test_repeats_are_one_entry_that_each_of_their_ids_finds(api):
    for number in range(5):
        ask(api, "resources=VCPU:9", f"req-{number}")
        listed(api)
    ask(api, "resources=VCPU:10")
    assert [(one["request"], one["count"]) for one in listed(api)] == [
        ("resources=VCPU:10", 1),
        ("resources=VCPU:9", 5),
    ]
    [entry] = listed(api, "request_id=req-2")
    assert (entry["global_request_id"], entry["count"], entry["verdict"]) == ("req-2", 5, "impossible")
    assert listed(api, "request_id=req-9") == listed(api, "since=2999-01-01") == listed(api, "until=2001-01-01") == []
    assert api.get("/refusals?limit=1")["more"]


def test_another_cause_is_another_entry(api):
    ask(api, "resources=VCPU:9")
    listed(api)
    fleet(api, hosts("large", VCPU=16))
    claim(api, "resources=VCPU:16")
    ask(api, "resources=VCPU:9")
    assert [one["verdict"] for one in listed(api)] == ["full", "impossible"]


def test_claims_groups_and_clusters_are_recorded_and_dry_runs_are_not(api):
    group = groups.create(api, 1, name="web")
    claim(api, "resources=VCPU:99", 409, "?dry_run=true")
    claim(api, "resources=VCPU:7", 409)
    groups.scale(api, group, 5, 409)
    cluster(api, part("a", 1, "resources=VCPU:1"), part("b", 2, "resources=VCPU:5"), expect=409)
    found = listed(api, "project_id=p")
    assert {(one["kind"], one["name"], one["request"], one["verdict"]) for one in found} == {
        ("claim", None, "resources=VCPU:7", "full"),
        ("node_group", "web", "resources=VCPU:2", "impossible"),
        ("cluster", "train", "resources=VCPU:5", "impossible"),
    }
    assert all(one["explanation"]["conflict"] and one["detail"] for one in found)


def test_a_project_sees_its_own_refusals_without_the_fleet(api):
    claim(api, "resources=VCPU:9", 409)
    claim(api, "resources=VCPU:10", 409, **OWN)
    [entry] = listed(api, headers=READER)
    assert (entry["request"], entry["verdict"]) == ("resources=VCPU:10", "impossible")
    assert entry["explanation"] is entry["detail"] is None
    assert listed(api, "project_id=p", headers=READER) == []


def test_a_storm_is_bounded_and_hides_no_other_project(api, monkeypatch):
    monkeypatch.setattr(refusals._TokenBucket, "take", lambda bucket, _: setattr(bucket, "_tokens", bucket._tokens - 1))
    explained, real = [], insight.explain_earlier
    monkeypatch.setattr(insight, "explain_earlier", lambda *given: explained.append(1) or real(*given))
    for amount in range(400):
        ask(api, f"resources=VCPU:{9 + amount}")
        if amount % 50 == 0:
            listed(api)
    claim(api, "resources=VCPU:9", 409)
    found = listed(api, "limit=1000")
    assert 100 <= len(found) < 200 and len(explained) < 10 and "claim" in {one["kind"] for one in found}
    assert sum(one["count"] for one in found) + api.database.counts["unrecorded_refusals"] == 401


def test_the_tables_keep_their_size(api, recording):
    for amount in range(9, 14):
        ask(api, f"resources=VCPU:{amount}")
        harness.eventually(lambda amount=amount: listed(api)[0]["request"].endswith(str(amount)))
    small = recording(max_entries=3)
    ask(small, "resources=VCPU:20")
    assert [one["request"][-2:] for one in listed(small)] == ["20", "13", "12"]
    assert len(harness.stored_rows(api.database)[tables.refusals.name]) == 3


def test_a_huge_query_is_cut(api):
    groups_asked = "&".join(f"resources_{'G' * 50}{number}=VCPU:{number + 1}" for number in range(100))
    ask(api, f"{groups_asked}&group_policy=none")
    [entry] = listed(api)
    assert entry["request"].endswith("…") and entry["verdict"] == "impossible"


def test_a_storm_leaves_time_to_explain_another_request(api, monkeypatch):
    monkeypatch.setattr(
        refusals._TokenBucket, "take", lambda bucket, _: setattr(bucket, "_tokens", bucket._tokens - 0.5)
    )
    for _ in range(12):
        ask(api, "resources=VCPU:9")
        listed(api)
    [entry] = listed(api, f"request_id={ask(api, 'resources=VCPU:10')}")
    assert entry["verdict"] == "impossible"


@pytest.mark.parametrize("storm", ["one query", "all different"])
def test_a_storm_pushes_out_only_its_own_rows(api, storm):
    def record(tx, project, request, times):
        occurrences = [Occurrence(at, f"req-{at}", None) for at in times]
        refusal = Refusal(Subject("claim", request, project), Cause(), occurrences[-1], times[0], len(times))
        store.add_occurrences(tx, store.add(tx, refusal), occurrences)

    def fill(tx):
        record(tx, "gone", "too old", [1])
        record(tx, "quiet", "last night", [10, 11])
        for times in [range(100, 200)] if storm == "one query" else ([at] for at in range(100, 200)):
            record(tx, "loud", str(times[0]), times)
        store.drop_old(tx, before=5, max_entries=4)

    api.database.write(fill)
    rows, kept = harness.stored_rows(api.database), 38 if storm == "one query" else 3
    assert len(rows[tables.refusals.name]) == (2 if storm == "one query" else 4)
    assert {row[0].partition("/")[0] for row in rows[tables.refused_requests.name]} == {
        f"req-{at}" for at in (10, 11, *range(200 - kept, 200))
    }


def test_odd_text_is_recorded(api):
    api.get("/allocation_candidates?resources=VCPU:9", headers={"X-Auth-Token": f"admin:{'p' * 300}"})
    cluster(api, part("a", 1, "resources=VCPU:9"), name="zug \N{STEAM LOCOMOTIVE}", expect=409)
    assert {one["name"] for one in listed(api)} == {"zug \N{STEAM LOCOMOTIVE}", None}


def test_one_write_adds_no_more_entries_than_the_project_has_left(api, monkeypatch):
    """A debt would leave the project without new entries for many minutes."""
    monkeypatch.setattr(refusals.RefusalLog, "_run", lambda _: None)
    now = time.monotonic()
    monkeypatch.setattr(refusals, "time", SimpleNamespace(monotonic=lambda: now, thread_time=lambda: 0))
    for amounts in range(9, 89), range(89, 129):
        for amount in amounts:
            ask(api, f"resources=VCPU:{amount}")
        found = listed(api, "limit=1000")
    assert len(found) == 100 and api.database.counts["unrecorded_refusals"] == 20


def test_each_refused_claim_of_a_batch_is_recorded(api):
    request_id = batch(api, *[{"request": f"resources=VCPU:{cpus}"} for cpus in (6, 6, 6, 9)])[-1]["request_id"]
    entries = listed(api, f"request_id={request_id}")
    assert {one["request_id"] for one in entries} == {request_id}
    assert not listed(api, f"request_id={request_id[:-1]}")
    found = {one["request"]: (one["count"], one["verdict"]) for one in entries}
    assert found == {"resources=VCPU:6": (2, "full"), "resources=VCPU:9": (1, "impossible")}
