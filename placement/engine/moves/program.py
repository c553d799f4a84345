"""Rearranges the residents of some hosts exactly, as an integer program.

Residents of one sort leave their hosts, and as many arrive at others. It places as many of the movers as it can, then
evicts as few as it can, then moves as few of the others as it can.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence, Set
from typing import NamedTuple

from placement.engine.integer_program import IntegerProgram
from placement.engine.moves.board import MAX_WAYS, Board
from placement.engine.moves.residents import Place, Resident, keys_of
from placement.engine.moves.ties import Tie
from placement.engine.overlay import Balance, Take
from placement.model.tree import Tree

_MAX_VARIABLES = 12_000


class Scope(NamedTuple):
    """None of its residents has a move on the board."""

    movers: Sequence[Resident]
    hosts: Sequence[Tree]
    """Where residents may go."""
    others: Sequence[Resident] = ()
    evictable: Set[Resident] = frozenset()
    """Among the others."""
    hosts_for_movers: Collection[Tree] | None = None


class Bounds(NamedTuple):
    """On any rearrangement within the scope, in any order."""

    movers: int
    """No more can be placed."""
    other_moves: int
    """No fewer place them all without an eviction."""


class Solved(NamedTuple):
    planned: dict[Resident, Place | None] | None
    """None if some resident would have to move to the host that it is on."""
    bounds: Bounds | None
    """None if some ways were left out."""


class _Sort:
    def __init__(self, sample: Resident, is_mover: bool) -> None:
        self.sample, self.is_mover = sample, is_mover
        self.leaving: list[tuple[list[Resident], int, int | None]] = []
        """Residents that hold the same, and the variables for how many of them move and are evicted."""
        self.arriving: list[tuple[Place, int]] = []


class Program:
    """A `cautious` one lets the others take only room that is free now, so that they can all go first."""

    def __init__(self, board: Board, scope: Scope, cautious: bool) -> None:
        self._board, self._scope, self._cautious = board, scope, cautious
        self._program, self._is_whole = IntegerProgram(), not cautious
        self._uses: defaultdict[Balance, Counter[int]] = defaultdict(Counter)
        self._early_uses: defaultdict[Balance, Counter[int]] = defaultdict(Counter)
        self._changes: defaultdict[Tie, defaultdict[Hashable, Counter[int]]] = defaultdict(lambda: defaultdict(Counter))
        self._eviction_cost = len(scope.others) + 1
        self._mover_gain = self._eviction_cost * (len(scope.evictable) + 1)
        self._sorts: dict[Hashable, _Sort] = {}

    def solve(self, nodes: int) -> Solved | None:
        """None if it is too large, or the budget has ended."""
        self._add_departures()
        if not self._add_arrivals():
            return None
        for sort in self._sorts.values():
            self._balance(sort)
        self._add_limits()
        if not (optimum := self._program.maximize(self._board.budget, nodes)):
            return None
        lost = self._mover_gain * len(self._scope.movers) - optimum.at_most
        movers = len(self._scope.movers) - max(0, lost // self._mover_gain)
        is_proof = self._is_whole and not self._board.budget.exhausted
        return Solved(self._planned(optimum.values), Bounds(movers, max(0, lost)) if is_proof else None)

    def _add_departures(self) -> None:
        lots: defaultdict[Hashable, list[Resident]] = defaultdict(list)
        movers, closed = set(self._scope.movers), self._board.closed
        for one in [*self._scope.movers, *self._scope.others]:
            # What is freed on a closed host serves nobody, so there only ties tell residents apart.
            held = one.ties and one.host if one.host in closed else keys_of(one.own)
            lots[one in movers, one.sort, held, one in self._scope.evictable, one.pinned].append(one)
        for residents in lots.values():
            first, count, is_mover = residents[0], len(residents), residents[0] in movers
            sort = self._sorts.setdefault((is_mover, first.sort), _Sort(first, is_mover))
            moving = self._program.variable(0 if first.pinned else count, gain=self._mover_gain if is_mover else -1)
            evicted = (
                self._program.variable(count, gain=-self._eviction_cost) if first in self._scope.evictable else None
            )
            sort.leaving.append((residents, moving, evicted))
            self._use(moving, () if first.host in closed else first.own, -1, first, first.host)
            if evicted is not None:
                self._program.require({moving: 1, evicted: 1}, most=count)
                self._use(evicted, [*first.own, *first.pooled], -1, first, first.host)

    def _add_arrivals(self) -> bool:
        scope, variables = self._scope, 0
        freed: Counter[tuple[int, str]] = Counter()
        for one in [*scope.others, *scope.movers]:
            for provider, name, amount in [*one.own, *one.pooled]:
                freed[provider.id, name] += amount
        for sort in self._sorts.values():
            sample, count = sort.sample, sum([len(some) for some, _, _ in sort.leaving if not some[0].pinned])
            hosts = scope.hosts_for_movers if sort.is_mover and scope.hosts_for_movers is not None else scope.hosts
            is_early = self._cautious and not sort.is_mover
            self._is_whole &= not any(group.is_split for group in sample.request.query.groups)
            for host in hosts if count else ():
                if not all(tie.admits(tie.domain_of(host)) for tie in sample.ties):
                    continue
                places = list(self._board.places(sample, host, None if is_early else freed))
                self._is_whole &= len(places) < MAX_WAYS
                for place in {keys_of(place.takes): place for place in places}.values():
                    sort.arriving.append((place, self._arrival(sample, place, count, is_early)))
            if (variables := variables + len(sort.arriving)) > _MAX_VARIABLES:
                return False
        return True

    def _arrival(self, sample: Resident, place: Place, count: int, is_early: bool) -> int:
        variable = self._program.variable(count)
        self._use(variable, place.takes, 1, sample, place.host)
        self._use(variable, sample.pooled, -1, sample, None)
        for provider, name, amount in place.takes if is_early else ():
            if not provider.is_pool:
                self._early_uses[self._board.books.overlay.balance(provider, name)][variable] += amount
        return variable

    def _use(self, variable: int, takes: Sequence[Take], sign: int, resident: Resident, host: Tree | None) -> None:
        for provider, name, amount in takes:
            self._uses[self._board.books.overlay.balance(provider, name)][variable] += sign * amount
        for tie in resident.ties if host else ():
            self._changes[tie][host and tie.domain_of(host)][variable] += sign

    def _balance(self, sort: _Sort) -> None:
        arriving = {variable: 1 for _, variable in sort.arriving}
        self._program.require(arriving | {moving: -1 for _, moving, _ in sort.leaving}, least=0, most=0)
        if self._cautious and not sort.is_mover:
            # No host has so many of the arrivals and departures that one of its own would have to come back.
            total, at_host = self._program.variable(), defaultdict(list)
            self._program.require(arriving | {total: -1}, least=0, most=0)
            for residents, moving, _ in sort.leaving:
                at_host[residents[0].host].append(moving)
            for place, variable in sort.arriving:
                if place.host in at_host:
                    at_host[place.host].append(variable)
            for variables in at_host.values():
                self._program.require(dict.fromkeys(variables, 1) | {total: -1}, most=0)

    def _add_limits(self) -> None:
        for balance, terms in self._uses.items():
            over_full_by = max(0, balance.stock.used - balance.stock.capacity)
            self._program.require(terms, most=balance.free + over_full_by)
        for balance, terms in self._early_uses.items():
            self._program.require(terms, most=max(0, balance.free))
        for tie, changes in self._changes.items():
            tie.constrain(self._program, self._board.books.counts(tie), changes)

    def _planned(self, values: Sequence[int]) -> dict[Resident, Place | None] | None:
        planned: dict[Resident, Place | None] = {}
        for sort in sorted(self._sorts.values(), key=lambda sort: sort.is_mover):
            leaving: list[Resident] = []
            for residents, moving, evicted in sort.leaving:
                leaving += residents[: values[moving]]
                planned |= dict.fromkeys(residents[::-1][: 0 if evicted is None else values[evicted]])
            places = [place for place, variable in sort.arriving for _ in range(values[variable])]
            for resident, place in _paired(leaving, places):
                if resident.host is place.host:
                    return None
                planned[resident] = place
        return planned


def _paired(residents: Sequence[Resident], places: Sequence[Place]) -> Iterator[tuple[Resident, Place]]:
    """As few as can be with a place on their own host."""
    if not {one.host for one in residents}.isdisjoint(place.host for place in places):
        from scipy.optimize import linear_sum_assignment

        _, chosen = linear_sum_assignment([[one.host is place.host for place in places] for one in residents])
        places = [places[at] for at in chosen]
    return zip(residents, places, strict=True)


def rearrange(board: Board, scope: Scope, nodes: int) -> tuple[bool, Bounds | None]:
    """Puts on the board the best moves that it finds an order for, and says whether there were any such."""
    bounds = None
    for cautious in (False, True) if scope.others else (False,):
        if (solved := Program(board, scope, cautious).solve(nodes)) is None:
            break
        bounds = bounds or solved.bounds
        if solved.planned is not None:
            for resident, place in solved.planned.items():
                board.plan(resident, place)
            if board.in_order() is not None:
                return True, bounds
            board.take_back(solved.planned)
    return False, bounds
