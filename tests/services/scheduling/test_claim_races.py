"""Each race takes a list of servers on one database, so that a cluster's tests can run it too."""

import contextlib
import http.client
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from placement.db import tables
from placement.db.store import recent_requests
from tests import faults, harness, races
from tests.claims import batch, claim, cluster, fleet, host_of, hosts, part
from tests.groups import POOL, used
from tests.harness import new_uuid
from tests.services.node_groups.test_node_group_races import at_once, before_writes, codes

__all__ = ["before_writes"]


def eight_clients_get_exactly_what_is_left(servers):
    children = [hosts("{parent}g[1:2]", PGPU=1)]
    fleet(
        servers[0], hosts("h[1:24]", {"zone": "a"}, children=children), hosts("pool", {"zone": "a"}, POOL, DISK_GB=48)
    )

    def six(api, number):
        return [claim(api, "resources=PGPU:1,DISK_GB:1", strategy=("fit", "pack")[number % 2]) for _ in range(6)]

    at_once(servers, 8, six)
    assert used(servers[-1]) == {"PGPU": 48, "DISK_GB": 48}
    assert claim(servers[-1], "resources=PGPU:1", 409)["code"] == "placement.no_room"


def no_more_is_given_than_there_is(servers):
    fleet(servers[0], hosts("h[1:5]", VCPU=3))
    assert codes(at_once(servers, 12, lambda api, _: claim(api, expect=None))) == {"done": 5, "placement.no_room": 7}


def batches_get_exactly_what_is_left_and_keep_their_order(servers):
    fleet(servers[0], hosts("h[1:25]", VCPU=4))
    bodies = [[{"request": "resources=VCPU:1", "strategy": one}] * 20 for one in ("fit", "pack", "spread")]
    batches = at_once(servers, 6, lambda api, at: batch(api, *bodies[at % 3]))
    assert codes(one for results in batches for one in results) == {"done": 100, "placement.no_room": 20}
    for results in batches:
        is_refused = ["code" in one for one in results]
        assert is_refused == sorted(is_refused)
    assert used(servers[-1]) == {"VCPU": 100}


