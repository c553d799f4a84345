"""Tests parts of one query on many trees, once for all the trees that the query cannot tell apart."""

import contextlib
from bisect import bisect_right
from collections import deque
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from placement.engine.budget import OVERHEAD, Budget, GaveUp
from placement.engine.explain.constraints import Constraint, Subqueries
from placement.engine.search.compiled import CompiledQuery
from placement.engine.search.host_class import HostClass, picker
from placement.engine.search.problem import Problem
from placement.engine.search.search import Search
from placement.engine.search.solutions import Solutions
from placement.model.query import Query
from placement.model.tree import Pools, Provider, Tree

_SEARCH_COST = 60
"""Units of work for setting up a search."""


class Others(Protocol):
    """Trees that a survey is not given, because they answer every part of the query as a given tree does."""

    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[Tree]: ...


LeftOut = Mapping[Tree, Others]
"""For some of the given trees, the others that each stands for."""


@dataclass(eq=False)
class TreeClass:
    """A set of trees that answer every part of the query alike."""

    host_class: HostClass
    trees: list[Tree]
    viable: bool | None
    """Whether these trees meet the whole query, or None if the search gave up."""
    unmet: dict[Constraint, None] = field(default_factory=dict)
    """The constraints that it is known to fail even alone, in order."""
    depth: int = 0
    """How many of the first constraints it is known to meet together."""
    size: int = 0
    """How many trees it has, with those that are left out."""


class Subquery:
    """The search for some of the constraints."""

    def __init__(self, search: Search) -> None:
        self._search = search
        self._known: dict[TreeClass, bool | None] = {}

    def met_by(self, tree_class: TreeClass) -> bool | None:
        """Returns whether the trees meet it, or None if this search gave up. Raises `GaveUp` if no budget is left."""
        if tree_class not in self._known:
            self._search.budget.work(OVERHEAD)
            self._known[tree_class] = _outcome(self._search.solve(tree_class.trees[0])[1])
        return self._known[tree_class]


