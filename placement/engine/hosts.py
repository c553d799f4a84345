"""The hosts of one failure domain, in the order in which a strategy wants them."""

import heapq
import sys
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from placement.engine.ledger import Ledger, Site, StockKey
from placement.engine.search.host_class import HostClass
from placement.engine.search.problem import Assignment
from placement.model.node_groups import Strategy
from placement.model.tree import Tree

Anchor = tuple[Tree, HostClass]
Rank = tuple[float, int, int]
"""Lower goes first: by fullness, then by members of this group, then by age."""


class Rules(NamedTuple):
    strategy: Strategy
    max_per_host: int | None
    occupied: Mapping[int, int]
    """By root id, the members that the group has there already."""


@dataclass(eq=False, slots=True)
class Host:
    anchor: Tree
    host_class: HostClass
    members: int
    site: Site | None = None
    """Made when first needed, since most hosts are never looked at."""
    turn: int = 0
    """Rises with every change, which outdates the host's earlier places in the queue."""


@dataclass(eq=False, slots=True)
class Booking:
    """One member."""

    queue: "HostQueue"
    host: Host
    site: Site
    assignment: Assignment

    @property
    def trees(self) -> set[Tree]:
        """The host, and the trees of the pools that it takes from."""
        anchor, pools = self.site.anchor, self.site.host_class.pools
        size = len(anchor.providers)
        return {anchor, *(pools[at - size].tree for at in self.assignment if at >= size)}


_Bucket = deque[tuple[Host, int]]


class HostQueue:
    """A host without room leaves the heap. If a pool could give it room again, it waits with those just like it."""

    def __init__(
        self, ledger: Ledger, anchors: Sequence[Anchor], rules: Rules, choose: Callable[[Site], Assignment | None]
    ) -> None:
        self._ledger, self._choose = ledger, choose
        self._sign = 1 if rules.strategy == "spread" else -1
        self._limit = rules.max_per_host or sys.maxsize
        self._hosts = [
            Host(tree, host_class, rules.occupied.get(tree.root_id, 0)) for tree, host_class in _real_hosts(anchors)
        ]
        self._heap = [(self._rank(host), 0, host) for host in self._hosts if host.members < self._limit]
        heapq.heapify(self._heap)
        self.waiting: dict[Hashable, _Bucket] = {}
        self.waiting_for: defaultdict[StockKey, list[_Bucket]] = defaultdict(list)

    @property
    def next_rank(self) -> Rank:
        return self._heap[0][0] if self._heap else (float("inf"), 0, 0)

    def book_best(self) -> Booking | None:
        return self.book_next() or self.book_waiting(self.waiting.values())

    def book_next(self) -> Booking | None:
        """From the heap. After None, every host that a pool could help is waiting."""
        while self._heap:
            _, turn, host = heapq.heappop(self._heap)
            if turn == host.turn:
                if booking := self._book_on(host):
                    return booking
                self._set_aside(host)
        return None

    def book_waiting(self, buckets: Iterable[_Bucket]) -> Booking | None:
        for bucket in buckets:
            while bucket and bucket[0][0].turn != bucket[0][1]:
                bucket.popleft()
            if bucket and (booking := self._book_on(bucket[0][0])):
                return booking
        return None

    def count(self, booking: Booking, times: int) -> None:
        """Books a member, or with -1 takes it back."""
        host = booking.host
        self._ledger.book(booking.site, booking.assignment, times)
        host.members += times
        host.turn += 1
        if host.members < self._limit:
            heapq.heappush(self._heap, (self._rank(host), host.turn, host))

    def barred_by_limit(self) -> int:
        """How many hosts have room for a member that `max_per_host` keeps out."""
        at_limit = (self._site(host) for host in self._hosts if host.members >= self._limit)
        return sum(self._ledger.solutions(site).first is not None for site in at_limit)

    def _book_on(self, host: Host) -> Booking | None:
        site = self._site(host)
        if (assignment := self._choose(site)) is None:
            return None
        booking = Booking(self, host, site, assignment)
        self.count(booking, 1)
        return booking

    def _site(self, host: Host) -> Site:
        host.site = host.site or self._ledger.site(host.anchor, host.host_class)
        return host.site

    def _set_aside(self, host: Host) -> None:
        site, host_class = self._site(host), host.host_class
        if not (
            pools := [
                key for key, (at, _) in zip(site.keys, host_class.stocks, strict=True) if at in host_class.sharing
            ]
        ):
            return
        own = self._ledger.stocks(site)[: len(host_class.own_rooms(host.anchor.rooms))]
        likeness = host_class, host_class.levels([stock.room for stock in own])
        if likeness not in self.waiting:
            self.waiting[likeness] = deque()
            for key in pools:
                self.waiting_for[key].append(self.waiting[likeness])
        self.waiting[likeness].append((host, host.turn))

    def _rank(self, host: Host) -> Rank:
        return self._sign * self._fullness(host), self._sign * host.members, host.anchor.root_id

    def _fullness(self, host: Host) -> float:
        """The used share of the host's most used class, among those that the request takes from it."""
        providers, booked = host.anchor.providers, self._ledger.booked
        sums: dict[str, tuple[int, int]] = {}
        for at, name in host.host_class.stocks:
            if at < len(providers):
                stock, (used, capacity) = providers[at].stocks[name], sums.get(name, (0, 0))
                sums[name] = used + stock.used + booked.get((providers[at].uuid, name), 0), capacity + stock.capacity
        return max([used / capacity for used, capacity in sums.values() if capacity > 0], default=0.0)


def _real_hosts(anchors: Sequence[Anchor]) -> list[Anchor]:
    """Leaves out anchors that would only pass on pools which are hosts themselves, so that one pool is one host."""
    givers = {tree.root_id for tree, host_class in anchors if host_class.own_rooms(tree.rooms)}
    return [
        (tree, host_class)
        for tree, host_class in anchors
        if tree.root_id in givers
        or any(host_class.pools[at - len(tree.providers)].tree.root_id not in givers for at, _ in host_class.stocks)
    ]
