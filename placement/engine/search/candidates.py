"""Lists a search's solutions as candidates: each once, in the order that makes a `limit` fair."""

import functools
import itertools
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence

from placement.engine.search.compiled import unordered
from placement.engine.search.host_class import HostClass
from placement.engine.search.problem import Assignment
from placement.engine.search.search import Search, Viable
from placement.engine.search.solutions import Solutions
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
        self._first_of: dict[HostClass, Tree] = {}
        self._of_pools_alone: set[tuple[object, ...]] = set()

    def depth_first(self, anchors: Iterable[Tree]) -> Iterator[Candidate]:
        earn = self._search.budget.earn
        for anchor, host_class, solutions in filter(None, map(self._turn_of, self._search.viable(anchors))):
            everything = itertools.chain(
                self._unseen(anchor, host_class, solutions.distinct),
                self._unseen(anchor, host_class, solutions.permuted if self._permutes else (), True),
            )
            for assignment in self._begun.setdefault(anchor, everything):
                earn(_PER_CANDIDATE)
                yield anchor, host_class, assignment

    def breadth_first(self, anchors: Iterable[Tree]) -> Iterator[Candidate]:
        viable: list[Viable] = []
        for entry in self._search.viable(anchors):
            anchor, host_class, solutions = entry
            if (first := solutions.first) and solutions.in_first & host_class.unshared:
                viable.append(entry)
                yield anchor, host_class, first
            elif turn := self._turn_of(entry):
                viable.append(turn)
                yield from self._first_from_pools(*turn)
        yield from self._in_turns(
            self._after_first(*entry) for entry in _having(viable, lambda solutions: solutions.distinct.get(1))
        )
        permutable = dict.fromkeys(
            _having(viable, lambda solutions: solutions.permuted.get(0)) if self._permutes else ()
        )
        yield from self._in_turns(
            (anchor, host_class, self._unseen(anchor, host_class, solutions.permuted, True))
            for anchor, host_class, solutions in permutable
        )

    def _after_first(self, anchor: Tree, host_class: HostClass, solutions: Solutions) -> _Waiting:
        rest = self._begun.get(anchor) or self._unseen(anchor, host_class, solutions.distinct.starting_at(1))
        return anchor, host_class, rest

    def _turn_of(self, entry: Viable) -> Viable | None:
        """Returns who takes this anchor's turn, if anyone does.

        Anchors of a class that give nothing themselves all lead to the same candidates, so the first stands for all.

        It takes one turn, or if they are pools one for each.
        """
        anchor, host_class, solutions = entry
        if solutions.providers & host_class.own:
            return entry
        first = self._first_of.setdefault(host_class, anchor)
        return (first, host_class, solutions) if first is anchor or anchor.root.is_pool else None

    def _first_from_pools(self, anchor: Tree, host_class: HostClass, solutions: Solutions) -> Iterator[Candidate]:
        """Yields the first candidate of an anchor whose first solution is made of pools alone, if it has one."""
        if solutions.first:
            unseen = self._begun.setdefault(anchor, self._unseen(anchor, host_class, solutions.distinct))
            if first := next(unseen, None):
                self._search.budget.earn(_PER_CANDIDATE)
                yield anchor, host_class, first

    def _unseen(
        self, anchor: Tree, host_class: HostClass, assignments: Iterable[Assignment], permuted: bool = False
    ) -> Iterator[Assignment]:
        """Drops what another anchor has given, and leaves a permutation of that for later.

        Only a candidate made of pools alone can be reached twice.
        """
        if not host_class.sharing:
            return iter(assignments)
        return filter(functools.partial(self._is_unseen, anchor, host_class, permuted), assignments)

    def _is_unseen(self, anchor: Tree, host_class: HostClass, permuted: bool, assignment: Assignment) -> bool:
        if host_class.sharing.issuperset(assignment):
            compiled = self._search.compiled
            identity = compiled.choice(assignment, lambda at: host_class.provider(anchor, at).id)
            in_any_order = unordered(identity, compiled.interchangeable)
            if identity in self._of_pools_alone or (not permuted and in_any_order in self._of_pools_alone):
                return False
            self._of_pools_alone |= {identity, in_any_order}
        return True

    def _in_turns(self, waiting: Iterable[_Waiting]) -> Iterator[Candidate]:
        earn = self._search.budget.earn
        while waiting:
            again: list[_Waiting] = []
            for entry in waiting:
                anchor, host_class, assignments = entry
                if (assignment := next(assignments, None)) is not None:
                    again.append(entry)
                    earn(_PER_CANDIDATE)
                    yield anchor, host_class, assignment
            waiting = again


def _having(viable: Sequence[Viable], wanted: Callable[[Solutions], Assignment | None]) -> Iterator[Viable]:
    """Yields the anchors whose solutions have what is wanted. Anchors share their solutions, so few are asked."""
    return itertools.compress(viable, map(functools.cache(wanted), map(operator.itemgetter(2), viable)))
