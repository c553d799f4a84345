"""Walks the route table as a tenant, over a fleet in which everything that is not the tenant's has a marker name.

Requests are made from each route's schemas, so a new route or field is walked without a change here.
"""

import itertools
import json
import re
import time
from urllib.parse import quote, urlencode

import pytest

from placement.api.routes import ROUTES
from placement.model.times import format_time
from placement.query.versions import LATEST
from tests import tenants
from tests.harness import new_uuid
from tests.tenants import MEMBER, MEMBERS_PLACE, OWN, READER

ON_OWN_HOST, ON_MARKED_HOSTS = "resources=PCPU:1", "resources=VCPU:1"
"""The second is only ever a dry run, since a project sees where it has placed something."""
REQUESTS = [
    ON_MARKED_HOSTS,
    "resources=VCPU:60",
    "resources=VCPU:9999",
    "resources=CUSTOM_MARKR_CARD:1",
    "resources=VCPU:9999&required=CUSTOM_MARKR_FAST",
    "resources=VCPU:9999&member_of=zone=markr-a",
    "resources=VCPU:9999&member_of=markr-key=x",
    "resources=VCPU:9999&member_of=zone=x",
]
METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE"]
"""In this order, what is seeded is read before it is changed."""
SPREADS = [
    {"label": "zone"},
    {"label": "markr-key"},
    {"label": "zone", "values": ["markr-a"]},
    {"label": "zone", "max_per_host": 1},
]


