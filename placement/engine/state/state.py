"""The fleet with some moves made, and the places that a resident could take on it."""

import functools
import itertools
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence, Set

from placement.engine.budget import Budget, GaveUp
from placement.engine.constraints.ties import Tally, Tie
from placement.engine.planners.rooms import Rooms
from placement.engine.search.candidates import EARNING
from placement.engine.search.host_class import HostClass
from placement.engine.search.problem import Assignment
from placement.engine.search.search import Search
from placement.engine.state.fleet import FleetIndex
from placement.engine.state.overlay import Overlay, Take
from placement.engine.state.workloads import Place, Request, Resident, but_for, keys_of
from placement.model.records import Mappings
from placement.model.tree import Tree

Freed = Mapping[tuple[int, str], int]
"""Room to count as free besides, by provider id and class."""

MAX_WAYS = 128
_WAYS_WEIGHED = 16
_WORK_PER_SEARCH, _WORK_PER_LOOK, _WORK_PER_REFUSAL = 2000, 50, 4
_LEAST_TO_SOLVE = 60_000


class Books:
    """The stocks and the ties' counts, after some moves."""

    def __init__(self, overlay: Overlay) -> None:
        self.overlay = overlay
        self._counts: dict[Tie, Tally] = {}

    def counts(self, tie: Tie) -> Tally:
        if tie not in self._counts:
            self._counts[tie] = Tally(tie)
        return self._counts[tie]

    def objector(self, resident: Resident, target: Tree) -> Tie | None:
        """The first of its ties that forbids the move."""
        if resident.host is None:
            return None
        for tie in resident.ties:
            if not tie.allows(self.counts(tie), tie.domain_of(resident.host), tie.domain_of(target)):
                return tie
        return None

    def enter(self, resident: Resident, place: Place | None, times: int = 1) -> None:
        """A move, or without a place an eviction. With -1 it is taken back."""
        self.overlay.release([*resident.own, *resident.pooled], times)
        self.overlay.book(place.takes if place else (), times)
        for tie in resident.ties:
            if resident.host:
                self.counts(tie).add(tie.domain_of(resident.host), -times)
            if place:
                self.counts(tie).add(tie.domain_of(place.host), times)


