"""Hands an integer program to HiGHS. SciPy is large, and is loaded only when there is one to solve."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from placement.engine.budget import Budget

UNLIMITED = 2**100
"""More than all the stocks of any fleet could give."""

_CALL_COST, _VARIABLE_COST, _TERM_COST, _NODE_COST = 5000, 100, 4, 300
"""In units of the budget."""
_COSTLY_VARIABLES = 500
"""Programs with more are about pools. Those are nearly flows, and seldom need the cuts that make a packing costly."""
MAX_NODES = 500
_INFEASIBLE = 2
_MAX_SECONDS = 5
"""A backstop. Nodes bound the work, so that a busy server gives the same answer as an idle one."""
_EXACT_UP_TO = 10**7
"""HiGHS works in floating point, with tolerances. Past this its solutions are still checked, but not its proofs."""


class Optimum(NamedTuple):
    values: Sequence[int]
    gain: int
    at_most: int
    """No solution gains more. It is `gain` when that is proven best."""


class _Row(NamedTuple):
    terms: Mapping[int, int]
    least: float
    most: float


class IntegerProgram:
    """Its variables are whole numbers from 0 up, known by their position."""

    def __init__(self) -> None:
        self._gains: list[int] = []
        self._most: list[float] = []
        self._rows: list[_Row] = []
        self.is_refuted = False
        """Whether `maximize` has proved that it has no solution."""

    def variable(self, most: int = UNLIMITED, gain: int = 0) -> int:
        self._gains.append(gain)
        self._most.append(most if most < UNLIMITED else math.inf)
        return len(self._gains) - 1

    @property
    def size(self) -> int:
        return len(self._gains)

    def most_of(self, variable: int) -> int:
        """Returns the upper bound of a variable that was given one."""
        return int(self._most[variable])

    def require(self, terms: Mapping[int, int], least: int | None = None, most: int | None = None) -> None:
        """Bounds the sum of some variables, each times its factor."""
        unit = math.gcd(*terms.values()) or 1
        low, high = -math.inf if least is None else -(-least // unit), math.inf if most is None else most // unit
        self._rows.append(_Row({variable: factor // unit for variable, factor in terms.items()}, low, high))

    def maximize(self, budget: Budget, nodes: int = MAX_NODES) -> Optimum | None:
        """The best solution found. None if there is none, or the budget does not allow for the attempt."""
        size = sum(len(row.terms) for row in self._rows)
        cost = _CALL_COST + _VARIABLE_COST * min(len(self._gains), _COSTLY_VARIABLES) + _TERM_COST * size
        if not self._gains or not budget.allows_optional(cost):
            return None
        node_cost = _NODE_COST + size // 4
        result = self._solve(nodes=max(1, min(nodes, budget.optional // node_cost)))
        budget.optional -= node_cost * (result.mip_node_count or 0)
        trusted = all(abs(limit) <= _EXACT_UP_TO for row in self._rows for limit in row[1:] if math.isfinite(limit))
        self.is_refuted = trusted and result.status == _INFEASIBLE
        if result.x is None or not self._is_met(values := [round(value) for value in result.x]):
            return None
        gain = sum(map(int.__mul__, values, self._gains))
        proven = trusted and math.isfinite(result.mip_dual_bound)
        return Optimum(values, gain, max(gain, math.floor(0.01 - result.mip_dual_bound)) if proven else UNLIMITED)

    def _solve(self, nodes: int) -> Any:
        from scipy import optimize, sparse

        rows = [at for at, row in enumerate(self._rows) for _ in row.terms]
        columns = [variable for row in self._rows for variable in row.terms]
        factors = [float(factor) for row in self._rows for factor in row.terms.values()]
        matrix = sparse.csc_matrix((factors, (rows, columns)), shape=(len(self._rows), len(self._gains)))
        limits = [float(row.least) for row in self._rows], [float(row.most) for row in self._rows]
        return optimize.milp(
            [-gain for gain in self._gains],
            integrality=1,
            bounds=optimize.Bounds(0, list(map(float, self._most))),
            constraints=optimize.LinearConstraint(matrix, *limits),
            options={"mip_rel_gap": 0, "node_limit": nodes, "time_limit": _MAX_SECONDS},
        )

    def _is_met(self, values: Sequence[int]) -> bool:
        return all(0 <= value <= most for value, most in zip(values, self._most, strict=True)) and all(
            least <= sum(values[variable] * factor for variable, factor in terms.items()) <= most
            for terms, least, most in self._rows
        )
