"""Reservations, on plain cases."""

import pytest

from placement.model.times import format_time
from placement.services import upkeep
from tests import harness, races
from tests.claims import claim, cluster, fleet, hosts, part
from tests.harness import new_uuid
from tests.jobs import gpus, quota, release, show, states, wait
from tests.reservations import cordon, moment, pass_time, reserve, shown
from tests.tenants import MEMBER, OWN, under_policy

pytestmark = pytest.mark.usefixtures("clock")
HOUR = 3_600_000


def kinds(api):
    return [one["kind"] for one in api.get("/events")["events"] if one["kind"].startswith("reservation")]


def test_a_reservation_from_its_grant_to_its_end(api, clock):
    host = fleet(api, hosts("h", PGPU=8))["h"]
    made = reserve(api, gpus(2), clock.now + HOUR, clock.now + 2 * HOUR, count=3, name="demo")
    assert (made["state"], made["hosts"], made["resources"]) == ("pending", [host], {"PGPU": 6})
    assert api.get("/reservations") == {"reservations": [made], "total": 1}
    assert "starts at" in claim(api, gpus(2), 409, reservation=made["uuid"])["detail"]

    assert api.candidates(gpus(2)) and not api.candidates(gpus(3))
    assert "reserved room" in claim(api, gpus(3), 409)["detail"]
    api.claim({host: {"PGPU": 3}}, expect=409)
    claim(api, gpus(3), 409, duration=3601)
    in_time = claim(api, gpus(6), duration=3600)
    claim(api, gpus(2))

    clock.skip(3600)  # No worker has had a turn since.
    own = [claim(api, gpus(2), reservation=made["uuid"]) for _ in range(3)]
    assert states(api, in_time) == [None] and shown(api, made)["state"] == "active"
    assert (own[0]["expires_at"], own[0]["reservation"]) == (made["end"], made["uuid"])
    assert claim(api, gpus(1), 409, reservation=made["uuid"])["code"] == "placement.not_reserved"
    release(api, own.pop())
    claim(api, gpus(1), 409, duration=1)
    claim(api, gpus(1), 409, preemptible=True)
    assert "has no reservation" in claim(api, gpus(1), 409, reservation=made["uuid"], project_id="other")["detail"]

    pass_time(clock, 3600, api)
    assert states(api, *own) == [None, None] and api.candidates(gpus(6))
    api.call("GET", f"/reservations/{made['uuid']}", expect=404)
    assert kinds(api) == ["reservation.created", "reservation.ended"]
    races.assert_sound(api.database)


def test_a_closed_window_is_not_counted_by_the_next_request(make_api, clock, monkeypatch):
    monkeypatch.setattr(upkeep, "_SECONDS", 0)
    api = make_api()
    fleet(api, hosts("h", PGPU=8))
    reserve(api, gpus(8), clock.now, clock.now + 1000)
    assert not api.candidates(gpus(1))
    clock.skip(1)
    assert api.candidates(gpus(8))


def test_preemptible_work_has_its_grace_before_the_start(api, clock):
    fleet(api, hosts("h", PGPU=8))
    low, high = (claim(api, gpus(3), preemptible=True, priority=priority) for priority in (0, 1))
    refused = reserve(api, gpus(5), clock.now + 10_000, clock.now + HOUR, 409)
    assert moment(refused["earliest_start"]) == clock.now + 62_000
    made = reserve(api, gpus(5), start := clock.now + HOUR, clock.now + 2 * HOUR)
    late = claim(api, gpus(2), preemptible=True)
    pass_time(clock, 3530, api)
    assert states(api, low, high, late) == ["running"] * 3
    clock.run(10, api)
    assert states(api, low, high, late) == ["preempted", "running", "preempted"]
    assert clock.now + 58_000 <= moment(show(api, low)["expires_at"]) <= start
    release(api, low)
    claim(api, gpus(1), 409, preemptible=True)
    pass_time(clock, 60, api)
    claim(api, gpus(5), reservation=made["uuid"])


@pytest.mark.sqlite_suffices
def test_preemption_begins_early_when_many_start_together(api, clock):
    fleet(api, hosts("h", PGPU=21))
    victim = claim(api, gpus(21), preemptible=True)
    for _ in range(21):
        reserve(api, gpus(1), clock.now + HOUR, clock.now + 2 * HOUR)
    pass_time(clock, 3535, api)
    assert states(api, victim) == ["running"]
    clock.run(1.5, api)
    assert moment(show(api, victim)["expires_at"]) == clock.now + 60_000


def test_an_idle_host_is_reserved_before_one_with_preemptible_work(api, clock):
    fleet(api, hosts("h[1:2]", PGPU=8))
    running = claim(api, gpus(4), preemptible=True)
    assert reserve(api, gpus(8), clock.now + HOUR, clock.now + 2 * HOUR)["hosts"] != [running["root_provider_uuid"]]


