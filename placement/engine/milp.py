"""Builds every integer program of the engine, so that room and constraints become rows in one place."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from placement.engine.budget import Budget
from placement.engine.constraints.constraint import Constraint
from placement.engine.integer_program import MAX_NODES, IntegerProgram, Optimum
from placement.engine.state.overlay import Balance
from placement.model.topology import Domain
from placement.model.tree import Tree


class _Term(NamedTuple):
    variable: int
    factor: int
    stage: int


class Model(IntegerProgram):
    """An integer program whose variables take or free room, and add members to constraints or remove them.

    The caller adds variables with their gains, and says what each uses. Changes may happen in numbered stages. What
    arrives in a stage must fit before anything leaves in that stage, except in the last, where only the end counts.
    """

    def __init__(self, stages: int = 1) -> None:
        super().__init__()
        self._last_stage, self._has_limits = stages, False
        self._pieces: dict[Balance, int] = {}
        self._uses: defaultdict[Balance, list[_Term]] = defaultdict(list)
        self._members: defaultdict[Constraint, defaultdict[Domain, list[_Term]]] = defaultdict(
            lambda: defaultdict(list)
        )

    def use(self, variable: int, balance: Balance, amount: int, stage: int = 1) -> None:
        """Says that each unit of the variable takes this amount of a stock, or frees it if the amount is negative."""
        self._uses[balance].append(_Term(variable, amount, stage))

    def count(self, variable: int, constraints: Iterable[Constraint], host: Tree, change: int, stage: int = 1) -> None:
        """Says that each unit of the variable adds a member of these constraints to a host (1) or removes one (-1)."""
        for constraint in constraints:
            self._members[constraint][constraint.domain(host)].append(_Term(variable, change, stage))

    def change_of(self, balance: Balance) -> Counter[int]:
        """Returns what each unit of each variable adds to the usage of a stock."""
        return _up_to(self._last_stage, self._uses.get(balance, ()), with_departures=True)

    def count_in_pieces(self, balance: Balance, amount: int) -> None:
        """Says that what matters is how many whole pieces of this amount fit a stock. That tightens the relaxation."""
        self._pieces[balance] = amount

    def solve(self, budget: Budget, nodes: int = MAX_NODES, gap: int = 0) -> Optimum | None:
        """Adds the rows for room and constraints, and maximizes the gain."""
        self.add_limits()
        return self.maximize(budget, nodes, gap)

    def add_limits(self) -> None:
        """Adds the rows for room and constraints. Nothing may be used or counted afterwards."""
        for stage in () if self._has_limits else range(1, self._last_stage + 1):
            for balance, terms in self._uses.items():
                self._limit_room(balance, terms, stage)
            for constraint in self._members:
                self._limit_members(constraint, stage)
        for balance, amount in () if self._has_limits else self._pieces.items():
            self._round_room(balance, amount)
        self._has_limits = True

    def _round_room(self, balance: Balance, amount: int) -> None:
        """Adds the mixed-integer roundings of a stock's row, by an amount and by its half and its quarter."""
        factors = self.change_of(balance)
        for divisor in (amount // part for part in (1, 2, 4) if not amount % part and balance.free > 0):
            if rest := balance.free % divisor:
                lacking = divisor - rest
                row = {one: lacking * (n // divisor) + max(0, n % divisor - rest) for one, n in factors.items()}
                self.require(row, most=lacking * (balance.free // divisor))

    def _limit_room(self, balance: Balance, terms: Sequence[_Term], stage: int) -> None:
        is_last = stage == self._last_stage
        factors = _up_to(stage, terms, with_departures=is_last)
        arrivals = {variable: factor for variable, factor in factors.items() if factor > 0}
        if balance.free < 0 and balance.stock.used > balance.stock.capacity:
            # A stock that was over-full may stay so, unless something arrives.
            if arrivals:
                receives = self.variable(1)
                self.require(arrivals | {receives: -max(0, balance.stock.capacity)}, most=0)
                self.require({**factors, receives: -balance.free}, most=0)
        elif arrivals or (is_last and balance.free < 0):
            self.require(factors, most=balance.free if is_last else max(0, balance.free))

    def _limit_members(self, constraint: Constraint, stage: int) -> None:
        is_last, by_domain = stage == self._last_stage, self._members[constraint]
        if constraint.moves_as_one and not is_last:
            return
        spans_hosts = not constraint.is_per_host
        changes = {domain: _up_to(stage, terms, is_last or spans_hosts) for domain, terms in by_domain.items()}
        constraint.bound(self, changes)
        if spans_hosts and not is_last:
            # Two members could otherwise trade domains, which no order of moves allows.
            arrivals = (term for terms in by_domain.values() for term in terms if term.factor > 0)
            self.require({term.variable: 1 for term in arrivals if term.stage == stage}, most=1)


def _up_to(stage: int, terms: Sequence[_Term], with_departures: bool) -> Counter[int]:
    """Returns the factors by variable, of all earlier stages and of this stage's arrivals."""
    factors: Counter[int] = Counter()
    for variable, factor, its_stage in terms:
        if its_stage < stage or (its_stage == stage and (with_departures or factor > 0)):
            factors[variable] += factor
    return factors
