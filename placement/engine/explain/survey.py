"""Asks parts of one query of many anchors, once for all those that the query cannot tell apart."""

import contextlib
from bisect import bisect_right
from collections import deque
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field

from placement.engine.budget import GaveUp
from placement.engine.effort import OVERHEAD, Effort
from placement.engine.explain.constraints import Constraint, Parts
from placement.engine.search.compiled import Plan
from placement.engine.search.host_class import Family, picker
from placement.engine.search.problem import Problem
from placement.engine.search.search import Search
from placement.engine.search.solutions import Solutions
from placement.model.query import Query
from placement.model.tree import Pool, Tree

_SEARCH_COST = 60
"""Units of effort for setting up a search."""


@dataclass(eq=False)
class Cohort:
    """Anchors that answer every part of the query alike."""

    family: Family
    trees: list[Tree]
    viable: bool | None
    """None when the search gave up."""
    unmet: dict[Constraint, None] = field(default_factory=dict)
    """The constraints that it is known to fail even alone, in order."""
    depth: int = 0
    """How many of the first constraints it is known to meet together."""


class Part:
    """The search for some of the constraints."""

    def __init__(self, search: Search, effort: Effort) -> None:
        self._search, self._effort = search, effort
        self._known: dict[Cohort, bool | None] = {}

    def met_by(self, cohort: Cohort) -> bool | None:
        """None when this one search gave up. Raises `GaveUp` when there is no effort left for any."""
        if cohort not in self._known:
            family = self._search.family(cohort.trees[0])
            solutions = _solutions(self._search, family, cohort.trees[0])
            self._effort.solved(family, solutions)
            self._known[cohort] = _outcome(solutions)
        return self._known[cohort]


class Survey:
    def __init__(self, query: Query, trees: Iterable[Tree], pools: Sequence[Pool], effort: Effort) -> None:
        self.parts = Parts(query)
        self.constraints = self.parts.constraints
        self._pools, self._effort = pools, effort
        self._by_key: dict[Hashable, Part] = {}
        self.cohorts = _cohorts(Search(query, pools, effort.budget), trees)
        self.doubtful = [cohort for cohort in self.cohorts if not cohort.viable]

    @property
    def fits(self) -> bool | None:
        outcomes = {cohort.viable for cohort in self.cohorts}
        return True if True in outcomes else None if None in outcomes else False

    def part(self, kept: Sequence[Constraint], literal: bool = False) -> Part:
        self._effort.spend(OVERHEAD + len(kept))
        query, key = self.parts.query(kept, literal)
        if key not in self._by_key:
            self._effort.spend(_SEARCH_COST + OVERHEAD * len(query.groups) + len(self._pools))
            self._by_key[key] = Part(Search(query, self._pools, self._effort.budget), self._effort)
        return self._by_key[key]

    def posed(self, kept: Sequence[Constraint], anchor: Tree) -> tuple[Plan, Problem]:
        """A part as one anchor meets it, unsolved and so free of charge."""
        search = Search(self.parts.query(kept)[0], self._pools, self._effort.budget)
        family = search.family(anchor)
        return search.plan, family.problem(family.levels(family.own_rooms(anchor.rooms)))

    def count_alone(self) -> list[int]:
        """For each constraint, the trees known to meet it. Fills in each cohort's `unmet`."""
        counts = [sum(len(cohort.trees) for cohort in self.cohorts if cohort.viable)] * len(self.constraints)
        with contextlib.suppress(GaveUp):
            for at, constraint in enumerate(self.constraints if self.doubtful else ()):
                part = self.part([constraint])
                self._effort.spend(len(self.doubtful) // OVERHEAD)
                for cohort in self.doubtful:
                    if met := part.met_by(cohort):
                        counts[at] += len(cohort.trees)
                    elif met is False:
                        cohort.unmet[constraint] = None
        return counts

    def count_remaining(self) -> list[int]:
        """For each constraint, the trees known to meet it and those before it. Fills in each cohort's `depth`."""
        position = {constraint: at for at, constraint in enumerate(self.constraints)}
        prefixes: dict[int, Part] = {}
        with contextlib.suppress(GaveUp):
            for cohort in self.doubtful:
                # Bisection, starting from the usual answer: the first constraint that fails alone.
                most = guess = position[next(iter(cohort.unmet), self.constraints[-1])]
                while cohort.depth < most:
                    if guess not in prefixes:
                        prefixes[guess] = self.part(self.constraints[:guess])
                    if prefixes[guess].met_by(cohort):
                        cohort.depth = guess
                    else:
                        most = guess - 1
                    guess = (cohort.depth + most + 1) // 2
        counts = [0] * (len(self.constraints) + 1)
        for cohort in self.cohorts:
            counts[-1 if cohort.viable else cohort.depth] += len(cohort.trees)
        for depth in reversed(range(len(self.constraints))):
            counts[depth] += counts[depth + 1]
        return counts[1:]

    def minimal(self, conflict: Sequence[Constraint], cohorts: Sequence[Cohort], literal: bool) -> list[Constraint]:
        """Shrinks what none of `cohorts` meets, until one of them meets it with any one constraint dropped."""
        kept = list(conflict)
        with contextlib.suppress(GaveUp):
            while True:
                before = len(kept)
                # Halves before quarters, so that most of what can go is gone while the searches are still large.
                pieces = deque([kept])
                while pieces:
                    piece = pieces.popleft()
                    gone, half = set(piece), len(piece) // 2
                    rest = [one for one in kept if one not in gone]
                    if rest and self._refuted(rest, cohorts, literal):
                        kept = rest
                    elif half:
                        pieces += piece[half:], piece[:half]
                # In the literal meaning, one drop can allow another that was refused before.
                if not literal or len(kept) == before:
                    break
        return kept

    def _refuted(self, kept: Sequence[Constraint], cohorts: Sequence[Cohort], literal: bool) -> bool:
        part, asked = self.part(kept, literal), set(kept)
        self._effort.spend(len(cohorts) // OVERHEAD)
        return all(not cohort.unmet.keys().isdisjoint(asked) or part.met_by(cohort) is False for cohort in cohorts)


def _cohorts(search: Search, trees: Iterable[Tree]) -> list[Cohort]:
    """Finer than the search's own levels, which skip the providers that some constraint rules out."""
    steps = search.plan.steps
    asked = {}
    found: dict[Hashable, Cohort] = {}
    for tree in trees:
        family, shape = search.family(tree), tree.layout.shape
        if shape not in asked:
            names = {at: unit[1] for at, unit in enumerate(shape.units) if unit[1] in steps}
            asked[shape] = [steps[name] for name in names.values()], picker(list(names))
        ladders, pick = asked[shape]
        key = family, *map(bisect_right, ladders, pick(tree.rooms))
        if key not in found:
            found[key] = Cohort(family, [], _outcome(_solutions(search, family, tree)))
        found[key].trees.append(tree)
    return list(found.values())


def _solutions(search: Search, family: Family, anchor: Tree) -> Solutions:
    return search.solutions(family, family.own_rooms(anchor.rooms))


def _outcome(solutions: Solutions) -> bool | None:
    return True if solutions.first else None if solutions.distinct.gave_up else False
