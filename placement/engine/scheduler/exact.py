"""Rearranges the residents of some hosts exactly, as an integer program.

Residents of one sort leave their hosts, and as many arrive at others. It places as many of the movers as it can, then
evicts as few as it can, then moves as few of the others as it can.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence, Set
from typing import NamedTuple

from placement.engine.constraints.ties import Tie
from placement.engine.integer_program import IntegerProgram
from placement.engine.state.overlay import Balance, Take
from placement.engine.state.state import MAX_WAYS, Board
from placement.engine.state.workloads import Place, Resident, but_for, keys_of
from placement.model.tree import Tree

_MAX_VARIABLES = 12_000
_NODES, _NODES_FOR_A_PROOF = 100, 2000
_MOST_WAVES = 3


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
    gain: int
    bounds: Bounds | None
    """None if some ways or orders were left out."""


class _Sort:
    """The moves of residents that could take each other's place, in one wave."""

    def __init__(self, sample: Resident, is_mover: bool, wave: int) -> None:
        self.sample, self.is_mover, self.wave = sample, is_mover, wave
        self.leaving: list[tuple[list[Resident], int]] = []
        """Residents that hold the same, and the variable for how many of them move."""
        self.arriving: list[tuple[Place, int]] = []


class _Term(NamedTuple):
    variable: int
    factor: int
    wave: int


