"""A group or a cluster of one costs what a claim does, however many hosts there are."""

import pytest

from tests.claims import claim, cluster, fleet, hosts, part
from tests.groups import POOL, SMALL, create
from tests.harness import new_uuid
from tests.work import work_of

BY_ZONE = {"label": "zone"}
WAYS = {
    "group": lambda api: create(api, 1),
    "max_per_host": lambda api: create(api, 1, spread={"max_per_host": 1}),
    "spread": lambda api: create(api, 1, spread={"label": ["zone", "rack"]}),
    "a zone can never serve": lambda api: create(api, 1, spread=BY_ZONE, request="resources=VCPU:8"),
    "a zone is disabled": lambda api: create(api, 1, spread=BY_ZONE, request="resources=VCPU:1"),
    "cluster": lambda api: cluster(api, part("a", 1, SMALL), name=new_uuid()),
    "within": lambda api: cluster(api, part("a", 1, f"{SMALL},DISK_GB:1"), name=new_uuid(), within=["rack", "zone"]),
    "spread within": lambda api: cluster(
        api, part("a", 1, SMALL, spread={"label": "rack"}), name=new_uuid(), within=["zone"]
    ),
    "two groups within": lambda api: cluster(
        api, part("a", 1, SMALL), part("b", 1, SMALL), name=new_uuid(), within=["zone"]
    ),
}


def add_hosts(api, numbers):
    fleet(
        api,
        hosts(f"a[{numbers}]", {"zone": "a", "rack": "1"}, VCPU=64),
        hosts(f"b[{numbers}]", {"zone": "b", "rack": "2"}, VCPU=4),
        hosts(f"c[{numbers}]", {"zone": "c", "rack": "3"}, ["COMPUTE_STATUS_DISABLED"], VCPU=4),
        hosts("pool", {"zone": "a"}, POOL, DISK_GB=1000),
    )


def test_nothing_is_done_for_each_host(api):
    costs = []
    for numbers in "1:40", "41:300":
        add_hosts(api, numbers)
        costs.append({name: work_of(lambda way=way: way(api)) for name, way in WAYS.items()})
    for name, few in costs[0].items():
        many = costs[1][name]
        assert many["calls"] < few["calls"] + 200 and many["rows"] <= few["rows"] + 2, name
        assert many["statements"] <= few["statements"] + 1, name  # A name's lock may not have its row yet.


@pytest.mark.parametrize("name", ["group", "max_per_host", "cluster"])
def test_it_takes_little_more_work_than_a_claim(api, name):
    add_hosts(api, "1:40")
    plain, own = work_of(lambda: claim(api, SMALL, strategy="spread")), work_of(lambda: WAYS[name](api))
    assert own["calls"] < 1.6 * plain["calls"]
