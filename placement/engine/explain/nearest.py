"""The trees that come closest to a query which none of them meets."""

import contextlib
import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from typing import NamedTuple

from placement.engine.budget import GaveUp
from placement.engine.explain import reasons
from placement.engine.explain.constraints import Constraint
from placement.engine.explain.survey import Cohort, Survey
from placement.model.tree import Provider, Tree

SHOWN = 5
_MAX_REASONS = 8


class Near(NamedTuple):
    tree: Tree
    reasons: Sequence[str]


def nearest(survey: Survey, roomy: Set[Tree], conflict: Sequence[Constraint], stated: reasons.Stated) -> list[Near]:
    """`roomy` are the trees that would fit if they were empty. `conflict` holds for all trees, if one is known."""
    classes = {one.names[0] for one in survey.constraints if one.key == "resources"}
    tiers: defaultdict[tuple[bool, int, bool, int], list[tuple[Cohort, Tree]]] = defaultdict(list)
    for cohort in survey.cohorts:
        if cohort.viable is False:
            elsewhere = any(one.key == "in_tree" for one in cohort.unmet)
            lacking = len(classes.difference(*(one.stocks for one in _reach(cohort, cohort.trees[0]))))
            for tree in cohort.trees:
                tiers[elsewhere, lacking, tree not in roomy, len(cohort.unmet)].append((cohort, tree))
    found: list[tuple[Cohort, Tree]] = []
    for tier in sorted(tiers):
        # Beside a tree that `in_tree` names, or that has more of the classes, the others are of no interest.
        if len(found) == SHOWN or tier[:2] > min(tiers)[:2]:
            break
        found += _closest(survey, tiers[tier], SHOWN - len(found))
    return [Near(tree, _reasons(survey, cohort, tree, conflict, stated)) for cohort, tree in found]


def _closest(survey: Survey, entries: Sequence[tuple[Cohort, Tree]], count: int) -> list[tuple[Cohort, Tree]]:
    amounts: defaultdict[str, list[int]] = defaultdict(list)
    for one in survey.constraints:
        if one.key == "resources":
            amounts[one.names[0]].append(one.amount)
    asked = [(name, max(some), sum(some)) for name, some in amounts.items()]
    in_pools = {
        family: _rooms([pool.provider for pool in family.pools], amounts)
        for family in {cohort.family for cohort, _ in entries}
    }

    def distance(entry: tuple[Cohort, Tree]) -> tuple[float, int, int]:
        """The shares of the classes that are missing, in the largest piece or in all."""
        cohort, tree = entry
        own, shared = _rooms(tree.providers, amounts), in_pools[cohort.family]
        missing = 0.0
        for name, largest, total in asked:
            rooms = own[name] + shared[name]
            missing += 1 - min(max(rooms) / largest, sum(rooms) / total, 1)
        return missing, -cohort.depth, tree.root_id

    return heapq.nsmallest(count, entries, key=distance)


def _rooms(providers: Sequence[Provider], names: Iterable[str]) -> Mapping[str, list[int]]:
    return {name: [one.stocks[name].room for one in providers if name in one.stocks] or [0] for name in names}


def _reasons(
    survey: Survey, cohort: Cohort, tree: Tree, conflict: Sequence[Constraint], stated: reasons.Stated
) -> list[str]:
    found: dict[str, None] = {}
    with contextlib.suppress(GaveUp):
        for reason in _every_reason(survey, cohort, tree, conflict, stated):
            found[reason] = None
            if len(found) == _MAX_REASONS:
                break
    return list(found) or ["the work budget ran out before its reason was found"]


def _every_reason(
    survey: Survey, cohort: Cohort, tree: Tree, conflict: Sequence[Constraint], stated: reasons.Stated
) -> Iterator[str]:
    reach = _reach(cohort, tree)
    short = reasons.short_in_all(survey.constraints, reach)
    yield from short.values()
    for constraint in cohort.unmet:
        yield from (reasons.unit_rules if constraint in short else reasons.alone)(constraint, reach)
    told = {*short, *cohort.unmet}
    yield from reasons.reserved([one for one in survey.constraints if one in told], reach, stated)
    if not conflict or not told.isdisjoint(conflict):
        # Is there more to it than what has been told?
        conflict = [one for one in survey.constraints if one not in told]
        if not conflict or (told and survey.part(conflict).met_by(cohort) is not False):
            return
    conflict = survey.minimal(conflict, [cohort], literal=False)
    yield from reasons.together(survey, conflict, tree, reach)
    yield from reasons.reserved(conflict, reach, stated)


def _reach(cohort: Cohort, tree: Tree) -> list[Provider]:
    return [*tree.providers, *(pool.provider for pool in cohort.family.pools)]
