"""A lease ends only if its holder had the chance to renew it and did not."""

import contextlib
import random
import threading
from unittest import mock

import pytest

from placement.db import tables
from placement.db.store import leases as stored
from placement.model.errors import Unavailable
from placement.model.times import format_time
from placement.services.scheduling import leases, lookup, traffic
from tests import races
from tests.claims import claim, cluster, fleet, hosts, part
from tests.groups import used
from tests.harness import new_uuid, stored_rows
from tests.leases import GivenClock, release_ended, run_out

ONE = "resources=VCPU:1"


@pytest.fixture
def clock(monkeypatch):
    return GivenClock(monkeypatch)


@pytest.fixture
def host(clock, api):
    return fleet(api, hosts("host", VCPU=1000))["host"]


def renew(api, made, ttl=10, expect=200, **fields):
    return api.call("POST", f"/claims/{made['consumer_uuid']}/renew", {"ttl": ttl} | fields, expect=expect)


def holds(api, made):
    return bool(api.get(f"/allocations/{made['consumer_uuid']}")["allocations"])


def test_an_idle_service_is_not_down_and_its_event_says_when_the_lease_ended(api, make_api, clock, host):
    made = claim(api, ttl=10)
    clock.run(11, api)
    assert api.get(f"/claims/{made['consumer_uuid']}") == made
    clock.run(1, api)
    assert used(make_api()) == {}
    [event] = api.get("/events?kind=consumer.expired")["events"]
    assert (event["time"], event["user_id"]) == (made["expires_at"], None)
    renew(api, made, expect=404)
    races.assert_sound(api.database)


def test_renewing_counts_from_now(api, clock, host):
    made = claim(api)
    assert renew(api, made, 3600).json["expires_at"] == format_time(clock.now + 3_600_000)
    renewed = renew(api, made, 600).json
    assert api.get(f"/claims/{made['consumer_uuid']}") == renewed
    assert renewed["expires_at"] == format_time(clock.now + 600_000)


@pytest.mark.parametrize("renewal_comes_first", [False, True])
def test_an_outage_longer_than_the_ttl_ends_no_lease(api, make_api, clock, host, renewal_comes_first):
    alive, dead = claim(api, ttl=10), claim(api, ttl=10)
    clock.run(8, api)
    clock.skip(3600)
    restarted = make_api()
    clock.run(0 if renewal_comes_first else 9, restarted)
    renew(restarted, alive, 60)
    assert holds(restarted, dead)
    clock.run(12.5 if renewal_comes_first else 3.5, restarted)
    assert holds(restarted, alive) and not holds(restarted, dead)


def test_a_short_outage_adds_only_its_own_length(api, clock, host):
    made, start = claim(api, ttl=600), clock.now
    clock.run(1, api)
    clock.skip(4.5)
    clock.run(1, api)
    assert api.get(f"/claims/{made['consumer_uuid']}")["expires_at"] == format_time(start + 605_000)


def test_a_clock_that_is_set_back_ends_no_lease_early(api, clock, host):
    claim(api, ttl=600)
    clock.run(1, api)
    clock.skip(-3600)
    made = claim(api, ttl=10)
    clock.run(9, api)
    assert holds(api, made)
    clock.run(4, api)
    assert not holds(api, made)


def test_many_leases_are_released_in_steps_and_by_no_request(api, clock, host, monkeypatch):
    monkeypatch.setattr(leases, "_RELEASES_PER_STEP", 4)
    for _ in range(10):
        claim(api, ONE, ttl=1)
    alive = claim(api, ONE, ttl=10)
    clock.run(2.5, api)
    renew(api, alive)
    assert used(api) == {"VCPU": 7}
    clock.run(1, api)
    assert used(api) == {"VCPU": 1}


@contextlib.contextmanager
def a_renewal_under_way(api, made):
    """It has arrived, and gets no further until the block ends."""
    arrived, go_on, replies, real = threading.Event(), threading.Event(), [], api.database.write

    def slow(work, *arguments):
        if work is lookup.renew:
            arrived.set()
            assert go_on.wait(120)
        return real(work, *arguments)

    with mock.patch.object(api.database, "write", slow), mock.patch.object(traffic, "_SLOW_SECONDS", -1):
        thread = threading.Thread(target=lambda: replies.append(renew(api, made, expect=None).status))
        thread.start()
        assert arrived.wait(120)
        try:
            yield
        finally:
            go_on.set()
            thread.join()
    assert replies == [200]