def seed(api):
    """Returns the UUIDs that the tenant must not learn, and values to send by the name of the field."""
    marked = {"traits": ["CUSTOM_MARKER_FAST"], "inventories": {"VCPU": 64, "CUSTOM_MARKER_CARD": 4}}
    providers = [
        {"name": "own-host", "labels": {"zone": "own"}, "inventories": {"PCPU": 4096}},
        {"name": "marker-spare", "labels": {"zone": "marker-d"}, "inventories": {"PCPU": 1}},
        *(
            {"name": f"marker-{zone}", "labels": {"zone": f"marker-{zone}", "marker-key": "marker-value"}, **marked}
            for zone in "abc"
        ),
        {"name": "marker-disk", "parent": "marker-a", "inventories": {"DISK_GB": 100, "MEMORY_MB": 1}},
    ]
    api.call("POST", "/fleet", {"providers": providers}, expect=200)
    uuids = {one["name"]: one["uuid"] for one in api.get("/resource_providers")["resource_providers"]}
    uuids.pop("own-host")
    for name in "marker-c", "marker-spare":
        api.call("PUT", f"/cordons/{uuids[name]}", {"reason": "marker-reason"}, expect=200)

    def post(path, body):
        return api.call("POST", path, body, expect=201).json

    other = {"project_id": "marker-project", "user_id": "marker-user"}
    foreign, server, deleted, inherited = (new_uuid() for _ in range(4))
    api.claim({uuids["marker-a"]: {"VCPU": 8}}, foreign, **other)
    api.claim({uuids["marker-a"]: {"VCPU": 2}, uuids["marker-disk"]: {"DISK_GB": 1}}, server, **OWN)
    tenants.hand_over(api, server, {uuids["marker-b"]: {"VCPU": 8}}, **OWN)
    api.claim({uuids["marker-a"]: {"VCPU": 2}}, deleted, **OWN)
    api.call("DELETE", f"/allocations/{deleted}", expect=204)

    request = "resources=VCPU:1&required=CUSTOM_MARKER_FAST"
    wish = {"request": request, "apart": {"key": "marker-apart"}, "prefer": ["member_of=zone=marker-a"]}
    post("/claims", other | wish | {"consumer_uuid": inherited})
    foreign_claim = post("/claims", other | wish | {"ttl": 600})["consumer_uuid"]
    part = {"name": "marker-group", "node_count": 2, "request": request}
    [foreign_group] = post("/clusters", other | {"name": "marker-cluster", "node_groups": [part]})["node_groups"]
    former_member, foreign_member = (one["consumer_uuid"] for one in foreign_group["members"])
    for consumer in inherited, former_member:
        tenants.hand_over(api, consumer, **OWN)

    claim = post("/claims", OWN | {"request": ON_OWN_HOST, "ttl": 600})["consumer_uuid"]
    # Its other domain is empty, and its skew is broken, so that its violations have a domain to name.
    part = {"name": "own", "node_count": 3, "request": ON_OWN_HOST, "spread": {"label": "zone", "max_skew": 9}}
    [group] = post("/clusters", OWN | {"name": "own", "node_groups": [part]})["node_groups"]
    assert api.call("PATCH", f"/node_groups/{group['uuid']}", {"spread": {"max_skew": 1}}).json["violations"]

    # The other project's job is first in line, and the tenant's waits behind it.
    for project in "own", "marker-project":
        limit = dict.fromkeys(["VCPU", "PCPU", "MEMORY_MB"], 10**6)
        api.call("PUT", f"/quotas/{project}", {"limit": limit}, expect=200)
    scarce = {"request": "resources=MEMORY_MB:1", "wait": True}
    api.claim({uuids["marker-disk"]: {"MEMORY_MB": 1}}, **other)
    part = {"name": "marker-waiting-group", "node_count": 1, "request": scarce["request"]}
    api.call("POST", "/clusters", other | {"name": "marker-first", "node_groups": [part], "wait": True}, expect=202)
    foreign_waiting, waiting = (
        api.call("POST", "/claims", owner | scarce, expect=202).json["consumer_uuid"] for owner in (other, OWN)
    )

    window = {"start": format_time(int(time.time() + 3600) * 1000), "duration": 600}
    marked_room = {"name": "marker-reservation", "request": "resources=VCPU:50"}
    foreign_reservation = post("/reservations", other | window | marked_room)["uuid"]
    reservation = post("/reservations", OWN | window | {"request": ON_OWN_HOST})["uuid"]

    aggregates = [one["uuid"] for one in api.get("/aggregates")["aggregates"]]
    hidden = [
        *uuids.values(),
        *aggregates,
        foreign,
        foreign_claim,
        foreign_member,
        foreign_group["uuid"],
        foreign_waiting,
        foreign_reservation,
    ]
    own = [claim, waiting, group["uuid"], server, inherited, former_member]
    known = [*own, uuids["marker-a"], foreign_claim, foreign_waiting, foreign_group["uuid"], aggregates[0], new_uuid()]
    known += [reservation, foreign_reservation]
    return hidden, {
        "reservation": [reservation, foreign_reservation],
        "duration": [600],
        **dict.fromkeys(["uuid", "consumer_uuid", "in_tree"], known),
        "marker": ["00000000-0000-0000-0000-000000000000", *own],
        "project_id": ["own", "marker-project"],
        "name": ["own", "marker-cluster", "marker-first", "markr-a"],
        "q": ["mark", "own", *(uuid[:8] for uuid in hidden)],
        "label": ["zone=own", "zone=marker-a", "zone=markr-a", "markr-key=x", "zone", "markr-key"],
        "kind": ["provider", "consumer", "node_group", "aggregate", "trait", "root", "child", "cluster"],
        "request": REQUESTS,
        "prefer": [["member_of=zone=markr-a"], ["required=CUSTOM_MARKR_FAST"], ["member_of=zone=own"]],
        "apart": [{"key": "k"}, {"key": "k", "label": "markr-key"}, {"key": "k", "label": "zone"}],
        "spread": SPREADS,
        "within": [["zone"], ["markr-key"]],
        "node_count": [1, 4, 500],
        "generation": [2],
        "ttl": [600],
        "replication_factor": [1, 4],
    }


def values_for(name, rules, known):
    """The first is likely to be valid, and the last is not."""
    if name in known:
        return [*known[name], "?"]
    if "properties" in rules.get("items", {}):
        return [[one] for one in documents(rules["items"], known)]
    by_type = {"integer": [1, 0], "boolean": [True], "array": [[]], "object": [{}]}
    return [*rules.get("enum", by_type.get(str(rules.get("type")), ["1", "true", "markr"])), "?"]


