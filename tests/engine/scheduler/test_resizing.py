"""A resize is found whenever exhaustive search finds one."""

import itertools
import random
from collections import Counter

from placement.engine.budget import Budget
from placement.engine.scheduler.resizing import Resizer
from placement.engine.scheduler.scheduler import Scheduler
from placement.engine.state.fleet import FleetIndex
from placement.engine.state.state import State
from placement.engine.state.workloads import Spec, Workload, amounts_of
from placement.model.inventory import Inventory
from placement.model.query import Query, RequestGroup
from placement.model.snapshot import Snapshot
from placement.model.tree import Provider, Tree

CELLS, CLASSES = range(2, 6), ("VCPU", "MEMORY_MB")


def some_groups(draw):
    def amounts():
        return tuple((name, draw.randint(1, 4)) for name in draw.sample(CLASSES, draw.randint(1, 2)))

    return [RequestGroup(f"_{at}", amounts()) for at in range(draw.randint(1, 3))]


def taken(groups, cells):
    found = Counter()
    for group, cell in zip(groups, cells, strict=True):
        found.update({(cell, name): amount for name, amount in group.resources})
    return found


def trades(before, after):
    return {name for _, name in before.keys() - after.keys()} & {name for _, name in after.keys() - before.keys()}


def test_it_agrees_with_exhaustive_search():
    draw, outcomes = random.Random(1), Counter()
    for _ in range(600):
        old, new, isolate = some_groups(draw), some_groups(draw), draw.random() < 0.5
        held = taken(old, draw.choices(CELLS, k=len(old)))
        room = {key: held[key] + draw.randint(0, 4) for key in itertools.product(CELLS, CLASSES)}
        stocks = {
            at: {name: Inventory(20).stock(20 - room[at, name] + held[at, name]) for name in CLASSES} for at in CELLS
        }
        members = [(1, None, {}), *((at, 0, stocks[at]) for at in CELLS)]
        host = Tree([Provider(at, str(at), str(at), up, frozenset(), frozenset(), own) for at, up, own in members])
        own = [(host.providers[at - 1], name, amount) for (at, name), amount in held.items()]
        workload = Workload("w", Spec(Query(tuple(new), isolate=isolate)), (), host, own)
        binding = Resizer(Scheduler(State(FleetIndex(Snapshot([host]))), Budget(10**7)), workload).binding()

        ways = (one for one in itertools.product(CELLS, repeat=len(new)) if not isolate or len(set(one)) == len(one))
        fitting = [one for one in (taken(new, way) for way in ways) if all(one[key] <= room[key] for key in one)]
        allowed = [one for one in fitting if not trades(held, one)]
        outcomes[bool(binding), bool(allowed)] += 1
        assert not binding or amounts_of(binding.takes) in allowed
    assert outcomes.keys() == {(True, True), (False, False)}, outcomes