def test_a_refusal_says_when_it_would_fit(api, clock):
    fleet(api, hosts("h", PGPU=8))
    now = clock.now
    claim(api, gpus(4), duration=3600)
    reserve(api, gpus(8), now + 2 * HOUR, now + 3 * HOUR)
    assert moment(reserve(api, gpus(8), now, now + HOUR, 409)["earliest_start"]) == now + HOUR
    assert moment(reserve(api, gpus(8), now, now + HOUR + 1, 409)["earliest_start"]) == now + 3 * HOUR
    assert reserve(api, gpus(9), now, now + HOUR, 409)["verdict"] == "impossible"
    assert reserve(api, gpus(4), now, now + HOUR, 200, "?dry_run=true")["uuid"] is None
    assert api.get("/reservations")["total"] == 1

    def fits_at(hours):
        return api.get(f"/allocation_candidates/capacity?{gpus(1)}&at={format_time(now + hours * HOUR)}")["fits"]

    assert list(map(fits_at, range(4))) == [4, 8, 0, 8]
    assert api.get(f"/allocation_candidates/capacity?{gpus(1)}")["fits"] == 0


def test_a_cluster_claims_its_reservation_within_a_rack(api, clock):
    fleet(api, hosts("a1", {"rack": "a"}, PGPU=8), hosts("b[1:2]", {"rack": "b"}, PGPU=8))
    made = reserve(api, gpus(8), clock.now, clock.now + HOUR, count=2, within=["rack"])
    found = cluster(api, part("w", 2, gpus(8)), within=["rack"], reservation=made["uuid"])
    assert {one["root_provider_uuid"] for one in found["node_groups"][0]["members"]} == set(made["hosts"])
    cluster(api, part("w", 1, gpus(8)), name="more", reservation=made["uuid"], expect=409)
    api.call("DELETE", f"/reservations/{made['uuid']}", expect=204)
    api.call("GET", "/clusters/train?project_id=p", expect=404)
    assert len(api.candidates(gpus(8))) == 3


def test_a_claim_grows_only_into_room_that_it_may_use(api, clock):
    fleet(api, hosts("h", PGPU=8))
    made = reserve(api, gpus(4), clock.now, clock.now + HOUR)
    inside, outside = claim(api, gpus(1), reservation=made["uuid"]), claim(api, gpus(1))
    for one, size, status in (inside, 5, 409), (outside, 5, 409), (outside, 4, 200), (inside, 4, 200), (inside, 2, 200):
        api.call("POST", f"/claims/{one['consumer_uuid']}/resize", {"request": gpus(size)}, expect=status)
    assert not api.candidates(gpus(1))


def test_claims_take_whole_slots(api, clock):
    fleet(api, hosts("h", children=[hosts("n1", VCPU=1, PGPU=1), hosts("n2", VCPU=1, PGPU=1)]))
    request = "resources1=VCPU:1&resources2=PGPU:1&group_policy=none"
    made = reserve(api, "resources1=VCPU:1,PGPU:1", clock.now, clock.now + HOUR, count=2)
    assert len(claim(api, request, reservation=made["uuid"], strategy="spread")["allocations"]) == 1
    claim(api, "resources1=VCPU:1,PGPU:1", reservation=made["uuid"])


def test_it_moves_off_lost_hardware_or_is_at_risk(api, clock):
    uuids = fleet(api, hosts("h[1:2]", PGPU=8))
    made = reserve(api, gpus(4), clock.now + HOUR, clock.now + 2 * HOUR, count=2)
    [first] = made["hosts"]
    [second] = set(uuids.values()) - {first}
    cordon(api, first)
    clock.run(0.5, api)
    assert not api.candidates(gpus(1)) and shown(api, made)["hosts"] == [second]
    name = next(name for name, uuid in uuids.items() if uuid == second)
    fleet(api, hosts(name, PGPU=6))
    assert [shown(api, made)[field] for field in ("state", "missing")] == ["at_risk", 1]
    api.call("DELETE", f"/resource_providers/{second}", expect=204)
    assert [shown(api, made)[field] for field in ("state", "missing", "hosts")] == ["at_risk", 2, []]
    cordon(api, first, closed=False)
    assert [shown(api, made)[field] for field in ("state", "hosts")] == ["pending", [first]]
    assert kinds(api) == [f"reservation.{verb}" for verb in ("created", "moved", "at_risk", "at_risk", "restored")]
    races.assert_sound(api.database)