def test_a_renewal_is_judged_by_when_it_arrived_and_keeps_no_other_lease(api, make_api, clock, host):
    waiting, dead, other_worker = claim(api, ttl=2), claim(api, ttl=2), make_api()
    clock.run(1.5, api)
    with a_renewal_under_way(api, waiting):
        clock.run(5, other_worker, api)
    assert holds(api, waiting) and not holds(api, dead)


def test_a_renewal_that_the_service_failed_counts(api, clock, host):
    made = claim(api, ttl=4)
    clock.run(3, api)
    with mock.patch.object(lookup, "renew", side_effect=Unavailable("Keystone is down.")):
        renew(api, made, expect=503)
    clock.run(4, api)
    assert holds(api, made)
    clock.run(2.5, api)
    assert not holds(api, made)


@pytest.mark.parametrize("cause", ["its only thread is busy", "renewals queue up", "it is closing"])
def test_a_worker_that_could_take_no_renewal_ends_no_lease(api, clock, host, monkeypatch, cause):
    made, seen = claim(api, ttl=2), api.application.traffic
    monkeypatch.setattr(traffic, "_BACKLOG_SECONDS", 3600)
    seen.is_closing = cause == "it is closing"
    seen.begin(new_uuid() if cause == "renewals queue up" else None, queued_seconds=1)
    if cause != "its only thread is busy":
        seen.end(failed=False)
    clock.run(10, api)
    renew(api, made)


def test_only_the_present_holder_renews_or_releases_by_the_leases_id(api, clock, host):
    first = claim(api, ttl=10)
    path, stale = f"/claims/{first['consumer_uuid']}", first["lease_id"]
    assert renew(api, first, lease_id=stale).json["lease_id"] == renew(api, first).json["lease_id"] == stale
    second = renew(api, first, take_over=True).json
    renew(api, first, expect=404, lease_id=stale)
    api.call("DELETE", f"{path}?lease_id={stale}", expect=404)
    assert api.get(path) == second
    api.call("DELETE", f"{path}?lease_id={second['lease_id']}", expect=204)
    claim(api, consumer_uuid=first["consumer_uuid"], ttl=10)
    api.call("DELETE", f"{path}?lease_id={second['lease_id']}", expect=404)
    assert holds(api, first)


def test_the_consumer_of_a_lease_that_has_just_run_out_can_be_claimed_again(api, host):
    consumer = new_uuid()
    claim(api, consumer_uuid=consumer, ttl=600)
    run_out(api)
    assert claim(api, ONE, consumer_uuid=consumer)["expires_at"] is None
    assert used(api) == {"VCPU": 1}


@pytest.mark.parametrize("emptied", [False, True])
def test_a_consumer_that_was_released_and_made_again_has_no_lease(api, host, emptied):
    consumer = claim(api, ttl=600)["consumer_uuid"]
    if emptied:
        api.claim({}, consumer, consumer_generation=1)
    else:
        api.call("DELETE", f"/allocations/{consumer}", expect=204)
    api.claim({host: {"VCPU": 1}}, consumer, project_id="p")
    run_out(api)
    release_ended(api)
    assert used(api) == {"VCPU": 1} and api.call("GET", f"/claims/{consumer}").status == 404


def test_a_consumer_that_was_only_changed_keeps_its_lease(api, host):
    api.claim({host: {"VCPU": 1}}, claim(api, ttl=600)["consumer_uuid"], consumer_generation=1, project_id="p")
    run_out(api)
    release_ended(api)
    assert used(api) == {}


_BACKED_UP = [tables.consumers, tables.allocations, tables.stocks, tables.trees, tables.shards, tables.claims]


def backup_of(api, listed):
    return api.database.read(lambda tx: {table: tx.rows(table.select()) for table in listed})


def restore(api, backup):
    def fill(tx):
        for table, rows in backup.items():
            tx.run(table.delete())
            tx.run_each(table.insert(), [dict(zip(table.c.keys(), row, strict=True)) for row in rows])

    api.database.write(fill)


