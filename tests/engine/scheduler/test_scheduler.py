"""The scheduler against the oracle's candidates, against capacity, and against trying every placement."""

import functools
import itertools
import random
from collections import Counter

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from placement.engine.budget import Budget
from placement.engine.capacity.count import capacity
from placement.engine.capacity.filling import Filler
from placement.engine.constraints.constraint import Constraint
from placement.engine.constraints.max_per_host import MaxPerHost
from placement.engine.constraints.spread import Spread
from placement.engine.scheduler.scheduler import Scheduler
from placement.engine.scoring import BY_STRATEGY
from placement.engine.state.fleet import FleetIndex
from placement.engine.state.overlay import Overlay
from placement.engine.state.state import State
from placement.engine.state.workloads import Spec, Workload
from placement.model.inventory import Stock
from placement.model.query import Query, RequestGroup, Requirement
from placement.model.snapshot import Snapshot
from placement.model.topology import Topology
from placement.model.tree import Tree
from tests import oracle
from tests.groups import POOL
from tests.strategies import extended_scenario, provider, scenario

seeds = st.integers(0, 2**32).map(random.Random)
WITH_DISK = Query((RequestGroup(resources=(("VCPU", 1), ("DISK_GB", 1))),))


class SpreadOver(Spread):
    """Its domains are given as lists of trees, so that the fleets need no labels."""

    def __init__(self, domains, present, count, max_skew):
        self.names = {tree.root_id: str(name) for name, some in domains.items() for tree in some}
        hosts = [domains[name][0] for name, members in present.items() for _ in range(members)]
        super().__init__("", Topology({}), hosts, list(map(str, domains)), count + len(hosts), max_skew)

    def domain(self, host):
        return self.names.get(host.root_id)


def placed(trees, query, count, strategy, constraints=(), budget=None):
    scheduler, spec = Scheduler(State(FleetIndex(Snapshot(trees))), budget or Budget()), Spec(query, strategy)
    scheduler.place([Workload("", spec, tuple(constraints)) for _ in range(count)])
    return list(scheduler.state.changes.values())


def place(trees, query, count, domains=None, present=None, strategy="spread", max_per_host=None, max_skew=1, rules=()):
    """`domains` lists each domain's trees. Checks that the bindings are candidates which fit together."""
    rules = list(rules)
    if domains:
        rules.append(SpreadOver(domains, present or {}, count, max_skew))
    if max_per_host:
        rules.append(MaxPerHost("", max_per_host))
    bindings = placed(trees, query, count, strategy, rules)
    options = functools.cache(lambda anchor: oracle.claimable_at(anchor, trees, query))
    claims = list(map(oracle.Candidate.from_binding, bindings))
    assert all(claim in options(binding.host) for binding, claim in zip(bindings, claims, strict=True))
    assert fit_together(trees, [claim.allocations for claim in claims])
    assert max(Counter(one.host for one in bindings).values(), default=0) <= (max_per_host or count)
    return bindings


def by_domain(bindings, domains):
    return [sum(binding.host in some for binding in bindings) for some in domains.values()]


def fit_together(trees, claims):
    stocks = {(one.uuid, name): stock for tree in trees for one in tree.providers for name, stock in one.stocks.items()}
    totals = Counter()
    for uuid, name, amount in itertools.chain.from_iterable(claims):
        totals[uuid, name] += amount
    return all(stocks[key].used + total <= stocks[key].capacity for key, total in totals.items())


def ways_of(trees, query, domains):
    return [
        (name, tree, claim)
        for name, some in domains.items()
        for tree in some
        for claim in {one.allocations for one in oracle.anchored_at(tree, trees, query)}
    ]


def can_be_placed(trees, ways, domains, count, max_per_host, max_skew=1):
    for chosen in itertools.combinations_with_replacement(ways, count):
        names, hosts, claims = zip(*chosen, strict=True)
        counts = [names.count(name) for name in domains]
        within_limit = max(Counter(hosts).values()) <= (max_per_host or count)
        if max(counts) - min(counts) <= max_skew and within_limit and fit_together(trees, claims):
            return True
    return False


