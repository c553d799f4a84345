"""The order in which hosts are offered a claim: domains as the rules want them, and in each the best host."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence

from placement.engine.capacity.hosts import Booking
from placement.engine.constraints.constraint import Rule
from placement.engine.scoring.load import Load
from placement.engine.scoring.score import Rank, Score

_Entry = tuple[bool, Rank, int, Load]
_Domains = tuple[Hashable, ...]


class Turns:
    """A host that is refused or has no room is not asked again, since placing only ever books."""

    def __init__(self, loads: Sequence[Load], score: Score, rules: Sequence[Rule]) -> None:
        self._score, self._has_choice = score, len(loads) > 1
        self._spanning = [(rule, Counter[Hashable]()) for rule in rules if rule.spans_hosts]
        self._per_host = [(rule, Counter[Hashable]()) for rule in rules if not rule.spans_hosts]
        self._hosts: defaultdict[_Domains, list[_Entry]] = defaultdict(list)
        for entry in self._entries(loads):
            self._hosts[tuple([rule.domain(entry[-1].host.tree) for rule, _ in self._spanning])].append(entry)
        for hosts in self._hosts.values():
            heapq.heapify(hosts)

    def bookings(self, book: Callable[[Load], Booking | None]) -> Iterator[Booking]:
        """Offers claims until no host takes one. `book` books one on a host, if it has room."""
        waiting = [(self._turn(domains), hosts[0], domains) for domains, hosts in self._hosts.items()]
        heapq.heapify(waiting)
        while waiting:
            turn, _, domains = heapq.heappop(waiting)
            hosts, spanning = self._hosts[domains], list(zip(self._spanning, domains, strict=True))
            # Another domain's claim may have put this one's turn back.
            if turn == self._turn(domains):
                if not all(rule.allows(domain, added) for (rule, added), domain in spanning):
                    continue
                load = heapq.heappop(hosts)[-1]
                own = [(counted, counted[0].domain(load.host.tree)) for counted in self._per_host]
                if all(rule.allows(domain, added) for (rule, added), domain in own) and (booking := book(load)):
                    for (_, added), domain in spanning + own:
                        added[domain] += 1
                    yield booking
                    load.count(booking)
                    heapq.heappush(hosts, *self._entries([load]))
            if hosts:
                heapq.heappush(waiting, (self._turn(domains), hosts[0], domains))

    def _turn(self, domains: _Domains) -> list[int]:
        return [rule.turn(domain, added) for (rule, added), domain in zip(self._spanning, domains, strict=True)]

    def _entries(self, loads: Sequence[Load]) -> list[_Entry]:
        """Hosts that would only pass pools on come last. Of equals, the oldest goes first."""
        ranks = self._score.hosts(loads) if self._has_choice else [()] * len(loads)
        return [
            (not load.host.host_class.own_stocks, rank, load.host.tree.root_id, load)
            for load, rank in zip(loads, ranks, strict=True)
        ]
