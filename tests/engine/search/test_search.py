import itertools
import random
from collections import Counter
from dataclasses import replace
from unittest import mock

from hypothesis import example, given, settings
from hypothesis import strategies as st

from placement.engine.budget import Budget
from placement.engine.capacity.count import capacity
from placement.engine.search.candidates import _Listing, candidates
from placement.engine.search.search import Search
from placement.model.names import SHARING_TRAIT
from placement.model.query import Query, RequestGroup
from placement.model.snapshot import Snapshot
from placement.model.tree import NO_POOLS, Tree, pools_in
from tests import oracle, strategies
from tests.strategies import AGGREGATES, provider, random_fleet, random_query, scenarios


def search(trees, query, depth_first=False):
    """Each candidate with its anchor, in order."""
    searching = Search(query, pools_in(trees), Budget())
    for anchor, host_class, assignment in candidates(searching, trees, depth_first):
        uuids = [provider.uuid for provider in host_class.reach(anchor)]
        allocations = searching.compiled.allocations(assignment).items()
        mappings = searching.compiled.mappings(assignment).items()
        yield (
            anchor,
            oracle.Candidate(
                frozenset((uuids[at], *taken) for at, amounts in allocations for taken in amounts.items()),
                frozenset((suffix, uuids[at]) for suffix, positions in mappings for at in positions),
            ),
        )


def assert_matches_oracle(trees, query, depth_first=False):
    oracle.check_answer([candidate for _, candidate in search(trees, query, depth_first)], trees, query)


@settings(max_examples=1500)
@given(scenarios())
def test_every_candidate_is_found_once(scenario):
    assert_matches_oracle(*scenario)


@settings(max_examples=1500)
@given(strategies.extended_scenarios())
def test_our_additions_mean_what_the_oracle_says(scenario):
    assert_matches_oracle(*scenario)


@settings(max_examples=1000)
@given(strategies.cordoned_scenarios())
def test_nothing_under_a_cordon_is_offered_unless_the_query_ignores_cordons(scenario):
    trees, query = scenario
    assert_matches_oracle(trees, query)
    assert_matches_oracle(trees, replace(query, heeds_cordons=False))


@settings(max_examples=300)
@given(strategies.extended_scenarios())
def test_fewer_providers_come_first(scenario):
    trees, query = scenario
    split = {group.suffix for group in query.groups if group.is_split}
    found = search(trees, replace(query, distinct=True), depth_first=True)
    sizes = [(anchor.root_id, sum(suffix in split for suffix, _ in one.mappings)) for anchor, one in found]
    assert sizes == sorted(sizes)


@settings(max_examples=500)
@given(strategies.all_scenarios())
def test_depth_first_finds_the_same_one_anchor_at_a_time(scenario):
    trees, query = scenario
    assert_matches_oracle(trees, query, depth_first=True)
    anchors = [anchor.root_id for anchor, _ in search(trees, query, depth_first=True)]
    assert anchors == sorted(anchors)


@settings(max_examples=300)
@given(scenarios())
def test_old_versions_use_one_provider_of_a_tree(scenario):
    trees, query = scenario
    assert_matches_oracle(trees, replace(query, one_provider_per_tree=True))


@settings(max_examples=300)
@given(strategies.all_scenarios())
@example(strategies.scenario(random.Random(297)))
@example(strategies.scenario(random.Random(1904)))
def test_permutations_come_after_all_else(scenario):
    trees, query = scenario
    unordered = [oracle.unordered(candidate, query) for _, candidate in search(trees, query)]
    distinct = len(set(unordered))
    assert len(set(unordered[:distinct])) == distinct


def test_anchors_take_turns():
    trees = [
        Tree([provider(10 * host), *(provider(10 * host + 1 + number, 0, PGPU=1) for number in range(devices))])
        for host, devices in [(1, 3), (2, 1), (3, 2)]
    ]
    query = Query((RequestGroup("_GPU", (("PGPU", 1),)),))
    assert [anchor.root_id for anchor, _ in search(trees, query)] == [10, 20, 30, 10, 30, 10]


def test_anchors_are_read_only_as_far_as_needed():
    endless = (Tree([provider(number, VCPU=1)]) for number in itertools.count(1))
    searching = Search(Query((RequestGroup("", (("VCPU", 1),)),)), NO_POOLS, Budget())
    assert len(list(itertools.islice(candidates(searching, endless), 5))) == 5
    assert next(endless).root_id == 6


def lone_pools(count):
    return [
        Tree([provider(number, None, [SHARING_TRAIT], AGGREGATES[:1], DISK_GB=9)]) for number in range(1, count + 1)
    ]


@settings(max_examples=400)
@given(st.integers(0, 2**32), st.booleans(), st.booleans())
def test_fleets_of_many_pools_match_the_oracle(seed, depth_first, old_version):
    draw = random.Random(seed)
    trees = random_fleet(draw)[:1]
    for number in range(100, 104):
        model = draw.choice(random_fleet(draw)).root
        aggregates = draw.choice([AGGREGATES[:1], AGGREGATES[:1], AGGREGATES[:2], []])
        trees.append(Tree([provider(number, None, model.traits | {SHARING_TRAIT}, aggregates, **model.stocks)]))
    assert_matches_oracle(trees, replace(random_query(draw, trees), one_provider_per_tree=old_version), depth_first)


def test_pools_with_one_reach_are_searched_once_and_each_takes_its_turn():
    trees = [*lone_pools(50), Tree([provider(99, DISK_GB=9)])]
    searching = Search(Query((RequestGroup("", (("DISK_GB", 1),)),)), pools_in(trees), Budget())
    found = list(candidates(searching, trees))
    assert [([provider.uuid for provider in host_class.reach(anchor)])[at] for anchor, host_class, (at,) in found] == [
        one.uuids[0] for one in trees
    ]
    assert len({host_class for _, host_class, _ in found}) == 2


def test_full_hosts_do_not_each_go_through_all_that_their_pools_offer(monkeypatch):
    hosts = [Tree([provider(number, None, [], AGGREGATES[:1], DISK_GB=1)]) for number in range(100, 200)]
    query = Query((RequestGroup("_A", (("DISK_GB", 2),)), RequestGroup("_B", (("DISK_GB", 3),))))
    searching, walked = Search(query, pools_in(lone_pools(5)), Budget()), set()
    unseen = _Listing._unseen
    monkeypatch.setattr(_Listing, "_unseen", lambda *given: walked.add(given[1]) or unseen(*given))
    assert len(list(candidates(searching, hosts))) == 25
    assert walked == {hosts[0]}


@settings(max_examples=150)
@given(scenarios())
def test_hosts_that_share_a_class_despite_their_own_pools_match_the_oracle(scenario):
    trees, query = scenario
    with mock.patch("placement.engine.search.search._FEW_POOLS", 0):
        found = Counter(candidate for _, candidate in search(trees, query))
        counts = capacity(query, Snapshot(trees), Budget()).total
    assert found == Counter(oracle.candidates(trees, query))
    assert counts == capacity(query, Snapshot(trees), Budget()).total
