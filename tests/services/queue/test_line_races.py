"""Each race takes a list of servers on one database, so that a cluster's tests can run it too."""

import contextlib
import http.client
from collections import Counter

import pytest

from tests import history, races
from tests.claims import claim, cluster, fleet, hosts, part
from tests.groups import create, used
from tests.harness import eventually, new_uuid
from tests.jobs import gpus, line, quota, release, states, wait
from tests.services.node_groups.test_node_group_races import at_once, codes
from tests.services.scheduling.test_claim_races import four_workers

__all__ = ["four_workers"]


def no_quota_is_exceeded(servers):
    fleet(servers[0], hosts("h[1:12]", PGPU=2))
    quota(servers[0], limit={"PGPU": 10})
    ways = [
        lambda api: claim(api, gpus(2), None, strategy="spread"),
        lambda api: cluster(api, part(new_uuid(), 2, gpus(1)), name=new_uuid(), expect=None),
        lambda api: create(api, 2, None, request=gpus(1)),
    ]
    assert codes(at_once(servers, 12, lambda api, at: ways[at // 4](api))) == {"done": 5, "placement.over_quota": 7}
    assert used(servers[-1]) == {"PGPU": 10}


def each_job_starts_once_however_often_it_is_sent(servers):
    fleet(servers[0], hosts("h[1:4]", PGPU=1))
    quota(servers[0], limit={"PGPU": 3})
    names = [new_uuid() for _ in range(6)]
    at_once(servers, 12, lambda api, at: claim(api, gpus(1), None, consumer_uuid=names[at // 2], wait=True))
    assert len(line(servers[-1])) == 3
    at_once(servers, 6, lambda api, at: take_turn(api, names[at], 3))
    assert_each_ran_once(servers[-1], names)


def freed_room_goes_to_the_first_in_line(servers):
    host = fleet(servers[0], hosts("h", PGPU=4))["h"]
    running, first = [claim(servers[0], gpus(1)) for _ in range(4)], wait(servers[0], gpus(4))

    def release_and_grab(api, at):
        release(api, running[at])
        claim(api, gpus(1), 409)
        api.claim({host: {"PGPU": 1}}, expect=409)
        return wait(api, gpus(1))

    later = at_once(servers, 4, release_and_grab)
    eventually(lambda: states(servers[-1], first) == ["running"])
    assert states(servers[0], *later) == ["waiting"] * 4


def each_preemptor_gets_one_victim_and_its_room(servers):
    fleet(servers[0], hosts("h[1:6]", PGPU=2))
    running = [claim(servers[0], gpus(2), preemptible=True, ttl=600) for _ in range(6)]
    urgent = at_once(servers, 4, lambda api, _: wait(api, gpus(2), priority=1))

    def renewed(api, at):
        return api.call("POST", f"/claims/{running[at]['consumer_uuid']}/renew", {"ttl": 600}, expect=200).json["state"]

    eventually(lambda: at_once(servers, 6, renewed).count("preempted") >= 4)
    victims = [one for one in running if states(servers[0], one) == ["preempted"]]
    at_once(servers, 4, lambda api, at: (release(api, victims[at]), claim(api, gpus(1), 409, priority=9)))
    eventually(lambda: states(servers[-1], *urgent) == ["running"] * 4)
    assert Counter(states(servers[0], *running)) == {None: 4, "running": 2}


def a_job_that_is_withdrawn_as_it_starts_leaves_nothing(servers):
    fleet(servers[0], hosts("h[1:6]", PGPU=1))
    running = [claim(servers[0], gpus(1)) for _ in range(6)]
    paths = [f"/claims/{wait(servers[0], gpus(1), ttl=600)['consumer_uuid']}" for _ in range(3)]
    for name in "abc":
        cluster(servers[0], part(name, 1, gpus(1)), name=name, wait=True, ttl=600, expect=202)
        paths.append(f"/clusters/{name}?project_id=p")

    def act(api, at):
        if at >= 6:  # A direct claim makes its worker serve the line.
            release(api, running[at - 6])
            if "code" not in (made := claim(api, gpus(1), None)):
                release(api, made)
            return
        path, mark, query = paths[at].partition("?")
        for _ in range(1 + 2 * at):
            api.call("POST", f"{path}/renew{mark}{query}", {"ttl": 600}, expect=200)
        api.call("DELETE", paths[at], expect=204)

    at_once(servers, 12, act)
    assert line(servers[-1]) == [] and len(servers[-1].candidates(gpus(1))) == 6


RACES = [
    no_quota_is_exceeded,
    each_job_starts_once_however_often_it_is_sent,
    freed_room_goes_to_the_first_in_line,
    each_preemptor_gets_one_victim_and_its_room,
    a_job_that_is_withdrawn_as_it_starts_leaves_nothing,
]


def insist(api, *request):
    """Sends a request again until a worker lives to answer it."""

    def attempt():
        with contextlib.suppress(OSError, http.client.HTTPException):
            return api.call(*request)

    reply = eventually(attempt)
    assert reply.status < 500, reply.body
    return reply


def take_turn(api, name, limit):
    eventually(lambda: insist(api, "GET", f"/claims/{name}").json["state"] == "running")
    assert insist(api, "GET", "/quotas/p").json["used"]["PGPU"] <= limit
    insist(api, "DELETE", f"/claims/{name}")


def assert_each_ran_once(api, names):
    created = [one["subject"] for one in history.events(api, "limit=1000") if one["kind"] == "consumer.created"]
    assert sorted(created) == sorted(names) and line(api) == [] and not any(used(api).values())


def long_line(api):
    """Returns the UUIDs of twelve claims in their order, most of which wait."""
    fleet(api, hosts("h[1:3]", PGPU=2))
    quota(api, limit={"PGPU": 5})
    return [claim(api, gpus(1 + at % 2), None, wait=True, duration=600)["consumer_uuid"] for at in range(12)]


@pytest.mark.parametrize("race", RACES)
def test_race(api, four_workers, race):
    race([four_workers])
    races.assert_sound(api.database)
