"""A ranking that a worker keeps between requests must follow the fleet, and nothing else."""

from placement.db.index import snapshots
from placement.engine.state.workloads import Spec, Workload
from placement.services.context import Context
from tests.claims import fleet, host_of, hosts
from tests.groups import POOL


def test_in_tree_follows_a_provider_that_trades_places_with_an_equal_one(api):
    uuids = fleet(api, *[hosts(name, children=[hosts(f"{name}-gpu", PGPU=4)], VCPU=8) for name in "ab"])
    request = f"resources=PGPU:1&in_tree={uuids['a-gpu']}"
    assert host_of(api, request, strategy="pack") == "a"
    for child, parent in ("a-gpu", "b"), ("b-gpu", "a"):
        body = {"name": child, "parent_provider_uuid": uuids[parent]}
        api.call("PUT", f"/resource_providers/{uuids[child]}", body, expect=200)
    assert host_of(api, request, strategy="pack") == "b"


def test_a_pool_is_not_ranked_by_what_an_earlier_request_only_tried(api):
    pools = [hosts(f"pool-{zone}", {"zone": zone}, POOL, DISK_GB=100) for zone in "ab"]
    uuids = fleet(api, *pools, hosts("h", {"zone": "a"}, VCPU=8))
    context, disk = Context(max_groups=8, budget=100_000), "resources=DISK_GB:10"

    def tried(tx, *requests):
        scheduler = context.scheduler(tx, snapshots.whole_fleet(tx))
        for one in requests:
            scheduler.move(Workload("", Spec(context.parse(tx, one), "spread")))
        return [binding.host.root.name for binding in scheduler.state.changes.values()]

    api.claim({uuids["pool-b"]: {"DISK_GB": 30}})
    api.database.read(tried, disk)
    api.claim({uuids["pool-a"]: {"DISK_GB": 10}})
    for _ in range(2):
        assert api.database.read(tried, "resources=VCPU:1,DISK_GB:50", disk) == ["h", "pool-b"]
    assert api.database.read(tried, disk) == ["pool-a"]
