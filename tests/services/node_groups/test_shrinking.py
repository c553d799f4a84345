from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from placement.model.node_groups import Member, NodeGroup, Spread
from placement.model.topology import Topology
from placement.services.node_groups.shrinking import leavers


def leaving(members, domains, max_skew, count):
    group = NodeGroup("", 1, "", "", "", "", "", 0, "", Spread("zone", max_skew=max_skew), 1, True, "", list(domains))
    return leavers(members, group, Topology({}, "zone"), count)


def member(at, domain, disabled=False):
    return Member(at, "", "", "", domain, {}, {}, {at % 3: ""}, on_disabled_host=disabled)


@given(st.lists(st.tuples(st.sampled_from(["a", "b", "c", "outside"]), st.booleans()), max_size=12), st.data())
def test_strays_leave_first_and_then_members_of_the_fullest_domain(places, data):
    members = [member(at, *place) for at, place in enumerate(places)]
    counts = Counter(domain for domain, _ in places)
    for one in leaving(members, "abc", 1, data.draw(st.integers(0, len(members)))):
        assert one.domain == "outside" if counts["outside"] else counts[one.domain] == max(counts.values())
        counts[one.domain] -= 1


@pytest.mark.parametrize(("max_skew", "leaver"), [(1, 2), (2, 0)])
def test_a_disabled_host_is_left_as_far_as_the_skew_allows(max_skew, leaver):
    members = [member(0, "a", disabled=True), member(1, "b"), member(2, "b")]
    assert [one.position for one in leaving(members, "ab", max_skew, 1)] == [leaver]
