"""Each race takes a list of servers on one database, so that a cluster's tests can run it too."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from placement.db.history import recording
from placement.services import cordons
from tests import harness, history
from tests.claims import claim, fleet, hosts
from tests.harness import new_uuid
from tests.services.node_groups.test_node_group_races import at_once


def followers_get_every_event_once(servers):
    uuids = list(fleet(servers[0], hosts("h[1:6]", VCPU=100)).values())
    followers, done = [history.Follower(), history.Follower()], threading.Event()

    def follow(follower, limit):
        for server in itertools.takewhile(lambda _: not done.is_set(), itertools.cycle(servers)):
            follower.catch_up(server, limit)

    def write(api, number):
        for turn in range(8):
            consumer, host = new_uuid(), uuids[(number + turn) % 6]
            api.claim({host: {"VCPU": 1}}, consumer)
            servers[turn % len(servers)].claim({uuids[turn % 6]: {"VCPU": 2}}, consumer, consumer_generation=1)
            api.call("PUT", f"/cordons/{uuids[0]}", {"reason": f"{number} {turn}"}, expect=200)
            api.call("DELETE", f"/claims/{claim(api)['consumer_uuid']}", expect=204)

    with ThreadPoolExecutor(2) as pool:
        following = [pool.submit(follow, *pair) for pair in zip(followers, (3, 1000), strict=True)]
        try:
            at_once(servers, 6, write)
        finally:
            done.set()
        for one in following:
            one.result()
    everything = history.Follower().catch_up(servers[0])
    assert len({event["cursor"] for event in everything}) == 6 + 6 * 8 * 5
    for follower in followers:
        follower.catch_up(servers[-1])
        assert follower.seen == everything and follower.picture() == history.picture(servers[0])


RACES = [followers_get_every_event_once]


@pytest.mark.parametrize("race", RACES)
def test_race(database_url, tmp_path, race):
    with harness.running_server(database_url, tmp_path, workers=4) as server:
        race([server])


@pytest.mark.skipif(not harness.ADMIN_URL, reason="SQLite has one writer at a time")
def test_a_write_that_began_first_and_commits_last_is_not_missed(api, make_api, monkeypatch):
    uuids, slow, follower = fleet(api, hosts("h[1:2]", VCPU=8)), make_api(), history.Follower()
    follower.catch_up(api)
    record = recording.record

    def overtaken(tx):
        monkeypatch.undo()
        record(tx)
        api.claim({uuids["h2"]: {"VCPU": 1}})
        assert [event["kind"] for event in follower.catch_up(api)] == ["consumer.created"]

    monkeypatch.setattr(recording, "record", overtaken)
    slow.database.write(cordons.put, uuids["h1"], "fans", "ann")
    assert [event["kind"] for event in follower.catch_up(api)] == ["provider.cordoned"]