def check_against_every_placement(draw, trees, query, domains, count):
    limit, skew, strategy = draw.choice([None, 1, 2]), draw.choice([1, 1, 2, 3]), draw.choice(list(BY_STRATEGY))
    bindings = place(trees, query, count, domains, None, strategy, limit, skew)
    if len(bindings) == count:
        counts = by_domain(bindings, domains)
        assert (sum(counts), max(counts) - min(counts) <= skew) == (count, True)
    elif len(ways := ways_of(trees, query, domains)) <= 16:
        assert not can_be_placed(trees, ways, domains, count, limit, skew)


@settings(max_examples=300)
@given(seeds)
def test_no_placement_is_missed_on_small_trees(draw):
    trees, query = scenario(draw)
    size = draw.randint(1, 2)
    check_against_every_placement(draw, trees, query, {at: trees[at::size] for at in range(size)}, draw.randint(1, 5))


@settings(max_examples=200)
@given(seeds)
@example(random.Random(210))
@example(random.Random(731))
def test_no_placement_is_missed_among_overlapping_pools(draw):
    classes = draw.choice([["DISK_GB"], ["DISK_GB", "IPV4_ADDRESS"]])
    pools = [
        Tree([provider(at * 10 + n, None, POOL, [f"{name}{n}"], **{name: draw.randint(1, 2 + at)})])
        for at, name in enumerate(classes)
        for n in range(1, 4)
    ]
    hosts = [
        Tree([provider(n, None, (), links, VCPU=draw.randint(1, 3), DISK_GB=draw.choice([0, 0, 0, 1]))])
        for n in range(30, 34)
        for links in [[f"{name}{n}" for name in classes for n in draw.sample("123", draw.randint(1, 2))]]
    ]
    size, query = draw.randint(1, 3), Query((RequestGroup(resources=tuple((one, 1) for one in ["VCPU", *classes])),))
    domains = {name: hosts[name::size] for name in range(size)}
    check_against_every_placement(draw, hosts + pools, query, domains, draw.randint(3, 5))


@settings(max_examples=500)
@given(seeds)
def test_whatever_capacity_counts_can_be_placed(draw):
    trees, query = draw.choice([scenario, extended_scenario])(draw)
    found = capacity(query, Snapshot(trees), Budget(), lambda tree: str(tree.root_id % 2))
    strategy, (fits, at_most) = draw.choice(list(BY_STRATEGY)), found.total
    assert len(place(trees, query, fits, strategy=strategy)) == fits
    assert len(place(trees, query, at_most + 1, strategy=strategy)) <= at_most
    domains = {value: [tree for tree in trees if str(tree.root_id % 2) == value] for value in found.by}
    even = min(count.fits for count in found.by.values()) * len(domains)
    assert len(place(trees, query, even, domains, strategy=strategy)) == even


def test_domains_make_way_for_one_that_has_a_single_pool():
    pools = [Tree([provider(n, None, POOL, [str(n)], DISK_GB=100)]) for n in (1, 2, 3)]
    domains = {reach: [Tree([provider(int(reach) + 9, None, (), reach, VCPU=999)])] for reach in ("12", "23", "1")}
    trees = pools + [host for [host] in domains.values()]
    assert [len(place(trees, WITH_DISK, count, domains)) for count in (300, 301)] == [300, 300]


@pytest.mark.parametrize("strategy", BY_STRATEGY)
@pytest.mark.parametrize(("sizes", "amounts", "count"), [((4, 4, 4), (1, 1), 6), ((6, 5, 4), (3, 2), 3)])
def test_members_that_need_several_devices_do_not_strand_one(strategy, sizes, amounts, count):
    host = Tree([provider(1), *(provider(n, 0, SRIOV_NET_VF=size) for n, size in enumerate(sizes, 2))])
    groups = tuple(RequestGroup(f"_{at}", (("SRIOV_NET_VF", amount),)) for at, amount in enumerate(amounts))
    assert len(place([host], Query(groups, isolate=count == 6), count, strategy=strategy)) == count


