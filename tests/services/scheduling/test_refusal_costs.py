"""A repeated refusal costs what has changed, and says what a fresh worker would."""

import itertools

import pytest

from tests.claims import claim, fleet, hosts
from tests.groups import release
from tests.work import work_of

SMALL, WHOLE = "resources=VCPU:1", "resources=VCPU:64,MEMORY_MB:1024"
USED = {"total": 64, "reserved": 1}


def refusal(api, request=WHOLE, **fields):
    error = claim(api, request, 409, **fields)
    return error["detail"], error["verdict"], error["explanation"]


@pytest.mark.parametrize("fields", [{}, {"apart": {"key": "k"}}], ids=["plain", "apart"])
def test_a_repeated_refusal_costs_no_more_than_a_granted_claim(api, fields):
    fleet(api, hosts("h[1:300]", VCPU=USED, MEMORY_MB=4096))
    claim(api, SMALL, **fields)
    granted, refused = work_of(lambda: claim(api, SMALL, **fields)), work_of(lambda: refusal(api, **fields))
    assert refused["calls"] <= granted["calls"] and refused["statements"] <= granted["statements"]


def test_between_other_claims_it_costs_no_more_on_a_larger_fleet(api):
    def both():
        claim(api, "resources=VCPU:1,MEMORY_MB:3500", strategy="spread")
        refusal(api)

    costs = []
    for names in "a[1:50]", "b[1:600]":
        fleet(api, hosts(names, VCPU=USED, MEMORY_MB=4096))
        costs.append(work_of(both)["calls"])
    assert costs[1] < costs[0] + 600


def test_each_change_shows_in_the_next_refusal(api, make_api):
    uuids = fleet(api, hosts("h[1:4]", VCPU=64, MEMORY_MB=4096))
    made = [claim(api, "resources=VCPU:2", strategy="spread") for _ in range(4)]
    changes = [
        lambda other: claim(other, f"{SMALL}&in_tree={uuids['h1']}"),
        lambda other: claim(other, f"resources=MEMORY_MB:4000&in_tree={uuids['h4']}"),
        lambda other: other.call("PUT", f"/cordons/{uuids['h2']}", {"reason": "fan"}, expect=200),
        lambda other: fleet(other, hosts("h3", VCPU={"total": 64, "reserved": 1}, MEMORY_MB=4096)),
        lambda other: release(other, made[2]),
        # Its capacity stays, and so does its tree's version.
        lambda other: fleet(other, hosts("h3", VCPU={"total": 66, "reserved": 3, "max_unit": 64}, MEMORY_MB=4096)),
        lambda other: fleet(other, hosts("h5", VCPU=63, MEMORY_MB=4096)),
    ]
    fleet(api, hosts("h3", VCPU={"total": 64, "max_unit": 64}, MEMORY_MB=4096))
    seen = [refusal(api)]
    for change in changes:
        change(make_api())
        seen.append(refusal(api))
        assert seen[-1] == refusal(make_api())
    assert all(before != after for before, after in itertools.pairwise(seen))


def test_projects_with_the_same_key_get_their_own_refusals(api, make_api):
    uuids, apart = fleet(api, hosts("h[1:2]", VCPU=4)), {"apart": {"key": "k"}}
    claim(api, f"resources=VCPU:3&in_tree={uuids['h1']}", project_id="a", **apart)
    claim(api, f"resources=VCPU:2&in_tree={uuids['h2']}", project_id="b", **apart)
    asked = [refusal(api, "resources=VCPU:3", project_id=project, **apart) for project in "abab"]
    assert asked == [refusal(make_api(), "resources=VCPU:3", project_id=one, **apart) for one in "abab"]
    assert asked[0] != asked[1]
