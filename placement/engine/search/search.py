"""Runs one query over many anchors, solving each distinct problem once."""

import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence

from placement.engine.budget import Budget
from placement.engine.search.compiled import CompiledQuery
from placement.engine.search.host_class import HostClass, Levels
from placement.engine.search.problem import Assignment, Problem
from placement.engine.search.solutions import Solutions
from placement.engine.search.solver import Solver
from placement.model.query import Query
from placement.model.tree import Layout, Pool, Tree

Candidate = tuple[Tree, HostClass, Assignment]
"""An anchor, and for each slot a position in its reach: the anchor's providers, then the host class's pools."""
_Viable = tuple[Tree, HostClass, Solutions]
_Turns = list[tuple[Tree, HostClass, Iterator[Assignment]]]


class Search:
    """One query against one snapshot. `pools` must be all the sharing providers that could serve it."""

    def __init__(self, query: Query, pools: Sequence[Pool], budget: Budget) -> None:
        self.compiled = CompiledQuery(query)
        self.budget = budget
        self._traits = query.trait_names
        self._aggregates = query.aggregate_uuids
        self._named_providers = frozenset(group.in_tree for group in query.groups if group.in_tree)
        self._pools = pools
        self._pool_roots = {pool.tree.root_id for pool in pools}
        self._pools_by_aggregate: defaultdict[str, list[int]] = defaultdict(list)
        for index, pool in enumerate(pools):
            for aggregate in pool.provider.aggregates:
                self._pools_by_aggregate[aggregate].append(index)
        self._stand_ins: dict[Hashable, Tree] = {}
        self._by_anchor: dict[Tree, HostClass] = {}
        self._by_layout: dict[Layout, HostClass] = {}
        self._by_likeness: dict[Hashable, HostClass] = {}
        self._by_levels: dict[tuple[HostClass, Levels], Solutions] = {}
        self._by_problem: dict[Problem, Solutions] = {}
        self._dead: set[Hashable] = set()
        self._shared_candidates: set[tuple[str, ...]] = set()

    def candidates(self, anchors: Iterable[Tree], depth_first: bool = False) -> Iterator[Candidate]:
        """Anchors take turns, and permutations come last. Reads no more anchors than the candidates taken need."""
        if len(self._pool_roots) > 1:
            anchors = (self._stand_in(one) if one.root_id in self._pool_roots else one for one in anchors)
        begun: dict[Tree, Iterator[Assignment]] = {}
        if depth_first:
            for anchor, host_class, solutions in _without_repeats(self.viable(anchors)):
                everything = self._unseen(anchor, host_class, itertools.chain(solutions.distinct, solutions.permuted))
                for assignment in begun.setdefault(anchor, everything):
                    yield anchor, host_class, assignment
            return
        viable = []
        for entry in _without_repeats(self.viable(anchors)):
            viable.append(entry)
            anchor, host_class, solutions = entry
            first = solutions.first
            if first and host_class.sharing.issuperset(first):
                first = next(begun.setdefault(anchor, self._unseen(anchor, host_class, solutions.distinct)), None)
            if first:
                yield anchor, host_class, first
        yield from _in_turns(
            [
                (
                    anchor,
                    host_class,
                    begun.get(anchor) or self._unseen(anchor, host_class, solutions.distinct.after_first()),
                )
                for anchor, host_class, solutions in viable
                if solutions.distinct.get(1)
            ]
        )
        permutable = dict.fromkeys(entry for entry in viable if entry[2].permuted.get(0))
        yield from _in_turns(
            [
                (anchor, host_class, self._unseen(anchor, host_class, solutions.permuted))
                for anchor, host_class, solutions in permutable
            ]
        )

    def viable(self, anchors: Iterable[Tree]) -> Iterator[_Viable]:
        """The anchors that have a solution."""
        for anchor in anchors:
            host_class = self.host_class(anchor)
            solutions = self.solutions(host_class, host_class.own_rooms(anchor.rooms))
            if solutions.first is not None:
                yield anchor, host_class, solutions

    def host_class(self, anchor: Tree) -> HostClass:
        if anchor.root_id in self._pool_roots or not self._named_providers.isdisjoint(anchor.uuids):
            # What the query says of this very tree does not hold for others with its layout.
            if anchor not in self._by_anchor:
                reached = (self._pools[index] for index in self._reached(anchor.layout))
                others = [pool for pool in reached if pool.tree.root_id != anchor.root_id]
                self._by_anchor[anchor] = HostClass(self.compiled, anchor, others)
            return self._by_anchor[anchor]
        return self._by_layout.get(anchor.layout) or self._host_class_of_new_layout(anchor)

    def solutions(self, host_class: HostClass, rooms: Sequence[int]) -> Solutions:
        """`rooms` follows `host_class.stocks`, and may leave out the pools'."""
        key = host_class, host_class.levels(rooms)
        if (solutions := self._by_levels.get(key)) is None:
            problem = host_class.problem(key[1])
            if problem not in self._by_problem:
                self._by_problem[problem] = Solutions(self.compiled, problem, self.solver(problem))
            solutions = self._by_levels[key] = self._by_problem[problem]
        return solutions

    def solver(self, problem: Problem, preference: Sequence[int] = ()) -> Solver:
        return Solver(self.compiled, problem, self.budget, self._dead, preference)

    def _stand_in(self, anchor: Tree) -> Tree:
        """Lone pools with the same reach lead to the same candidates, so the first of them takes all their turns."""
        root = anchor.root
        if len(anchor.providers) > 1 or not root.aggregates or root.uuid in self._named_providers:
            return anchor
        likeness = self.compiled.query.root_traits.met_by(root.traits), self._aggregates & root.aggregates
        return self._stand_ins.setdefault((likeness, self._reached(anchor.layout)), anchor)

    def _host_class_of_new_layout(self, anchor: Tree) -> HostClass:
        layout = anchor.layout
        reached = self._reached(layout)
        likeness = (
            layout.shape,
            tuple(map(self._traits.intersection, layout.traits)),
            tuple(map(self._aggregates.intersection, layout.aggregates)),
            reached,
        )
        if likeness not in self._by_likeness:
            self._by_likeness[likeness] = HostClass(self.compiled, anchor, [self._pools[index] for index in reached])
        return self._by_layout.setdefault(layout, self._by_likeness[likeness])

    def _reached(self, layout: Layout) -> tuple[int, ...]:
        known = self._pools_by_aggregate
        return tuple(sorted({index for held in layout.aggregates for uuid in held for index in known.get(uuid, ())}))

    def _unseen(self, anchor: Tree, host_class: HostClass, assignments: Iterable[Assignment]) -> Iterator[Assignment]:
        """Drops what another anchor has given. Only a candidate made of pools alone can be reached twice."""
        uuids = anchor.uuids + host_class.pool_uuids
        for assignment in assignments:
            if host_class.sharing.issuperset(assignment):
                identity = tuple([uuids[position] for position in assignment])
                if identity in self._shared_candidates:
                    continue
                self._shared_candidates.add(identity)
            yield assignment


def _without_repeats(viable: Iterable[_Viable]) -> Iterator[_Viable]:
    """Anchors of a host class that can give nothing themselves all lead to the same candidates."""
    spent: set[HostClass] = set()
    for entry in viable:
        if (host_class := entry[1]).own & entry[2].providers:
            yield entry
        elif host_class not in spent:
            spent.add(host_class)
            yield entry


def _in_turns(waiting: _Turns) -> Iterator[Candidate]:
    while waiting:
        again: _Turns = []
        for entry in waiting:
            anchor, host_class, assignments = entry
            if (assignment := next(assignments, None)) is not None:
                again.append(entry)
                yield anchor, host_class, assignment
        waiting = again
