"""The planner against the oracle's candidates and against trying every placement."""

import itertools
import random
from collections import Counter

from hypothesis import example, given, settings
from hypothesis import strategies as st

from placement.engine import spreading
from placement.engine.budget import Budget
from placement.engine.hosts import Rules
from placement.engine.search.search import Search
from placement.model.node_groups import Member
from placement.model.query import Query, RequestGroup
from placement.model.tree import Tree, pools_in
from tests import oracle
from tests.groups import POOL
from tests.strategies import provider, scenario

seeds = st.integers(0, 2**32).map(random.Random)
WITH_DISK = Query((RequestGroup(resources=(("VCPU", 1), ("DISK_GB", 1))),))


def grow(trees, query, domains, more, present=None, strategy="spread", max_per_host=None):
    """`domains` lists each domain's trees."""
    search = Search(query, pools_in(trees), Budget())
    anchors = {
        name: [(tree, host_class) for tree, host_class, _ in search.viable(some)] for name, some in domains.items()
    }
    return spreading.grow(search, anchors, present or {}, more, Rules(strategy, max_per_host, {}))


def takes(booking):
    given = booking.site.host_class.compiled.allocations(booking.assignment)
    return frozenset((booking.site.reach[at].uuid, name, n) for at in given for name, n in given[at].items())


def fit_together(trees, claims):
    stocks = {(one.uuid, name): stock for tree in trees for one in tree.providers for name, stock in one.stocks.items()}
    totals = Counter()
    for uuid, name, amount in itertools.chain.from_iterable(claims):
        totals[uuid, name] += amount
    return all(stocks[key].used + total <= stocks[key].capacity for key, total in totals.items())


def can_be_placed(trees, query, domains, count, max_per_host):
    ways = [
        (name, tree, claim)
        for name, some in domains.items()
        for tree in some
        for claim in {one.allocations for one in oracle.anchored_at(tree, trees, query)}
    ]
    for chosen in itertools.combinations_with_replacement(ways, count):
        names, hosts, claims = zip(*chosen, strict=True)
        counts = [names.count(name) for name in domains]
        within_limit = max(Counter(hosts).values()) <= (max_per_host or count)
        if max(counts) - min(counts) <= 1 and within_limit and fit_together(trees, claims):
            return True
    return False


def check_is_valid(growth, trees, query, domains, count, max_per_host):
    wanted = [share.wanted for share in growth.shares.values()]
    assert (sum(wanted), max(wanted) - min(wanted) <= 1) == (count, True)
    bookings = []
    for name, share in growth.shares.items():
        assert share.shortfall >= 0
        for booking in share.bookings:
            assert booking.site.anchor in domains[name]
            assert takes(booking) in {one.allocations for one in oracle.anchored_at(booking.site.anchor, trees, query)}
        bookings += share.bookings
    assert fit_together(trees, map(takes, bookings))
    assert all(members <= (max_per_host or count) for members in Counter(one.host for one in bookings).values())


@settings(max_examples=300)
@given(seeds)
def test_members_are_candidates_that_fit_together(draw):
    trees, query = scenario(draw)
    domains = {name: trees[name::2] for name in range(2)} if draw.random() < 0.5 else {None: trees}
    count, limit = draw.randint(1, 6), draw.choice([None, 1, 2])
    growth = grow(trees, query, domains, count, strategy=draw.choice(["spread", "pack"]), max_per_host=limit)
    check_is_valid(growth, trees, query, domains, count, limit)
    if count == 1:
        assert growth.shortfall == (not oracle.candidates(trees, query))


@settings(max_examples=300)
@given(seeds)
@example(random.Random(210))
@example(random.Random(731))
def test_no_placement_is_missed_on_flat_hosts_with_pools_of_one_class(draw):
    pools = [Tree([provider(n, None, POOL, [str(n)], DISK_GB=draw.randint(1, 2))]) for n in range(1, 4)]
    hosts = [
        Tree([provider(n, None, (), draw.sample("123", draw.randint(1, 2)), VCPU=draw.randint(1, 3), DISK_GB=local)])
        for n in range(10, 14)
        for local in [draw.choice([0, 0, 0, 1])]
    ]
    size = draw.randint(1, 3)
    domains = {name: hosts[name::size] for name in range(size)}
    trees, count, limit = hosts + pools, draw.randint(3, 5), draw.choice([None, 1, 2])
    growth = grow(trees, WITH_DISK, domains, count, strategy=draw.choice(["spread", "pack"]), max_per_host=limit)
    check_is_valid(growth, trees, WITH_DISK, domains, count, limit)
    assert not growth.shortfall or not can_be_placed(trees, WITH_DISK, domains, count, limit)


def test_domains_make_way_for_one_that_has_a_single_pool():
    pools = [Tree([provider(n, None, POOL, [str(n)], DISK_GB=100)]) for n in (1, 2, 3)]
    domains = {reach: [Tree([provider(int(reach) + 9, None, (), reach, VCPU=999)])] for reach in ("12", "23", "1")}
    trees = pools + [host for [host] in domains.values()]
    assert grow(trees, WITH_DISK, domains, 300).shortfall == 0
    assert grow(trees, WITH_DISK, domains, 301).shortfall == 1


def test_members_that_need_different_devices_do_not_strand_one():
    host = Tree([provider(1), *(provider(n, 0, SRIOV_NET_VF=4) for n in (2, 3, 4))])
    query = Query(tuple(RequestGroup(suffix, (("SRIOV_NET_VF", 1),)) for suffix in "12"), isolate=True)
    assert grow([host], query, {None: [host]}, 6).shortfall == 0


@given(st.lists(st.integers(0, 6), min_size=1, max_size=4), st.integers(1, 12))
def test_growth_goes_to_the_emptiest_domains(counts, more):
    domains = {at: [Tree([provider(at + 1, VCPU=99, DISK_GB=99)])] for at in range(len(counts))}
    growth = grow([host for [host] in domains.values()], WITH_DISK, domains, more, dict(enumerate(counts)))
    after = [count + len(growth.shares[at].bookings) for at, count in enumerate(counts)]
    for _ in range(more):
        counts[counts.index(min(counts))] += 1
    assert sorted(after) == sorted(counts)


@given(st.lists(st.sampled_from(["a", "b", "c", "outside"]), max_size=12), st.data())
def test_strays_leave_first_and_then_members_of_the_fullest_domain(places, data):
    members = [Member(at, "", at % 3, "", "", domain, {}, {}) for at, domain in enumerate(places)]
    counts = Counter(places)
    for member in spreading.leavers(members, "abc", data.draw(st.integers(0, len(members)))):
        assert member.domain == "outside" if counts["outside"] else counts[member.domain] == max(counts.values())
        counts[member.domain] -= 1
