"""Random fleets with consumers, and the meaning of a move by brute force. It shares no logic with the planner."""

import itertools
from collections import Counter
from typing import NamedTuple

from tests import harness
from tests.claims import claim, fleet, hosts
from tests.groups import POOL, create

CELL = "HW_NUMA_ROOT"


def fill(api, draw, count):
    """Some hosts with cells and devices in three racks, a pool for each of two, and consumers of every kind."""
    harness.wipe(api.database)

    def host(number):
        devices = [hosts("{parent}g", traits=["CUSTOM_FAST"] * (draw.random() < 0.7), PGPU=draw.randint(1, 2))]
        cells = [hosts(f"{{parent}}c{at}", traits=[CELL], children=devices, VCPU=draw.randint(3, 6)) for at in (0, 1)]
        labels = {"rack": f"r{number % 3}"}
        return (
            hosts(f"h{number}", labels, children=cells)
            if draw.random() < 0.5
            else hosts(f"h{number}", labels, VCPU=draw.randint(5, 9))
        )

    pools = [hosts(f"pool{rack}", {"rack": f"r{rack}"}, POOL, DISK_GB=draw.randint(2, 6)) for rack in (0, 1)]
    uuids = fleet(api, *map(host, range(count)), *pools)
    spread = draw.choice([{"label": "rack"}, {"label": "rack", "max_skew": 2, "max_per_host": 1}, {"max_per_host": 1}])
    create(api, draw.randint(2, 3), expect=None, request="resources=VCPU:1", spread=spread)
    apart = draw.choice([{"key": "a"}, {"key": "a", "label": "rack"}])
    for _ in range(2):
        claim(api, f"resources=VCPU:{draw.randint(1, 3)}{draw.choice(['', ',DISK_GB:1'])}", None, apart=apart)
    for _ in range(draw.randint(count, 3 * count)):
        extra = draw.choice(["", "", ",DISK_GB:1", ",PGPU:1"])
        if found := api.candidates(f"resources=VCPU:{draw.randint(1, 4)}{extra}"):
            api.claim(draw.choice(found), consumer_type=draw.choice(["INSTANCE", "SPOT"]))
    return uuids


class Consumer(NamedTuple):
    type: str
    claim: dict | None
    group: dict | None


