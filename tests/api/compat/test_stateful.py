"""Seeded sequences of operations, held to a plain model of the API and to a rebuild of the derived tables."""

import copy
import random
from collections import Counter

import pytest

from placement.db.index import derived
from tests.harness import claim_body, stored_rows

STEPS = 120
PROVIDERS, CONSUMERS, ZONES = (
    [f"{kind * 8}-0000-4000-8000-00000000000{number}" for number in range(count)]
    for kind, count in [("a", 5), ("c", 4), ("e", 2)]
)
CLASSES, TRAITS = ["VCPU", "CUSTOM_A"], ["HW_NUMA_ROOT", "CUSTOM_B"]
GENERATION = "resource_provider_generation"


class Refused(Exception):
    pass


def need(condition):
    if not condition:
        raise Refused


class Model:
    """Each operation changes the model as the request that it is paired with should, or raises `Refused`."""

    def __init__(self):
        self.providers, self.claims = {}, {}

    def usage(self):
        return sum(map(Counter, self.claims.values()), Counter())

    def ancestry(self, uuid):
        return [uuid, *self.ancestry(self.providers[uuid]["parent"])] if uuid else []

    def free(self, uuid, name):
        stock = self.providers[uuid]["inventories"].get(name)
        return int(stock["total"] * stock["allocation_ratio"]) - self.usage()[uuid, name] if stock else 0

    def create(self, uuid, parent):
        need(uuid not in self.providers and parent in (None, *self.providers))
        self.providers[uuid] = {"parent": parent, "inventories": {}, "traits": [], "aggregates": []}

    def move(self, uuid, parent):
        need(uuid in self.providers and parent in (None, *self.providers) and uuid not in self.ancestry(parent))
        self.providers[uuid]["parent"] = parent

    def delete(self, uuid):
        need(uuid in self.providers and all(other["parent"] != uuid for other in self.providers.values()))
        del self.providers[uuid]
        self.check_all_claims_have_inventory()

    def put(self, uuid, part, value):
        need(uuid in self.providers)
        self.providers[uuid][part] = value
        self.check_all_claims_have_inventory()

    def claim(self, claims):
        before = self.usage()
        self.claims = {consumer: held for consumer, held in (self.claims | claims).items() if held}
        self.check_all_claims_have_inventory()
        need(all(self.free(*key) >= 0 for key in self.usage() - before))

    def release(self, consumer):
        need(self.claims.pop(consumer, None))

    def reshape(self, uuid, inventories, claims):
        need(uuid in self.providers)
        self.providers[uuid]["inventories"] = inventories
        self.claim(claims)

    def check_all_claims_have_inventory(self):
        need(all(uuid in self.providers and name in self.providers[uuid]["inventories"] for uuid, name in self.usage()))


class Client(random.Random):
    """Chooses an operation, and gives it as a request and as a change to the model."""

    def step(self, api, model):
        self.api, self.model, self.is_stale = api, model, False
        uuid, parent = self.choice(PROVIDERS), self.choice([None, None, *PROVIDERS])
        path, placed = f"/resource_providers/{uuid}", {"name": uuid, "parent_provider_uuid": parent}
        match self.choices(["create", "move", "delete", "put", "claim", "release", "reshape"], [4, 2, 1, 6, 6, 1, 2])[
            0
        ]:
            case "create":
                return ("POST", "/resource_providers", placed | {"uuid": uuid}), (Model.create, uuid, parent)
            case "move":
                return ("PUT", path, placed), (Model.move, uuid, parent)
            case "delete":
                return ("DELETE", path), (Model.delete, uuid)
            case "put":
                parts = [("traits", self.some(TRAITS)), ("aggregates", self.some(ZONES))]
                part, value = self.choice(parts + 3 * [("inventories", self.inventories())])
                body = {part: value, GENERATION: self.generation(path, "generation")}
                return ("PUT", f"{path}/{part}", body), (Model.put, uuid, part, value)
            case "claim":
                claims, bodies = self.claims()
                [(consumer, body), *others] = bodies.items()
                request = ("POST", "/allocations", bodies) if others else ("PUT", f"/allocations/{consumer}", body)
                return request, (Model.claim, claims)
            case "release":
                consumer = self.choice(CONSUMERS)
                return ("DELETE", f"/allocations/{consumer}"), (Model.release, consumer)
        inventories, (claims, bodies) = self.inventories(), self.claims()
        shapes = {uuid: {"inventories": inventories, GENERATION: self.generation(path, "generation")}}
        body = {"inventories": shapes, "allocations": bodies}
        return ("POST", "/reshaper", body), (Model.reshape, uuid, inventories, claims)

    def some(self, items):
        return sorted(item for item in items if self.random() < 0.7)

    def inventories(self):
        ratios = [1.0, 0.7, 1.5]
        return {
            name: {"total": self.randint(1, 6), "allocation_ratio": self.choice(ratios)} for name in self.some(CLASSES)
        }

    def generation(self, path, field, absent=0):
        generation = self.api.call("GET", path).json.get(field, absent)
        if self.random() < 0.05:
            self.is_stale = True
            return (generation or 0) + 1
        return generation

    def claims(self):
        stocked = [(uuid, name) for uuid, one in self.model.providers.items() for name in one["inventories"]]
        keys = 3 * stocked + [(self.choice(PROVIDERS), self.choice(CLASSES))]
        claims, bodies = {}, {}
        for consumer in self.sample(CONSUMERS, self.choice([1, 1, 2])):
            claims[consumer] = {key: self.randint(1, 3) for key in self.choices(keys, k=self.choice([0, 1, 1, 2, 3]))}
            generation = self.generation(f"/allocations/{consumer}", "consumer_generation", None)
            bodies[consumer] = claim_body(by_provider(claims[consumer]), consumer_generation=generation)
        return claims, bodies


