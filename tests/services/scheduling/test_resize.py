"""A claim changes its size on its host, and never trades one provider for another."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests import history, races, tenants
from tests.claims import claim, fleet, hosts, outcome
from tests.harness import new_uuid
from tests.jobs import gpus, quota, release, show, states, wait
from tests.tenants import MEMBER, OWN


def resize(api, made, request, expect=200, **options):
    path = f"/claims/{made['consumer_uuid']}/resize"
    return outcome(api.call("POST", path, {"request": request}, expect=expect, **options))


def held(made):
    return {made["provider_names"][uuid]: one["resources"] for uuid, one in made["allocations"].items()}


def refusal(error):
    return error["code"], error.get("verdict")


def cells(api):
    traits = [["CUSTOM_A"], ["CUSTOM_B"]]
    parts = [hosts(f"c{at}", traits=traits[at], children=[hosts(f"g{at}[0:3]", PGPU=1)], VCPU=8) for at in (0, 1)]
    return fleet(api, hosts("h", children=parts))


def split(count):
    return f"resources_G=PGPU:{count}&can_split_G={count}"


def test_it_keeps_its_lease_constraints_and_terms(api):
    fleet(api, hosts("h[1:2]", {"zone": "a"}, VCPU=8, MEMORY_MB=64))
    stated = {"apart": {"key": "web"}, "prefer": ["member_of=zone=a"], "ttl": 600, "priority": 3, "duration": 900}
    made = claim(api, **stated)
    request, host = "resources=VCPU:8,MEMORY_MB:4", made["root_provider_uuid"]
    grown = resize(api, made, request)
    assert grown == made | {"request": request, "allocations": {host: {"resources": {"VCPU": 8, "MEMORY_MB": 4}}}}
    assert show(api, made) == grown == resize(api, made, request)
    assert history.kinds(api, f"consumer_uuid={made['consumer_uuid']}") == ["consumer.created", "consumer.updated"]
    assert resize(api, made, "resources=VCPU:2") == made
    races.assert_sound(api.database)


@pytest.mark.sqlite_suffices
def test_it_gains_the_nearest_devices_and_loses_only_its_own(api):
    cells(api)
    made = claim(api, "resources_C=VCPU:1&required_C=CUSTOM_B&resources_G=PGPU:1&same_subtree=_C,_G&group_policy=none")
    before = held(made).keys() - {"c1"}
    for count in 3, 6, 8, 5, 1:
        now = held(resize(api, made, f"resources=VCPU:2&{split(count)}"))
        assert now.pop("c1") == {"VCPU": 2} and len(now) == count
        assert now.keys() > before if count > len(before) else now.keys() < before
        assert count != 3 or all(name.startswith("g1") for name in now)
        before = set(now)


@pytest.mark.sqlite_suffices
def test_it_is_refused_rather_than_moved_to_another_cell(api):
    cells(api)
    made, other = (claim(api, "resources=VCPU:4&required=CUSTOM_A") for _ in range(2))
    assert refusal(resize(api, made, "resources=VCPU:6", 409)) == ("placement.no_room", "full")
    elsewhere = f"resources=VCPU:4&in_tree={api.provider(VCPU=64)}"
    for request in "resources=VCPU:9", "resources=VCPU:4&required=CUSTOM_B", elsewhere:
        assert refusal(resize(api, made, request, 409)) == ("placement.no_room", "impossible")
    assert "resource class" in resize(api, made, "resources=CUSTOM_NONE:1", 400)["detail"]
    assert show(api, made) == made
    assert held(resize(api, made, "resources_C=VCPU:6&can_split_C=2")) == {"c0": {"VCPU": 4}, "c1": {"VCPU": 2}}
    assert show(api, other) == other


@pytest.mark.sqlite_suffices
def test_a_large_host_is_resized_and_refused_within_the_budget(api):
    fleet(api, hosts("h", children=[hosts("c[0:3]", children=[hosts("{parent}g[0:7]", PGPU=1)], VCPU=8)]))
    made = claim(api, f"resources=VCPU:4&{split(8)}")
    [cell] = [uuid for uuid, one in made["allocations"].items() if "VCPU" in one["resources"]]
    api.claim({cell: {"VCPU": 4}})
    assert resize(api, made, f"resources=VCPU:6&{split(16)}", 409)["verdict"] == "full"
    assert held(resize(api, made, f"resources=VCPU:4&{split(16)}")).keys() > held(made).keys()
    assert resize(api, made, "resources=VCPU:4&root_required=HW_CPU_X86_AVX", 409)["verdict"] == "impossible"


@pytest.mark.sqlite_suffices
def test_it_keeps_its_pool(api):
    pools = hosts("pool[1:2]", {"zone": "a"}, ["MISC_SHARES_VIA_AGGREGATE"], DISK_GB=100)
    uuids = fleet(api, hosts("h", {"zone": "a"}, VCPU=8), pools)
    made = claim(api, "resources=VCPU:1,DISK_GB:10")
    [pool] = held(made).keys() - {"h"}
    api.claim({uuids[pool]: {"DISK_GB": 50}})
    assert held(resize(api, made, "resources=VCPU:1,DISK_GB:50"))[pool] == {"DISK_GB": 50}
    assert resize(api, made, "resources=VCPU:1,DISK_GB:51", 409)["verdict"] == "full"
    assert held(resize(api, made, "resources=VCPU:2")) == {"h": {"VCPU": 2}}
    races.assert_sound(api.database)


def test_a_shrink_works_over_quota_and_on_a_closed_over_full_host(api):
    host = fleet(api, hosts("h", PGPU=8))["h"]
    made = claim(api, gpus(4))
    quota(api, limit={"PGPU": 5})
    assert resize(api, made, gpus(6), 409)["code"] == "placement.over_quota"
    resize(api, made, gpus(5))
    quota(api, limit={"PGPU": 8})
    api.call("PUT", f"/cordons/{host}", {"reason": "fans"}, expect=200)
    assert "cordoned" in resize(api, made, gpus(6), 409)["detail"]
    quota(api, limit={"PGPU": 1})
    fleet(api, hosts("h", traits=["COMPUTE_STATUS_DISABLED"], PGPU=2))
    assert held(resize(api, made, gpus(3))) == {"h": {"PGPU": 3}}


def test_it_takes_held_room_only_as_a_new_claim_could(api):
    fleet(api, hosts("h", PGPU=8))
    low, high = claim(api, gpus(2)), claim(api, gpus(2), priority=5)
    waiting = wait(api, gpus(8))
    assert "held for waiting jobs" in resize(api, low, gpus(3), 409)["detail"]
    assert held(resize(api, high, gpus(3))) == {"h": {"PGPU": 3}}
    assert resize(api, waiting, gpus(1), 409)["code"] == "placement.claim.not_resizable"
    resize(api, low, gpus(1))
    claim(api, gpus(1), 409)
    races.assert_sound(api.database)


@pytest.mark.sqlite_suffices
def test_a_preempted_moving_or_released_claim_is_refused(api):
    fleet(api, hosts("h[1:2]", VCPU=8), hosts("g", PGPU=8))
    victim, moving = claim(api, gpus(8), preemptible=True), claim(api)
    wait(api, gpus(8), priority=1)
    assert states(api, victim) == ["preempted"]
    assert "preempted" in resize(api, victim, gpus(1), 409)["detail"]
    plan = api.call("POST", "/plans/drain", {"hosts": [moving["root_provider_uuid"]]}, expect=200).json
    api.call("POST", "/moves", {"moves": plan["moves"], "hold": True}, expect=200)
    assert "move" in resize(api, moving, "resources=VCPU:1", 409)["detail"]
    release(api, victim)
    for gone in victim, {"consumer_uuid": new_uuid()}:
        resize(api, gone, gpus(1), 404)


@pytest.mark.sqlite_suffices
def test_a_member_resizes_under_the_rules_of_a_claim(api):
    fleet(api, hosts("h", PGPU=8, VCPU=8))
    own, foreign, inherited = claim(api, gpus(1), **OWN), claim(api, gpus(1)), claim(api, gpus(1))
    resize(api, own, gpus(2), 403, headers=MEMBER)
    quota(api, "own", limit={"PGPU": 4})
    resize(api, own, gpus(2), headers=MEMBER)
    resize(api, own, f"{gpus(2)},VCPU:1", 403, headers=MEMBER)
    resize(api, foreign, gpus(2), 404, headers=MEMBER)
    tenants.hand_over(api, inherited["consumer_uuid"], **OWN)
    assert "Another project" in resize(api, inherited, gpus(2), 409, headers=MEMBER)["detail"]


@pytest.mark.parametrize(("room", "limit"), [(10, 99), (99, 10)], ids=["room", "quota"])
def test_racing_resizes_share_what_is_left(api, make_api, room, limit):
    fleet(api, hosts("h", PGPU=room))
    quota(api, limit={"PGPU": limit})
    workers = [(make_api(), claim(api, gpus(1))) for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda one: resize(*one, gpus(4), None), workers))
    assert sorted(one.get("status", 200) for one in answers) == [200, 200, 409, 409]
    assert api.get("/quotas/p")["used"]["PGPU"] == 10
    races.assert_sound(api.database)
