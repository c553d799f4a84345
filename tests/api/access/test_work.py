"""Our routes honour the rules of the Placement routes whose work they do."""

import re

import pytest

from placement.api.access.work import WORK
from placement.api.routes import ROUTES
from tests import tenants
from tests.harness import new_uuid, stored_rows
from tests.tenants import MEMBER, MEMBERS_PLACE, MEMBERS_TOO, READER

SERVICE = {"X-Roles": "service"}
CLAIM = {"request": "resources=VCPU:1"}
GROUP = {"name": "g", "node_count": 2, **CLAIM}
CREATIONS = {"/claims": CLAIM, "/node_groups": GROUP, "/clusters": {"name": "c", "node_groups": [GROUP]}}
PLACEMENTS_RULES = {route.rule for route in ROUTES if not route.extension}


def test_every_rule_of_ours_says_whose_work_it_does():
    assert set(WORK) == {route.rule for route in ROUTES if route.extension and route.rule}
    assert {rule for rules in WORK.values() for rule in rules} <= PLACEMENTS_RULES


def test_a_deny_of_placements_rules_holds_on_our_routes(make_api, tmp_path):
    api = tenants.under_policy(make_api, tmp_path, dict.fromkeys(PLACEMENTS_RULES - {None}, "role:admin"))
    for route in ROUTES:
        if work := WORK.get(route.rule):
            path = re.sub(r"{\w+}", new_uuid(), route.path)
            assert f"placement:{work[0]} " in api.call(route.method, path, headers=SERVICE, expect=403).error["detail"]
            assert api.call(route.method, path).status != 403
    api.provider("host", VCPU=8)
    assert api.get("/search?q=host", headers=SERVICE)["matches"] == []


@pytest.mark.parametrize(("denied", "allowed", "refused"), [("allocations:delete", 3, 1), ("allocations:update", 1, 3)])
def test_a_scale_is_judged_by_whether_members_come_or_go(make_api, api, tmp_path, denied, allowed, refused):
    api.provider(VCPU=8)
    path = f"/node_groups/{api.call('POST', '/node_groups', GROUP).json['uuid']}/scale"
    api, before = tenants.under_policy(make_api, tmp_path, {denied: "role:admin"}), stored_rows(api.database)
    refusal = api.call("POST", path, {"node_count": refused, "generation": 1}, headers=SERVICE, expect=403)
    assert denied in refusal.error["detail"] and stored_rows(api.database) == before
    api.call("POST", path, {"node_count": allowed, "generation": 1}, headers=SERVICE, expect=200)


def test_a_lease_is_renewed_while_allocations_may_not_be_written(make_api, api, tmp_path):
    api.provider(VCPU=8)
    uuid = api.call("POST", "/claims", CLAIM | {"ttl": 600}).json["consumer_uuid"]
    frozen = tenants.under_policy(make_api, tmp_path, {"allocations:update": "!"})
    frozen.call("POST", f"/claims/{uuid}/renew", {"ttl": 600}, expect=200)


@pytest.mark.parametrize(
    ("rules", "status"),
    [
        ({}, 201),
        ({"allocations:update": "role:service"}, 201),
        ({"admin_or_service_api": "role:operator"}, 201),
        ({"allocations:update": "!"}, 403),
    ],
)
def test_the_rule_for_claims_alone_lets_a_member_claim_unless_nobody_may_write(make_api, api, tmp_path, rules, status):
    api.provider(VCPU=8)
    api = tenants.under_policy(make_api, tmp_path, {"claims:create": MEMBERS_TOO} | rules)
    api.call("POST", "/claims", CLAIM, headers=MEMBER, expect=status)
    api.call("PUT", f"/allocations/{new_uuid()}", headers=MEMBER, expect=403)
    api.get("/consumers", headers=READER)


@pytest.mark.parametrize("path", CREATIONS)
def test_only_admin_and_service_may_name_another_user(make_api, tmp_path, path):
    api = tenants.under_policy(make_api, tmp_path, MEMBERS_PLACE)
    api.provider(VCPU=8)
    for_bob = CREATIONS[path] | {"user_id": "bob"}
    assert "owners:name_user" in api.call("POST", path, for_bob, headers=MEMBER, expect=403).error["detail"]
    for role in "admin", "service":
        api.call("POST", f"{path}?dry_run=true", for_bob, headers={"X-Roles": role}, expect=200)
    api.call("POST", path, CREATIONS[path] | {"user_id": "ann"}, headers=MEMBER, expect=201)