class Program:
    """With no `waves` only the end must fit, so it gives bounds, but its moves may wait for each other.

    Otherwise the others go in so many waves, and then the movers. A wave takes only room that is free before it.
    """

    def __init__(self, board: Board, scope: Scope, waves: int = 0) -> None:
        self._board, self._scope, self._waves = board, scope, waves
        self._program, self._is_whole = IntegerProgram(), not waves
        self._uses: defaultdict[Balance, list[_Term]] = defaultdict(list)
        self._changes: defaultdict[Tie, defaultdict[Hashable, list[_Term]]] = defaultdict(lambda: defaultdict(list))
        self._eviction_cost = len(scope.others) + 1
        self._mover_gain = self._eviction_cost * (len(scope.evictable) + 1)
        self._sorts: dict[Hashable, _Sort] = {}
        self._evictions: list[tuple[list[Resident], int]] = []

    def solve(self, nodes: int) -> Solved | None:
        """Once. None if it is too large, or the budget has ended."""
        if not self._board.can_solve:
            return None
        self._add_departures()
        if not self._add_arrivals():
            return None
        for sort in self._sorts.values():
            self._balance(sort)
        for wave in range(1, self._waves + 2):
            self._add_limits(wave)
        if not (optimum := self._program.maximize(self._board.budget, nodes)):
            return None
        lost = max(0, self._mover_gain * len(self._scope.movers) - optimum.at_most)
        bounds = Bounds(len(self._scope.movers) - lost // self._mover_gain, lost)
        is_proof = self._is_whole and not self._board.budget.exhausted
        return Solved(self._planned(optimum.values), optimum.gain, bounds if is_proof else None)

    def _add_departures(self) -> None:
        lots: defaultdict[Hashable, list[Resident]] = defaultdict(list)
        movers, closed, evictable = set(self._scope.movers), self._board.closed, self._scope.evictable
        for one in [*self._scope.movers, *self._scope.others]:
            # What is freed on a closed host serves nobody, so there only ties tell residents apart.
            held = one.ties and one.host if one.host in closed else keys_of(one.own)
            lots[one in movers, one.sort, held, one in evictable, one.pinned].append(one)
        for residents in lots.values():
            first, count, is_mover, variables = residents[0], len(residents), residents[0] in movers, []
            waves = [self._waves + 1] if is_mover or not self._waves else range(1, self._waves + 1)
            for wave in () if first.pinned else waves:
                variables.append(self._program.variable(count, gain=self._mover_gain if is_mover else -1))
                sort = self._sorts.setdefault((is_mover, first.sort, wave), _Sort(first, is_mover, wave))
                sort.leaving.append((residents, variables[-1]))
                self._use(_Term(variables[-1], -1, wave), () if first.host in closed else first.own, first, first.host)
            if first in evictable:
                variables.append(self._program.variable(count, gain=-self._eviction_cost))
                self._evictions.append((residents, variables[-1]))
                self._use(_Term(variables[-1], -1, 0), [*first.own, *first.pooled], first, first.host)
            if len(variables) > 1:
                self._program.require(dict.fromkeys(variables, 1), most=count)

    def _add_arrivals(self) -> bool:
        scope, variables = self._scope, 0
        freed: Counter[tuple[int, str]] = Counter()
        for one in [*scope.others, *scope.movers]:
            for provider, name, amount in [*one.own, *one.pooled]:
                freed[provider.id, name] += amount
        for sort in self._sorts.values():
            sample, count = sort.sample, sum([len(residents) for residents, _ in sort.leaving])
            hosts = scope.hosts_for_movers if sort.is_mover and scope.hosts_for_movers is not None else scope.hosts
            is_first = self._waves and sort.wave == 1 and not scope.evictable
            self._is_whole &= not any(group.is_split for group in sample.request.query.groups)
            for host in (host for host in hosts if all(tie.admits(tie.domain_of(host)) for tie in sample.ties)):
                places = list(self._board.places(sample, host, None if is_first else freed))
                self._is_whole &= len(places) < MAX_WAYS
                for place in {keys_of(place.takes): place for place in places}.values():
                    sort.arriving.append((place, variable := self._program.variable(count)))
                    staying = keys_of(sample.pooled) & keys_of(place.takes)
                    self._use(_Term(variable, 1, sort.wave), but_for(place.takes, staying), sample, host)
                    self._use(_Term(variable, -1, sort.wave), but_for(sample.pooled, staying), sample, None)
            if (variables := variables + len(sort.arriving)) > _MAX_VARIABLES:
                return False
        return True

    def _use(self, term: _Term, takes: Sequence[Take], resident: Resident, host: Tree | None) -> None:
        for provider, name, amount in takes:
            self._uses[self._board.books.overlay.balance(provider, name)].append(
                term._replace(factor=term.factor * amount)
            )
        if host:
            for tie in resident.ties:
                self._changes[tie][tie.domain_of(host)].append(term)

    def _balance(self, sort: _Sort) -> None:
        arriving = {variable: 1 for _, variable in sort.arriving}
        self._program.require(arriving | {moving: -1 for _, moving in sort.leaving}, least=0, most=0)
        if self._waves and not sort.is_mover:
            # No host has so many of the arrivals and departures that one of its own would have to come back.
            total, at_host = self._program.variable(), defaultdict(list)
            self._program.require(arriving | {total: -1}, least=0, most=0)
            for residents, moving in sort.leaving:
                at_host[residents[0].host].append(moving)
            for place, variable in sort.arriving:
                if place.host in at_host:
                    at_host[place.host].append(variable)
            for variables in at_host.values():
                self._program.require(dict.fromkeys(variables, 1) | {total: -1}, most=0)

    def _add_limits(self, wave: int) -> None:
        """On the way, what was short at the start need not have been made up yet."""
        is_last = wave > self._waves
        for balance, terms in self._uses.items():
            over_full_by = max(0, balance.stock.used - balance.stock.capacity)
            most = balance.free + over_full_by if is_last else max(0, balance.free)
            self._program.require(_up_to(wave, terms, with_departures=is_last), most=most)
        for tie, by_domain in self._changes.items():
            changes = {at: _up_to(wave, terms, is_last or not tie.counts_hosts) for at, terms in by_domain.items()}
            tie.constrain(self._program, self._board.books.counts(tie), changes)
            if not (is_last or tie.counts_hosts):  # two could trade domains, which no order allows
                arrivals = (term for terms in by_domain.values() for term in terms if term.factor > 0)
                self._program.require({term.variable: 1 for term in arrivals if term.wave == wave}, most=1)

    def _planned(self, values: Sequence[int]) -> dict[Resident, Place | None] | None:
        """It uses up the lots."""
        evicted = [residents.pop() for residents, variable in self._evictions for _ in range(values[variable])]
        planned: dict[Resident, Place | None] = dict.fromkeys(evicted)
        for sort in sorted(self._sorts.values(), key=lambda sort: (sort.wave, sort.is_mover)):
            leaving = [residents.pop() for residents, variable in sort.leaving for _ in range(values[variable])]
            places = [place for place, variable in sort.arriving for _ in range(values[variable])]
            for resident, place in _paired(leaving, places):
                if resident.host is place.host:
                    return None
                planned[resident] = place
        return planned


def _up_to(wave: int, terms: Sequence[_Term], with_departures: bool) -> Counter[int]:
    """The factors by variable, of the earlier waves and of this one's arrivals."""
    factors: Counter[int] = Counter()
    for variable, factor, its_wave in terms:
        if its_wave < wave or (its_wave == wave and (with_departures or factor > 0)):
            factors[variable] += factor
    return factors


def _paired(residents: Sequence[Resident], places: Sequence[Place]) -> Iterator[tuple[Resident, Place]]:
    """As few as can be with a place on their own host."""
    if not {one.host for one in residents}.isdisjoint(place.host for place in places):
        from scipy.optimize import linear_sum_assignment

        _, chosen = linear_sum_assignment([[one.host is place.host for place in places] for one in residents])
        places = [places[at] for at in chosen]
    return zip(residents, places, strict=True)


def rearrange(board: Board, scope: Scope, thoroughly: bool = False) -> tuple[bool, Bounds | None]:
    """Puts on the board the best moves that it finds an order for, and says whether there were any such."""
    nodes, ideal, best = _NODES_FOR_A_PROOF if thoroughly else _NODES, None, None
    for waves in (0, 1, _MOST_WAVES)[: 1 + bool(scope.others) + bool(scope.others and thoroughly)]:
        if (solved := Program(board, scope, waves).solve(nodes)) is None:
            break
        ideal = ideal or solved
        if solved.planned is not None and (not best or solved.gain > best.gain):
            board.plan_all(solved.planned)
            best = solved if len(board.in_order()) == len(board.planned) else best
            board.take_back(solved.planned)
        if best and best.gain >= ideal.gain:
            break
    board.plan_all((best and best.planned) or {})
    return best is not None, ideal and ideal.bounds
