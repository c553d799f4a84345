"""Walks the route table: whatever a route changes, its events say, and it leaves none if it changes nothing."""

from placement.api.http.routing import Router
from placement.api.routes import ROUTES
from placement.model.events import KINDS
from placement.services.reservations import keeping
from tests import history
from tests.claims import OWNER, hosts, part
from tests.harness import claim_body, new_uuid, stored_rows
from tests.leases import GivenClock, release_ended, run_out

RP = "/resource_providers"
SMALL = "resources=VCPU:1"


class Walk:
    def __init__(self, api, clock):
        self.api, self.clock, self.follower, self.routes = api, clock, history.Follower(), set()

    def __call__(self, method, path, body=None, *kinds, version="1.39"):
        reply = self.api.call(method, path, body, version)
        assert reply.status < 300, reply.body
        self.routes.add(Router(ROUTES).match(path.partition("?")[0])[0][method])
        new = self.follower.catch_up(self.api)
        assert [event["kind"] for event in new] == list(kinds), (method, path)
        assert {(one["user_id"], one["request_id"]) for one in new} <= {
            ("admin", reply.headers["X-OpenStack-Request-ID"])
        }
        assert self.follower.picture() == history.picture(self.api), (method, path)
        return reply.json if reply.body else None

    def meanwhile(self, seconds, *kinds):
        """Lets time pass, in which the service acts by itself."""
        self.clock.run(seconds, self.api)
        assert [event["kind"] for event in self.follower.catch_up(self.api)] == list(kinds)

    def at_generation(self, method, provider, tail, body, *kinds):
        generation = self.api.get(f"{RP}/{provider}")["generation"]
        return self(method, f"{RP}/{provider}/{tail}", body | {"resource_provider_generation": generation}, *kinds)


def vocabulary(do):
    do("PUT", "/traits/CUSTOM_A", None, "trait.created")
    do("PUT", "/traits/CUSTOM_A")
    do("DELETE", "/traits/CUSTOM_A", None, "trait.deleted")
    do("POST", "/resource_classes", {"name": "CUSTOM_A"}, "resource_class.created")
    do("PUT", "/resource_classes/CUSTOM_A", {"name": "CUSTOM_B"}, "resource_class.updated", version="1.6")
    do("DELETE", "/resource_classes/CUSTOM_B", None, "resource_class.deleted")


def providers(do):
    updated, aggregate = "provider.updated", new_uuid()
    root = do("POST", RP, {"name": "root"}, "provider.created")["uuid"]
    cell = do("POST", RP, {"name": "cell", "parent_provider_uuid": root}, "provider.created")["uuid"]
    card = do("POST", RP, {"name": "card", "parent_provider_uuid": cell}, "provider.created")["uuid"]
    do("PUT", f"{RP}/{root}", {"name": "host"}, updated)
    do("PUT", f"{RP}/{root}", {"name": "host"})
    do("PUT", f"{RP}/{cell}", {"name": "cell", "parent_provider_uuid": None}, updated, updated)
    for kinds in [updated], []:
        do.at_generation("PUT", root, "inventories", {"inventories": {"VCPU": {"total": 8}}}, *kinds)
        do.at_generation("PUT", root, "traits", {"traits": ["HW_CPU_X86_AVX"]}, *kinds)
        do.at_generation("PUT", root, "aggregates", {"aggregates": [aggregate]}, *kinds)
    # The capacity stays 8, so no tree's version changes.
    do.at_generation("PUT", root, "inventories/VCPU", {"total": 4, "allocation_ratio": 2}, updated)
    do("POST", f"{RP}/{root}/inventories", {"resource_class": "DISK_GB", "total": 9}, updated)
    do("PUT", f"/aggregates/{aggregate}", {"label": "zone=x"}, "aggregate.updated")
    do("PUT", f"/aggregates/{aggregate}", {"label": "zone=x"})
    do("PUT", f"/aggregates/{aggregate}", {"label": None}, "aggregate.updated")
    do("PUT", f"/cordons/{root}", {"reason": "fans"}, "provider.cordoned")
    do("PUT", f"/cordons/{root}", {"reason": "fans"})
    do("DELETE", f"/cordons/{root}", None, "provider.uncordoned")
    for tail in "inventories/DISK_GB", "inventories", "traits":
        do("DELETE", f"{RP}/{root}/{tail}", None, updated)
    for one in card, cell, root:
        do("DELETE", f"{RP}/{one}", None, "provider.deleted")


