"""What a project is shown of its own things. `test_tenant_walk` shows that it is shown nothing else."""

import contextlib

import pytest
import sqlalchemy as sa

from placement.db.core.transaction import Transaction
from placement.services import schema
from tests import harness, tenants
from tests.harness import new_uuid
from tests.tenants import MEMBER, MEMBERS_PLACE, MEMBERS_TOO, OWN, READER

SMALL = "resources=VCPU:1"
GROUP = {"name": "g", "node_count": 1, "request": SMALL}


def add_host(api):
    host = {"name": "host", "labels": {"tenant": "acme"}, "inventories": {"VCPU": 8}}
    api.call("POST", "/fleet", {"providers": [host]}, expect=200)
    return api.get("/resource_providers")["resource_providers"][0]["uuid"]


def consumers(api, query="", caller=READER):
    return {one["uuid"]: one for one in api.get(f"/consumers?{query}", headers=caller)["consumers"]}


def events(api, query, caller=READER):
    return api.get(f"/events?{query}", headers=caller)["events"]


def test_a_reader_sees_what_a_server_holds_but_not_where(api):
    host, server, other = add_host(api), new_uuid(), api.provider("other", VCPU=8)
    api.claim({host: {"VCPU": 2}}, server, **OWN)
    tenants.hand_over(api, server, {other: {"VCPU": 2}}, **OWN)
    tenants.hand_over(api, server, {host: {"VCPU": 3}}, **OWN)
    shown = consumers(api)[server]
    assert [shown[name] for name in ("resources", "hosts", "allocations", "provider_names")] == [
        {"VCPU": 3},
        [],
        {},
        {},
    ]
    assert [one["text"].partition(server)[2] for one in events(api, "")] == [
        " of project own took VCPU:2.",
        " now holds VCPU:3, in place of VCPU:2.",
    ]
    assert not consumers(api, f"in_tree={host}") and not consumers(api, "label=tenant=acme")
    assert not events(api, f"in_tree={host}")


def test_a_reader_sees_where_its_claims_and_members_are_and_were(api):
    host = add_host(api)
    claim = api.call("POST", "/claims", OWN | {"request": SMALL, "apart": {"key": "k"}}).json["consumer_uuid"]
    group = api.call("POST", "/node_groups", OWN | GROUP).json
    member = group["members"][0]["consumer_uuid"]
    for query in "", f"in_tree={host}", "label=tenant=acme":
        assert {uuid: one["hosts"] for uuid, one in consumers(api, query).items()} == {claim: [host], member: [host]}
    assert consumers(api)[member]["node_group_uuid"] == group["uuid"]
    assert api.get(f"/claims/{claim}", headers=READER) == api.get(f"/claims/{claim}")
    tenants.hand_over(api, claim, {host: {"VCPU": 2}}, **OWN)
    api.call("DELETE", f"/allocations/{claim}", expect=204)
    api.call("DELETE", f"/node_groups/{group['uuid']}", expect=204)
    query = f"in_tree={host}&kind=consumer"
    assert len(events(api, query)) == 5 and events(api, query) == events(api, query, None)


def test_claiming_the_uuid_of_a_deleted_server_does_not_show_where_it_was(api):
    add_host(api)
    server, hypervisor = new_uuid(), api.provider("hypervisor", PCPU=8)
    api.claim({hypervisor: {"PCPU": 1}}, server, **OWN)
    api.call("DELETE", f"/allocations/{server}", expect=204)
    api.call("POST", "/claims", OWN | {"request": SMALL, "consumer_uuid": server}, expect=201)
    assert [list(one["names"].values()) for one in events(api, "")] == [[], [], ["host"]]


def test_a_label_that_does_not_exist_is_an_error_only_for_those_who_may_list_labels(api):
    add_host(api)
    assert api.get("/consumers?label=tenant=x", headers=READER) == {"consumers": [], "next_marker": None}
    assert "are acme" in api.call("GET", "/consumers?label=tenant=x", expect=400).error["detail"]


def test_a_consumer_that_is_handed_over_shows_neither_its_apart_key_nor_its_group(api):
    add_host(api)
    claim = api.call("POST", "/claims", {"request": SMALL, "apart": {"key": "theirs"}}).json["consumer_uuid"]
    group = api.call("POST", "/node_groups", GROUP).json
    member = group["members"][0]["consumer_uuid"]
    plain = api.call("POST", "/claims", {"request": SMALL}).json["consumer_uuid"]
    for consumer in claim, member, plain:
        tenants.hand_over(api, consumer, **OWN)
    assert api.get(f"/claims/{plain}", headers=READER)["root_provider_name"] is None
    shown = api.get(f"/claims/{claim}", headers=READER)
    assert (shown["apart"], shown["request"], shown["root_provider_name"]) == (None, None, None)
    assert consumers(api)[member]["node_group_uuid"] is None
    assert api.get(f"/claims/{claim}")["apart"] == {"key": "theirs"}
    assert consumers(api, caller=None)[member]["node_group_uuid"] == group["uuid"]


