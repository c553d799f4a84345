"""Why a query has the candidates that it has, or none."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import Literal, NamedTuple

from placement.engine.budget import Budget
from placement.engine.explain.constraints import Constraint
from placement.engine.explain.nearest import Near, nearest
from placement.engine.explain.reasons import Stated
from placement.engine.explain.suggesting.fleet_facts import FleetFacts
from placement.engine.explain.suggesting.suggestions import Suggestion, suggest
from placement.engine.explain.survey import Survey
from placement.engine.state.overlay import Overlay
from placement.model.query import Query
from placement.model.tree import Tree

Verdict = Literal["fits", "full", "impossible", "unknown"]


class Step(NamedTuple):
    constraint: Constraint
    alone: int
    remaining: int


class Explanation(NamedTuple):
    verdict: Verdict
    trees: int
    viable_trees: int
    steps: Sequence[Step]
    conflict: Sequence[Constraint]
    nearest: Sequence[Near]
    truncated: bool
    notes: Sequence[str] = ()
    suggestions: Sequence[Suggestion] = ()

    def in_words(self) -> str:
        """Why nothing fits, as a clause."""
        if not self.trees:
            return "it has no hosts"
        if not self.conflict:
            return "no host has room"
        unmet = " with ".join(map(str, self.conflict))
        reason = f"no host can meet {unmet}" if self.verdict == "impossible" else f"no room is left for {unmet}"
        return reason + "".join(f" (nearest is {tree.root.name}: {'; '.join(why)})" for tree, why in self.nearest[:1])


def explain(
    query: Query,
    trees: Iterable[Tree],
    overlay: Overlay,
    budget: Budget,
    stated: Stated = lambda _: {},
    max_groups: int | None = None,
) -> Explanation:
    """Over these anchors, which may be any few of the overlay's snapshot.

    With `stated` it says what is reserved, and with `max_groups` it suggests queries of up to so many groups.
    """
    trees, emptied = list(map(overlay.tree, trees)), Overlay(overlay.snapshot, emptied=True)
    budget.earn_for(trees)
    now = Survey(query, trees, overlay.pools, budget)
    verdict: Verdict = "fits"
    suspects: Sequence[Constraint] = now.constraints
    roomy: set[Tree] = set()
    twins = {} if now.fits else _emptied_twins(now, emptied)
    if not now.fits:
        empty = Survey(query, twins, emptied.pools, budget)
        roomy = {
            tree
            for tree_class in empty.tree_classes
            if tree_class.viable
            for twin in tree_class.trees
            for tree in twins[twin]
        }
        verdict = "impossible" if empty.fits is False else "full" if empty.fits and now.fits is False else "unknown"
        if verdict == "impossible":
            # What no release would cure says more than what happens to be full as well.
            suspects = _conflict(empty, suspects, empty.count_alone())

    alone = now.count_alone()
    refuted = trees and (verdict == "impossible" or now.fits is False)
    suspects = _conflict(now, suspects, alone) if refuted else ()
    conflict = now.subqueries.with_splits(now.minimal(suspects, now.tree_classes, literal=True))
    remaining = now.count_remaining()
    near = () if now.fits else nearest(now, roomy, suspects, stated)
    steps = list(map(Step, now.constraints, map(max, alone, remaining), remaining))
    found = Explanation(verdict, len(trees), remaining[-1], steps, conflict, near, budget.exhausted)
    if max_groups is None or verdict not in ("full", "impossible"):
        return found
    fleet = FleetFacts(twins, conflict, max_groups)
    return found._replace(
        suggestions=suggest(query, fleet, twins, (overlay.pools, emptied.pools), budget, must_fit=verdict == "full")
    )


def _conflict(survey: Survey, suspects: Sequence[Constraint], alone: Sequence[int]) -> list[Constraint]:
    """A minimal part of `suspects` that no tree meets, and a single constraint if there is such a one."""
    hopeless = {one for one, count in zip(survey.constraints, alone, strict=True) if not count}
    for one in filter(hopeless.__contains__, suspects):
        if all(one in tree_class.unmet for tree_class in survey.tree_classes):
            return [one]
    return survey.minimal(suspects, survey.tree_classes, literal=False)


def _emptied_twins(survey: Survey, emptied: Overlay) -> dict[Tree, list[Tree]]:
    """One emptied tree for all those that differ from it only in their usage."""
    alike: defaultdict[Hashable, list[Tree]] = defaultdict(list)
    for tree_class in survey.tree_classes:
        for tree in tree_class.trees:
            sizes = [(stock.capacity, stock.max_unit) for one in tree.providers for stock in one.stocks.values()]
            alike[tree_class.host_class, *sizes].append(tree)
    return {emptied.tree(trees[0]): trees for trees in alike.values()}
