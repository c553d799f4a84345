"""A query string is read or refused, and one that is read means the same when it is written out again."""

import random

from hypothesis import given

from placement.config import Limits
from placement.query.parsing import parse_query_string
from tests import strategies
from tests.fuzz.mutation import spoil_bytes, spoil_query, spoiled, value_or_refusal

SAMPLES = [strategies.query_string(strategies.scenario(random.Random(seed))[1]) + "&limit=3" for seed in range(40)]
SAMPLES += [strategies.query_string(strategies.extended_scenario(random.Random(seed))[1]) for seed in range(20)]
SAMPLES += ["resources=VCPU:1&member_of=zone=a&root_member_of=!in:rack=r1,rack=r2"]


def meaning(query):
    """The order of groups and of clauses means nothing."""

    def rules(requirement):
        return frozenset(requirement.clauses), requirement.forbidden

    groups = {
        group.suffix: (dict(group.resources), rules(group.traits), rules(group.aggregates), group.in_tree)
        for group in query.groups
    }
    return groups, rules(query.root_traits), set(query.same_subtree), query.isolate


@given(strategies.scenarios())
def test_a_query_survives_being_written(scenario):
    _, query = scenario
    assert meaning(parse_query_string(strategies.query_string(query), Limits.max_query_groups)) == meaning(query)


@given(spoiled(SAMPLES, spoil_query))
def test_spoiled_parameters(text):
    value_or_refusal(parse_query_string, text, Limits.max_query_groups)


@given(spoiled([sample.encode() for sample in SAMPLES], spoil_bytes))
def test_spoiled_text(data):
    value_or_refusal(parse_query_string, data.decode("latin-1"), Limits.max_query_groups)
