import itertools
from collections import Counter
from dataclasses import replace

from hypothesis import given, settings

from placement.engine.budget import Budget
from placement.engine.search import Search
from placement.model.query import Query, RequestGroup
from placement.model.tree import Tree, pools_in
from tests import oracle
from tests.strategies import provider, scenarios


def search(trees, query, depth_first=False):
    """Each candidate with its anchor, in order."""
    searching = Search(query, pools_in(trees), Budget())
    for anchor, family, assignment in searching.candidates(trees, depth_first):
        uuids = anchor.uuids + family.pool_uuids
        allocations = searching.plan.allocations(assignment).items()
        mappings = searching.plan.mappings(assignment).items()
        yield (
            anchor,
            oracle.Candidate(
                frozenset((uuids[at], *taken) for at, amounts in allocations for taken in amounts.items()),
                frozenset((suffix, uuids[at]) for suffix, positions in mappings for at in positions),
            ),
        )


def assert_matches_oracle(trees, query, depth_first=False):
    found = Counter(candidate for _, candidate in search(trees, query, depth_first))
    assert found == Counter(oracle.candidates(trees, query))


@settings(max_examples=1500)
@given(scenarios())
def test_every_candidate_is_found_once(scenario):
    assert_matches_oracle(*scenario)


@settings(max_examples=300)
@given(scenarios())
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
@given(scenarios())
def test_permutations_come_after_all_else(scenario):
    trees, query = scenario
    kind_of = {
        group.suffix: (
            replace(group, suffix=bool(group.suffix), resources=frozenset(group.resources)),
            tuple(group.suffix in suffixes for suffixes in query.same_subtree),
        )
        for group in query.groups
    }
    unordered = [
        (
            candidate.allocations,
            frozenset(Counter((kind_of[suffix], uuid) for suffix, uuid in candidate.mappings).items()),
        )
        for _, candidate in search(trees, query)
    ]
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
    searching = Search(Query((RequestGroup("", (("VCPU", 1),)),)), [], Budget())
    assert len(list(itertools.islice(searching.candidates(endless), 5))) == 5
    assert next(endless).root_id == 6