def documents(rules, known):
    """Yields the required fields alone, and then with each value of each field. Some fields only matter together."""
    fields = {name: values_for(name, one, known) for name, one in rules.get("properties", {}).items()}
    base = {name: fields[name][0] for name in rules.get("required", ()) if name in fields}
    base |= {"duration": 600} if "end" in fields else {}
    yield base
    for name, values in fields.items():
        yield from (base | {name: value} for value in values)
    if "replication_factor" in fields:
        for spread, more in itertools.product(SPREADS, [{"replication_factor": 4}, {"request": "resources=VCPU:60"}]):
            yield base | {"node_count": 4, "spread": spread} | more
    if "within" in fields:
        yield from (base | {"within": ["zone"], "node_groups": parts} for parts in fields.get("node_groups", ()))


def requests_of(route, known):
    """Yields URLs with bodies."""
    names = re.findall(r"{(\w+)}", route.path)
    filled = itertools.product(*(known.get(name, known["uuid"]) for name in names))
    paths = [route.path.format(**dict(zip(names, map(quote, values), strict=True))) for values in filled]
    query_rules = (route.query and route.query(LATEST)) or {}
    queries = list(documents(query_rules, known))
    body_rules = route.body and route.body(LATEST)
    bodies = list(documents(body_rules, known)) if body_rules else [None]
    has_dry_run = "dry_run" in query_rules.get("properties", {})
    pairs = [(queries[0] | {"dry_run": "true"}, body) for body in bodies if has_dry_run]
    pairs += [*((query, bodies[0]) for query in queries), *((queries[0], body) for body in bodies[1:])]
    for path, (query, body) in itertools.product(paths, pairs):
        if body and query.get("dry_run") != "true":
            body = json.loads(json.dumps(body).replace(f'"{ON_MARKED_HOSTS}"', f'"{ON_OWN_HOST}"'))
        if body and body.get("name") == "own":
            body = body | {"name": new_uuid()}
        yield f"{path}?{urlencode(query)}", body


def found_in(reply, hidden, sent=""):
    """Returns the markers and hidden UUIDs in an answer, less those that only repeat the request."""
    text = f"{reply.body.decode()} {dict(reply.headers)}"
    words = re.findall(r"(?i)\w*marker[-_][\w-]+", text)
    return {one for one in (*words, *(uuid for uuid in hidden if uuid in text)) if one not in sent}


@pytest.mark.parametrize(("caller", "rules"), [(READER, {}), (MEMBER, MEMBERS_PLACE)], ids=["reader", "member"])
def test_no_route_tells_a_tenant_a_marker(make_api, tmp_path, caller, rules):
    api = tenants.under_policy(make_api, tmp_path, rules)
    hidden, known = seed(api)
    leaks, statuses = [], {}
    for route in sorted(ROUTES, key=lambda route: METHODS.index(route.method)):
        seen = statuses[route] = set()
        for url, body in requests_of(route, known):
            reply = api.call(route.method, url, body, headers=caller)
            seen.add(reply.status)
            if found := found_in(reply, hidden, f"{url} {body}"):
                leaks.append((route.method, url, body, found))
            if seen == {403} and route.target is None:
                break  # The route's rule has refused, before the request was read.
    assert leaks == []
    assert not any(500 in seen for seen in statuses.values())
    admitted = {route: seen for route, seen in statuses.items() if route.rule and seen != {403}}
    assert {route.rule for route in admitted} >= {"consumers:list", "events:list", "search", "usages", *rules}
    assert "usages:history" in {route.rule for route in admitted}
    assert [route.path for route, seen in admitted.items() if min(seen) >= 300] == []


def test_the_walk_finds_every_marker_as_an_administrator(api):
    hidden, known = seed(api)
    found = set()
    for route in ROUTES:
        if route.path in ("/consumers", "/events", "/claims/{uuid}"):
            for url, body in requests_of(route, known) if route.method == "GET" else ():
                found |= found_in(api.call("GET", url, body), hidden, url)
    assert found >= {*hidden, "marker-a", "marker-apart", "marker-group", "marker-reason", "CUSTOM_MARKER_FAST"}
