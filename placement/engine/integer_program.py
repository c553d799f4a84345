"""Hands an integer program to HiGHS, which is loaded only when there is one to solve."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from placement.engine.budget import Budget

UNLIMITED = 2**100
"""More than all the stocks of any fleet could give."""

_CALL_COST, _VARIABLE_COST, _TERM_COST, _NODE_COST = 5000, 100, 4, 300
"""In units of the budget."""
_COSTLY_VARIABLES = 500
"""Programs with more are about pools. Those are nearly flows, and seldom need the cuts that make a packing costly."""
MAX_NODES = 500
_CHECKS_AT_THE_ROOT, _CHECKS_PER_NODE = 150, 3
"""HiGHS asks whether to stop at fixed points of its work. To count those, and not seconds, makes answers repeatable."""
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


class _Result(NamedTuple):
    values: Sequence[float] | None
    at_most: float
    nodes: int
    is_infeasible: bool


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

    def forbid(self, variable: int) -> None:
        self._most[variable] = 0

    def maximize(self, budget: Budget, nodes: int = MAX_NODES, gap: int = 0) -> Optimum | None:
        """Returns the best solution found. None if there is none, or the budget does not allow for the attempt.

        It stops once no solution can gain more than `gap` besides.
        """
        if not self._pays(budget):
            return None
        node_cost = _NODE_COST + self._terms // 4
        result = self._solve(max(1, min(nodes, budget.optional // node_cost)), gap)
        budget.optional -= node_cost * result.nodes
        self.is_refuted = self._is_exact and result.is_infeasible
        if result.values is None or not self._is_met(values := list(map(round, result.values))):
            return None
        gain = sum(map(int.__mul__, values, self._gains))
        return Optimum(values, gain, max(gain, self._proven(result.at_most)))

    def relax(self, budget: Budget) -> tuple[Sequence[float], int] | None:
        """Returns the best solution in fractions, and the bound on the gain that follows from it."""
        result = self._solve(nodes=0) if self._pays(budget) else None
        return (result.values, self._proven(result.at_most)) if result and result.values else None

    @property
    def _terms(self) -> int:
        return sum([len(row.terms) for row in self._rows])

    @property
    def _is_exact(self) -> bool:
        return all(abs(limit) <= _EXACT_UP_TO for row in self._rows for limit in row[1:] if math.isfinite(limit))

    def _proven(self, at_most: float) -> int:
        return math.floor(at_most + 0.01) if self._is_exact and math.isfinite(at_most) else UNLIMITED

    def _pays(self, budget: Budget) -> bool:
        cost = _CALL_COST + _VARIABLE_COST * min(len(self._gains), _COSTLY_VARIABLES) + _TERM_COST * self._terms
        return bool(self._gains) and budget.allows_optional(cost)

    def _solve(self, nodes: int, gap: int = 0) -> _Result:
        """Runs HiGHS. With no nodes, the variables may be fractions."""
        import highspy

        solver, count = highspy.Highs(), len(self._gains)  # type: ignore[no-untyped-call]
        solver.silent()
        options: dict[str, float | str] = {
            "threads": 1,
            "mip_rel_gap": 0.0,
            "mip_abs_gap": gap + 1e-6,
            "mip_max_nodes": nodes,
        }
        # To change nothing is nearly a solution, so the primal simplex is several times quicker than presolving.
        for option, value in (options if nodes else {**options, "presolve": "off", "simplex_strategy": 4}).items():
            solver.setOptionValue(option, value)
        every = np.arange(count, dtype=np.int32)
        solver.addVars(count, np.zeros(count), np.array(self._most, float))
        solver.changeColsCost(count, every, np.array(self._gains, float))
        solver.changeColsIntegrality(count, every, np.full(count, nodes > 0, np.uint8))
        solver.changeObjectiveSense(highspy.ObjSense.kMaximize)
        starts = np.cumsum([0, *[len(row.terms) for row in self._rows]], dtype=np.int32)
        solver.addRows(
            len(self._rows),
            np.array([row.least for row in self._rows], float),
            np.array([row.most for row in self._rows], float),
            int(starts[-1]),
            starts[:-1],
            np.array([variable for row in self._rows for variable in row.terms], np.int32),
            np.array([factor for row in self._rows for factor in row.terms.values()], float),
        )
        checks, most_checks = itertools.count(), _CHECKS_AT_THE_ROOT + _CHECKS_PER_NODE * nodes
        solver.cbMipInterrupt.subscribe(lambda event: event.interrupt(next(checks) > most_checks))
        solver.run()
        info, solution, status = solver.getInfo(), solver.getSolution(), solver.getModelStatus()
        relaxed = info.objective_function_value if status == highspy.HighsModelStatus.kOptimal else math.inf
        return _Result(
            solution.col_value if solution.value_valid else None,
            info.mip_dual_bound if nodes else relaxed,
            max(0, info.mip_node_count),
            status == highspy.HighsModelStatus.kInfeasible,
        )

    def _is_met(self, values: Sequence[int]) -> bool:
        return all(0 <= value <= most for value, most in zip(values, self._most, strict=True)) and all(
            least <= sum(values[variable] * factor for variable, factor in terms.items()) <= most
            for terms, least, most in self._rows
        )