class Board:
    """It holds the end of a plan. Whether some order leads there is for `in_order` to say."""

    def __init__(self, fleet: FleetIndex, budget: Budget, closed: Set[Tree] = frozenset()) -> None:
        """Nothing may come to the `closed` hosts."""
        self.snapshot, self.budget, self.closed = fleet.snapshot, budget, closed
        self.books = Books(Overlay(self.snapshot))
        self.rooms = Rooms(fleet, self.books.overlay)
        self.planned: dict[Resident, Place | None] = {}
        """None is an eviction."""
        self._searches: dict[Request, Search] = {}
        self._hosts_by_domain = functools.cache(lambda domain_of: Counter(map(domain_of, fleet.snapshot.trees)))

    def plan(self, resident: Resident, place: Place | None) -> None:
        self.planned[resident] = place
        self._enter(resident, place, 1)

    def plan_all(self, planned: Mapping[Resident, Place | None]) -> None:
        for resident, place in planned.items():
            self.plan(resident, place)

    def take_back(self, residents: Iterable[Resident]) -> dict[Resident, Place | None]:
        undone = {resident: self.planned.pop(resident) for resident in list(residents)}
        for resident, place in undone.items():
            self._enter(resident, place, -1)
        return undone

    def is_open(self, host: Tree) -> bool:
        return host not in self.closed and not host.root.is_pool

    def doomed_ties(self, movers: Iterable[Resident]) -> set[Tie]:
        """Those of theirs that cannot hold once the closed hosts are empty."""

        @functools.cache
        def left(domain_of: Callable[[Tree], Hashable]) -> set[Hashable]:
            closed, everyone = Counter(map(domain_of, self.closed)), self._hosts_by_domain(domain_of)
            return everyone.keys() - {domain for domain, hosts in closed.items() if hosts == everyone[domain]}

        ties = {tie for one in movers for tie in one.ties if not tie.counts_hosts}
        return {tie for tie in ties if not tie.could_hold_in(left(tie.domain_of))}

    def size(self, resident: Resident) -> float:
        """In average hosts."""
        units = self.rooms.units
        return sum([amount * units.get(name, 0) for name, amount in resident.request.amounts.items()])

    def hosts_with_room(self, resident: Resident, hosts: Iterable[Tree], heeding_ties: bool = True) -> Iterator[Tree]:
        return (host for host in self._allowed(resident, hosts, heeding_ties) if any(self.places(resident, host)))

    def move_to_first(self, resident: Resident, hosts: Iterable[Tree], carefully: bool = True) -> bool:
        """To the first of these that takes it now: with care, on as many providers as now, and on the fullest."""
        for host in self._allowed(resident, hosts, heeding_ties=True):
            places = list(itertools.islice(self.places(resident, host), _WAYS_WEIGHED if carefully else 1))
            if places:
                self.plan(
                    resident, min(places, key=functools.partial(self._cost, resident)) if places[1:] else places[0]
                )
                return True
        return False

    def places(self, resident: Resident, host: Tree, freed: Freed | None = None) -> Iterator[Place]:
        """Up to `MAX_WAYS`, ties aside. What it holds of a pool that the host reaches stays there."""
        search, balance = self._search(resident.request), self.books.overlay.balance
        self.budget.earn(_WORK_PER_LOOK)
        host_class = search.host_class(host)
        stocks = [(host_class.provider(host, at), name) for at, name in host_class.stocks]
        rooms = [balance(provider, name).room for provider, name in stocks]
        for index, (provider, name) in enumerate(stocks if freed else ()):
            held = balance(provider, name)
            rooms[index] = min(held.stock.max_unit, held.free + (freed or {}).get((provider.id, name), 0))
        for index in range(host_class.own_stocks, len(stocks)):
            rooms[index] *= host_class.tree_at(host, host_class.stocks[index][0]) not in self.closed
        staying = self._staying(resident, host)
        for pool, name, amount in staying:
            elsewhere = resident.request.amounts[name] - sum([one[2] for one in staying if one[1] == name])
            for index, (provider, other) in enumerate(stocks):
                if other == name and provider.id == pool.id:
                    rooms[index] = amount
                elif other == name and all(provider.id != one.id or held != name for one, held, _ in staying):
                    rooms[index] = min(rooms[index], elsewhere)
        for assignment in itertools.islice(search.solutions(host_class, rooms).distinct, MAX_WAYS):
            given = search.compiled.allocations(assignment).items()
            takes = [(host_class.provider(host, at), *one) for at, amounts in given for one in amounts.items()]
            yield Place(host, takes, functools.partial(_mappings, resident.request, host_class, host, assignment))

    def in_order(self) -> list[tuple[Resident, Place | None]]:
        """Evictions, then each move once it fits while its source is still held. Those that never do are left out."""
        books = Books(Overlay(self.snapshot))
        ordered: list[tuple[Resident, Place | None]] = []
        waiting = sorted(self.planned.items(), key=lambda planned: planned[1] is not None)
        while True:
            later: list[tuple[Resident, Place | None]] = []
            for resident, place in waiting:
                if place is None or _can_go(books, resident, place):
                    books.enter(resident, place)
                    ordered.append((resident, place))
                else:
                    later.append((resident, place))
            if len(later) in (0, len(waiting)):
                return ordered
            waiting = later

    def keep_what_has_an_order(self) -> None:
        ordered = dict(self.in_order())
        self.take_back(self.planned)
        self.plan_all(ordered)

    @property
    def can_solve(self) -> bool:
        """Whether the budget still allows for the exact solver."""
        return self.budget.optional >= _LEAST_TO_SOLVE

    def _allowed(self, resident: Resident, hosts: Iterable[Tree], heeding_ties: bool) -> Iterator[Tree]:
        """A tie may refuse every host of the fleet for every resident, so the budget pays for that."""
        for host in hosts:
            if heeding_ties and self.books.objector(resident, host):
                try:
                    self.budget.waste(_WORK_PER_REFUSAL)
                except GaveUp:
                    return
            elif host is not resident.host and self.is_open(host):
                yield host

    def _staying(self, resident: Resident, host: Tree) -> Sequence[Take]:
        if not resident.pooled:
            return ()
        reached = {pool.provider.id for pool in self.snapshot.pools.reached_from(host)}.union(
            one.id for one in host.providers
        )
        return [take for take in resident.pooled if take[0].id in reached]

    def _cost(self, resident: Resident, place: Place) -> tuple[int, int, float]:
        providers = len({one.id for one, _, _ in place.takes}) - len(
            {one.id for one, _, _ in [*resident.own, *resident.pooled]}
        )
        stocks = [self.books.overlay.stock(one, name) for one, name, _ in place.takes]
        pools = sum([one.is_pool for one, _, _ in place.takes])
        return pools, abs(providers), sum([one.free / max(one.capacity, 1) for one in stocks])

    def _search(self, request: Request) -> Search:
        if (search := self._searches.get(request)) is None:
            self.budget.earn(_WORK_PER_SEARCH)
            search = self._searches[request] = Search(request.query, self.snapshot.pools, self.budget, EARNING)
        return search

    def _enter(self, resident: Resident, place: Place | None, times: int) -> None:
        self.books.enter(resident, place, times)
        self.rooms.changed.update(filter(None, [resident.host, place and place.host]))


def _can_go(books: Books, resident: Resident, place: Place) -> bool:
    new = but_for(place.takes, keys_of(resident.pooled))
    return books.overlay.fits(new) and not books.objector(resident, place.host)


def _mappings(request: Request, host_class: HostClass, host: Tree, assignment: Assignment) -> Mappings:
    """A shape's groups are ours, so its providers all serve the group without a suffix."""
    compiled = host_class.compiled
    served = {"": list(compiled.allocations(assignment))} if request.is_shape else compiled.mappings(assignment)
    return {suffix: [host_class.provider(host, at).uuid for at in positions] for suffix, positions in served.items()}