def by_provider(amounts):
    return {uuid: {name: amount for (on, name), amount in amounts.items() if on == uuid} for uuid, _ in amounts}


def check_answers(api, model):
    listed = api.get("/resource_providers")["resource_providers"]
    assert {one["uuid"]: (one["parent_provider_uuid"], one["root_provider_uuid"]) for one in listed} == {
        uuid: (one["parent"], model.ancestry(uuid)[-1]) for uuid, one in model.providers.items()
    }
    for consumer in CONSUMERS:
        held = api.get(f"/allocations/{consumer}")["allocations"]
        assert {uuid: one["resources"] for uuid, one in held.items()} == by_provider(model.claims.get(consumer, {}))
    # These come from the derived tables and the cache.
    for name, query, keep in [
        (CLASSES[0], "", lambda one: True),
        (CLASSES[1], f"&required1={TRAITS[1]}", lambda one: TRAITS[1] in one["traits"]),
        (CLASSES[0], f"&member_of1={ZONES[0]}", lambda one: ZONES[0] in one["aggregates"]),
    ]:
        answer = api.get(f"/allocation_candidates?resources1={name}:2{query}")
        offered = [uuid for request in answer["allocation_requests"] for uuid in request["allocations"]]
        assert sorted(offered) == sorted(
            u for u, one in model.providers.items() if keep(one) and model.free(u, name) >= 2
        )
        for uuid, summary in answer["provider_summaries"].items():
            free = {shown: stock["capacity"] - stock["used"] for shown, stock in summary["resources"].items()}
            assert free == {shown: model.free(uuid, shown) for shown in model.providers[uuid]["inventories"]}
            assert sorted(summary["traits"]) == model.providers[uuid]["traits"]
            assert summary["parent_provider_uuid"] == model.providers[uuid]["parent"]


def check_derived_tables(tx):
    assert not any(derived.drift(tx, derived.all_roots(tx)))
    assert derived.versioned_roots(tx) == derived.true_roots(tx)


@pytest.mark.parametrize("seed", range(4))
def test_the_service_follows_the_model(api, seed):
    api.call("PUT", "/resource_classes/CUSTOM_A", expect=201)
    api.call("PUT", "/traits/CUSTOM_B", expect=201)
    client, model, rows, outcomes = Client(seed), Model(), stored_rows(api.database), Counter()
    for _ in range(STEPS):
        request, (operation, *arguments) = client.step(api, model)
        changed = copy.deepcopy(model)
        try:
            need(not client.is_stale)
            operation(changed, *arguments)
        except Refused:
            changed = None
        status = api.call(*request).status
        before, rows = rows, stored_rows(api.database)
        outcomes[operation, bool(changed)] += 1
        if changed is None:
            assert status in (400, 404, 409) and rows == before, request
            continue
        assert status in (200, 204), request
        model = changed
        assert len(rows["consumers"]) == len(model.claims)
        api.database.read(check_derived_tables)
        check_answers(api, model)
    assert outcomes[Model.claim, True] and outcomes[Model.claim, False]
