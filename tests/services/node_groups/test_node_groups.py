import pytest

from tests.groups import POOL, create, move, release, scale, show, tally, used, zones
from tests.harness import new_uuid

ZONE = {"label": "zone"}


def test_members_are_spread_and_are_ordinary_consumers(api):
    fleet = zones(api, a=[8, 8], b=[8, 8], c=[8, 8])
    net = new_uuid()
    pool = api.provider("addresses", traits=POOL, aggregates=[fleet["a"], net], IPV4_ADDRESS=6)
    for host in "b0", "b1", "c0", "c1":
        api.provider(f"{host}-nic", parent=fleet[host], aggregates=[net])
    body = {
        "name": "data",
        "cluster": "search-prod",
        "description": "",
        "project_id": "p",
        "user_id": "u",
        "node_count": 6,
        "request": "resources=VCPU:2&resources_NET=IPV4_ADDRESS:1",
        "spread": {"label": "zone", "values": ["a", "b", "c"], "max_per_host": 1},
        "replication_factor": 3,
        "allow_shrink": False,
        "strategy": "spread",
    }
    reply = api.call("POST", "/node_groups", body, expect=201)
    group = reply.json
    assert reply.headers["Location"].endswith(f"/node_groups/{group['uuid']}")
    assert body.items() <= group.items()
    assert group == show(api, group)
    assert tally(group, "domain") == {"a": 2, "b": 2, "c": 2}
    assert len(tally(group, "root_provider_uuid")) == 6
    for member in group["members"]:
        host = fleet[member["root_provider_name"]]
        assert member["root_provider_uuid"] == host
        assert member["mappings"] == {"": [host], "_NET": [pool]}
        assert member["allocations"] == {host: {"resources": {"VCPU": 2}}, pool: {"resources": {"IPV4_ADDRESS": 1}}}
        held = api.get(f"/allocations/{member['consumer_uuid']}")
        assert (held["project_id"], held["user_id"], set(held["allocations"])) == ("p", "u", {host, pool})
    assert used(api) == {"VCPU": 12, "IPV4_ADDRESS": 6}

    api.call("DELETE", f"/node_groups/{group['uuid']}", expect=204)
    assert used(api) == {}
    api.call("GET", f"/node_groups/{group['uuid']}", expect=404)
    api.call("DELETE", f"/node_groups/{group['uuid']}", expect=404)
    assert len(api.call("POST", "/node_groups", body, expect=201).json["members"]) == 6


def test_defaults(api):
    api.provider(VCPU=8)
    body = {"name": "web", "node_count": 2, "request": "resources=VCPU:1&limit=1"}
    group = api.call("POST", "/node_groups", body, version="1.0", headers={"X-Auth-Token": "ann:shop"}, expect=201).json
    defaults = {
        "cluster": "",
        "project_id": "shop",
        "user_id": "ann",
        "spread": {},
        "allow_shrink": True,
        "domains": [],
    }
    assert defaults.items() <= group.items()
    assert tally(group, "domain") == {None: 2}


@pytest.mark.parametrize(("strategy", "hosts"), [("spread", {"a1": 2, "a2": 1}), ("pack", {"a0": 2, "a2": 1})])
def test_strategy_chooses_among_hosts(api, strategy, hosts):
    fleet = zones(api, a=[16, 16, 16])
    api.claim({fleet["a0"]: {"VCPU": 12}})
    api.claim({fleet["a2"]: {"VCPU": 1}})
    assert tally(create(api, 3, strategy=strategy), "root_provider_name") == hosts


def test_a_full_domain_is_a_failure_with_its_explanation(api):
    fleet = zones(api, a=[64], b=[4], c=[4])
    api.claim({fleet["c0"]: {"VCPU": 4}})
    error = create(api, 9, expect=409, spread=ZONE)
    assert (error["code"], error["shortfall"]) == ("placement.node_group.no_room", 4)
    a, b, c = error["domains"]
    assert [(one["domain"], one["wanted"], one["placed"]) for one in (a, b, c)] == [
        ("a", 3, 3),
        ("b", 3, 2),
        ("c", 3, 0),
    ]
    assert a["explanation"] is None
    assert (b["explanation"]["verdict"], b["explanation"]["conflict"]) == ("full", ["resources=VCPU:2"])
    assert "zone=b takes 2 of 3" in error["detail"]
    assert used(api) == {}
    assert api.get("/node_groups")["node_groups"] == []


def test_max_per_host_is_named_as_the_cause(api):
    zones(api, a=[64, 64])
    error = create(api, 3, expect=409, spread={"max_per_host": 1})
    assert "max_per_host is 1, and the 2 hosts" in error["detail"]


