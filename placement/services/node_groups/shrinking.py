"""Which members leave when a group shrinks."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Sequence

from placement.model.node_groups import Domain, Member


def leavers(members: Sequence[Member], domains: Sequence[Domain], max_skew: int, count: int) -> list[Member]:
    """Those outside the domains go first; then those of the fullest domain, or on disabled hosts if the skew allows.

    In one domain, those on disabled hosts go first, and then the newest on the most crowded host.
    """
    in_domain: defaultdict[Domain, list[tuple[bool, int, int, Member]]] = defaultdict(list)
    on_host: Counter[int] = Counter()
    for member in sorted(members, key=lambda member: member.position):
        on_host.update(member.hosts.keys())
        crowd = max(on_host[host] for host in member.hosts)
        in_domain[member.domain].append((member.on_disabled_host, crowd, member.position, member))
    inside = set(domains)
    ranked = [
        (domain not in inside, height + entry[0] * (max_skew - 1), entry)
        for domain, entries in in_domain.items()
        for height, entry in enumerate(sorted(entries))
    ]
    return [entry[-1] for _, _, entry in heapq.nlargest(count, ranked)]