def fleets(do):
    document = {"providers": [hosts("h[1:20]", {"zone": "a"}, ["CUSTOM_F"], VCPU=8)]}
    do("POST", "/fleet?dry_run=true", document)
    do("POST", "/fleet", document, "trait.created", "aggregate.updated", *["provider.created"] * 20)
    do("POST", "/fleet", document)
    # On SQLite the new provider gets the id of the one that is deleted.
    changes = [{"name": "h20", "state": "absent"}, hosts("new", VCPU=1), {"name": "h19", "traits": []}]
    do("POST", "/fleet", {"providers": changes}, "provider.deleted", "provider.updated", "provider.created")


def allocations(do):
    one, two = (row["uuid"] for row in do.api.get(RP)["resource_providers"][:2])
    first, second = new_uuid(), new_uuid()
    do("PUT", f"/allocations/{first}", claim_body({one: {"VCPU": 2}}), "consumer.created")
    do("PUT", f"/allocations/{first}", claim_body({one: {"VCPU": 2}}, consumer_generation=1))
    handover = {first: claim_body({}, consumer_generation=2), second: claim_body({two: {"VCPU": 2}})}
    do("POST", "/allocations", handover, "consumer.deleted", "consumer.created")
    generation = do.api.get(f"{RP}/{two}")["generation"]
    reshape = {
        "inventories": {two: {"resource_provider_generation": generation, "inventories": {"PCPU": {"total": 8}}}},
        "allocations": {second: claim_body({two: {"PCPU": 2}}, consumer_generation=1)},
    }
    do("POST", "/reshaper", reshape, "provider.updated", "consumer.updated")
    do("DELETE", f"/allocations/{second}", None, "consumer.deleted")


def scheduling(do):
    made = do("POST", "/claims", OWNER | {"request": SMALL, "ttl": 600}, "consumer.created")["consumer_uuid"]
    do("POST", "/claims", OWNER | {"request": SMALL, "consumer_uuid": made})
    do("POST", f"/claims/{made}/renew", {"ttl": 900}, "consumer.renewed")
    do("DELETE", f"/claims/{made}", None, "consumer.deleted")
    made = do("POST", "/claims", OWNER | {"request": "resources=VCPU:2"}, "consumer.created")["consumer_uuid"]
    for kinds in ["consumer.updated"], []:
        do("POST", f"/claims/{made}/resize", {"request": SMALL}, *kinds)
    do("DELETE", f"/claims/{made}", None, "consumer.deleted")
    [result] = do("POST", "/claims/batch", {"claims": [OWNER | {"request": SMALL}]}, "consumer.created")["results"]
    do("DELETE", f"/claims/{result['consumer_uuid']}", None, "consumer.deleted")
    group = do("POST", "/node_groups", OWNER | part("g", 1, SMALL), "node_group.created", "consumer.created")["uuid"]
    path = f"/node_groups/{group}"
    do("PATCH", path, {"description": "web"}, "node_group.updated")
    generation = do("PATCH", path, {"description": "web"})["generation"]
    do("POST", f"{path}/scale", {"node_count": 2, "generation": generation}, "node_group.updated", "consumer.created")
    do("DELETE", path, None, "node_group.deleted", "consumer.deleted", "consumer.deleted")
    cluster = OWNER | {"name": "c", "node_groups": [part("g", 1, SMALL)]}
    do("POST", "/clusters", cluster, "node_group.created", "consumer.created")
    do("POST", "/clusters/c/renew?project_id=p", {"ttl": 600})
    do("DELETE", "/clusters/c?project_id=p", None, "node_group.deleted", "consumer.deleted")


def sharing(do):
    do("PUT", "/quotas/q", {"limit": {"PCPU": 4}}, "quota.created")
    do("PUT", "/quotas/q", {"limit": {"PCPU": 8}}, "quota.updated")
    do("PUT", "/quotas/q", {"limit": {"PCPU": 8}})
    do("DELETE", "/quotas/q", None, "quota.deleted")
    body = OWNER | {"request": "resources=PCPU:8", "wait": True}
    victim = do("POST", "/claims", body | {"preemptible": True}, "consumer.created")["consumer_uuid"]
    do("DELETE", f"/claims/{do('POST', '/claims', body, 'job.queued')['consumer_uuid']}", None, "job.withdrawn")
    do("POST", "/claims", body | {"ttl": 1}, "job.queued")
    do.meanwhile(4, "job.lapsed")
    urgent = do.api.call("POST", "/claims", body | {"priority": 1}, expect=202).json["consumer_uuid"]
    do.meanwhile(0, "job.queued", "job.preempted")
    do("DELETE", f"/claims/{victim}", None, "consumer.deleted")
    do.meanwhile(1, "job.started", "consumer.created")
    do("DELETE", f"/claims/{urgent}", None, "consumer.deleted")


