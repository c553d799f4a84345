"""Waiting, held room, backfill and preemption, on plain cases."""

import re

import pytest

from placement.db import tables
from placement.db.index import shards
from placement.db.store import holds
from placement.model.jobs import cluster_id
from tests import harness, races
from tests.claims import claim, cluster, fleet, hosts, part
from tests.groups import POOL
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


def test_a_members_jobs_do_not_start_once_the_quota_is_taken_away(api, clock):
    fleet(api, hosts("h", PGPU=8))
    quota(api, "own", limit={"PGPU": 1})
    claim(api, gpus(1), headers=MEMBER, **OWN)
    by_member, by_admin = wait(api, gpus(1), headers=MEMBER, **OWN), wait(api, gpus(1), **OWN)
    api.call("DELETE", "/quotas/own", expect=204)
    clock.run(1, api)
    assert states(api, by_member, by_admin) == [None, "running"]


def test_no_claim_can_take_the_place_of_a_clusters_job(api):
    fleet(api, hosts("h", PGPU=8))
    cluster(api, part("w", 1, gpus(1)), preemptible=True)
    for terms in {}, {"duration": 5}:
        release(api, claim(api, gpus(1), consumer_uuid=cluster_id("p", "train"), **terms))
        assert api.get("/clusters/train?project_id=p")["preemptible"]


@pytest.mark.parametrize("obstacle", ["cordon", "deletion", "shrink", "apart"])
def test_a_job_that_fits_nowhere_leaves_the_hold_to_the_next(api, clock, obstacle):
    uuids = fleet(api, hosts("a", VCPU=2), hosts("b", PGPU=4))
    apart = {"apart": {"key": "k"}}
    blocker, running = claim(api, "resources=VCPU:1", **apart), claim(api, gpus(3))
    stuck = wait(api, "resources=VCPU:2", **(apart if obstacle == "apart" else {}))
    second = wait(api, gpus(4))
    if obstacle == "cordon":
        api.call("PUT", f"/cordons/{uuids['a']}", {"reason": "fan"}, expect=200)
    if obstacle != "apart":
        release(api, blocker)
    if change := {"deletion": {"name": "a", "state": "absent"}, "shrink": hosts("a", VCPU=1)}.get(obstacle):
        fleet(api, change)
    clock.run(1, api)
    assert "no host" in show(api, stuck)["reason"] and "first in line" in show(api, second)["reason"]
    claim(api, gpus(1), 409)
    races.assert_sound(api.database)
    release(api, running, *([blocker] if obstacle == "apart" else []))
    fleet(api, hosts("c", VCPU=2))
    clock.run(1, api)
    assert states(api, stuck, second) == ["running"] * 2


def test_a_preemptor_leaves_the_room_of_the_first_alone(api, clock):
    uuids = fleet(api, hosts("a", PGPU=4), hosts("b", PGPU=2))
    running = [claim(api, f"{gpus(2)}&in_tree={uuids['a']}") for _ in range(2)]
    victim = claim(api, gpus(2), preemptible=True, priority=-1)
    first, behind = wait(api, gpus(4)), wait(api, gpus(2))
    for gone, expected in (running[0], ["waiting", "waiting"]), (victim, ["waiting", "running"]):
        clock.run(1, api)
        assert states(api, victim) == ["preempted"]
        release(api, gone)
        clock.run(1, api)
        assert states(api, first, behind) == expected


def test_a_job_that_also_runs_already_does_not_block_the_line(api, clock):
    fleet(api, hosts("a", PGPU=2))
    running = claim(api, gpus(2))
    twin, later = wait(api, gpus(1)), wait(api, gpus(1))
    release(api, running)
    api.database.write(lambda tx: tx.run(tables.jobs.update(), state="preempted"))
    api.database.write(lambda tx: (shards.change_line(tx), holds.drop(tx, [twin["consumer_uuid"]])))
    claim(api, gpus(1), consumer_uuid=twin["consumer_uuid"])
    api.database.write(lambda tx: (shards.change_line(tx), tx.run(tables.jobs.update(), state="waiting")))
    clock.run(1, api)
    assert states(api, twin, later) == ["running"] * 2 and line(api) == []


def test_a_worker_notices_that_the_line_is_of_another_history(api, make_api):
    for writer, count in (api, 1), (make_api(), 3):
        harness.wipe(api.database)
        fleet(writer, hosts("a", PGPU=1))
        claim(writer, gpus(1))
        waiting = [wait(writer, gpus(1))["consumer_uuid"] for _ in range(count)]
        assert line(api) == waiting


def test_held_room_follows_a_pool(api, clock):
    fleet(api, hosts("h[1:2]", {"zone": "a"}, VCPU=4), hosts("pool", {"zone": "a"}, POOL, DISK_GB=10))
    running = claim(api, "resources=VCPU:1,DISK_GB:6", duration=5)
    first = wait(api, "resources=VCPU:1,DISK_GB:9")
    assert first["expected_start"] == running["expires_at"]
    claim(api, "resources=VCPU:1,DISK_GB:2", 409)
    claim(api, "resources=VCPU:1,DISK_GB:2", duration=4)
    clock.run(5, api)
    assert states(api, first) == ["running"]
    races.assert_sound(api.database)


def test_a_fleet_without_quotas_or_a_line_reads_none_of_their_tables(api):
    host = fleet(api, hosts("h", PGPU=8))["h"]
    release(api, claim(api, gpus(1)))
    with harness.statements() as seen:
        made = claim(api, gpus(1))
        show(api, made)
        release(api, made)
        api.claim({host: {"PGPU": 1}})
        api.candidates(gpus(1))
    texts = [str(getattr(one, "statement", one)) for one in seen]
    assert len(texts) > 20 and [one for one in texts if re.search("engine_(jobs|quotas|holds|held_room)", one)] == []


def test_a_poll_runs_no_more_statements_than_a_plain_read(api):
    fleet(api, hosts("h", PGPU=1))
    counts = []
    for made in claim(api, gpus(1)), wait(api, gpus(1)):
        with harness.statements() as seen:
            show(api, made)
        counts.append(len(seen))
    assert counts[1] <= counts[0]


def test_a_plan_does_not_count_on_room_that_the_line_waits_for(api):
    fleet(api, hosts("h", PGPU=8))
    for _ in range(2):
        claim(api, gpus(4), consumer_type="BATCH")
    asked = {"request": gpus(4), "evictable": {"consumer_types": ["BATCH"]}}
    assert api.call("POST", "/plans/make_room", asked).json["verdict"] == "complete"
    wait(api, gpus(8))
    assert api.call("POST", "/plans/make_room", asked).json["verdict"] != "complete"
