"""Shares a group's members out over failure domains: where new ones go, and which ones leave."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import NamedTuple

from placement.engine.hosts import Anchor, Booking, HostQueue, Rules
from placement.engine.ledger import Ledger, Site, StockKey
from placement.engine.search.problem import Assignment
from placement.engine.search.search import Search
from placement.model.node_groups import Domain, Member

_MAX_CHAIN = 200
"""The most members that make way for one another to let one more in."""
_MAX_LOOKS = 200_000
"""Bounds the hosts looked at while members make way."""
_LOOKS_PER_STEP = 10


class Share(NamedTuple):
    """One domain's part of the new members."""

    wanted: int
    bookings: list[Booking]
    barred_by_limit: int
    """Hosts that have room but are at `max_per_host`. Counted only when the domain falls short."""

    @property
    def shortfall(self) -> int:
        return self.wanted - len(self.bookings)


class Growth(NamedTuple):
    ledger: Ledger
    shares: dict[Domain, Share]

    @property
    def shortfall(self) -> int:
        return sum(share.shortfall for share in self.shares.values())


def grow(
    search: Search, anchors: Mapping[Domain, Sequence[Anchor]], present: Mapping[Domain, int], more: int, rules: Rules
) -> Growth:
    """Books `more` members, evening out the domains that `anchors` lists. `present` counts those that they have."""

    def attempt(ledger: Ledger, choose: Callable[[Site], Assignment | None]) -> Growth:
        queues = {domain: HostQueue(ledger, hosts, rules, choose) for domain, hosts in anchors.items()}
        return Growth(ledger, _Spreader(ledger).fill(queues, present, more))

    ledger = Ledger(search)
    first = attempt(ledger, lambda site: ledger.solutions(site).first)
    if not first.shortfall or not _has_choices(search, anchors):
        return first
    # Filling one device after another strands room when a member needs several different ones.
    again = Ledger(search)
    return min(first, attempt(again, again.roomiest), key=lambda growth: growth.shortfall)


def leavers(members: Sequence[Member], domains: Sequence[Domain], count: int) -> list[Member]:
    """Members outside the domains go first; then from the fullest domain, its most crowded host's newest."""
    in_domain: defaultdict[Domain, list[tuple[int, int, Member]]] = defaultdict(list)
    on_host: Counter[int] = Counter()
    for member in sorted(members):
        on_host[member.root_id] += 1
        in_domain[member.domain].append((on_host[member.root_id], member.position, member))
    inside = set(domains)
    ranked = [
        (domain not in inside, height, entry)
        for domain, entries in in_domain.items()
        for height, entry in enumerate(sorted(entries))
    ]
    return [member for _, _, (_, _, member) in heapq.nlargest(count, ranked)]


def _has_choices(search: Search, anchors: Mapping[Domain, Sequence[Anchor]]) -> bool:
    host_classes = {host_class for hosts in anchors.values() for _, host_class in hosts}
    return len(search.compiled.slots) > 1 and any(
        len(ats) > 1 for host_class in host_classes for ats in host_class.eligible
    )


def _level(counts: Sequence[int], more: int) -> int:
    """The highest count to which `more` members can raise every domain."""
    ordered, total = sorted(counts), more
    for lower, count in enumerate(ordered):
        if lower and total // lower < count:
            return total // lower
        total += count
    return total // len(ordered)


class _Spreader:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._booked: defaultdict[HostQueue, dict[Booking, None]] = defaultdict(dict)
        self._users: defaultdict[StockKey, dict[Hashable, dict[Booking, None]]] = defaultdict(dict)
        """By pool stock, the members that draw on it, in sets that have the same alternatives."""
        self._looks_left = _MAX_LOOKS
        self._spent: set[StockKey] = set()
        """Pools in which no member could make way. More members will not change that."""

    def fill(self, queues: Mapping[Domain, HostQueue], present: Mapping[Domain, int], more: int) -> dict[Domain, Share]:
        counts = {domain: present.get(domain, 0) for domain in queues}
        level = _level(list(counts.values()), more)
        wanted = {domain: max(0, level - count) for domain, count in counts.items()}
        # Domains take turns, so that a pool which runs out leaves them evenly short.
        going = list(queues)
        for done in range(max(wanted.values())):
            going = [domain for domain in going if wanted[domain] > done and self._add(queues[domain])]

        spare, refused = more - sum(wanted.values()), []
        for domain in sorted((one for one in queues if counts[one] <= level), key=lambda one: queues[one].next_rank):
            if spare and len(self._booked[queues[domain]]) == wanted[domain] and self._add(queues[domain]):
                wanted[domain] += 1
                spare -= 1
            else:
                refused.append(domain)
        for domain in refused[:spare]:
            wanted[domain] += 1
        return {domain: self._share(queue, wanted[domain]) for domain, queue in queues.items()}

    def _share(self, queue: HostQueue, wanted: int) -> Share:
        bookings = list(self._booked[queue])
        return Share(wanted, bookings, queue.barred_by_limit() if len(bookings) < wanted else 0)

    def _add(self, queue: HostQueue) -> bool:
        tried: set[StockKey] = set()
        placed = self._place(queue, tried, 0)
        if not placed:
            self._spent |= tried
        return placed

    def _place(self, queue: HostQueue, tried: set[StockKey], depth: int) -> bool:
        """Books one more member. If a pool is all that it lacks, one that could do without that pool makes way."""
        if booking := queue.book_best():
            self._note(booking)
            return True
        for key in list(queue.waiting_for) if depth < _MAX_CHAIN else ():
            if key in tried or key in self._spent:
                continue
            for other in [next(reversed(alike)) for alike in self._users[key].values() if alike]:
                if self._looks_left <= 0:
                    return False
                if self._displace(other, queue, key, tried, depth):
                    return True
                # Undoing the step put its hosts back on the heap.
                if booking := queue.book_next():
                    self._note(booking)
                    return True
        return False

    def _displace(self, other: Booking, queue: HostQueue, key: StockKey, tried: set[StockKey], depth: int) -> bool:
        """One step of an augmenting path. Unless it succeeds, every booking is as it was."""
        self._looks_left -= _LOOKS_PER_STEP + len(queue.waiting_for[key]) + len(other.queue.waiting)
        self._take_back(other)
        if booking := queue.book_waiting(queue.waiting_for[key]):
            self._note(booking)
            tried.add(key)
            if self._place(other.queue, tried, depth + 1):
                return True
            self._take_back(booking)
        other.queue.count(other, 1)
        self._note(other)
        return False

    def _note(self, booking: Booking) -> None:
        for holder in self._holders(booking):
            holder[booking] = None

    def _take_back(self, booking: Booking) -> None:
        booking.queue.count(booking, -1)
        for holder in self._holders(booking):
            del holder[booking]

    def _holders(self, booking: Booking) -> list[dict[Booking, None]]:
        site, host_class = booking.site, booking.site.host_class
        taken = self._ledger.needs(host_class, booking.assignment)
        pools = [site.keys[index] for index in taken if host_class.stocks[index][0] in host_class.sharing]
        likeness = booking.queue, host_class, booking.assignment
        return [self._booked[booking.queue], *(self._users[key].setdefault(likeness, {}) for key in pools)]