def test_it_follows_a_trait_and_keeps_to_one_rack(api, clock):
    traits = ["CUSTOM_FAST"]
    fleet(api, hosts("a[1:2]", {"rack": "a"}, traits, PGPU=8), hosts("b[1:3]", {"rack": "b"}, traits, PGPU=8))
    made = reserve(api, f"{gpus(8)}&required=CUSTOM_FAST", clock.now, clock.now + HOUR, count=2, within=["rack"])
    uuids = fleet(api, hosts("a1", {"rack": "a"}, PGPU=8))
    assert set(made["hosts"]) == {uuids["a1"], uuids["a2"]}
    now = shown(api, made)
    assert now["state"] == "active" and set(now["hosts"]) < {uuids[f"b{n}"] for n in (1, 2, 3)}


def test_the_older_reservation_keeps_a_shrunken_host(api, clock):
    fleet(api, hosts("h", PGPU=8))
    older = reserve(api, gpus(4), clock.now + HOUR, clock.now + 2 * HOUR)
    clock.skip(1)
    newer = reserve(api, gpus(4), clock.now, clock.now + 2 * HOUR)
    fleet(api, hosts("h", PGPU=4))
    assert [shown(api, one)["state"] for one in (older, newer)] == ["pending", "at_risk"]


def test_nova_can_still_move_shrink_and_release(api, clock):
    uuids = fleet(api, hosts("h", VCPU=8))
    server, migration, host = new_uuid(), new_uuid(), uuids["h"]
    api.claim({host: {"VCPU": 4}}, server)
    claim(api, "resources=VCPU:2", duration=60)
    reserve(api, "resources=VCPU:4", clock.now + HOUR, clock.now + 2 * HOUR)
    other = fleet(api, hosts("other", VCPU=8))["other"]
    swap = {server: races.claim_body([other], 4, consumer_generation=1), migration: races.claim_body([host], 4)}
    api.call("POST", "/allocations", swap, expect=204)
    api.claim({host: {"VCPU": 5}}, migration, 409, consumer_generation=1)
    api.claim({host: {"VCPU": 3}}, migration, consumer_generation=1)
    api.call("DELETE", f"/allocations/{migration}", expect=204)
    assert api.candidates(f"resources=VCPU:4&in_tree={host}") and not api.candidates(f"resources=VCPU:5&in_tree={host}")


def test_work_that_stays_cannot_take_the_place_of_work_that_ends_in_time(api, clock):
    host = fleet(api, hosts("h", VCPU=8))["h"]
    job = claim(api, "resources=VCPU:8", duration=60, consumer_type="BATCH")["consumer_uuid"]
    reserve(api, "resources=VCPU:8", clock.now + HOUR, clock.now + 2 * HOUR)
    swap = {job: races.claim_body([], consumer_generation=1), new_uuid(): races.claim_body([host], 8)}
    assert "a reservation needs" in api.call("POST", "/allocations", swap, expect=409).error["detail"]
    plan = api.call(
        "POST",
        "/plans/make_room",
        {"request": "resources=VCPU:1", "evictable": {"consumer_types": ["BATCH"]}},
        expect=200,
    )
    assert plan.json["verdict"] != "complete"


def test_it_counts_against_the_guarantee_for_its_window(api, clock):
    fleet(api, hosts("h[1:4]", PGPU=8))
    quota(api, limit={"PGPU": 12}, guaranteed={"PGPU": 8})
    now = clock.now
    made = reserve(api, gpus(6), now + HOUR, now + 2 * HOUR, name="demo")
    refused = reserve(api, gpus(3), now + HOUR, now + 2 * HOUR, 409)
    assert (refused["code"], moment(refused["earliest_start"])) == ("placement.over_quota", now + 2 * HOUR)
    assert "reservation 'demo'" in claim(api, gpus(3), 409)["detail"]
    release(api, claim(api, gpus(8), duration=3600))
    claim(api, gpus(2))
    borrowed = [claim(api, gpus(size), preemptible=True, strategy="spread") for size in (4, 6)]
    pass_time(clock, 3539, api)
    assert states(api, *borrowed) == ["running", "preempted"]
    pass_time(clock, 61, api)
    claim(api, gpus(6), reservation=made["uuid"])
    assert api.get("/quotas/p")["used"] == {"PGPU": 12}


def test_the_line_waits_for_a_reservation_to_end_and_backfills_before_it(api, clock):
    fleet(api, hosts("h", PGPU=8))
    made = reserve(api, gpus(8), clock.now + HOUR, clock.now + 2 * HOUR)
    long = wait(api, gpus(8), duration=7200)
    assert long["expected_start"] == made["end"]
    assert claim(api, gpus(8), wait=True, duration=3600)["state"] == "running"
    refused = reserve(api, gpus(8), clock.now + 2 * HOUR, clock.now + 3 * HOUR, 409)
    assert moment(refused["earliest_start"]) == clock.now + 4 * HOUR
    pass_time(clock, 7200, api)
    assert states(api, long) == ["running"]