def test_domains_that_could_never_hold_a_member_are_left_out_unless_named(api):
    zones(api, a=[8], b=[8], tiny=[1])
    api.provider("unlabelled", VCPU=100)
    assert tally(create(api, 4, spread=ZONE), "domain") == {"a": 2, "b": 2}
    error = create(api, 2, expect=409, spread=ZONE | {"values": ["a", "tiny"]})
    assert error["domains"][1]["explanation"]["verdict"] == "impossible"


def test_the_odd_members_go_where_there_is_room(api):
    zones(api, a=[2], b=[2], c=[8])
    assert tally(create(api, 4, spread=ZONE), "domain") == {"a": 1, "b": 1, "c": 2}


def test_each_pool_is_one_host_for_a_request_of_pools_alone(api):
    fleet = zones(api, a=[8, 8, 8])
    pools = {api.provider(traits=POOL, aggregates=[fleet["a"]], DISK_GB=10): 1 for _ in range(2)}
    group = create(api, 2, request="resources=DISK_GB:1", spread={"max_per_host": 1})
    assert tally(group, "root_provider_uuid") == pools
    assert show(api, group) == group


def test_dry_runs_show_the_plan_and_change_nothing(api):
    zones(api, a=[8], b=[8])
    plan = create(api, 2, expect=200, query="?dry_run=true", spread=ZONE, name="data")
    assert (plan["uuid"], tally(plan, "consumer_uuid"), used(api)) == (None, {None: 2}, {})
    group = create(api, 2, spread=ZONE, name="data")
    assert [one["allocations"] for one in group["members"]] == [one["allocations"] for one in plan["members"]]
    assert tally(scale(api, group, 5, query="?dry_run=true"), "consumer_uuid")[None] == 3
    assert len(scale(api, group, 1, query="?dry_run=true")["members"]) == 1
    assert scale(api, group, 9, expect=409, query="?dry_run=true")["shortfall"] == 1
    create(api, 1, expect=400, query="?dry_run=perhaps")
    assert (show(api, group), used(api)) == (group, {"VCPU": 4})


def test_scaling_keeps_the_balance_and_the_survivors(api):
    zones(api, a=[8, 8], b=[8, 8], c=[8, 8])
    group = create(api, 4, spread=ZONE)
    for count in 11, 7, 7, 2, 24:
        before, group = group, scale(api, group, count)
        counts = [tally(group, "domain")[zone] for zone in "abc"]
        assert (sum(counts), group["node_count"], group["generation"]) == (count, count, before["generation"] + 1)
        assert max(counts) - min(counts) <= 1
        fewer, more = sorted([before["members"], group["members"]], key=len)
        assert all(member in more for member in fewer)
        assert (show(api, group), used(api)) == (group, {"VCPU": 2 * count})
    assert scale(api, group, 25, expect=409)["shortfall"] == 1
    assert scale(api, before, 1, expect=409)["code"] == "placement.concurrent_update"
    assert show(api, group) == group


def test_released_members_are_missing_until_scaled(api):
    zones(api, a=[8], b=[8])
    group = create(api, 4, spread=ZONE, replication_factor=2)
    lost, *kept = group["members"]
    release(api, lost)
    assert show(api, group) == group | {"members": kept, "missing": 1}
    *survivors, new = scale(api, group, 4)["members"]
    assert (survivors, new["domain"]) == (kept, lost["domain"])
    assert new["consumer_uuid"] != lost["consumer_uuid"]


def test_moved_members_count_where_they_are(api):
    fleet = zones(api, a=[8, 8, 8], b=[8, 8])
    elsewhere = api.provider("elsewhere", VCPU=8)
    group = create(api, 2, spread=ZONE | {"max_per_host": 1})
    in_a = next(member for member in group["members"] if member["domain"] == "a")
    move(api, in_a, {fleet["b1"]: {"VCPU": 2}})
    [moved] = [one for one in show(api, group)["members"] if one["consumer_uuid"] == in_a["consumer_uuid"]]
    assert (moved["root_provider_name"], moved["domain"], moved["mappings"]) == ("b1", "b", {"": [fleet["b1"]]})
    group = scale(api, group, 5)
    assert tally(group, "root_provider_name") == dict.fromkeys(["a0", "a1", "a2", "b0", "b1"], 1)

    move(api, in_a, {elsewhere: {"VCPU": 1}})
    [stray] = [one for one in show(api, group)["members"] if one["domain"] is None]
    assert (stray["allocations"], stray["mappings"]) == ({elsewhere: {"resources": {"VCPU": 1}}}, {})
    assert tally(scale(api, group, 4), "domain") == {"a": 3, "b": 1}
    assert api.get(f"/resource_providers/{elsewhere}/usages")["usages"] == {"VCPU": 0}