@pytest.mark.parametrize("strategy", BY_STRATEGY)
def test_the_cell_that_brings_a_trait_is_not_used_up(strategy):
    host = Tree([provider(1), *(provider(n, 0, ["CUSTOM_A"][: 3 - n], VCPU=2, MEMORY_MB=2) for n in (2, 3))])
    query = Query((RequestGroup("", (("VCPU", 1), ("MEMORY_MB", 1)), Requirement((frozenset(["CUSTOM_A"]),))),))
    assert len(place([host], query, 4, strategy=strategy)) == 4


@pytest.mark.parametrize(("strategy", "taken"), [("pack", ["provider7", "provider4"]), ("spread", ["provider4"])])
def test_a_strategy_holds_inside_a_host(strategy, taken):
    gpus = [provider(4 + at, 1 + at // 2, PGPU=Stock(1, int(at == 2), 1, 1, 1)) for at in range(4)]
    host = Tree([provider(1), provider(2, 0), provider(3, 0), *gpus])
    bindings = place([host], Query((RequestGroup("", (("PGPU", 1),)),)), len(taken), strategy=strategy)
    assert [giver.name for binding in bindings for giver, _, _ in binding.takes] == taken


@given(st.lists(st.integers(0, 6), min_size=1, max_size=4), st.integers(1, 12), st.integers(1, 5))
def test_growth_goes_to_the_emptiest_domains(counts, more, max_skew):
    domains = {at: [Tree([provider(at + 1, VCPU=99, DISK_GB=99)])] for at in range(len(counts))}
    hosts = [host for [host] in domains.values()]
    added = by_domain(place(hosts, WITH_DISK, more, domains, dict(enumerate(counts)), max_skew=max_skew), domains)
    after = list(map(int.__add__, counts, added))
    for _ in range(more):
        counts[counts.index(min(counts))] += 1
    assert sorted(after) == sorted(counts)


def test_a_constraint_needs_only_its_domains_and_their_limits():
    class OnePerParity(Constraint):
        def domain(self, host):
            return host.root_id % 2

        def most(self, domain):
            return 1

    pools = [Tree([provider(n, None, POOL, [str(n)], DISK_GB=1)]) for n in (1, 2)]
    hosts = [Tree([provider(n, None, (), links, VCPU=9)]) for n, links in [(10, "12"), (11, "1"), (12, "12")]]
    bindings = place(hosts + pools, WITH_DISK, 2, rules=[OnePerParity("", Topology({}))])
    assert sorted(binding.host.root_id % 2 for binding in bindings) == [0, 1]


def test_a_fork_leaves_its_overlay_alone():
    [host] = trees = [Tree([provider(1, VCPU=Stock(4, 3, 1, 4, 1))])]
    overlay, takes = Overlay(Snapshot(trees)), [(host.root, "VCPU", 2)]
    overlay.release(takes)
    fork = overlay.fork()
    fork.book(takes)
    assert [one.tree(host).root.stocks["VCPU"].used for one in (overlay, fork)] == [1, 3]
    assert host.root.stocks["VCPU"].used == 3
    query = Query((RequestGroup("", (("VCPU", 1),)),))
    assert sum(one.claims for one in Filler(query, overlay, Budget()).fill().packings) == 3


def test_what_capacity_counts_on_a_small_budget_can_be_placed_on_the_same():
    draw = random.Random(1)
    trees = [
        Tree([provider(first), *(provider(first + at, 0, VCPU=draw.randint(0, 8)) for at in range(1, 9))])
        for first in range(10, 610, 10)
    ]
    query = Query(tuple(RequestGroup(f"_{amount}", (("VCPU", amount),)) for amount in (1, 2, 3)), isolate=True)
    fits, at_most = capacity(query, Snapshot(trees), Budget(1)).total
    assert len(placed(trees, query, fits, "pack", budget=Budget(1))) == fits < at_most
