import pytest

from tests.harness import new_uuid


@pytest.fixture
def zones(api):
    one, other = new_uuid(), new_uuid()
    api.provider("first", aggregates=[one], VCPU=1)
    api.provider("second", aggregates=[other])
    api.call("PUT", f"/aggregates/{one.upper()}", {"label": "zone=a"}, version="1.0", expect=200)
    return one, other


def test_aggregates_are_listed_with_labels_and_members(api, zones):
    assert api.get("/aggregates")["aggregates"] == [
        {"uuid": zones[0], "label": "zone=a", "members": 1},
        {"uuid": zones[1], "label": None, "members": 1},
    ]


def test_a_label_names_one_aggregate_until_it_is_taken_away(api, zones):
    refused = api.call("PUT", f"/aggregates/{zones[1]}", {"label": "zone=a"}, version="1.0", expect=409)
    assert refused.error["code"] == "placement.duplicate_name"
    api.call("PUT", f"/aggregates/{zones[0]}", {"label": None}, expect=200)
    api.call("PUT", f"/aggregates/{zones[1]}", {"label": "zone=a"}, expect=200)


def test_a_provider_has_one_value_for_a_key(api, zones):
    both = api.provider("both", aggregates=zones)
    assert "both" in api.call("PUT", f"/aggregates/{zones[1]}", {"label": "zone=b"}, expect=409).error["detail"]
    api.call("PUT", f"/resource_providers/{both}/aggregates", [], version="1.1", expect=200)
    api.call("PUT", f"/aggregates/{zones[1]}", {"label": "zone=b"}, expect=200)
    api.call("PUT", f"/resource_providers/{both}/aggregates", list(zones), version="1.1", expect=409)


def test_an_unknown_aggregate_or_a_malformed_label_is_refused(server):
    server.call("PUT", f"/aggregates/{new_uuid()}", {"label": "zone=a"}, expect=404)
    server.call("PUT", f"/aggregates/{new_uuid()}", {"label": "zone"}, expect=400)