def reserving(do):
    body = OWNER | {"request": SMALL, "duration": 2}
    do("POST", "/reservations?dry_run=true", body)
    made = do("POST", "/reservations", body, "reservation.created")["uuid"]
    # The keeper acts after these writes, so they are made beside the walk.
    first, second = (do.api.provider(PGPU=1) for _ in range(2))
    scarce = do.api.call("POST", "/reservations", body | {"request": "resources=PGPU:1", "duration": 600}).json["uuid"]
    do.meanwhile(
        0, "provider.created", "provider.updated", "provider.created", "provider.updated", "reservation.created"
    )
    for host, verb in (first, "moved"), (second, "at_risk"):
        do.api.call("PUT", f"/cordons/{host}", {"reason": "fans"})
        do.meanwhile(0.5, "provider.cordoned", f"reservation.{verb}")
    do.api.call("DELETE", f"/cordons/{first}")
    do.meanwhile(0.5, "provider.uncordoned", "reservation.restored")
    do("DELETE", f"/reservations/{scarce}", None, "reservation.deleted")
    do("DELETE", f"/reservations/{made}", None, "reservation.deleted")
    made = do("POST", "/reservations", body, "reservation.created")["uuid"]
    do("POST", "/claims", OWNER | {"request": SMALL, "reservation": made}, "consumer.created")
    do.meanwhile(3, "reservation.ended", "consumer.expired")


def moves(do):
    made = do("POST", "/claims", OWNER | {"request": SMALL}, "consumer.created")
    path = f"/consumers/{made['consumer_uuid']}/constraints"
    for kinds in ["consumer.constrained"], []:
        do("PUT", path, {"apart": {"key": "web"}}, *kinds)
    plan = do("POST", "/plans/drain", {"hosts": [made["root_provider_uuid"]]})
    do("POST", "/moves", {"moves": plan["moves"]}, "consumer.updated")
    for verdict in "revert", "confirm":
        plan = do("POST", "/plans/drain", {"hosts": [plan["moves"][0]["to" if verdict == "revert" else "from"]]})
        do("POST", "/moves", {"moves": plan["moves"], "hold": True}, "consumer.updated")
        do("POST", f"/moves/{made['consumer_uuid']}/{verdict}", None, "consumer.updated")
    do("DELETE", path, None, "consumer.constrained")


def plans(do):
    before = stored_rows(do.api.database)
    do("POST", "/plans/drain", {"label": "zone=a"})
    do("POST", "/plans/survive", {})
    do("POST", "/plans/rebalance", {"goal": "balance"})
    do("POST", "/plans/rolling", {})
    do("POST", "/rankings", {"request": SMALL, "hosts": []})
    do("POST", "/queries/extract", {"text": SMALL})
    for question in "make_room", "capacity":
        do("POST", f"/plans/{question}", {"request": SMALL, "assuming": {"providers": [hosts("more", VCPU=1)]}})
    assert stored_rows(do.api.database) == before


def test_every_route_that_can_write_leaves_the_events_of_what_it_changed(api, monkeypatch):
    monkeypatch.setattr(keeping, "_REST", 0)
    do = Walk(api, GivenClock(monkeypatch))
    for tour in vocabulary, providers, fleets, allocations, scheduling, sharing, reserving, moves, plans:
        tour(do)
    missed = {route for route in ROUTES if route.method != "GET"} - do.routes
    assert [(route.method, route.path) for route in missed] == []

    do("POST", "/claims", OWNER | {"request": SMALL, "ttl": 600}, "consumer.created")
    run_out(api)
    release_ended(api)
    do.follower.catch_up(api)
    assert do.follower.picture() == history.picture(api)
    assert {event["kind"] for event in do.follower.seen} == set(KINDS) - {"history.interrupted"}  # no route's
