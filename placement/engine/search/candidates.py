"""Lists a search's solutions as candidates: each once, in the order that makes a `limit` fair."""

import itertools
from collections.abc import Iterable, Iterator

from placement.engine.search.compiled import unordered
from placement.engine.search.host_class import HostClass
from placement.engine.search.problem import Assignment
from placement.engine.search.search import Search, Viable
from placement.model.tree import Tree

Candidate = tuple[Tree, HostClass, Assignment]
"""An anchor, and for each slot a position in its reach: the anchor's providers, then the host class's pools."""
_Waiting = tuple[Tree, HostClass, Iterator[Assignment]]

EARNING = 40
_PER_CANDIDATE = 25
"""The units that the budget earns for a provider and for a candidate, so that a long, easy answer is not cut short."""


def candidates(search: Search, anchors: Iterable[Tree], depth_first: bool = False) -> Iterator[Candidate]:
    """Yields the candidates.

    Anchors take turns, and permutations come last. It reads no more anchors than the candidates taken need.
    """
    listing = _Listing(search)
    return listing.depth_first(anchors) if depth_first else listing.breadth_first(anchors)


class _Listing:
    def __init__(self, search: Search) -> None:
        self._search = search
        self._permutes = not search.compiled.query.distinct
        self._begun: dict[Tree, Iterator[Assignment]] = {}
        self._of_pools_alone: set[tuple[object, ...]] = set()

    def depth_first(self, anchors: Iterable[Tree]) -> Iterator[Candidate]:
        for anchor, host_class, solutions in self._viable(anchors):
            everything = itertools.chain(
                self._unseen(anchor, host_class, solutions.distinct),
                self._unseen(anchor, host_class, solutions.permuted if self._permutes else (), True),
            )
            for assignment in self._begun.setdefault(anchor, everything):
                yield anchor, host_class, assignment

    def breadth_first(self, anchors: Iterable[Tree]) -> Iterator[Candidate]:
        begun, viable = self._begun, []
        for entry in self._viable(anchors):
            viable.append(entry)
            anchor, host_class, solutions = entry
            first = solutions.first
            if first and host_class.sharing.issuperset(first):
                first = next(begun.setdefault(anchor, self._unseen(anchor, host_class, solutions.distinct)), None)
            if first:
                yield anchor, host_class, first
        yield from _in_turns(
            (anchor, host_class, begun.get(anchor) or self._unseen(anchor, host_class, found.distinct.after_first()))
            for anchor, host_class, found in viable
            if found.distinct.get(1)
        )
        permutable = dict.fromkeys(entry for entry in viable if self._permutes and entry[2].permuted.get(0))
        yield from _in_turns((*entry[:2], self._unseen(*entry[:2], entry[2].permuted, True)) for entry in permutable)

    def _viable(self, anchors: Iterable[Tree]) -> Iterator[Viable]:
        """Yields the anchors that have a solution.

        Anchors of a class that give nothing themselves all lead to the same candidates, so the first stands for all.

        It takes one turn, or if they are pools one for each.
        """
        solve = self._search.solve
        first_of: dict[HostClass, Tree] = {}
        for anchor in anchors:
            host_class, solutions = solve(anchor)
            if solutions.first is None:
                continue
            if solutions.providers & host_class.own:
                yield anchor, host_class, solutions
            elif first_of.setdefault(host_class, anchor) is anchor or anchor.root.is_pool:
                yield first_of[host_class], host_class, solutions

    def _unseen(
        self, anchor: Tree, host_class: HostClass, assignments: Iterable[Assignment], permuted: bool = False
    ) -> Iterator[Assignment]:
        """Drops what another anchor has given, and leaves a permutation of that for later.

        Only a candidate made of pools alone can be reached twice.
        """
        earn, compiled = self._search.budget.earn, self._search.compiled
        for assignment in assignments:
            if host_class.sharing.issuperset(assignment):
                identity = compiled.choice(assignment, lambda at: host_class.provider(anchor, at).id)
                in_any_order = unordered(identity, compiled.interchangeable)
                if identity in self._of_pools_alone or (not permuted and in_any_order in self._of_pools_alone):
                    continue
                self._of_pools_alone |= {identity, in_any_order}
            earn(_PER_CANDIDATE)
            yield assignment


def _in_turns(waiting: Iterable[_Waiting]) -> Iterator[Candidate]:
    while waiting:
        again: list[_Waiting] = []
        for entry in waiting:
            anchor, host_class, assignments = entry
            if (assignment := next(assignments, None)) is not None:
                again.append(entry)
                yield anchor, host_class, assignment
        waiting = again
