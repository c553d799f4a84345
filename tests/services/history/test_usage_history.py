"""Unit-seconds are exact, whether their events are unpublished, published, dropped or merged."""

import random
from collections import Counter
from datetime import datetime

import pytest
import sqlalchemy as sa

from placement.db import tables
from placement.db.core.transaction import Transaction
from placement.db.history import ledger, publishing
from placement.model.events import Change
from placement.model.times import format_time, milliseconds_of
from placement.services import accounting
from tests import history, tenants
from tests.claims import claim, fleet, hosts
from tests.harness import new_uuid
from tests.jobs import release
from tests.leases import release_ended, run_out
from tests.services.test_catching_up import sql
from tests.tenants import OWN, READER

HOUR = 3_600_000
DAY = 24 * HOUR


def at(text):
    return milliseconds_of(datetime.fromisoformat(text))


def usage(api, since=None, until=None, query="", **options):
    times = [f"{name}={format_time(time)}" for name, time in (("since", since), ("until", until)) if time is not None]
    return api.get(f"/usages/history?{'&'.join(filter(None, [*times, query]))}", **options)


def by_key(answer):
    pairs = ((project, *pair) for project, held in answer["projects"].items() for pair in held.items())
    return Counter({(project, name): round(1000 * seconds) for project, name, seconds in pairs})


def integral(changes, since, until):
    found = Counter()
    for time, key, amount in changes:
        found[key] += amount * max(0, until - max(since, time))
    return +found


def test_it_follows_resizes_handovers_lease_ends_and_renames_and_outlives_the_events(api):
    fleet(api, hosts("h", VCPU=64, CUSTOM_OLD=8))
    claim(api, "resources=VCPU:5", project_id="earlier")
    began = at(usage(api)["recorded_since"])
    made = claim(api, "resources=VCPU:2,CUSTOM_OLD:1")
    history.events(api)
    claim(api, "resources=VCPU:7", ttl=600)
    path = f"/claims/{made['consumer_uuid']}"
    api.call("POST", f"{path}/resize", {"request": "resources=VCPU:3,CUSTOM_OLD:2"}, expect=200)
    api.call("PUT", "/resource_classes/CUSTOM_OLD", {"name": "CUSTOM_NEW"}, version="1.6", expect=200)
    tenants.hand_over(api, made["consumer_uuid"], **OWN)
    run_out(api)
    api.database.write(Transaction.run, tables.claims.update().values(ended_at=at(usage(api)["until"])))
    release_ended(api)
    release(api, made)
    unpublished = usage(api)
    _, first, leased, resized, handed, expired, released = (
        max(began, at(one["time"])) for one in history.events(api, "kind=consumer")
    )
    cpus, cards = ("p", "VCPU"), ("p", "CUSTOM_NEW")
    changes = [(began, ("earlier", "VCPU"), 5), (first, cpus, 2), (first, cards, 1), (leased, cpus, 7)]
    changes += [(resized, cpus, 1), (resized, cards, 1), (expired, cpus, -7), (handed, cpus, -3), (handed, cards, -2)]
    for time, sign in (handed, 1), (released, -1):
        changes += [(time, ("own", "VCPU"), 3 * sign), (time, ("own", "CUSTOM_NEW"), 2 * sign)]
    until = at(unpublished["until"])
    assert by_key(unpublished) == integral(changes, began, until) and unpublished["gaps"] == []
    api.database.write(publishing.step, -1)
    assert history.events(api) == []
    assert usage(api, 0, until) == unpublished
    assert by_key(usage(api, first + 1, handed + 1)) == integral(changes, first + 1, handed + 1)
    assert usage(api, headers=READER)["projects"].keys() == {"own"}
    assert usage(api, query="project_id=p", headers=READER)["projects"] == {}
    assert usage(api, query="project_id=earlier")["projects"].keys() == {"earlier"}


def test_a_change_without_events_counts_from_when_it_is_noticed_and_leaves_the_past(api):
    host = fleet(api, hosts("h", VCPU=64))["h"]
    usage(api)
    api.claim({host: {"VCPU": 2}}, new_uuid())
    before = usage(api)
    sql(api, "UPDATE allocations SET used = 9")
    reading = api.database.read(accounting._read, None, None, None)
    for _ in range(2):  # as by two workers that start together
        api.database.write(accounting._correct, reading)
    [gap] = usage(api)["gaps"]
    assert usage(api, until=at(before["until"]))["projects"] == before["projects"]
    after = usage(api, at(gap))
    assert by_key(after) == {("project", "VCPU"): 9 * (at(after["until"]) - at(gap))}


def test_old_rows_are_merged_and_the_sums_stay_exact(api, monkeypatch):
    monkeypatch.setattr(ledger, "_STEP", 100)
    draw, now = random.Random(1), at(usage(api)["until"])
    began = now - 1200 * DAY
    api.database.write(Transaction.run, tables.usage_marks.update().values(time=began))
    changes, events = [], []
    for age in [1150, 500, 50, 1] * 60:
        start = now - age * DAY + draw.randrange(2 * HOUR)
        end = draw.choice([start + draw.randrange(HOUR), now - 20 * HOUR])
        project, amount = draw.choice("ab"), draw.choice([1, 8, 2**31 - 1])
        facts = {"project_id": project, "allocations": {"h": {"resources": {"VCPU": amount}}}}
        events += [(start, Change("consumer.created", "c", None, facts, (), {}))]
        events += [(end, Change("consumer.deleted", "c", facts, None, (), {}))]
        changes += [(start, (project, "VCPU"), amount), (end, (project, "VCPU"), -amount)]
    api.database.write(ledger.enter, ledger.Entries(events, began))
    while api.database.write(publishing.step, 600):
        pass
    old = sa.select(sa.func.count()).where(tables.usage_changes.c.time < now - 2 * DAY)
    assert api.database.read(Transaction.rows, old)[0][0] <= 2 * (1 + 4 + 13)

    moments = sorted(now - age * DAY + draw.randrange(2 * HOUR) for age in [1150, 500, 50, 1] * 2)
    for since, until in zip(moments, [*moments[1:], now], strict=True):
        found = accounting.usage_history(api.database, since, until, None)
        assert found.unit_milliseconds == integral(changes, found.since, found.until) and not found.gaps
        width = HOUR if since < now - 100 * DAY else HOUR // 4 if since < now - 2 * DAY else 1
        assert found.since == max(found.began, since - since % width)
    assert now - 1101 * DAY < found.began < now - 1099 * DAY


@pytest.mark.sqlite_suffices
def test_times_are_checked_and_clipped(api):
    for query in "since=yesterday", "since=2026-05-02T00:00:00Z&until=2026-05-01T00:00:00Z", "user_id=u":
        api.call("GET", f"/usages/history?{query}", expect=400)
    past = usage(api, -DAY, 0)
    assert past["since"] == past["until"] == past["recorded_since"]
    future = usage(api, query="since=9999-12-31T00:00:00Z")
    assert future["since"] == future["until"] < "9999"