class History:
    """Holders that renew at their own intervals, and never try again sooner, beside holders that have died."""

    def __init__(self, draw, clock, make_api):
        self.draw, self.clock, self.make_api = draw, clock, make_api
        self.workers = [make_api(), make_api()]
        self.alive, self.dead = [], []
        for ttl in draw.sample(range(3, 9), 4):
            made = claim(self.workers[0], ONE, ttl=ttl)
            self.alive.append(made | {"ttl": ttl, "every": draw.randint(1, ttl) * 500, "at": clock.now})
        self.dead += [claim(self.workers[0], ONE, ttl=3) for _ in range(30)]
        self.backup = None

    def due(self):
        for holder in self.alive:
            if holder["at"] + holder["every"] <= self.clock.now:
                holder["at"] = self.clock.now
                yield holder

    def serve(self, seconds):
        for _ in range(2 * seconds):
            self.clock.run(0.5, self.draw.choice(self.workers))
            for holder in self.due():
                renew(self.draw.choice(self.workers), holder, holder["ttl"])

    def restart(self):
        self.clock.skip(self.draw.choice([0.5, 1, 2, 5, 30, 86_400]))
        list(self.due())
        self.workers = [self.make_api(), self.make_api()]

    def silence(self):
        self.clock.skip(self.draw.choice([1, 2, 5, 30]))
        worker = self.draw.choice(self.workers)
        with mock.patch.object(worker.database, "_attempt", side_effect=Unavailable("The database is silent.")):
            for holder in self.due():
                renew(worker, holder, holder["ttl"], expect=503)

    def long_write(self):
        """Renewals wait for its lock, and the heartbeat gets that first."""
        self.clock.skip(self.draw.choice([0.5, 2, 12]))
        self.serve(1)

    def back_up_or_restore(self):
        """Workers may go on while the tables are filled one after another."""
        worker = self.workers[0]
        if self.backup is None:
            self.backup = backup_of(worker, _BACKED_UP), backup_of(worker, [tables.heartbeat])
            return self.serve(9)
        restore(worker, self.backup[0])
        self.clock.run(self.draw.choice([0, 0.5]), worker)
        restore(worker, self.backup[1])
        return None

    def a_holder_dies(self):
        self.dead += [self.alive.pop()] if self.alive[2:] else []


@pytest.mark.parametrize("seed", range(4))
def test_whatever_happens_live_holders_keep_their_leases_and_dead_ones_lose_them(make_api, clock, host, seed):
    draw = random.Random(seed)
    history = History(draw, clock, make_api)
    events = [history.restart, history.silence, history.long_write, history.a_holder_dies]
    for event in draw.sample([*events, history.back_up_or_restore] * 2, 10):
        event()
        history.serve(draw.choice([0, 1, 3]))
    history.serve(8 + 2)
    api = history.workers[0]
    assert all(holds(api, one) for one in history.alive) and not any(holds(api, one) for one in history.dead)
    assert not api.database.read(stored.status).any_ended
    races.assert_sound(api.database)


def test_routine_renewals_add_no_row_to_any_table(api, clock, host):
    running, waiting = claim(api, ttl=60), claim(api, "resources=VCPU:1000", 202, ttl=60, wait=True)
    cluster(api, part("a", 1, ONE), ttl=60, priority=1)
    cluster(api, part("a", 1, "resources=VCPU:1000"), expect=202, name="waits", ttl=60, wait=True)
    paths = [f"/claims/{one['consumer_uuid']}/renew" for one in (running, waiting)]
    paths += [f"/clusters/{name}/renew?project_id=p" for name in ("train", "waits")]
    cursor = api.get("/events")["next"]
    before = {name: len(rows) for name, rows in stored_rows(api.database).items()}
    for path in paths * 5:
        clock.skip(0.1)
        assert api.call("POST", path, {"ttl": 60}, expect=200).json["expires_at"] == format_time(clock.now + 60_000)
    assert {name: len(rows) for name, rows in stored_rows(api.database).items()} == before
    assert api.get(f"/events?after={cursor}")["events"] == []


def test_a_renewal_is_recorded_if_the_lease_is_new_or_gets_another_holder_or_length(api, clock, host):
    made, recorded = claim(api), []
    for ttl, fields in (60, {}), (60, {}), (90, {}), (90, {}), (90, {"take_over": True}), (90, {}):
        clock.skip(0.1)
        renew(api, made, ttl, **fields)
        recorded.append(len(api.get("/events?kind=consumer.renewed")["events"]))
    assert recorded == [1, 1, 2, 2, 3, 3]
