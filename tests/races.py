"""Races whose outcome must be that of some one-at-a-time order. Each takes servers that share a database."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

from placement.services import checking
from tests.harness import new_uuid

RP = "/resource_providers"
RACES = []


def scenario(function):
    RACES.append(function)
    return function


def race(servers, *requests):
    """Sends each (method, path, body, version) at once, to the servers in turn, and returns the statuses."""
    start = threading.Barrier(len(requests))

    def send(server, request):
        start.wait()
        reply = server.call(*request)
        assert reply.status < 500, reply.body
        return reply.status

    with ThreadPoolExecutor(len(requests)) as pool:
        return list(pool.map(send, itertools.cycle(servers), requests))


def claim_body(providers, amount=1, resource_class="VCPU", **fields):
    allocations = {provider: {"resources": {resource_class: amount}} for provider in providers}
    owner = {"project_id": "project", "user_id": "user", "consumer_type": "INSTANCE"}
    return {"allocations": allocations, "consumer_generation": None} | owner | fields


def claim(providers, consumer=None, **fields):
    return "PUT", f"/allocations/{consumer or new_uuid()}", claim_body(providers, **fields)


def reparent(child, parent):
    return "PUT", f"{RP}/{child}", {"name": child, "parent_provider_uuid": parent}


def used(server, provider):
    return server.get(f"{RP}/{provider}/usages")["usages"].get("VCPU", 0)


def custom_name():
    return f"CUSTOM_{new_uuid()[:8].upper()}"


def assert_sound(database):
    findings = checking.check(
        database, [*checking.shared_damage(), checking.DRIFT, checking.MISCOUNTED, checking.OVER_FULL]
    )
    assert [(finding.kind.title, finding.cases) for finding in findings] == []


@scenario
def last_units(servers):
    host = servers[0].provider(VCPU=8)
    assert sorted(race(servers, *(claim([host]) for _ in range(16)))) == [204] * 8 + [409] * 8
    assert used(servers[-1], host) == 8


@scenario
def opposite_orders(servers):
    hosts = [servers[0].provider(VCPU=8) for _ in range(2)]
    assert race(servers, *(claim(hosts[::step]) for step in (1, -1) * 4)) == [204] * 8
    assert [used(servers[-1], host) for host in hosts] == [8, 8]


@scenario
def one_new_consumer(servers):
    hosts, consumer = [servers[0].provider(VCPU=1) for _ in range(4)], new_uuid()
    statuses = race(servers, *(claim([host], consumer, project_id=host) for host in hosts))
    assert sorted(statuses) == [204, 409, 409, 409]
    stored, winner = servers[-1].get(f"/allocations/{consumer}"), hosts[statuses.index(204)]
    assert (list(stored["allocations"]), stored["project_id"]) == ([winner], winner)


@scenario
def consumer_moved_by_two_writers(servers):
    (home, *targets), consumer = [servers[0].provider(VCPU=1) for _ in range(3)], new_uuid()
    servers[0].call(*claim([home], consumer), expect=204)
    statuses = race(servers, *(claim([target], consumer, consumer_generation=1) for target in targets))
    assert sorted(statuses) == [204, 409]
    assert list(servers[-1].get(f"/allocations/{consumer}")["allocations"]) == [targets[statuses.index(204)]]


@scenario
def mutual_parents(servers):
    one, other = servers[0].provider(VCPU=1), servers[0].provider(VCPU=1)
    assert sorted(race(servers, reparent(one, other), reparent(other, one))) == [200, 400]


@scenario
def delete_under_claim(servers):
    host = servers[0].provider(VCPU=1)
    assert race(servers, ("DELETE", f"{RP}/{host}"), claim([host])) in ([204, 400], [409, 204])


@scenario
def delete_under_new_child(servers):
    host = servers[0].provider()
    child = "POST", RP, {"name": new_uuid(), "parent_provider_uuid": host}
    assert race(servers, ("DELETE", f"{RP}/{host}"), child) in ([204, 400], [409, 200])


def _first_use(servers, collection, part, value):
    host, name = servers[0].provider(), custom_name()
    servers[0].call("PUT", f"/{collection}/{name}", expect=201)
    return host, name, ("PUT", f"{RP}/{host}/{part}", {"resource_provider_generation": 0, part: value(name)})


@scenario
def trait_deleted_at_first_use(servers):
    _, name, use = _first_use(servers, "traits", "traits", lambda name: [name])
    assert race(servers, ("DELETE", f"/traits/{name}"), use) in ([204, 400], [409, 200])


@scenario
def class_deleted_at_first_use(servers):
    _, name, use = _first_use(servers, "resource_classes", "inventories", lambda name: {name: {"total": 1}})
    assert race(servers, ("DELETE", f"/resource_classes/{name}"), use) in ([204, 400], [409, 200])


@scenario
def class_renamed_under_claim(servers):
    old, new = custom_name(), custom_name()
    host = servers[0].provider(**{old: 2})
    race(servers, *[("GET", f"/allocation_candidates?resources={old}:1")] * 4)
    rename = "PUT", f"/resource_classes/{old}", {"name": new}, "1.6"
    statuses = race(servers, rename, claim([host], resource_class=old))
    assert statuses in ([200, 204], [200, 400])
    for server in servers:
        summary = server.get(f"/allocation_candidates?resources={new}:1")["provider_summaries"][host]
        assert summary["resources"] == {new: {"capacity": 2, "used": statuses.count(204)}}


@scenario
def same_name_twice(servers):
    name = custom_name()
    assert sorted(race(servers, *[("POST", RP, {"name": name})] * 3)) == [200, 409, 409]
    for collection in "traits", "resource_classes":
        assert sorted(race(servers, *[("PUT", f"/{collection}/{name}")] * 3)) == [201, 204, 204]
    assert race(servers, *(("PUT", f"/resource_classes/{custom_name()}") for _ in range(3))) == [201] * 3


@scenario
def same_new_aggregate(servers):
    hosts, aggregate = [servers[0].provider() for _ in range(3)], new_uuid()
    assert race(servers, *(("PUT", f"{RP}/{host}/aggregates", [aggregate], "1.1") for host in hosts)) == [200] * 3
    assert len(servers[-1].get(f"{RP}?member_of={aggregate}")["resource_providers"]) == 3


@scenario
def reparent_under_claim(servers):
    old, new = servers[0].provider(), servers[0].provider()
    child = servers[0].provider(parent=old, VCPU=4)
    statuses = race(servers, reparent(child, new), *(claim([child]) for _ in range(6)))
    assert sorted(statuses) == [200, *[204] * 4, 409, 409]
    assert servers[-1].candidates(f"resources=VCPU:1&in_tree={new}") == []


@scenario
def reshape_under_claim(servers):
    root, consumer = servers[0].provider(VCPU=2), new_uuid()
    child = servers[0].provider(parent=root)
    servers[0].call(*claim([root], consumer), expect=204)
    shapes = {
        root: {"resource_provider_generation": 2, "inventories": {}},
        child: {"resource_provider_generation": 0, "inventories": {"VCPU": {"total": 2}}},
    }
    body = {"inventories": shapes, "allocations": {consumer: claim_body([child], consumer_generation=1)}}
    statuses = race(servers, ("POST", "/reshaper", body), claim([root]))
    usage = [used(servers[-1], provider) for provider in (root, child)]
    assert (statuses, usage) in (([204, 409], [0, 1]), ([409, 204], [2, 0]))


@scenario
def every_worker_sees_a_write(servers):
    host, consumer = servers[0].provider(VCPU=1), new_uuid()
    query = f"resources=VCPU:1&in_tree={host}"
    for write, free in (("GET", "/"), 1), (claim([host], consumer), 0), (("DELETE", f"/allocations/{consumer}"), 1):
        servers[0].call(*write)
        assert [len(server.candidates(query)) for server in servers[::-1]] == [free] * len(servers)
