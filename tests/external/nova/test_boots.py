"""Nova's boots get our choice of host, and a boot that fails is found by Nova's request id."""

import collections

import pytest

from tests.external.nova.rig import PLAIN_IMAGE, running_cloud
from tests.harness import eventually

WEIGHERS = ["nova.scheduler.weights.all_weighers", "placement.nova.Weigher"]


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    folder = tmp_path_factory.mktemp("boots")
    (policy := folder / "policy.yaml").write_text("{}")
    hosts = {name: {"vcpus": 8} for name in "abc"}
    conf = f"[placement]\norder_candidates_by = pack\n[oslo_policy]\npolicy_file = {policy}\n"
    options = {"filter_scheduler": {"weight_classes": WEIGHERS}}
    with running_cloud(folder, hosts, options=options, placement_conf=conf) as cloud:
        yield cloud


@pytest.fixture
def cloud(running):
    yield running
    running.clear()


def boot(cloud, count, vcpus, group=None):
    """Boots several servers in one request, and returns them once they have settled."""
    server = {"name": "job", "flavorRef": cloud.flavor(vcpus), "imageRef": PLAIN_IMAGE, "networks": "none"}
    hints = {"group": group} if group else {}
    cloud.call("POST", "/servers", {"server": server | {"min_count": count}, "os:scheduler_hints": hints})
    return [cloud.settled(one["id"]) for one in cloud.call("GET", "/servers?name=job")["servers"]]


def per_host(cloud):
    assert {status for _, status in cloud.servers().values()} == {"ACTIVE"}
    return collections.Counter(host for host, _ in cloud.servers().values())


def test_a_boot_of_several_servers_packs_though_novas_weighers_spread(cloud):
    cloud.boot("first", "b", cloud.flavor(2))
    boot(cloud, 5, vcpus=2)
    counts = per_host(cloud)
    assert counts["b"] == 4 and sorted(counts.values()) == [2, 4]


def test_a_soft_group_still_spreads(cloud):
    boot(cloud, 3, vcpus=1, group=cloud.group("soft-anti-affinity"))
    assert per_host(cloud) == {"a": 1, "b": 1, "c": 1}


def test_a_failed_boot_is_explained_by_the_id_of_its_event(cloud):
    [server] = boot(cloud, 1, vcpus=9)
    assert "No valid host" in server["fault"]["message"]
    [event] = cloud.call("GET", f"/servers/{server['id']}/os-instance-actions")["instanceActions"]
    cloud.call("DELETE", f"/servers/{server['id']}")
    eventually(lambda: cloud.placement.get("/refusals")["refusals"])
    shown = cloud.command("refusals", event["request_id"])
    assert "impossible: " in shown and "VCPU:9" in shown


def test_a_failed_boot_is_explained_by_the_servers_name_or_uuid(cloud):
    fields = {"name": "big (1)", "flavorRef": cloud.flavor(999), "imageRef": PLAIN_IMAGE, "networks": "none"}
    failed = cloud.settled(cloud.call("POST", "/servers", {"server": fields}, project="guest")["server"]["id"])
    eventually(lambda: "VCPU:999" in str(cloud.placement.get("/refusals")))
    explained = cloud.command("refusals", "big (1)")
    assert "at that time: impossible" in explained and cloud.command("refusals", failed["id"]) == explained
    cloud.call("DELETE", f"/servers/{failed['id']}")
    cloud.boot("fine")
    assert "No refusal of the server fine" in cloud.command("refusals", "fine", status=1)


def test_without_rankings_novas_own_weighers_decide(cloud):
    """This test is the last, because the weigher then pauses."""
    (cloud.folder / "policy.yaml").write_text('"placement:rankings:create": "!"')
    body = {"hosts": [], "request": "resources=VCPU:1"}
    eventually(lambda: cloud.placement.call("POST", "/rankings", body).status == 403)
    boot(cloud, 3, vcpus=2)
    assert per_host(cloud) == {"a": 1, "b": 1, "c": 1}
