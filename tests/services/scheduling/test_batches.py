"""Claims that share a commit: in a batch, and because they reach a worker together."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from placement.db import tables
from placement.db.core.transaction import LostCommit, Transaction
from placement.services import context
from placement.services.scheduling import batching, proposal
from tests import harness, races
from tests.claims import OWNER, batch, claim, fleet, hosts
from tests.groups import POOL, used
from tests.harness import new_uuid
from tests.history import events
from tests.jobs import quota
from tests.services.node_groups.test_node_group_races import before_writes

__all__ = ["before_writes"]

SMALL = {"request": "resources=VCPU:2"}


@pytest.fixture
def commits(monkeypatch):
    """Lists, for each commit of new allocations, how many consumers it placed."""
    sizes, commit = [], Transaction.commit

    def counted(tx):
        commit(tx)
        if tx.placements:
            sizes.append(sum(noun == "consumer" for noun, _ in tx.journal.entries))

    monkeypatch.setattr(Transaction, "commit", counted)
    return sizes


def names(results):
    return [one.get("root_provider_name") or one["code"] for one in results]


def comparable(result):
    """Returns a result without what is drawn at random."""
    if "code" in result:
        return result["status"], result["code"], result.get("verdict")
    named = result["provider_names"]
    return (
        result["state"],
        result["root_provider_name"],
        {named[uuid]: held for uuid, held in result["allocations"].items()},
        {suffix: sorted(map(named.get, some)) for suffix, some in result["mappings"].items()},
        result["preferred"],
        bool(result["lease_id"]),
    )


def random_fleet(draw, count):
    def host(number):
        devices = [hosts(f"h{number}g{at}", PGPU=draw.choice([1, 2])) for at in range(draw.choice([0, 0, 2, 3]))]
        size = {"VCPU": draw.randint(4, 24), "MEMORY_MB": 1024 * draw.randint(8, 64)}
        return hosts(f"h{number}", {"zone": draw.choice("ab"), "rack": str(number % 5)}, children=devices, **size)

    return [*map(host, range(count)), hosts("pool", {"zone": "a"}, POOL, DISK_GB=300)]


def random_body(draw, consumers, oddness):
    cpus, more = draw.choice([1, 2, 4, 8]), draw.choice(["", "", "", ",DISK_GB:20", "&resources_G=PGPU:1"])
    body = OWNER | {"request": f"resources=VCPU:{cpus},MEMORY_MB:{2048 * cpus}{more}"}
    body |= draw.choice([{}, {}, {}, {"strategy": "pack"}, {"strategy": "spread"}])
    unusual = [
        {"apart": {"key": "a"}},
        {"apart": {"key": "a", "label": "rack"}},
        {"apart": {"key": "b", "label": "zone", "soft": True}},
        {"together": {"key": "c", "label": "rack"}},
        {"prefer": ["root_member_of=zone=b"]},
        {"consumer_uuid": draw.choice(consumers)},
        {"project_id": "limited"},
        {"project_id": "limited"},
        {"project_id": "other", "consumer_type": "JOB"},
        {"ttl": 600},
        {"duration": 600},
        {"request": "resources=VCPU:1000"},
        {"request": "resources=CUSTOM_UNKNOWN:1"},
        {"strategy": "best"},
    ]
    return body | (draw.choice(unusual) if draw.random() < oddness else {})


@pytest.mark.parametrize(("seed", "size", "count", "oddness"), [(1, 300, 260, 0.1), (2, 12, 90, 0.5), (3, 30, 90, 0.9)])
def test_a_batch_gives_what_its_claims_would_get_one_by_one(make_api, commits, seed, size, count, oddness):
    draw, consumers = random.Random(seed), [new_uuid() for _ in range(3)]
    entries, bodies = random_fleet(draw, size), [random_body(draw, consumers, oddness) for _ in range(count)]

    def outcome(send):
        api = make_api()
        harness.wipe(api.database)
        fleet(api, *entries)
        quota(api, "limited", limit={"VCPU": 12})
        results = list(map(comparable, send(api)))
        races.assert_sound(api.database)
        return results, used(api)

    together = outcome(lambda api: batch(api, *bodies))
    assert max(commits) > 1
    assert together == outcome(lambda api: [claim(api, expect=None, **body) for body in bodies])


def test_a_batch_is_written_in_few_commits_and_each_claim_has_its_event(api, commits):
    fleet(api, hosts("h[1:100]", VCPU=8))
    made = batch(api, *[SMALL | {"strategy": "spread"}] * 200)
    assert commits == [128, 72] and used(api) == {"VCPU": 400}
    created = events(api, "kind=consumer.created&limit=1000")
    assert [one["subject"] for one in created] == [one["consumer_uuid"] for one in made]
    assert api.get(f"/claims/{made[-1]['consumer_uuid']}") == made[-1]


def test_each_result_stands_alone(api):
    fleet(api, hosts("h", VCPU=4))
    again = SMALL | {"consumer_uuid": new_uuid()}
    bad = [{"request": "resources=VCPU"}, {}, 7, SMALL | {"colour": "red"}]
    results = api.call("POST", "/claims/batch", {"claims": [again, *bad, again, SMALL, SMALL]}, expect=200).json
    first, *invalid, repeated, second, refused = results["results"]
    assert first == repeated and first["consumer_uuid"] != second["consumer_uuid"]
    assert [one["errors"][0]["status"] for one in invalid] == [400] * 4 and "colour" in str(invalid[-1])
    [error] = refused["errors"]
    assert (error["status"], error["code"], error["explanation"]["verdict"]) == (409, "placement.no_room", "full")


def test_a_claim_of_a_batch_may_wait(api):
    fleet(api, hosts("h", VCPU=2))
    assert [one["state"] for one in batch(api, *[SMALL | {"wait": True}] * 2)] == ["running", "waiting"]


@pytest.mark.parametrize(
    ("query", "body", "cause"),
    [
        ("", {"claims": [SMALL] * 1001}, "the limit is 1000"),
        ("", [SMALL], "object"),
        ("", {"claims": SMALL}, "claims"),
        ("", SMALL, "claims"),
        ("?dry_run=true", {"claims": [SMALL]}, "no dry run"),
    ],
)
def test_a_bad_batch_claims_nothing(api, query, body, cause):
    fleet(api, hosts("h", VCPU=4))
    assert cause in api.call("POST", f"/claims/batch{query}", body, expect=400).error["detail"]
    assert batch(api) == [] and not used(api)


def test_a_member_claims_only_for_its_project_and_within_its_quota(api):
    fleet(api, hosts("h", VCPU=64))
    quota(api, limit={"VCPU": 4})
    member, own = {"X-Auth-Token": "u:p", "X-Roles": "member"}, SMALL | OWNER
    results = batch(api, own, own | {"project_id": "q"}, own | {"user_id": "v"}, own, own, headers=member)
    assert [one.get("status") for one in results] == [None, 403, 403, None, 409]


def test_a_batch_that_is_overtaken_keeps_its_order(api, before_writes):
    fleet(api, hosts("h[1:4]", VCPU=2))
    before_writes += [lambda other: claim(other, "resources=VCPU:2&in_tree=" + uuid_of(other, "h2"))]
    results = batch(api, *[SMALL | {"strategy": "pack"}] * 4)
    assert sorted(names(results)[:3]) == ["h1", "h3", "h4"] and names(results)[3] == "placement.no_room"
    races.assert_sound(api.database)


def test_a_worker_whose_batch_loses_a_race_turns_to_other_equal_hosts(api, before_writes, commits, monkeypatch):
    fleet(api, hosts("h[1:200]", VCPU=2))
    monkeypatch.setattr(random, "random", lambda: 0.5)
    monkeypatch.setattr(context, "_RACE_SECONDS", 600)
    bodies = [SMALL | {"strategy": "pack"}] * 10
    before_writes += [lambda other: batch(other, *bodies)] * 2
    assert len(set(names(batch(api, *bodies)))) == 10
    assert commits == [10, 10, 10] and not before_writes and used(api) == {"VCPU": 60}


def uuid_of(api, name):
    return api.get(f"/resource_providers?name={name}")["resource_providers"][0]["uuid"]


def test_one_claim_that_cannot_be_written_fails_no_other(api):
    """The derived tables show room on one host that its allocations do not."""
    uuids = fleet(api, hosts("h1", VCPU=64), hosts("h2", PGPU=2))
    api.claim({uuids["h2"]: {"PGPU": 1}})
    api.database.write(lambda tx: tx.run(tables.allocations.update().values(used=2)))
    small = SMALL | {"strategy": "pack"}
    results = batch(api, *[small] * 9, {"request": "resources=PGPU:1", "strategy": "pack"}, small)
    assert names(results) == ["h1"] * 9 + ["placement.unavailable"] * 2 and "not tried" in results[-1]["detail"]
    assert used(api)["VCPU"] == 18


def test_claims_whose_commit_is_in_doubt_are_not_made_again(api, monkeypatch):
    fleet(api, hosts("h", VCPU=64))
    commit = Transaction.commit

    def lost(tx):
        commit(tx)
        raise LostCommit(sa.exc.OperationalError("COMMIT", None, OSError("gone")))

    monkeypatch.setattr(Transaction, "commit", lost)
    results = batch(api, *[SMALL | {"strategy": "pack"}] * 3)
    assert all("Read the data to see" in one["detail"] for one in results) and used(api) == {"VCPU": 6}


def test_claims_that_arrive_together_share_a_commit_and_keep_their_own_callers(api, commits, monkeypatch):
    fleet(api, hosts("h", VCPU=8))
    write, has_begun, waiting = api.database.write, threading.Event(), []
    taking = batching.Arrivals._taking

    def slow_at_first(*arguments):
        if not has_begun.is_set():
            has_begun.set()
            harness.eventually(lambda: len(waiting[0]) == 4)
        return write(*arguments)

    def noted(arrivals, *arguments):
        waiting.append(arrivals._waiting)
        return taking(arrivals, *arguments)

    def as_user(name):
        body = SMALL | {"strategy": "pack", "project_id": name}
        return api.call("POST", "/claims", body, headers={"X-Auth-Token": f"{name}:{name}"})

    monkeypatch.setattr(batching, "_PATIENCE_SECONDS", 100)
    monkeypatch.setattr(batching.Arrivals, "_taking", noted)
    monkeypatch.setattr(api.database, "write", slow_at_first)
    with ThreadPoolExecutor(5) as threads:
        first = threads.submit(as_user, "a")
        has_begun.wait(100)
        replies = [*threads.map(as_user, "bcde"), first.result()]
    assert commits == [1, 3] and sorted(one.status for one in replies) == [201] * 4 + [409]
    created = {one["subject"]: one for one in events(api, "kind=consumer.created")}
    for reply in (one for one in replies if one.status == 201):
        event = created[reply.json["consumer_uuid"]]
        assert event["user_id"] == event["after"]["project_id"] == reply.json["project_id"]
        assert event["request_id"] == reply.headers["X-OpenStack-Request-ID"]


def test_a_claim_does_not_wait_long_for_a_slow_one(api, monkeypatch):
    fleet(api, hosts("h", VCPU=8))
    write, has_begun, may_end = api.database.write, threading.Event(), threading.Event()

    def slow_at_first(*arguments):
        if not has_begun.is_set():
            has_begun.set()
            may_end.wait(100)
        return write(*arguments)

    monkeypatch.setattr(api.database, "write", slow_at_first)
    with ThreadPoolExecutor(1) as threads:
        slow = threads.submit(claim, api)
        has_begun.wait(100)
        claim(api)
        assert not slow.done()
        may_end.set()
    assert used(api) == {"VCPU": 4}


@pytest.mark.parametrize("strategy", ["spread", "pack"])
def test_a_pool_is_ranked_with_what_earlier_claims_of_the_batch_took_through_hosts(api, strategy):
    pools = [hosts(f"pool-{zone}", {"zone": zone}, POOL, DISK_GB=100) for zone in "ab"]
    fleet(api, *pools, hosts("h", {"zone": "a" if strategy == "spread" else "b"}, VCPU=8))
    asked = ["resources=VCPU:1,DISK_GB:50", "resources=DISK_GB:10"]
    results = batch(api, *[{"request": one, "strategy": strategy} for one in asked])
    assert names(results) == ["h", "pool-b"]


def test_a_fault_in_one_claim_does_not_hide_those_that_were_made(api, monkeypatch, caplog):
    fleet(api, hosts("h", VCPU=64))
    monkeypatch.setattr(proposal, "refusal", lambda *_: 1 / 0)
    results = batch(api, SMALL, SMALL, {"request": "resources=VCPU:100"}, SMALL)
    assert [one.get("status") for one in results] == [None, None, 500, 503] and used(api) == {"VCPU": 4}
    assert "ZeroDivisionError" in caplog.text
    caplog.clear()
