"""Waiting, held room, backfill and preemption, on plain cases."""

import pytest

from tests import harness, races
from tests.claims import claim, cluster, fleet, hosts, part
from tests.jobs import gpus, line, quota, release, show, states, wait
from tests.tenants import MEMBER, OWN

pytestmark = pytest.mark.usefixtures("clock")


def test_freed_room_is_held_for_the_first_and_binds_every_route(api, clock):
    uuids = fleet(api, hosts("h", PGPU=8))
    a, b = claim(api, gpus(4)), claim(api, gpus(3))
    first, small = wait(api, gpus(8)), wait(api, gpus(1))
    assert (first["position"], small["position"], first["root_provider_uuid"]) == (1, 2, None)
    assert first["consumer_uuid"] in small["reason"]
    release(api, a)
    assert claim(api, gpus(1), 409)["verdict"] == "full" and not api.candidates(gpus(1))
    assert "held" in api.claim({uuids["h"]: {"PGPU": 1}}, expect=409).error["detail"]
    assert api.get(f"/resource_providers/{uuids['h']}/usages")["usages"] == {"PGPU": 3}
    races.assert_sound(api.database)
    release(api, b)
    clock.run(1, api)
    assert states(api, first, small) == ["running", "waiting"] and line(api) == [small["consumer_uuid"]]
    release(api, small, first)
    assert api.candidates(gpus(8))
    races.assert_sound(api.database)


def test_what_could_never_fit_is_refused(api):
    fleet(api, hosts("h", PGPU=8))
    assert claim(api, gpus(9), 409, wait=True)["verdict"] == "impossible"
    assert cluster(api, part("a", 2, gpus(8)), expect=409, wait=True)["verdict"] == "impossible"
    assert claim(api, gpus(8), wait=True)["state"] == "running"


def test_a_direct_claim_gives_way_where_the_first_could_start(api):
    fleet(api, hosts("h[1:2]", PGPU=4))
    running = [claim(api, gpus(4)) for _ in range(2)]
    first = wait(api, gpus(4))
    release(api, running[1])
    claim(api, gpus(4), 409)
    assert states(api, first) == ["running"]


def test_work_that_ends_in_time_is_backfilled(api, clock):
    fleet(api, hosts("h", PGPU=8))
    running = claim(api, gpus(6), duration=20)
    first = wait(api, gpus(7))
    assert first["expected_start"] == running["expires_at"]
    long = wait(api, gpus(2), duration=21)
    short = claim(api, gpus(1), duration=20, wait=True)
    beside = claim(api, gpus(1))
    clock.run(19, api)
    assert states(api, first, long) == ["waiting"] * 2
    clock.run(2, api)
    assert states(api, running, short, beside, first, long) == [None, None, "running", "running", "waiting"]


def test_a_higher_priority_goes_first_and_may_take_held_room(api, clock):
    fleet(api, hosts("h", PGPU=8))
    running = claim(api, gpus(6))
    low, high = wait(api, gpus(8)), wait(api, gpus(7), priority=1)
    assert line(api) == [high["consumer_uuid"], low["consumer_uuid"]]
    claim(api, gpus(2), 409, priority=1)
    release(api, claim(api, gpus(2), priority=2), running)
    clock.run(1, api)
    assert states(api, low, high) == ["waiting", "running"]


def test_a_waiting_claim_is_made_once_and_lapses_with_its_lease(api, clock):
    fleet(api, hosts("h", PGPU=1))
    running, named = claim(api, gpus(1)), {"consumer_uuid": harness.new_uuid(), "ttl": 5}
    kept, dead = wait(api, gpus(1), **named), wait(api, gpus(1), ttl=5)
    assert wait(api, gpus(1), **named)["lease_id"] == kept["lease_id"]
    claim(api, gpus(1), 409, priority=3, **named)
    for _ in range(3):
        clock.run(3, api)
        api.call("POST", f"/claims/{kept['consumer_uuid']}/renew", {"ttl": 5, "lease_id": kept["lease_id"]}, expect=200)
    release(api, running)
    clock.run(1, api)
    assert states(api, kept, dead) == ["running", None] and show(api, kept)["lease_id"] == kept["lease_id"]
    clock.run(8, api)
    assert states(api, kept) == [None]


