"""What a project's home reads: the caller's identity, and the project's claims, running jobs and clusters."""

from tests import tenants
from tests.claims import claim, fleet, hosts, part
from tests.jobs import quota, wait
from tests.reservations import moment
from tests.tenants import OWN, READER

ONLY_MEMBER = {"X-Auth-Token": "ann:own", "X-Roles": "member"}


def cluster(api, name, **fields):
    body = {"name": name, "node_groups": [part("g", 2, "resources=VCPU:5,DISK_GB:1")]} | fields
    return api.call("POST", "/clusters", body, expect=201).json


def two_hosts(api):
    pool = hosts("pool", {"zone": "a"}, ["MISC_SHARES_VIA_AGGREGATE"], DISK_GB=100)
    return fleet(api, hosts("h[1:2]", {"zone": "a"}, VCPU=8), pool)


def test_an_identity_lists_the_rules_that_admit_the_caller(api):
    nothing = {"rules": ["identity:show"], "rules_for_all_projects": ["identity:show"]}
    assert api.get("/identity", headers=READER | {"X-Roles": "guest"}) == OWN | nothing
    assert "queue:list" not in api.get("/identity", headers=ONLY_MEMBER)["rules"]
    quota(api, "own", limit={"VCPU": 8})
    member, reader, admin = (api.get("/identity", headers=who) for who in (ONLY_MEMBER, READER, None))
    assert {"claims:create", "claims:list", "queue:list"} <= set(member["rules"])
    assert "consumers:list" in set(reader["rules"]) - set(member["rules"])
    assert member["rules_for_all_projects"] == reader["rules_for_all_projects"] == ["identity:show"]
    assert {"provider_trees:list", "usages"} <= set(admin["rules_for_all_projects"])


def test_an_identity_follows_the_policy(make_api, tmp_path):
    api = tenants.under_policy(make_api, tmp_path, {"allocation_candidates:list": "!"})
    assert "allocation_candidates:explain" not in api.get("/identity")["rules"]


def test_a_member_lists_only_the_claims_of_its_project(api):
    uuids = two_hosts(api)
    quota(api, "own", limit={"VCPU": 99})
    cluster(api, "c", **OWN)
    own = sorted(claim(api, "resources=VCPU:1", consumer_type=kind, **OWN)["consumer_uuid"] for kind in ("A", "B"))
    claim(api, "resources=VCPU:1")
    api.claim({uuids["pool"]: {"DISK_GB": 1}}, consumer_type="CLAIM", **OWN)
    first = api.get("/claims?limit=1", headers=ONLY_MEMBER)
    second = api.get(f"/claims?marker={first['next_marker']}", headers=ONLY_MEMBER)
    assert [one["uuid"] for one in first["consumers"] + second["consumers"]] == own
    assert api.get("/claims?project_id=p", headers=ONLY_MEMBER)["consumers"] == []
    assert len(api.get("/claims")["consumers"]) == 3


def test_running_jobs_come_in_the_order_of_their_ends(api):
    uuids = two_hosts(api)
    cluster(api, "c", duration=600, **OWN)
    endless, soon, released = (
        claim(api, "resources=VCPU:1", **terms)
        for terms in ({"priority": 1}, {"duration": 300, "ttl": 100}, {"duration": 200})
    )
    api.call("DELETE", f"/allocations/{released['consumer_uuid']}", expect=204)
    wait(api, "resources=VCPU:8")
    page = api.get("/queue/running")
    assert [one["name"] for one in page["jobs"]] == [soon["consumer_uuid"], "c", endless["consumer_uuid"]]
    first, second, last = page["jobs"]
    assert moment(first["ends_at"]) - moment(first["started_at"]) == 300_000
    assert (second["hosts"], last["ends_at"]) == (sorted([uuids["h1"], uuids["h2"]]), None)
    assert api.get("/queue/running?limit=1&offset=1") == {"jobs": [second], "total": 3}
    assert api.get("/queue/running", headers=READER) == {"jobs": [second | {"hosts": []}], "total": 1}
    assert api.get("/queue/running?project_id=p", headers=READER) == {"jobs": [], "total": 0}


def test_a_running_job_is_hidden_from_a_caller_who_may_not_show_it(make_api, tmp_path):
    api = tenants.under_policy(make_api, tmp_path, {"claims:show": "role:admin"})
    two_hosts(api)
    cluster(api, "c", duration=600, **OWN)
    claim(api, duration=300, **OWN)
    assert [one["name"] for one in api.get("/queue/running", headers=READER)["jobs"]] == ["c"]


def test_clusters_are_listed_by_project(api):
    fleet(api, hosts("h", VCPU=99, DISK_GB=99))
    cluster(api, "ours", **OWN)
    cluster(api, "theirs", project_id="q")
    assert [one["name"] for one in api.get("/clusters?project_id=q")["clusters"]] == ["theirs"]
    assert api.get("/node_groups/summaries?project_id=q")["total"] == 1
    assert api.get("/clusters?project_id=q", headers=READER)["total"] == 0