def test_domains_are_settled_at_creation(api):
    zones(api, a=[8], b=[8])
    group = create(api, 2, spread=ZONE)
    zones(api, c=[8])
    assert tally(scale(api, group, 4), "domain") == {"a": 2, "b": 2}


def test_a_name_is_unique_within_a_project_and_cluster(api):
    api.provider(VCPU=64)
    group = create(api, 1, name="data", cluster="x")
    for other in {"cluster": "y"}, {"project_id": "q"}, {"name": "Data"}, {"name": "data "}, {"name": "d\U0001f600"}:
        last = create(api, 1, **{"name": "data", "cluster": "x"} | other)
    assert create(api, 1, expect=409, name="data", cluster="x")["code"] == "placement.duplicate_name"
    clash = api.call("PATCH", f"/node_groups/{last['uuid']}", {"name": "data"}, expect=409)
    assert clash.error["code"] == "placement.duplicate_name"
    assert show(api, last) == last
    api.call("PATCH", f"/node_groups/{group['uuid']}", {"name": "data"}, expect=200)


def test_patch_and_delete_heed_a_generation(api):
    api.provider(VCPU=8)
    group = create(api, 2, allow_shrink=False)
    path, changes = f"/node_groups/{group['uuid']}", {"name": "new", "description": "text", "allow_shrink": True}
    changed = api.call("PATCH", path, changes | {"generation": 1}, expect=200).json
    assert changed == show(api, group) == group | changes | {"generation": 2}
    api.call("PATCH", path, {"name": "newer", "generation": 1}, expect=409)
    api.call("DELETE", f"{path}?generation=1", expect=409)
    assert len(scale(api, changed, 1)["members"]) == 1
    api.call("DELETE", f"{path}?generation=3", expect=204)


def test_listing_pages_filters_and_totals(api):
    api.provider(VCPU=64)
    groups = [create(api, count, cluster=cluster) for count, cluster in [(1, "x"), (2, "x"), (3, "x"), (4, "y")]]
    create(api, 5, cluster="x", project_id="q")
    release(api, groups[2]["members"][0])
    first = api.get("/node_groups?cluster=x&project_id=p&limit=2")
    assert first["totals"] == {"node_groups": 3, "node_count": 6, "members": 5, "resources": {"VCPU": 10}}
    api.call("DELETE", f"/node_groups/{first['next_marker']}", expect=204)
    second = api.get(f"/node_groups?cluster=x&project_id=p&limit=2&marker={first['next_marker']}")
    assert second["next_marker"] is None
    listed = [one["uuid"] for one in first["node_groups"] + second["node_groups"]]
    assert listed == sorted(one["uuid"] for one in groups[:3])
    for query in "limit=0", "marker=x", "cluster=a&cluster=b", "zone=a":
        api.call("GET", f"/node_groups?{query}", expect=400)


def test_a_reader_sees_only_its_own_project(api):
    api.provider(VCPU=64)
    own, other = create(api, 1), create(api, 2, project_id="q")
    reader = {"X-Auth-Token": "ann:p", "X-Roles": "member,reader"}
    listing = api.get("/node_groups", headers=reader)
    assert (listing["node_groups"], listing["totals"]["members"]) == ([own], 1)
    assert api.get("/node_groups?project_id=q", headers=reader)["totals"]["node_groups"] == 0
    path = f"/node_groups/{own['uuid']}"
    assert api.get(path, headers=reader) == own
    api.call("GET", f"/node_groups/{other['uuid']}", headers=reader, expect=404)
    create(api, 1, expect=403, headers=reader)
    for method, where, body in ("PATCH", path, {}), ("POST", f"{path}/scale", {}), ("DELETE", path, None):
        api.call(method, where, body, headers=reader, expect=403)
    api.call("GET", "/node_groups", headers={"X-Auth-Token": "bob:p", "X-Roles": "other"}, expect=403)


def test_a_policy_that_lets_members_write_holds_them_to_their_project(make_api, tmp_path):
    rules = tmp_path / "policy.yaml"
    check = "role:admin or project_id:%(project_id)s"
    rules.write_text("".join(f'"placement:node_groups:{verb}": "{check}"\n' for verb in ("create", "delete")))
    api = make_api(oslo_policy={"policy_file": str(rules)})
    api.provider(VCPU=64)
    member = {"X-Auth-Token": "ann:p", "X-Roles": "member"}
    own, other = create(api, 1, user_id="ann", headers=member), create(api, 1, project_id="q")
    create(api, 1, expect=403, headers=member, project_id="q")
    api.call("DELETE", f"/node_groups/{other['uuid']}", headers=member, expect=404)
    api.call("DELETE", f"/node_groups/{own['uuid']}", headers=member, expect=204)