def test_a_rack_is_held_for_a_cluster_which_ends_with_its_lease(api, clock):
    fleet(api, *(hosts(f"{rack}[1:2]", {"rack": rack}, PGPU=8) for rack in "ab"))
    running = [claim(api, f"{gpus(size)}&member_of=rack={rack}") for rack, size in [("a", 1), ("b", 8), ("b", 1)]]
    made = cluster(api, part("w", 2, gpus(8)), within=["rack"], wait=True, ttl=4, consumer_type="JOB", expect=202)
    assert (made["state"], made["node_groups"]) == ("waiting", [])
    cluster(api, part("w", 1, gpus(1)), expect=409)
    assert claim(api, gpus(1))["root_provider_name"].startswith("b")
    release(api, running[0])
    clock.run(1, api)
    started = api.call("POST", "/clusters/train/renew?project_id=p", {"ttl": 4}, expect=200).json
    assert (started["state"], started["within"]["value"]) == ("running", "a")
    assert api.get("/usages?project_id=p")["usages"]["JOB"]["PGPU"] == 16
    clock.run(7, api)
    api.call("GET", "/clusters/train?project_id=p", expect=404)
    assert api.candidates(f"{gpus(8)}&member_of=rack=a")


def test_preemption_takes_the_fewest_and_keeps_their_room(api, clock):
    fleet(api, hosts("h[1:2]", PGPU=4))
    small = [claim(api, gpus(1), preemptible=True, strategy="pack") for _ in range(4)]
    large = claim(api, gpus(4), preemptible=True, ttl=10)
    wait(api, gpus(4))
    urgent = wait(api, gpus(4), priority=1)
    assert states(api, large, *small) == ["preempted", *["running"] * 4]
    end = show(api, large)["expires_at"]
    assert api.call("POST", f"/claims/{large['consumer_uuid']}/renew", {"ttl": 600}).json["expires_at"] == end
    assert urgent["expected_start"] == end
    clock.run(59, api)
    release(api, large)
    claim(api, gpus(4), 409, priority=9)
    clock.run(1, api)
    assert states(api, urgent, *small) == ["running"] * 5


def test_nothing_is_preempted_in_vain_or_without_leave(api, clock):
    fleet(api, hosts("h", PGPU=4))
    running = [claim(api, gpus(3), preemptible=True), claim(api, gpus(1), priority=-5)]
    wait(api, gpus(4), priority=9)
    clock.run(2, api)
    assert states(api, *running) == ["running"] * 2


def test_a_guarantee_is_reclaimed_from_borrowing_alone(api, clock):
    fleet(api, hosts("h", PGPU=8))
    for project in "ab":
        quota(api, project, limit={"PGPU": 8}, guaranteed={"PGPU": 4})
    assert claim(api, gpus(5), 409, project_id="a", wait=True)["code"] == "placement.over_quota"
    borrowed = [claim(api, gpus(2), project_id="a", preemptible=True) for _ in range(4)]
    owed = [wait(api, gpus(2), project_id="b") for _ in range(3)]
    clock.run(65, api)
    assert states(api, *borrowed).count(None) == 2 and states(api, *owed) == ["running", "running", "waiting"]
    assert "quota" in show(api, owed[2])["reason"]
    assert [one["used"] for one in api.get("/quotas")["quotas"]] == [{"PGPU": 4}] * 2


def test_a_member_places_once_its_project_has_a_quota(api):
    uuids = fleet(api, hosts("h", PGPU=8, VCPU=8))
    claim(api, gpus(1), 403, headers=MEMBER, **OWN)
    quota(api, "own", limit={"PGPU": 4})
    made = claim(api, gpus(2), headers=MEMBER, **OWN)
    api.claim({uuids["h"]: {"PGPU": 3}}, **OWN)
    for request, status, fields in [
        (gpus(1), 409, {}),
        ("resources=VCPU:1", 403, {}),
        (gpus(1), 403, {"user_id": "bo"}),
    ]:
        claim(api, request, status, headers=MEMBER, **OWN | fields)
    api.call("DELETE", f"/claims/{made['consumer_uuid']}", headers=MEMBER, expect=204)
    claim(api, gpus(1), 409, headers=MEMBER, priority=1, **OWN)
    api.call("POST", "/node_groups", OWN | part("g", 2, gpus(1)), headers=MEMBER, expect=409)
    api.call("POST", "/node_groups", OWN | part("g", 1, gpus(1)), headers=MEMBER, expect=201)
    api.call("PUT", "/quotas/own", {"limit": {}}, headers=MEMBER, expect=403)
    assert api.get("/quotas/own", headers=MEMBER)["used"] == {"PGPU": 4}
