"""Groups whose hosts are disabled or reserved, or whose members somebody has moved."""

import pytest

from tests.groups import POOL, broken, create, move, release, scale, show, tally, zones
from tests.harness import new_uuid

ZONE = {"label": "zone"}
ENABLED = "resources=VCPU:2&root_required=!COMPUTE_STATUS_DISABLED"


def edit_host(api, name, **fields):
    api.call("POST", "/fleet", {"providers": [{"name": name, **fields}]}, expect=200)


def disable(api, name):
    edit_host(api, name, traits=["COMPUTE_STATUS_DISABLED"])


def patch(api, group, spread, expect=200):
    reply = api.call("PATCH", f"/node_groups/{group['uuid']}", {"spread": spread}, expect=expect)
    return reply.json if expect == 200 else reply.error


def rules_broken(api, group):
    return {one["rule"]: one["detail"] for one in show(api, group)["violations"]}


@pytest.mark.parametrize("disabled", ["a0", "b0"])
@pytest.mark.parametrize("spread", [{}, ZONE])
def test_the_member_on_a_disabled_host_leaves_first(api, spread, disabled):
    zones(api, a=[2], b=[2])
    group = create(api, 2, spread=spread)
    disable(api, disabled)
    assert set(tally(scale(api, group, 1), "root_provider_name")) == {"a0", "b0"} - {disabled}


def test_a_member_on_two_hosts_counts_on_both(api):
    fleet = zones(api, a=[8, 8, 8])
    group = create(api, 1, spread={"max_per_host": 1}, strategy="pack")
    move(api, group["members"][0], {fleet["a0"]: {"VCPU": 2}, fleet["a1"]: {"VCPU": 2}})
    assert "max_per_host is 1, and the 3 hosts" in scale(api, group, 3, expect=409)["detail"]
    assert scale(api, group, 2)["members"][1]["root_provider_name"] == "a2"


def test_moved_members_show_as_violations(api):
    fleet = zones(api, a=[8, 8], b=[8])
    group = create(api, 2, spread=ZONE | {"max_per_host": 1}, replication_factor=2)
    assert group["violations"] == []
    [in_b] = [member for member in group["members"] if member["domain"] == "b"]
    move(api, in_b, {fleet["a0"]: {"VCPU": 2}})
    assert rules_broken(api, group) == {
        "max_per_host": "The limit is 1, but a0 has 2.",
        "max_skew": "zone=a has 2 members and zone=b has 0; the counts may differ by at most 1.",
        "enough_domains": "replication_factor is 2, but members are in only 1 of the domains.",
    }
    assert api.get("/node_groups")["node_groups"] == [show(api, group)]
    move(api, in_b, {api.provider("elsewhere", VCPU=2): {"VCPU": 2}})
    assert "on elsewhere" in rules_broken(api, group)["in_domains"]
    release(api, in_b)
    assert (rules_broken(api, group), show(api, group)["missing"]) == ({}, 1)


def test_the_members_of_a_zone_that_is_down_are_replaced_once_skew_is_allowed(api):
    zones(api, a=[16], b=[16], c=[16])
    group = create(api, 6, spread=ZONE, request=ENABLED)
    disable(api, "c0")
    for member in group["members"]:
        if member["domain"] == "c":
            release(api, member)
    assert "max_skew" in scale(api, group, 6, expect=409)["detail"]
    scale(api, patch(api, group, {"max_skew": 2}), 6, expect=409)
    group = scale(api, patch(api, group, {"max_skew": 3}), 6)
    assert (tally(group, "domain"), group["violations"]) == ({"a": 3, "b": 3}, [])
    assert group["spread"] == ZONE | {"max_skew": 3}
    edit_host(api, "c0", traits=[])
    assert tally(scale(api, group, 9), "domain") == {"a": 3, "b": 3, "c": 3}


def test_only_the_skew_of_a_spread_changes_and_it_needs_a_label(api):
    zones(api, a=[16])
    assert broken(create(api, 1, expect=400, spread={"max_skew": 2})) == {("spread.label", "required")}
    assert broken(patch(api, create(api, 1), {"max_skew": 2}, 400)) == {("spread.max_skew", "required")}
    group = create(api, 1, spread=ZONE)
    assert broken(patch(api, group, {"max_per_host": 2}, 400)) == {("spread", "immutable")}
    assert broken(patch(api, group, {"max_skew": 0}, 400)) == {("spread.max_skew", "minimum")}


@pytest.mark.parametrize(
    ("out_of_service", "domains"),
    [
        ({"inventories": {"VCPU": {"total": 8, "reserved": 8}}}, ["a", "b"]),
        ({"traits": ["COMPUTE_STATUS_DISABLED"]}, ["a", "b"]),
        ({"inventories": {"VCPU": {"total": 8, "reserved": 7}}}, ["a"]),
    ],
)
def test_a_zone_that_is_out_of_service_is_still_a_domain(api, out_of_service, domains):
    zones(api, a=[8], b=[8])
    edit_host(api, "b0", **out_of_service)
    assert create(api, 1, spread=ZONE, request=ENABLED)["domains"] == domains


def test_hosts_pass_on_a_pool_that_is_in_no_domain(api):
    fleet, link = zones(api, a=[8], b=[8]), new_uuid()
    for host in "a0", "b0":
        api.provider(parent=fleet[host], aggregates=[link])
    api.provider(traits=POOL, aggregates=[link], DISK_GB=2)
    assert tally(create(api, 2, spread=ZONE, request="resources=DISK_GB:1"), "domain") == {"a": 1, "b": 1}