class Fleet:
    """As the API shows it. A state is, by consumer, a set of (provider, class, amount)."""

    def __init__(self, api):
        trees = api.get("/provider_trees")["provider_trees"]
        self.providers = {one["uuid"]: one for tree in trees for one in tree["providers"]}
        self.pools = {uuid for uuid, one in self.providers.items() if POOL[0] in one["traits"]}
        self.reach = {
            tree["root_provider_uuid"]: [one["uuid"] for one in tree["providers"] + tree["shared_pools"]]
            for tree in trees
            if tree["root_provider_uuid"] not in self.pools
        }
        groups = {
            one["consumer_uuid"]: group for group in api.get("/node_groups")["node_groups"] for one in group["members"]
        }
        self.start, self.consumers = {}, {}
        for uuid in {
            one for at in self.providers for one in api.get(f"/resource_providers/{at}/allocations")["allocations"]
        }:
            held = api.get(f"/allocations/{uuid}")
            self.start[uuid] = takes_in(held)
            stored = api.get(f"/claims/{uuid}") if held["consumer_type"] == "CLAIM" else None
            self.consumers[uuid] = Consumer(held["consumer_type"], stored, groups.get(uuid))

    def host(self, takes):
        return next(self.providers[at]["root_provider_uuid"] for at, _, _ in takes if at not in self.pools)

    def rack(self, host):
        return self.providers[host]["labels"]["rack"]

    def moves(self, state, uuid, closed):
        """All that the consumer could hold after one move from this state."""
        return {
            takes
            for host in self.reach
            if host not in closed and host != self.host(state[uuid]) and self._keeps_ties(state, uuid, host)
            for takes in self._shapes(state[uuid], uuid, host)
            if self.fits(state, takes - {take for take in state[uuid] if take[0] in self.pools})
        }

    def fits(self, state, takes):
        used = Counter()
        for at, name, amount in itertools.chain(takes, *state.values()):
            used[at, name] += amount
        return all(used[at, name] <= self.providers[at]["inventories"][name]["capacity"] for at, name, _ in takes)

    def has_room(self, state, cpus):
        return any(
            "VCPU" in one["inventories"] and self.fits(state, [(at, "VCPU", cpus)])
            for at, one in self.providers.items()
        )

    def _shapes(self, takes, uuid, host):
        """Here no consumer holds two classes of one provider, and stored requests ask for nothing but amounts."""
        is_shape, takes = not (self.consumers[uuid].claim or self.consumers[uuid].group), sorted(takes)
        options = [
            [at]
            if at in self.pools and at in self.reach[host]
            else [
                other
                for other in self.reach[host]
                if name in self.providers[other]["inventories"]
                and not (is_shape and self._custom(at) - self._custom(other))
            ]
            for at, name, _ in takes
        ]
        for chosen in itertools.product(*options):
            pairs = itertools.combinations(zip((at for at, _, _ in takes), chosen, strict=True), 2)
            if not is_shape or all(
                self._one_cell(new, other) for (old, new), (was, other) in pairs if self._one_cell(old, was)
            ):
                yield frozenset((at, *take[1:]) for at, take in zip(chosen, takes, strict=True))

    def _custom(self, at):
        return {name for name in self.providers[at]["traits"] if name.startswith("CUSTOM_")}

    def _cell(self, at):
        return at and (
            at if CELL in self.providers[at]["traits"] else self._cell(self.providers[at]["parent_provider_uuid"])
        )

    def _one_cell(self, one, other):
        return self._cell(one) is not None and self._cell(one) == self._cell(other)

    def _keeps_ties(self, state, uuid, host):
        _, stored, group = self.consumers[uuid]
        peers = [
            self.host(takes)
            for other, takes in state.items()
            if other != uuid and ((stored and self.consumers[other].claim) or (group and self.consumers[other].group))
        ]
        if stored:
            return self.rack(host) not in map(self.rack, peers) if "label" in stored["apart"] else host not in peers
        if not group:
            return True
        racks = Counter(map(self.rack, [*peers, host]))
        counts = [racks[domain] for domain in group["domains"]] or [0]
        is_even = max(counts) - min(counts) <= group["spread"].get("max_skew", 1)
        return is_even and peers.count(host) < group["spread"].get("max_per_host", 99)

    def fewest_moves(self, is_done, closed, most, movers=None, start=None):
        """By breadth-first search. None if no so many moves will do."""
        level = seen = {frozenset((self.start if start is None else start).items())}
        for count in range(most + 1):
            states = list(map(dict, level))
            if any(map(is_done, states)):
                return count
            level = {
                frozenset((state | {uuid: takes}).items())
                for state in (states if count < most else ())
                for uuid in (state if movers is None else [one for one in movers if state[one] == self.start[one]])
                for takes in self.moves(state, uuid, closed)
            } - seen
            seen = seen | level
        return None

    def replay(self, api, plan, closed=()):
        """Through the ordinary API, checking each move. Returns the state at the end."""
        state = dict(self.start)
        for one in plan.get("evictions", ()):
            api.call("DELETE", f"/allocations/{one['consumer_uuid']}", expect=204)
            del state[one["consumer_uuid"]]
        for move in plan["moves"]:
            uuid, takes = move["consumer_uuid"], takes_in(move)
            assert takes in self.moves(state, uuid, closed), move
            assert (move["from"], move["to"]) == (self.host(state[uuid]), self.host(takes))
            fields = "allocations", "mappings", "consumer_generation", "consumer_type", "project_id", "user_id"
            api.call("PUT", f"/allocations/{uuid}", {name: move[name] for name in fields}, expect=204)
            state[uuid] = takes
        return state


def takes_in(holder):
    return frozenset((at, *one) for at, entry in holder["allocations"].items() for one in entry["resources"].items())


def step(api, holder, allocations):
    """Returns an entry for `moves` of POST /moves. `allocations` is {provider: {class: amount}}."""
    uuid = holder["consumer_uuid"]
    return {
        "consumer_uuid": uuid,
        "consumer_generation": api.get(f"/allocations/{uuid}")["consumer_generation"],
        "allocations": {provider: {"resources": amounts} for provider, amounts in allocations.items()},
    }


def plan(api, route, expect=200, **body):
    reply = api.call("POST", f"/plans/{route}", body, expect=expect)
    return reply.json if expect == 200 else reply.error["detail"]