def test_trees_metrics_and_plans_count_reserved_room_as_taken(api, clock):
    uuids = fleet(api, hosts("a", PGPU=8))
    reserve(api, gpus(6), clock.now + HOUR, clock.now + 2 * HOUR)
    other = fleet(api, hosts("b", PGPU=4))["b"]
    claim(api, gpus(4))
    tree = api.get(f"/provider_trees/{uuids['a']}")
    assert tree["resources"]["PGPU"]["free"] == 2 and tree["providers"][0]["usages"] == {"PGPU": 0}
    assert api.call("POST", "/plans/drain", {"hosts": [other]}, expect=200).json["verdict"] == "impossible"
    metrics = api.call("GET", "/metrics", headers={"Accept": "text/plain"}).body.decode().splitlines()
    assert [line.split()[-1] for line in metrics if line.startswith("placement_fleet_free{")] == ["2.0"]


def test_explain_names_the_reservation_only_to_those_who_may_see_it(make_api, tmp_path, clock):
    api = under_policy(make_api, tmp_path, {"allocation_candidates:explain": "@"})
    fleet(api, hosts("h", PGPU=8))
    quota(api, "own", limit={"PGPU": 8})
    made = reserve(api, gpus(8), clock.now + HOUR, clock.now + 2 * HOUR, name="secret")
    path = f"/allocation_candidates/explain?{gpus(1)}"
    found = api.get(path)
    assert found["verdict"] == "full" and "'secret'" in found["notes"][0]
    assert [one["uuid"] for one in found["reservations"]] == [made["uuid"]]
    seen = [
        api.get(path, headers=MEMBER),
        claim(api, gpus(1), 409, headers=MEMBER, **OWN),
        claim(api, gpus(1), 409, headers=MEMBER, reservation=(other := new_uuid()), **OWN),
        reserve(api, gpus(1), clock.now, clock.now + 2 * HOUR, 409, headers=MEMBER, **OWN),
        *(api.get(one, headers=MEMBER) for one in ("/reservations", "/events", "/refusals")),
    ]
    assert "secret" not in str(seen) and made["uuid"] not in str(seen)
    assert moment(seen[3]["earliest_start"]) == clock.now + 2 * HOUR
    named = claim(api, gpus(1), 409, headers=MEMBER, reservation=made["uuid"], **OWN)
    assert named["detail"] == seen[2]["detail"].replace(other, made["uuid"])
    for method in "GET", "DELETE":
        api.call(method, f"/reservations/{made['uuid']}", headers=MEMBER, expect=404)


@pytest.mark.sqlite_suffices
@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"end": "2099-01-05T09:00:00"}, "has no zone"),
        ({"end": "Tuesday"}, "must be a time such as"),
        ({"end": "2001-01-01T00:00:00Z"}, "would end in the past"),
        ({"start": "2099-01-02T00:00:00Z", "end": "2099-01-01T00:00:00+01:00"}, "is not after the start"),
        ({"start": "2099-01-01T00:00:00Z", "duration": 60}, "starts within"),
        ({"start": "0001-01-01T00:00:00+10:00", "duration": 60}, "in the year 1"),
        ({}, "either end, or duration"),
        ({"duration": 60, "within": ["rak"]}, "rak"),
        ({"duration": 60, "request": "resources=GPU:1"}, "GPU"),
    ],
)
def test_bad_input_names_its_cause(api, fields, cause):
    fleet(api, hosts("h", {"rack": "a"}, PGPU=8))
    assert cause in api.call("POST", "/reservations", {"request": gpus(1)} | fields, expect=400).error["detail"]


def test_reservations_cost_a_plain_claim_and_a_query_no_statement(api, clock):
    fleet(api, hosts("h", PGPU=64))

    def cost():
        claim(api, gpus(1))
        with harness.statements() as run:
            claim(api, gpus(1))
            api.candidates(gpus(1))
        return len(run)

    cost()
    before = cost()
    reserve(api, gpus(8), clock.now + HOUR, clock.now + 2 * HOUR)
    assert cost() == before


@pytest.mark.parametrize("parts", [1, 2])
def test_slots_on_several_hosts_share_a_pool(api, clock, parts):
    """A claim locks only its own host, and must still count the other slots' part of the pool."""
    pool = hosts("pool", {"store": "s"}, ["MISC_SHARES_VIA_AGGREGATE"], DISK_GB=12)
    fleet(api, hosts("h[1:3]", {"store": "s"}, PGPU=2), pool)
    made = reserve(api, "resources=PGPU:2,DISK_GB:4", clock.now, clock.now + HOUR, count=3)
    for _ in range(3 * parts):
        claim(api, f"resources=PGPU:{2 // parts},DISK_GB:{4 // parts}", reservation=made["uuid"])
    claim(api, "resources=DISK_GB:1", 409, reservation=made["uuid"])
    races.assert_sound(api.database)
