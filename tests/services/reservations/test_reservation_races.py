"""Each race takes a list of servers on one database, so that a cluster's tests can run it too."""

import time

import pytest

from tests import races
from tests.claims import claim, fleet, hosts
from tests.groups import used
from tests.harness import eventually
from tests.jobs import gpus, quota
from tests.reservations import reserve
from tests.services.node_groups.test_node_group_races import at_once, codes
from tests.services.scheduling.test_claim_races import four_workers

__all__ = ["four_workers"]
HOUR = 3_600_000


def in_hours(hours):
    return (int(time.time()) // 60 * 60_000) + hours * HOUR


def as_many_are_granted_as_fit(servers):
    fleet(servers[0], hosts("h[1:3]", PGPU=4))
    windows = [(in_hours(1), in_hours(2)), (in_hours(3), in_hours(4))]
    made = at_once(servers, 16, lambda api, at: reserve(api, gpus(2), *windows[at % 2], None))
    assert codes(made[::2]) == codes(made[1::2]) == {"done": 6, "placement.no_room": 2}


def a_reservation_and_other_routes_never_share_room(servers):
    host = fleet(servers[0], hosts("h", PGPU=6))["h"]
    ways = [
        lambda api: "uuid" in reserve(api, gpus(1), in_hours(1), in_hours(3), None),
        lambda api: "consumer_uuid" in claim(api, gpus(1), None),
        lambda api: api.call(*races.claim([host], resource_class="PGPU")).status == 204,
    ]
    assert sum(at_once(servers, 12, lambda api, at: ways[at // 4](api))) == 6


def reservations_and_claims_share_one_quota(servers):
    fleet(servers[0], hosts("h[1:12]", PGPU=1))
    quota(servers[0], limit={"PGPU": 5})
    ways = [
        lambda api: reserve(api, gpus(1), in_hours(1), in_hours(3), None),
        lambda api: claim(api, gpus(1), None, strategy="spread"),
    ]
    assert codes(at_once(servers, 10, lambda api, at: ways[at // 5](api))) == {"done": 5, "placement.over_quota": 5}


def a_reservation_is_claimed_in_full_and_no_more(servers):
    fleet(servers[0], hosts("h[1:4]", PGPU=4))
    made = reserve(servers[0], gpus(2), in_hours(0), in_hours(1), count=5)
    found = at_once(servers, 8, lambda api, at: claim(api, gpus(2), None, reservation=made["uuid"]))
    assert codes(found) == {"done": 5, "placement.not_reserved": 3}


def no_claim_outlives_a_deleted_reservation(servers):
    fleet(servers[0], hosts("h[1:4]", PGPU=4))
    made = reserve(servers[0], gpus(2), in_hours(0), in_hours(1), count=8)

    def act(api, at):
        if at == 4:
            api.call("DELETE", f"/reservations/{made['uuid']}", expect=204)
        else:
            assert claim(api, gpus(2), None, reservation=made["uuid"]).get("status", 409) == 409

    at_once(servers, 8, act)
    eventually(lambda: not any(used(servers[-1]).values()), 20)
    assert len(servers[-1].candidates(gpus(4))) == 4


RACES = [
    as_many_are_granted_as_fit,
    a_reservation_and_other_routes_never_share_room,
    reservations_and_claims_share_one_quota,
    a_reservation_is_claimed_in_full_and_no_more,
    no_claim_outlives_a_deleted_reservation,
]


@pytest.mark.parametrize("race", RACES)
def test_race(api, four_workers, race):
    race([four_workers])
    races.assert_sound(api.database)
