"""Limits the work of one request. It counts steps and not time, so a busy server answers as an idle one does."""

import contextlib
from collections.abc import Iterable, Iterator

from placement.model.errors import TooComplex
from placement.model.tree import Tree

DEFAULT_BUDGET = 600_000
OVERHEAD = 10
"""The units that any step costs, however small. A unit is about one look at one provider for one kind of slot."""
PER_PROVIDER = 100
"""The units that a question about the whole fleet earns for each provider, so that its cost may follow the fleet."""

_ALLOWANCE = 150_000
_ATTEMPT = 20_000


class GaveUp(Exception):
    """The search of one problem was abandoned, so nothing is known about the rest of it."""


class Budget:
    """Counts the work that one request may still do.

    Useful work is paid from an allowance that grows with the fleet and the answer, and then from `remaining`.

    Dead ends are paid from `remaining` alone, and the exact solver from `optional`. The allowance starts large enough
    for any easy question about a small fleet, however low the budget.
    """

    def __init__(self, units: int = DEFAULT_BUDGET) -> None:
        self.size = units
        self.renew()

    def renew(self) -> None:
        """Makes the budget whole, for the next of several requests that share a search."""
        self.remaining, self.exhausted = self.size, False
        self.optional = self.size
        """The units left for work that only improves an answer. Running out of these does not cut the answer short."""
        self._allowance = _ALLOWANCE

    def earn(self, units: int) -> None:
        self._allowance += units

    def earn_for(self, trees: Iterable[Tree]) -> None:
        self.earn(PER_PROVIDER * sum([len(tree.providers) for tree in trees]))

    def work(self, units: int) -> None:
        """Pays for useful work. Raises `GaveUp` if the budget is used up."""
        if units <= self._allowance:
            self._allowance -= units
        else:
            self.waste(units)

    def waste(self, units: int) -> None:
        """Pays for a dead end. Raises `GaveUp` if the budget is used up."""
        self.remaining -= units
        if self.remaining < 0:
            self.exhausted = True
            raise GaveUp

    def check(self, question: str) -> None:
        """Raises `TooComplex` if the budget is used up. Call it before concluding that something does not fit."""
        if self.exhausted:
            raise TooComplex(
                f"The search used its budget of {self.size} steps (search_budget) before it knew {question}. "
                "Simplify the request, or raise [placement] search_budget."
            )

    def allows_optional(self, units: int) -> bool:
        """Pays for optional work if enough is left, and returns whether it did."""
        if allowed := units <= self.optional:
            self.optional -= units
        return allowed

    @contextlib.contextmanager
    def attempt(self) -> Iterator[None]:
        """Runs a search that the answer can do without.

        The search gets few dead ends, and may give up without error.
        """
        exhausted, held_back = self.exhausted, max(0, self.remaining - _ATTEMPT)
        self.remaining -= held_back
        try:
            with contextlib.suppress(GaveUp):
                yield
        finally:
            self.remaining += held_back
            self.exhausted = exhausted
