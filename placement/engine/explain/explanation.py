"""Explains why a query has the candidates that it has, or none."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import Literal, NamedTuple

from placement.engine.budget import PER_PROVIDER, Budget
from placement.engine.explain.constraints import Constraint
from placement.engine.explain.nearest import Near, nearest
from placement.engine.explain.reasons import Stated
from placement.engine.explain.suggesting.rewrites import FleetFacts
from placement.engine.explain.suggesting.suggestions import Suggestion, suggest
from placement.engine.explain.survey import LeftOut, Survey
from placement.engine.state.overlay import Overlay
from placement.model.inventory import Stock
from placement.model.query import Query
from placement.model.reservations import Reservation
from placement.model.tree import Provider, Tree

Verdict = Literal["fits", "full", "impossible", "unknown"]


class Step(NamedTuple):
    """A constraint, with how many trees meet it alone, and how many meet it and all before it."""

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
    reservations: Sequence[Reservation] = ()
    """Some of those that hold room where the query would fit."""

    def in_words(self) -> str:
        """Returns a clause that says why nothing fits."""
        if not self.trees:
            return "it has no hosts"
        if not self.conflict:
            return "no host has room"
        unmet = " with ".join(map(str, self.conflict))
        reason = f"no host can meet {unmet}" if self.verdict == "impossible" else f"no room is left for {unmet}"
        reason += ", since reserved room counts as used" if self.reservations else ""
        return reason + "".join(f" (nearest is {tree.root.name}: {'; '.join(why)})" for tree, why in self.nearest[:1])


def explain(
    query: Query,
    trees: Iterable[Tree],
    overlay: Overlay,
    budget: Budget,
    stated: Stated = lambda _: {},
    max_groups: int | None = None,
    left_out: LeftOut | None = None,
) -> Explanation:
    """Explains a query on these trees, which may be any few of the overlay's snapshot.

    With `stated` it says what is reserved, and with `max_groups` it suggests queries of up to so many groups. The
    trees that are `left_out` count too, and none of them may be among the nearest.
    """
    trees, emptied = list(map(overlay.tree, trees)), Overlay(overlay.snapshot, emptied=True)
    budget.earn_for(trees)
    left_out = left_out or {}
    budget.earn(PER_PROVIDER * sum([len(tree.providers) * len(others) for tree, others in left_out.items()]))
    now = Survey(query, trees, overlay.pools, budget, left_out)
    verdict: Verdict = "fits"
    suspects: Sequence[Constraint] = now.constraints
    roomy: set[Tree] = set()
    stand_ins = {} if now.fits else _emptied_stand_ins(now, query.class_names)
    if not now.fits:
        empty = Survey(query, stand_ins, emptied.pools, budget)
        roomy = {
            tree
            for tree_class in empty.tree_classes
            if tree_class.viable
            for stand_in in tree_class.trees
            for tree in stand_ins[stand_in]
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
    count = sum([tree_class.size for tree_class in now.tree_classes])
    found = Explanation(verdict, count, remaining[-1], steps, conflict, near, budget.exhausted)
    if max_groups is None or verdict not in ("full", "impossible"):
        return found
    fleet = FleetFacts(stand_ins, conflict, max_groups)
    every_tree = {
        one: [some, *(left_out[tree] for tree in some if tree in left_out)] for one, some in stand_ins.items()
    }
    pools = overlay.pools, emptied.pools
    return found._replace(suggestions=suggest(query, fleet, every_tree, pools, budget, must_fit=verdict == "full"))


def _conflict(survey: Survey, suspects: Sequence[Constraint], alone: Sequence[int]) -> list[Constraint]:
    """Returns a minimal part of `suspects` that no tree meets. That is a single constraint if one is enough."""
    hopeless = {one for one, count in zip(survey.constraints, alone, strict=True) if not count}
    for one in filter(hopeless.__contains__, suspects):
        if all(one in tree_class.unmet for tree_class in survey.tree_classes):
            return [one]
    return survey.minimal(suspects, survey.tree_classes, literal=False)


def _emptied_stand_ins(survey: Survey, classes: frozenset[str]) -> dict[Tree, list[Tree]]:
    """Groups the trees that differ only in their usage and in other classes than these.

    Each group is under one emptied copy, which has no other classes.
    """

    def emptied(provider: Provider) -> dict[str, Stock]:
        return {name: Stock(one.capacity, 0, *one[2:]) for name, one in provider.stocks.items() if name in classes}

    alike: defaultdict[Hashable, list[Tree]] = defaultdict(list)
    for tree_class in survey.tree_classes:
        for tree in tree_class.trees:
            shape, _ = tree.layout.shape.with_only(classes)
            stocks = [tree.providers[at].stocks[name] for at, name, _, _ in shape.units]
            alike[tree_class.host_class, shape, *[(one.capacity, one.max_unit) for one in stocks]].append(tree)
    return {trees[0].with_stocks(emptied): trees for trees in alike.values()}