def test_a_marker_is_never_the_uuid_of_a_hidden_consumer(make_api, tmp_path):
    api = tenants.under_policy(make_api, tmp_path, {"consumers:list": "user_id:%(user_id)s"})
    host, uuids = add_host(api), sorted(new_uuid() for _ in range(6))
    for at, uuid in enumerate(uuids):
        api.claim({host: {"VCPU": 1}}, uuid, project_id="own", user_id="ann" if at in (2, 4) else "bob")
    pages = [api.get(f"/consumers?limit=1{more}", headers=READER) for more in ("", f"&marker={uuids[2]}")]
    assert [(page["consumers"][0]["uuid"], page["next_marker"]) for page in pages] == [
        (uuids[2], uuids[2]),
        (uuids[4], None),
    ]


@pytest.mark.parametrize("is_granted", [False, True])
def test_a_member_is_told_what_the_rules_for_the_fleet_allow(make_api, tmp_path, is_granted):
    granted = ["resource_providers:list", "aggregates:list", "traits:list", "resource_classes:list"]
    more = dict.fromkeys([*granted, "allocation_candidates:explain"], MEMBERS_TOO) if is_granted else {}
    api = tenants.under_policy(make_api, tmp_path, MEMBERS_PLACE | more)
    add_host(api)

    def post(path, body, expect):
        return api.call("POST", path, body, headers=MEMBER, expect=expect)

    host, value = ("host", "acme") if is_granted else (None, None)
    assert post("/claims?dry_run=true", {"request": SMALL}, 200).json["root_provider_name"] == host
    cluster = post("/clusters?dry_run=true", {"name": "c", "within": ["tenant"], "node_groups": [GROUP]}, 200).json
    assert cluster["within"] == {"label": "tenant", "value": value}
    assert [one["root_provider_name"] for one in cluster["node_groups"][0]["members"]] == [host]

    refusal = post("/claims", {"request": "resources=VCPU:9"}, 409).error
    assert (refusal["code"], "explanation" in refusal) == ("placement.no_room", is_granted)
    refusal = post("/node_groups", GROUP | {"node_count": 9}, 409).error
    assert (refusal["shortfall"], "domains" in refusal) == (1, is_granted)
    detail = post("/claims", {"request": f"{SMALL}&member_of=tenant=x"}, 400).error["detail"]
    assert detail == "No aggregate has the label tenant=x." + (" The values of tenant are acme." if is_granted else "")
    assert "Did you mean VCPU?" in post("/claims", {"request": "resources=VCPUS:1"}, 400).error["detail"]
    assert post("/claims", {"request": SMALL}, 201).json["root_provider_name"] == "host"


def test_one_who_sees_all_projects_sees_providers_only_by_their_rule(make_api, tmp_path):
    rules = dict.fromkeys(["consumers:list", "events:list"], "role:auditor") | {"provider_trees:list": "role:fleet"}
    api = tenants.under_policy(make_api, tmp_path, rules)
    host, server = add_host(api), new_uuid()
    api.claim({host: {"VCPU": 1}}, server)
    for roles, hosts, kinds in ("auditor", [], []), ("auditor,fleet", [host], ["provider.created"]):
        assert consumers(api, caller={"X-Roles": roles})[server]["hosts"] == hosts
        assert [one["kind"] for one in events(api, "kind=provider", {"X-Roles": roles})] == kinds


def test_a_claim_from_before_the_upgrade_that_is_handed_over_shows_neither_request_nor_host(empty_url):
    api = harness.local_api(empty_url)
    with contextlib.closing(api.database), contextlib.closing(harness.open_database(empty_url)) as manager:
        schema.sync(manager)
        api.provider(VCPU=4)
        body = {"request": "resources=VCPU:1", "project_id": "first"}
        consumer = api.call("POST", "/claims", body, expect=201).json["consumer_uuid"]
        for statement in (
            """UPDATE engine_claims SET details = REPLACE(details, '"project_id"', '"unused"')""",
            "UPDATE engine_alembic_version SET version_num = '0010'",
        ):
            manager.write(Transaction.run, sa.text(statement))
        schema.sync(manager)
        assert api.get(f"/claims/{consumer}", headers=READER | {"X-Auth-Token": "bob:first"})["request"]
        tenants.hand_over(api, consumer, **OWN)
        seen = api.get(f"/claims/{consumer}", headers=READER)
        assert (seen["request"], seen["root_provider_name"]) == (None, None)
