import pytest

from tests.groups import broken, create, scale, show, used, zones


@pytest.fixture
def fleet(api):
    return zones(api, a=[8, 8], b=[8, 8], tiny=[1])


@pytest.mark.parametrize(
    ("fields", "violations"),
    [
        (
            {"replication_factor": 2, "node_count": 3, "spread": {"label": "zone"}},
            {("node_count", "multiple_of_replication_factor")},
        ),
        ({"replication_factor": 3, "spread": {"label": "zone"}}, {("replication_factor", "enough_domains")}),
        (
            {"replication_factor": 2, "spread": {"label": "zone", "values": ["a"]}},
            {("replication_factor", "enough_domains")},
        ),
        ({"replication_factor": 2}, {("replication_factor", "enough_domains")}),
        ({"request": "resources=VCPU:9", "spread": {"label": "zone"}}, {("replication_factor", "enough_domains")}),
        ({"spread": {"label": "rack"}}, {("spread.label", "exists")}),
        ({"spread": {"label": "zone", "values": ["a", "d"]}}, {("spread.values", "exists")}),
        ({"spread": {"label": "zone", "values": ["a", "a"]}}, {("spread.values", "uniqueItems")}),
        ({"spread": {"label": "zone", "values": [{}] * 1001}}, {("spread.values", "maxItems")}),
        ({"spread": {"label": "zone", "values": [1]}}, {("spread.values", "type")}),
        ({"spread": {"values": ["a"]}}, {("spread.label", "required")}),
        (
            {"spread": {"max_per_host": 0, "lable": "zone"}},
            {("spread.max_per_host", "minimum"), ("spread.lable", "unknown_field")},
        ),
        ({"spread": "zone"}, {("spread", "type")}),
        ({"node_count": 0}, {("node_count", "minimum")}),
        ({"node_count": 10_001}, {("node_count", "maximum")}),
        ({"node_count": True, "name": {"a": 1}}, {("node_count", "type"), ("name", "type")}),
        ({"name": "n" * 201, "strategy": "random"}, {("name", "maxLength"), ("strategy", "enum")}),
        ({"project_id": "", "uuid": "x"}, {("project_id", "minLength"), ("uuid", "unknown_field")}),
        ({"request": "resources=VCPU"}, {("request", "valid_query")}),
        ({"request": "resources=VCPU:1&colour=red"}, {("request", "valid_query")}),
        ({"request": "resources=VCPU:1%00"}, {("request", "valid_query")}),
        ({"request": "resources=CUSTOM_NONE:1&required=CUSTOM_NONE"}, {("request", "valid_query")}),
    ],
)
def test_a_refusal_names_the_field_and_the_rule(api, fleet, fields, violations):
    assert broken(create(api, 6, expect=400, **fields)) == violations
    assert used(api) == {}


def test_all_broken_rules_come_at_once(api, fleet):
    spread = {"label": "zone", "values": ["a", "d"]}
    error = create(api, 7, expect=400, name="", request="resources=VCPUS:1", spread=spread, replication_factor=3)
    assert broken(error) == {
        ("name", "minLength"),
        ("node_count", "multiple_of_replication_factor"),
        ("spread.values", "exists"),
        ("request", "valid_query"),
        ("replication_factor", "enough_domains"),
    }


def test_bodies_of_the_wrong_kind(api):
    def refused(body):
        return broken(api.call("POST", "/node_groups", body, expect=400).error)

    assert refused({}) == {("name", "required"), ("node_count", "required"), ("request", "required")}
    assert refused([]) == refused(b"null") == {("body", "type")}
    assert len(refused({f"field{number}": 1 for number in range(500)})) <= 50
    api.call("POST", "/node_groups", b"{", expect=400)
    api.call("POST", "/node_groups", b"{}", headers={"Content-Type": "text/plain"}, expect=415)


def test_hosts_are_the_domains_when_each_takes_one_member(api, fleet):
    assert create(api, 3, replication_factor=3, spread={"max_per_host": 1})["allow_shrink"] is False


def test_what_never_changes(api, fleet):
    group = create(api, 4, replication_factor=2, spread={"label": "zone"})
    fixed = {"request": "resources=VCPU:1", "spread": {}, "replication_factor": 1, "cluster": "x", "project_id": "q"}
    immutable = {(name, "immutable") for name in fixed}
    patched = api.call("PATCH", f"/node_groups/{group['uuid']}", fixed | {"node_count": 6, "name": "new"}, expect=400)
    assert broken(patched.error) == immutable | {("node_count", "immutable")}
    counted = {("node_count", "allow_shrink"), ("node_count", "multiple_of_replication_factor")}
    assert broken(scale(api, group, 3, expect=400, **fixed)) == immutable | counted
    assert broken(scale(api, group, 6, expect=400, generation=None)) == {("generation", "type")}
    assert show(api, group) == group


def test_a_request_whose_class_was_renamed_says_so_and_can_still_shrink(api):
    api.provider(CUSTOM_OLD=8)
    group = create(api, 2, request="resources=CUSTOM_OLD:1")
    api.call("PUT", "/resource_classes/CUSTOM_OLD", {"name": "CUSTOM_NEW"}, version="1.6", expect=200)
    error = scale(api, group, 3, expect=400)
    assert broken(error) == {("request", "valid_query")}
    assert "CUSTOM_OLD" in error["detail"]
    scale(api, group, 1)
    assert used(api) == {"CUSTOM_NEW": 1}


def test_a_mistyped_label_key_gets_a_hint(api, fleet):
    assert "Did you mean zone?" in create(api, 1, expect=400, spread={"label": "zones"})["detail"]
