"""Chooses which members leave when a group shrinks."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from placement.model.node_groups import Member, NodeGroup
from placement.model.topology import Topology


class _Candidate(NamedTuple):
    """A member that could leave. The greater leaves first."""

    on_disabled_host: bool
    crowd: int
    position: int
    member: Member


def leavers(members: Sequence[Member], group: NodeGroup, topology: Topology, count: int) -> list[Member]:
    """Returns the members to release, those outside the group's domains first.

    Then it takes from the fullest domain at each level, or from disabled hosts if the skew allows. In one domain, the
    members on disabled hosts go first, and then the newest on the most crowded host.
    """
    candidates, on_host = [], Counter[int]()
    for member in sorted(members, key=lambda member: member.position):
        on_host.update(member.hosts.keys())
        crowd = max(on_host[host] for host in member.hosts)
        candidates.append(_Candidate(member.on_disabled_host, crowd, member.position, member))

    def last_first(some: Sequence[_Candidate], level: int) -> list[_Candidate]:
        """Orders the members under one domain, from the last to leave to the first."""
        if level == len(topology.keys):
            return sorted(some)
        by_domain = defaultdict(list)
        for one in some:
            by_domain[one.member.domain and topology.path_to(one.member.domain)[level]].append(one)
        slack = group.spread.skew_allowed - 1
        ranked = [
            (height + slack * one.on_disabled_host, one)
            for inside in by_domain.values()
            for height, one in enumerate(last_first(inside, level + 1))
        ]
        return [one for _, one in sorted(ranked)]

    domains = set(group.every_domain)
    inside = [one for one in candidates if one.member.domain in domains]
    outside = [one for one in candidates if one.member.domain not in domains]
    return [one.member for one in reversed([*last_first(inside, 0), *last_first(outside, 0)])][:count]