def batches_stay_apart_and_within_their_quota(servers):
    fleet(servers[0], hosts("h[1:12]", VCPU=64))
    servers[0].call("PUT", "/quotas/limited", {"limit": {"VCPU": 9}}, expect=200)
    body = {"request": "resources=VCPU:1", "strategy": "pack"}
    bodies = [body | {"apart": {"key": "web"}}] * 5, [body | {"project_id": "limited"}] * 5
    batches = at_once(servers, 8, lambda api, at: batch(api, *bodies[at // 4]))
    apart, limited = ([one for results in some for one in results] for some in (batches[:4], batches[4:]))
    assert codes(apart)["done"] == len({one["root_provider_name"] for one in apart if "code" not in one}) == 12
    assert codes(limited) == {"done": 9, "placement.over_quota": 11}


def claims_stay_apart(servers):
    fleet(servers[0], *(hosts(f"r{rack}-[1:3]", {"rack": str(rack)}, VCPU=64) for rack in range(6)))
    by_rack = at_once(servers, 10, lambda api, _: claim(api, expect=None, apart={"key": "a", "label": "rack"}))
    assert codes(by_rack) == {"done": 6, "placement.no_room": 4}
    assert len({one["root_provider_name"][:2] for one in by_rack if "code" not in one}) == 6
    assert len(set(at_once(servers, 18, lambda api, _: host_of(api, apart={"key": "b"}, strategy="pack")))) == 18


def retries_that_overtake_their_request_make_one_claim(servers):
    fleet(servers[0], hosts("h[1:4]", VCPU=2))
    body = {"request": "resources=VCPU:2", "consumer_uuid": new_uuid(), "project_id": "p"}
    replies = at_once(servers, 8, lambda api, _: api.call("POST", "/claims", body))
    assert Counter(reply.status for reply in replies) == {201: 1, 200: 7}
    assert all(reply.json == replies[0].json for reply in replies) and used(servers[-1]) == {"VCPU": 2}


def leases_end_once_and_renewed_ones_live(servers):
    fleet(servers[0], hosts("h[1:3]", VCPU=8))
    made = [claim(servers[0], "resources=VCPU:1", ttl=1, strategy="spread")["consumer_uuid"] for _ in range(12)]
    time.sleep(0.8)
    renewals = at_once(
        servers, 6, lambda api, at: api.call("POST", f"/claims/{made[-1 - at]}/renew", {"ttl": 600}).status
    )
    time.sleep(2.2)
    assert set(renewals) <= {200, 404}
    assert at_once(servers, 8, lambda api, _: used(api).get("VCPU", 0)) == [renewals.count(200)] * 8
    logs = "".join(server.log.read_text() for server in servers)
    assert [logs.count(f"claim {uuid} ran out") for uuid in made[::-1]] == [int(one == 404) for one in renewals] + [
        1
    ] * 6


def clusters_that_just_fit_each_get_a_rack(servers):
    fleet(servers[0], *(hosts(f"r{rack}-[1:3]", {"rack": str(rack)}, VCPU=2) for rack in range(6)))
    groups = part("masters", 1, "resources=VCPU:2"), part("workers", 2, "resources=VCPU:2")
    made = at_once(servers, 8, lambda api, at: cluster(api, *groups, name=f"c{at}", within=["rack"], expect=None))
    assert codes(made) == {"done": 6, "placement.node_group.no_room": 2}
    assert len({one["within"]["value"] for one in made if "code" not in one}) == 6 and used(servers[-1]) == {"VCPU": 36}


def one_name_goes_to_one_cluster(servers):
    fleet(servers[0], hosts("h[1:8]", VCPU=2))
    made = at_once(servers, 6, lambda api, at: cluster(api, part(f"g{at}", 1, "resources=VCPU:2"), expect=None))
    assert codes(made) == {"done": 1, "placement.duplicate_name": 5} and used(servers[-1]) == {"VCPU": 2}


RACES = [
    eight_clients_get_exactly_what_is_left,
    no_more_is_given_than_there_is,
    batches_get_exactly_what_is_left_and_keep_their_order,
    batches_stay_apart_and_within_their_quota,
    claims_stay_apart,
    retries_that_overtake_their_request_make_one_claim,
    leases_end_once_and_renewed_ones_live,
    clusters_that_just_fit_each_get_a_rack,
    one_name_goes_to_one_cluster,
]


@pytest.fixture(scope="module")
def four_workers(session_database, tmp_path_factory):
    with harness.running_server(session_database[0], tmp_path_factory.mktemp("server"), workers=4) as running:
        yield running


@pytest.mark.parametrize("race", RACES)
def test_race(api, four_workers, race):
    race([four_workers])
    races.assert_sound(api.database)


def test_a_host_cordoned_after_the_decision_is_passed_over(api, before_writes):
    uuids = fleet(api, hosts("h[1:2]", VCPU=8))
    before_writes.append(lambda other: other.call("PUT", f"/cordons/{uuids['h1']}", {"reason": "fan"}, expect=200))
    assert host_of(api) == "h2"


def test_a_claim_that_is_always_overtaken_still_gets_through(api, before_writes):
    fleet(api, hosts("h[1:20]", VCPU=2))
    before_writes += [lambda other: claim(other, apart={"key": "web"})] * 19
    claim(api, apart={"key": "web"})
    assert used(api) == {"VCPU": 8}


def test_a_failure_at_the_last_step_leaves_nothing(api, monkeypatch):
    fleet(api, hosts("host", VCPU=8))
    before = harness.stored_rows(api.database)
    monkeypatch.setattr(recent_requests, "record", lambda *_: 1 / 0)
    claim(api, expect=500, ttl=60, apart={"key": "web"})
    assert harness.stored_rows(api.database) == before


def test_a_server_killed_amid_claims_leaves_nothing_half_made(api, server):
    fleet(api, hosts("h[1:50]", children=[hosts("{parent}g", VGPU=100)], VCPU=100))
    body, answered = {"request": "resources=VCPU:1,VGPU:1", "ttl": 600, "project_id": "p"}, []

    def keep_claiming(_):
        with contextlib.suppress(OSError, http.client.HTTPException):
            for _ in range(1000):
                answered.append(server.call("POST", "/claims", body, expect=201).json["consumer_uuid"])

    with ThreadPoolExecutor(4) as clients:
        running = clients.map(keep_claiming, range(4))
        harness.eventually(lambda: len(answered) > 20)
        faults.kill(server)
        list(running)
    rows = harness.stored_rows(api.database)
    leased = {row[0] for row in rows[tables.claims.name] if row[-1]}
    assert set(answered) <= leased and len(leased) == len(rows[tables.consumers.name])
    assert used(api) == dict.fromkeys(["VCPU", "VGPU"], len(leased))
    races.assert_sound(api.database)
