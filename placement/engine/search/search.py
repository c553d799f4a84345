"""Runs one query over many anchors, solving each distinct problem once."""

from collections.abc import Hashable, Iterable, Iterator, Sequence

from placement.engine.budget import OVERHEAD, Budget, GaveUp
from placement.engine.search.compiled import CompiledQuery
from placement.engine.search.host_class import HostClass, Levels
from placement.engine.search.problem import Problem
from placement.engine.search.solutions import Solutions
from placement.engine.search.solver import Solver
from placement.model.query import Query
from placement.model.tree import Layout, Pools, Tree

Viable = tuple[Tree, HostClass, Solutions]


class Search:
    """One query against one snapshot. `pools` must be all the sharing providers that could serve it."""

    def __init__(self, query: Query, pools: Pools, budget: Budget) -> None:
        self.compiled = CompiledQuery(query)
        self.pools, self.budget = pools, budget
        self._traits = query.trait_names
        self._aggregates = query.aggregate_uuids
        self._named_providers = frozenset(group.in_tree for group in query.groups if group.in_tree)
        self._by_anchor: dict[Tree, HostClass] = {}
        self._by_layout: dict[Layout, HostClass] = {}
        self._by_likeness: dict[Hashable, HostClass] = {}
        self._paid: set[HostClass] = set()
        self._by_levels: dict[tuple[HostClass, Levels], Solutions] = {}
        self._by_problem: dict[Problem, Solutions] = {}
        self._dead: set[Hashable] = set()

    def viable(self, anchors: Iterable[Tree]) -> Iterator[Viable]:
        """The anchors that have a solution."""
        for anchor in anchors:
            host_class, solutions = self.solve(anchor)
            if solutions.first is not None:
                yield anchor, host_class, solutions

    def solve(self, anchor: Tree) -> tuple[HostClass, Solutions]:
        host_class = self.host_class(anchor)
        if host_class not in self._paid:
            if not self._pays(2 * len(self.compiled.kinds) * host_class.size):
                return host_class, Solutions.abandoned(self.compiled)
            self._paid.add(host_class)
        return host_class, self.solutions(host_class, host_class.own_rooms(anchor.rooms))

    def host_class(self, anchor: Tree) -> HostClass:
        if self.is_special(anchor):
            if anchor not in self._by_anchor:
                others = [pool for pool in self.pools.reached_from(anchor) if pool.tree.root_id != anchor.root_id]
                self._by_anchor[anchor] = HostClass(self.compiled, anchor, others)
            return self._by_anchor[anchor]
        return self._by_layout.get(anchor.layout) or self._class_of_new_layout(anchor)

    def is_special(self, anchor: Tree) -> bool:
        """Whether what the query or the pools say of this very tree would not hold for others with its layout."""
        if anchor.root_id in self.pools.root_ids and (len(anchor.providers) > 1 or not anchor.root.aggregates):
            return True
        return not self._named_providers.isdisjoint(anchor.uuids)

    def solutions(self, host_class: HostClass, rooms: Sequence[int]) -> Solutions:
        """`rooms` follows `host_class.stocks`, and may leave out the pools'."""
        key = host_class, host_class.levels(rooms)
        if (solutions := self._by_levels.get(key)) is None:
            if not self._pays(len(host_class.stocks) + len(self.compiled.kinds) * host_class.size // 4):
                return Solutions.abandoned(self.compiled)
            problem = host_class.problem(key[1])
            if problem not in self._by_problem:
                self._by_problem[problem] = Solutions(self.compiled, problem, self.solver(problem))
            solutions = self._by_levels[key] = self._by_problem[problem]
        return solutions

    def solver(self, problem: Problem, preference: Sequence[int] = ()) -> Solver:
        return Solver(self.compiled, problem, self.budget, self._dead, preference)

    def _pays(self, units: int) -> bool:
        try:
            self.budget.work(OVERHEAD + units)
        except GaveUp:
            return False
        return True

    def _class_of_new_layout(self, anchor: Tree) -> HostClass:
        layout, reached = anchor.layout, self.pools.reached_from(anchor)
        likeness = (
            layout.shape,
            tuple(map(self._traits.intersection, layout.traits)),
            tuple(map(self._aggregates.intersection, layout.aggregates)),
            anchor.root.is_pool,
            id(reached),
        )
        if likeness not in self._by_likeness:
            self._by_likeness[likeness] = HostClass(self.compiled, anchor, reached)
        return self._by_layout.setdefault(layout, self._by_likeness[likeness])
