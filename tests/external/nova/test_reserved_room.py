"""Nova, which knows nothing of reservations, boots around their room."""

import time

import pytest

from tests.external.nova.rig import PLAIN_IMAGE, provider_of, running_cloud
from tests.harness import eventually
from tests.reservations import reserve, shown

HOUR = 3_600_000


@pytest.fixture(scope="module")
def cloud(tmp_path_factory):
    with running_cloud(tmp_path_factory.mktemp("reserved"), {"a": {"vcpus": 8}, "b": {"vcpus": 8}}) as cloud:
        yield cloud


def assert_no_valid_host(cloud, flavor):
    fields = {"name": "refused", "flavorRef": flavor, "imageRef": PLAIN_IMAGE, "networks": "none"}
    server = cloud.settled(cloud.call("POST", "/servers", {"server": fields})["server"]["id"])
    assert server["status"] == "ERROR" and "No valid host" in server["fault"]["message"]
    delete(cloud, server["id"])


def delete(cloud, uuid):
    name = cloud.call("GET", f"/servers/{uuid}")["server"]["name"]
    cloud.call("DELETE", f"/servers/{uuid}")
    eventually(lambda: name not in cloud.servers() and not cloud.placement.get(f"/allocations/{uuid}")["allocations"])


def test_nova_boots_around_a_reservation(cloud):
    api, small, large = cloud.placement, cloud.flavor(2), cloud.flavor(4)
    [host] = (one["uuid"] for one in api.get(f"/resource_providers?name={provider_of('a')}")["resource_providers"])
    mover, start = cloud.boot("mover", "a", small), int(1000 * time.time()) + HOUR
    made = reserve(api, f"resources=VCPU:6&in_tree={host}", start, start + HOUR)

    # Host a has six idle CPUs, and all of them are reserved.
    cloud.boot("first", flavor=large)
    assert cloud.servers()["first"] == ("b", "ACTIVE")
    assert_no_valid_host(cloud, cloud.flavor(5))

    # A migration hands the server's room on the full host to another consumer.
    cloud.act(mover, "os-migrateLive", {"host": None, "block_migration": "auto"})
    eventually(lambda: cloud.migrations(mover) == ["completed"] and cloud.servers()["mover"] == ("b", "ACTIVE"))
    eventually(lambda: api.get(f"/resource_providers/{host}/usages")["usages"]["VCPU"] == 0)
    delete(cloud, cloud.boot("beside", "a", small))
    assert_no_valid_host(cloud, large)
    assert shown(api, made)["state"] == "pending"

    api.call("DELETE", f"/reservations/{made['uuid']}", expect=204)
    cloud.boot("after-the-deletion", flavor=large)
    assert cloud.servers()["after-the-deletion"] == ("a", "ACTIVE")

    # The same holds while a window is open, and until it closes.
    body = {"request": "resources=VCPU:4", "project_id": "p", "user_id": "u", "duration": 20}
    api.call("POST", "/reservations", body, expect=201)
    assert_no_valid_host(cloud, large)
    eventually(lambda: api.candidates("resources=VCPU:4"), seconds=60)
    cloud.boot("after-the-end", flavor=large)
    assert cloud.servers()["after-the-end"] == ("a", "ACTIVE")