class Survey:
    """Sorts trees into classes, and finds which constraints of a query each class meets."""

    def __init__(
        self, query: Query, trees: Collection[Tree], pools: Pools, budget: Budget, left_out: LeftOut | None = None
    ) -> None:
        any_cordons = any(tree.cordons for tree in trees) or any(tree.is_cordoned(at) for tree, at in pools)
        self.subqueries = Subqueries(query, any_cordons)
        self.constraints = self.subqueries.constraints
        self._pools, self._budget = pools, budget
        self._by_key: dict[Hashable, Subquery] = {}
        self.tree_classes = _tree_classes(Search(query, pools, budget), trees)
        for tree_class in self.tree_classes:
            others = [len(left_out.get(tree, ())) for tree in tree_class.trees] if left_out else ()
            tree_class.size = len(tree_class.trees) + sum(others)
        self.doubtful = [tree_class for tree_class in self.tree_classes if not tree_class.viable]

    @property
    def fits(self) -> bool | None:
        outcomes = {tree_class.viable for tree_class in self.tree_classes}
        return True if True in outcomes else None if None in outcomes else False

    def subquery(self, kept: Sequence[Constraint], literal: bool = False) -> Subquery:
        self._budget.work(OVERHEAD + len(kept))
        query, key = self.subqueries.query(kept, literal)
        if key not in self._by_key:
            self._budget.work(_SEARCH_COST + OVERHEAD * len(query.groups))
            self._by_key[key] = Subquery(Search(query, self._pools, self._budget))
        return self._by_key[key]

    def posed(self, kept: Sequence[Constraint], anchor: Tree) -> tuple[CompiledQuery, Problem, Sequence[Provider]]:
        """Returns the compiled query, the problem and the providers for some constraints on one tree.

        It solves nothing, so it costs no budget. The providers may differ from those of the whole query.
        """
        search = Search(self.subqueries.query(kept)[0], self._pools, self._budget)
        host_class = search.host_class(anchor)
        problem = host_class.problem(host_class.levels(host_class.own_rooms(anchor)))
        return search.compiled, problem, host_class.reach(anchor)

    def count_alone(self) -> list[int]:
        """Counts, for each constraint, the trees known to meet it. Fills in each tree class's `unmet`."""
        viable = sum(tree_class.size for tree_class in self.tree_classes if tree_class.viable)
        counts = [viable] * len(self.constraints)
        with contextlib.suppress(GaveUp):
            for at, constraint in enumerate(self.constraints if self.doubtful else ()):
                subquery = self.subquery([constraint])
                self._budget.work(len(self.doubtful) // OVERHEAD)
                for tree_class in self.doubtful:
                    if met := subquery.met_by(tree_class):
                        counts[at] += tree_class.size
                    elif met is False:
                        tree_class.unmet[constraint] = None
        return counts

    def count_remaining(self) -> list[int]:
        """Counts, for each constraint, the trees known to meet it and all before it. Fills in each class's `depth`."""
        position = {constraint: at for at, constraint in enumerate(self.constraints)}
        prefixes: dict[int, Subquery] = {}
        with contextlib.suppress(GaveUp):
            for tree_class in self.doubtful:
                # Bisection, starting from the usual answer: the first constraint that fails alone.
                most = guess = position[next(iter(tree_class.unmet), self.constraints[-1])]
                while tree_class.depth < most:
                    if guess not in prefixes:
                        prefixes[guess] = self.subquery(self.constraints[:guess])
                    if prefixes[guess].met_by(tree_class):
                        tree_class.depth = guess
                    else:
                        most = guess - 1
                    guess = (tree_class.depth + most + 1) // 2
        counts = [0] * (len(self.constraints) + 1)
        for tree_class in self.tree_classes:
            counts[-1 if tree_class.viable else tree_class.depth] += tree_class.size
        for depth in reversed(range(len(self.constraints))):
            counts[depth] += counts[depth + 1]
        return counts[1:]

    def minimal(
        self, conflict: Sequence[Constraint], tree_classes: Sequence[TreeClass], literal: bool
    ) -> list[Constraint]:
        """Shrinks what none of `tree_classes` meets, until one of them meets it with any one constraint dropped."""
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
                    if rest and self._refuted(rest, tree_classes, literal):
                        kept = rest
                    elif half:
                        pieces += piece[half:], piece[:half]
                # In the literal meaning, one drop can allow another that was refused before.
                if not literal or len(kept) == before:
                    break
        return kept

    def _refuted(self, kept: Sequence[Constraint], tree_classes: Sequence[TreeClass], literal: bool) -> bool:
        subquery, asked = self.subquery(kept, literal), set(kept)
        self._budget.work(len(tree_classes) // OVERHEAD)
        return all(
            not tree_class.unmet.keys().isdisjoint(asked) or subquery.met_by(tree_class) is False
            for tree_class in tree_classes
        )


def _tree_classes(search: Search, trees: Iterable[Tree]) -> list[TreeClass]:
    """Groups the trees that answer every part of the query alike.

    The groups are finer than the search's own levels, which skip the providers that some constraint rules out.
    """
    steps, classes = search.compiled.steps, search.compiled.query.class_names
    asked = {}
    found: dict[Hashable, TreeClass] = {}
    for tree in trees:
        host_class, shape = search.host_class(tree), tree.layout.shape
        if shape not in asked:
            narrowed, indexes = shape.with_only(classes)
            asked[shape] = [steps[unit[1]] for unit in narrowed.units], picker(indexes)
        ladders, pick = asked[shape]
        key = host_class, *map(bisect_right, ladders, pick(tree.rooms))
        if key not in found:
            found[key] = TreeClass(host_class, [], _outcome(search.solve(tree)[1]))
        found[key].trees.append(tree)
    return list(found.values())


def _outcome(solutions: Solutions) -> bool | None:
    return True if solutions.first else None if solutions.distinct.gave_up else False
