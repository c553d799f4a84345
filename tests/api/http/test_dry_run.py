"""No route writes when it is asked not to."""

import re
from urllib.parse import unquote

import pytest

from placement.api.routes import ROUTES
from tests.harness import claim_body, stored_rows

HOST, SPARE, ZONE, CONSUMER, NEWCOMER, CLAIMANT = (f"aaaaaaaa-0000-4000-8000-00000000000{at}" for at in range(6))
GENERATION = "resource_provider_generation"
SPELLINGS = [
    *("dry_run=true", "dry_run", "dry_run=", "dry_run=1", "dry_run=TRUE", "dry-run=true", "dryRun=All", "DRYRUN=yes"),
    *("dry%5Frun=true", "dry+run=true", "dry_run[]=true", "dry_run%3Dtrue", "?dry_run=true", "a=%ff&dry_run=true"),
    *("a=1;dry_run=true", "dry_run=false&dry_run=true", "dry_run=true&dry_run=false"),
]
CLAIM = claim_body({HOST: {"VCPU": 1}})
BODIES = {
    "set_allocations": CLAIM | {"consumer_generation": 1},
    "set_many_allocations": {NEWCOMER: CLAIM},
    "create_provider": {"name": "new"},
    "update_provider": {"name": "renamed"},
    "replace_inventories": {"inventories": {}, GENERATION: 3},
    "add_inventory": {"resource_class": "PGPU", "total": 1},
    "update_inventory": {"total": 9, GENERATION: 3},
    "set_provider_aggregates": {"aggregates": [], GENERATION: 3},
    "set_provider_traits": {"traits": [], GENERATION: 3},
    "create_class": {"name": "CUSTOM_NEW"},
    "reshape": {"inventories": {SPARE: {"inventories": {}, GENERATION: 3}}, "allocations": {}},
    "label_aggregate": {"label": "zone=a"},
    "create_group": {"name": "new", "node_count": 1, "request": "resources=VCPU:1"},
    "update_group": {"name": "renamed"},
    "scale_group": {"node_count": 2, "generation": 1},
    "apply_fleet": {"providers": [{"name": "new"}]},
    "create_claim": {"request": "resources=VCPU:1"},
    "create_claims": {"claims": [{"request": "resources=VCPU:1"}]},
    "resize_claim": {"request": "resources=VCPU:2"},
    "renew_claim": {"ttl": 600},
    "renew_cluster": {"ttl": 600},
    "create_reservation": {"request": "resources=VCPU:1", "duration": 600},
    "set_quota": {"limit": {"VCPU": 2}},
    "apply_moves": {"evictions": [{"consumer_uuid": CONSUMER, "consumer_generation": 1}]},
    "set_constraints": {"movable": False},
    "put_cordon": {"reason": "another"},
    "create_cluster": {"name": "new", "node_groups": [{"name": "new", "node_count": 1, "request": "resources=VCPU:1"}]},
}
WITH_PREVIEWS = ("create_group", "scale_group", "apply_fleet", "create_claim", "create_cluster", "create_reservation")
WRITING = [
    one for one in ROUTES if one.method != "GET" and not one.path.startswith(("/plans/", "/queries/", "/rankings"))
]


def path_of(route, made):
    by_collection = {
        "node_groups": made,
        "reservations": made,
        "aggregates": ZONE,
        "claims": CLAIMANT,
        "consumers": CLAIMANT,
        "moves": CONSUMER,
    }
    uuid = by_collection.get(route.path.split("/")[1], SPARE)
    name = "CUSTOM_NEW" if route.method == "PUT" else "CUSTOM_OLD"
    values = {"uuid": uuid, "name": name, "consumer_uuid": CONSUMER, "resource_class": "DISK_GB", "project_id": "p"}
    return re.sub(r"{(\w+)}", lambda found: values[found[1]], route.path)


@pytest.mark.parametrize("route", WRITING, ids=lambda one: one.handler.__name__)
def test_a_request_that_would_write_does_not(api, route):
    api.provider("host", uuid=HOST, VCPU=8)
    api.provider("spare", uuid=SPARE, traits=["HW_NUMA_ROOT"], aggregates=[ZONE], DISK_GB=8)
    api.claim({HOST: {"VCPU": 1}}, CONSUMER)
    for collection in "traits", "resource_classes":
        api.call("PUT", f"/{collection}/CUSTOM_OLD", expect=201)
    old = BODIES["create_group"] | {"name": "old", "cluster": "CUSTOM_OLD"}
    made = api.call("POST", "/node_groups", old, expect=201).json["uuid"]
    api.call("POST", "/claims", BODIES["create_claim"] | {"consumer_uuid": CLAIMANT}, expect=201)
    api.call("PUT", f"/cordons/{SPARE}", {"reason": "fan"}, expect=200)
    api.call("PUT", "/quotas/p", {"limit": {"VCPU": 1}}, expect=200)
    if route.path.startswith("/reservations/"):
        made = api.call("POST", "/reservations", BODIES["create_reservation"], expect=201).json["uuid"]
    if route.path.startswith("/moves/"):
        target = {api.provider(VCPU=8): {"resources": {"VCPU": 1}}}
        move = {"consumer_uuid": CONSUMER, "consumer_generation": 1, "allocations": target}
        api.call("POST", "/moves", {"moves": [move], "hold": True}, expect=200)
    path, body, before = path_of(route, made), BODIES.get(route.handler.__name__), stored_rows(api.database)

    attempts = [(spelling, 39) for spelling in SPELLINGS] + [("dry_run=true", at) for at in range(route.since, 39)]
    for query, minor in attempts:
        reply = api.call(route.method, f"{path}?{query}", body, f"1.{minor}")
        if route.handler.__name__ in WITH_PREVIEWS:
            assert reply.status == (200 if unquote(query).lower() == "dry_run=true" and "=" in query else 400), query
        else:
            assert reply.status == 400 and re.search("has no dry run|not UTF-8", reply.error["detail"]), query
    assert stored_rows(api.database) == before

    assert api.call(route.method, path, body).status < 300
    assert stored_rows(api.database) != before


@pytest.mark.parametrize("query", ["dry_run=false", "colour=red", "note=dry_run", "%ff"])
def test_other_query_strings_are_ignored_as_placement_ignores_them(api, query):
    api.call("PUT", f"/traits/CUSTOM_NEW?{query}", expect=201)
