"""A promise is kept through random histories, and only what cannot be is refused."""

import contextlib
import itertools
import random
from collections import Counter

import pytest

from placement.db.store import reservations
from tests import races
from tests.claims import claim, cluster, fleet, hosts, part
from tests.groups import create
from tests.harness import new_uuid
from tests.jobs import gpus, quota
from tests.reservations import cordon, moment, pass_time, reserve, shown

GRACE, STEP = 60_000, 100_000
SHAPES = ["resources=PGPU:2", "resources=PGPU:1,VCPU:2", "resources1=PGPU:1,VCPU:1", "resources=PGPU:1,DISK_GB:2"]


class History:
    """Random work by every route, on hosts with NUMA cells and a shared pool."""

    def __init__(self, api, clock, seed):
        self.api, self.clock, self.random = api, clock, random.Random(seed)
        self.loses_hardware, self.has_lost = seed % 2, False
        cells = [hosts(f"{{parent}}-n{n}", VCPU=4, PGPU=2) for n in (1, 2)]
        racks = [hosts(f"{rack}[1:2]", {"rack": rack, "store": "s"}, children=cells) for rack in "ab"]
        pool = hosts("pool", {"store": "s"}, ["MISC_SHARES_VIA_AGGREGATE"], DISK_GB=12)
        uuids = fleet(api, *racks, pool)
        self.hosts = [uuids[name] for name in ("a1", "a2", "b1", "b2")]
        self.cells = [uuid for _, uuid in sorted(uuids.items()) if uuid not in (*self.hosts, uuids["pool"])]
        quota(api, "q", limit={"PGPU": 8}, guaranteed={"PGPU": 6})
        self.reservations, self.consumers, self.preemptible, self.claimed = [], [], [], 0

    def step(self):
        pick = self.random.choice
        pick([self.reserve, self.reserve, self.claim, self.claim, self.gang, self.put, self.swap, self.move])()
        pick([self.claim, self.release, self.resize, self.wait, self.wait, self.hardware])()

    def terms(self):
        pick = self.random.choice
        ends = pick([{}, {"duration": 100 * self.random.randint(1, 4)}, {"preemptible": True}, {"preemptible": True}])
        return ends | {"project_id": pick("pq"), "priority": pick([0, 0, 1]), "wait": self.random.random() < 0.2}

    def reserve(self):
        start, pick = self.clock.now + STEP * self.random.randint(0, 4), self.random.choice
        fields = {"count": pick([1, 2, 3]), "within": pick([[], ["rack"]]), "project_id": pick("pq")}
        made = reserve(self.api, pick(SHAPES), start, start + STEP * pick([1, 2]), None, **fields)
        assert made.get("status", 409) == 409
        self.reservations += [made] if "uuid" in made else []

    def claim(self):
        made = claim(self.api, self.random.choice(SHAPES), None, **self.terms())
        assert made.get("status", 409) == 409
        self.consumers += [made["consumer_uuid"]] if "consumer_uuid" in made else []
        self.preemptible += [made["consumer_uuid"]] if made.get("preemptible") else []

    def gang(self):
        if self.random.random() < 0.5:
            made = cluster(self.api, part("w", 2, gpus(1)), name=new_uuid(), expect=None, **self.terms())
        else:
            made = {"node_groups": [create(self.api, 2, None, request=gpus(1))]}
        members = (one for group in made.get("node_groups", ()) for one in group.get("members", ()))
        self.consumers += [one["consumer_uuid"] for one in members]

    def put(self):
        self.consumers.append(consumer := new_uuid())
        self.write(*races.claim([self.random.choice(self.cells)], consumer, resource_class="PGPU"))

    def resize(self):
        if found := self.some_consumer():
            uuid, held = found
            provider = self.random.choice(sorted(held["allocations"]))
            amounts = held["allocations"][provider]["resources"]
            amounts[self.random.choice(sorted(amounts))] = self.random.randint(1, 2)
            self.write("PUT", f"/allocations/{uuid}", held)
            reply = self.api.call("POST", f"/claims/{uuid}/resize", {"request": self.random.choice(SHAPES)})
            assert reply.status in (200, 404, 409), reply.body

    def swap(self):
        """Hands a consumer's room to a new one, as Nova does when it migrates."""
        if found := self.some_consumer():
            uuid, held = found
            self.consumers.append(new := new_uuid())
            body = {uuid: held | {"allocations": {}}, new: held | {"consumer_generation": None}}
            self.write("POST", "/allocations", body)

    def move(self):
        plan = self.write("POST", "/plans/drain", {"hosts": [self.random.choice(self.hosts)]}).json
        if plan["verdict"] == "complete" and plan["moves"]:
            self.write("POST", "/moves", {"moves": plan["moves"]})

    def release(self):
        for uuid in self.random.sample(self.consumers, len(self.consumers) // 3):
            self.api.call("DELETE", f"/claims/{uuid}")
            self.api.call("DELETE", f"/allocations/{uuid}")
            self.consumers.remove(uuid)

    def hardware(self):
        if self.loses_hardware:
            self.has_lost = True
            if self.random.random() < 0.6:
                cordon(self.api, self.random.choice(self.hosts + self.cells), self.random.random() < 0.6)
            else:
                path = f"/resource_providers/{self.random.choice(self.cells)}/inventories/PGPU"
                self.write("PUT", path, self.api.get(path) | {"total": self.random.randint(1, 2)})

    def wait(self):
        """Lets a step of time pass, with a turn at the moment when the grace must begin."""
        pass_time(self.clock, (STEP - GRACE) / 1000 - 1, self.api)
        running = [one for one in self.preemptible if self.state(one) == "running"]
        pass_time(self.clock, GRACE / 1000 - 0.5, self.api)
        assert None not in map(self.state, running), "preemptible work was ended without its grace"
        self.clock.skip(1.5)

    def state(self, uuid):
        made = self.api.call("GET", f"/claims/{uuid}").json
        return made.get("state")

    def check(self):
        """Claims every open reservation in full, all at once, and gives the room back."""
        self.reservations = [one for one in self.reservations if moment(one["end"]) > self.clock.now]
        with contextlib.ExitStack() as releases:
            for one in [shown(self.api, made) for made in self.reservations]:
                assert one["state"] != "at_risk" or self.has_lost
                if one["state"] != "active":
                    continue
                self.claimed += 1
                own = {"reservation": one["uuid"], "project_id": one["project_id"]}
                if self.random.random() < 0.5:
                    group, name = part("w", one["count"], one["request"]), new_uuid()
                    cluster(self.api, group, name=name, within=one["within"], **own)
                    releases.callback(self.api.call, "DELETE", f"/clusters/{name}?project_id={one['project_id']}")
                    continue
                for _ in range(one["count"]):
                    made = claim(self.api, one["request"], **own)
                    releases.callback(self.api.call, "DELETE", f"/claims/{made['consumer_uuid']}", expect=204)

    def some_consumer(self):
        uuid = self.random.choice(self.consumers or [new_uuid()])
        held = self.api.get(f"/allocations/{uuid}")
        held["allocations"] = {key: {"resources": one["resources"]} for key, one in held["allocations"].items()}
        return (uuid, held) if held["allocations"] else None

    def write(self, *request):
        reply = self.api.call(*request)
        assert reply.status in (200, 204, 409), reply.body
        return reply


@pytest.mark.parametrize("seed", range(4))
def test_a_promise_is_kept(api, clock, seed):
    history = History(api, clock, seed)
    for _ in range(40):
        history.step()
        history.check()
    assert history.claimed
    if not history.has_lost:
        races.assert_sound(api.database)


def fits(sizes, racks, taken, now, start, end, amount, count, within):
    """Tries every way to put `count` equal requests on the hosts, at every moment at which a host's load rises."""

    def load(host, at):
        staying = [n for on, n, a, b, may_go in taken if on == host and a <= at < b and not (may_go and gone)]
        return sum(staying)

    gone = start >= now + GRACE
    moments = {start, *(a for _, _, a, _, _ in taken if start < a < end)}
    return any(
        all(load(host, at) + amount * n <= sizes[host] for host, n in Counter(way).items() for at in moments)
        for way in itertools.combinations_with_replacement(sizes, count)
        if not within or len({racks[host] for host in way}) == 1
    )


@pytest.mark.parametrize("seed", range(6))
def test_grants_and_earliest_starts_are_those_of_an_exhaustive_search(api, clock, seed):
    rng, now, never = random.Random(seed), clock.now, clock.now + 10**9
    named = {f"h{n}": (rng.choice([2, 4, 4, 8]), rng.choice("ab")) for n in range(4)}
    uuids = fleet(api, *(hosts(name, {"rack": rack}, PGPU=size) for name, (size, rack) in named.items()))
    sizes, racks = ({uuids[name]: both[at] for name, both in named.items()} for at in (0, 1))
    taken, outcomes = [], Counter()
    for _ in range(40):
        amount = rng.choice([1, 2, 2, 4])
        if rng.random() < 0.25:
            terms = rng.choice([{}, {"preemptible": True}, *({"duration": 100 * n} for n in (1, 2, 3))])
            made = claim(api, gpus(amount), None, strategy="spread", **terms)
            if host := made.get("root_provider_uuid"):
                taken.append((host, amount, now, moment(made["expires_at"]) or never, made["preemptible"]))
            continue
        start, length = now + STEP * rng.randint(0, 5), STEP * rng.randint(1, 3)
        asked = amount, rng.randint(1, 3), rng.choice([[], ["rack"]])
        made = reserve(api, gpus(amount), start, start + length, None, count=asked[1], within=asked[2])
        is_granted = "uuid" in made
        assert is_granted == fits(sizes, racks, taken, now, start, start + length, *asked)
        if is_granted:
            slots = api.database.read(stored_slots, made["uuid"])
            taken += [(slot.host, amount, start, start + length, False) for slot in slots]
        else:
            # The grace is kept with two seconds to spare, and everything else happens at whole steps.
            later = sorted({now + GRACE + 2000, *range(start, start + 12 * STEP, STEP)})
            found = (one for one in later if one > start and fits(sizes, racks, taken, now, one, one + length, *asked))
            assert moment(made.get("earliest_start")) == next(found, None)
        outcomes[is_granted] += 1
    assert len(outcomes) == 2


def stored_slots(tx, uuid):
    return reservations.slots_of(tx, [uuid])[uuid]
