"""The victims of a preemption, beside those of an exhaustive search."""

import itertools
import random
from collections import Counter
from typing import NamedTuple

import pytest

from tests.claims import claim, cluster, fleet, hosts, part
from tests.jobs import gpus, release, states

SIZE, URGENT = 6, 2
RACKS = [["a1", "a2"], ["b1", "b2"]]


class Work(NamedTuple):
    host: str
    size: int
    priority: int
    preemptible: bool


def fits(work, size, count):
    used = Counter(host for one in work for host in [one.host] * one.size)
    return any(sum((SIZE - used[host]) // size for host in rack) >= count for rack in RACKS)


def cost(victims):
    return len(victims), sorted((one.priority for one in victims), reverse=True), sum(one.size for one in victims)


def least_cost(work, size, count):
    allowed = [at for at, one in enumerate(work) if one.preemptible and one.priority < URGENT]
    subsets = (some for length in range(len(allowed) + 1) for some in itertools.combinations(allowed, length))
    enough = (some for some in subsets if fits([one for at, one in enumerate(work) if at not in some], size, count))
    return min((cost([work[at] for at in some]) for some in enough), default=cost([]))


def some_work(draw):
    for host in itertools.chain(*RACKS):
        cuts = sorted(draw.sample(range(1, SIZE + 1), 3))
        for size in (end - start for start, end in itertools.pairwise([0, *cuts])):
            yield Work(host, size, draw.choice([-1, 0, 0, 1, 1, URGENT]), draw.random() < 0.85)


@pytest.mark.sqlite_suffices
@pytest.mark.parametrize("seed", range(3))
def test_the_victims_are_the_fewest_then_the_lowest_then_the_smallest(make_api, clock, seed):
    api, draw = make_api(scheduling={"preemption_grace": 1}), random.Random(seed)
    uuids = fleet(api, *(hosts(f"{rack}[1:2]", {"rack": rack}, PGPU=SIZE) for rack in "ab"))
    for count in 1, 1, 2, 2, 3:
        work, size = list(some_work(draw)), draw.randint(2, 3 if count == 3 else SIZE)
        made = [
            claim(api, f"{gpus(size)}&in_tree={uuids[host]}", priority=priority, preemptible=preemptible)
            for host, size, priority, preemptible in work
        ]
        terms = {"wait": True, "priority": URGENT, "expect": None}
        if count == 1:
            path = f"/claims/{claim(api, gpus(size), **terms)['consumer_uuid']}"
        else:
            cluster(api, part("w", count, gpus(size)), within=["rack"], **terms)
            path = "/clusters/train?project_id=p"
        clock.run(2, api)
        after = states(api, *made)
        victims = [one for one, state in zip(work, after, strict=True) if not state]
        assert cost(victims) == least_cost(work, size, count), (work, size, count)
        assert all(one.preemptible for one in victims)
        assert api.get(path)["state"] == ("running" if victims or fits(work, size, count) else "waiting")
        api.call("DELETE", path, expect=204)
        release(api, *itertools.compress(made, after))
