"""Finds the trees that come closest to a query which none of them meets."""

import contextlib
import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from typing import NamedTuple

from placement.engine.budget import GaveUp
from placement.engine.explain import reasons
from placement.engine.explain.constraints import NOT_CORDONED, Constraint, amounts_by_class
from placement.engine.explain.survey import Survey, TreeClass
from placement.engine.search.problem import members
from placement.model.tree import Provider, Tree

SHOWN = 5
_MAX_REASONS = 8


class Near(NamedTuple):
    tree: Tree
    reasons: Sequence[str]


class Asked(NamedTuple):
    """What a query asks of one class: the largest piece that one provider must give, and the total."""

    name: str
    largest: float
    total: int

    def missing(self, most: int, in_all: int) -> float:
        """Returns the share that is missing, in the largest piece or in all, given the largest room and all room."""
        return 1 - min(most / self.largest, in_all / self.total, 1)


def amounts_asked(constraints: Iterable[Constraint]) -> list[Asked]:
    return [
        Asked(name, max(one.amount / one.can_split for one in some), sum(one.amount for one in some))
        for name, some in amounts_by_class(constraints).items()
    ]


def nearest(survey: Survey, roomy: Set[Tree], conflict: Sequence[Constraint], stated: reasons.Stated) -> list[Near]:
    """Returns the closest trees, each with the reasons why it fails.

    `roomy` are the trees that would fit if they were empty. `conflict` holds for all trees, if one is known.
    """
    classes = set(amounts_by_class(survey.constraints))
    tiers: defaultdict[tuple[bool, int, bool, int], list[tuple[TreeClass, Tree]]] = defaultdict(list)
    for tree_class in survey.tree_classes:
        if tree_class.viable is False:
            elsewhere = any(one.key == "in_tree" for one in tree_class.unmet)
            lacking = len(classes.difference(*(one.stocks for one in _reach(tree_class, tree_class.trees[0]))))
            for tree in tree_class.trees:
                tiers[elsewhere, lacking, tree not in roomy, len(tree_class.unmet)].append((tree_class, tree))
    found: list[tuple[TreeClass, Tree]] = []
    for tier in sorted(tiers):
        # Beside a tree that `in_tree` names, or that has more of the classes, the others are of no interest.
        if len(found) == SHOWN or tier[:2] > min(tiers)[:2]:
            break
        found += _closest(survey, tiers[tier], SHOWN - len(found))
    return [Near(tree, _reasons(survey, tree_class, tree, conflict, stated)) for tree_class, tree in found]


def _closest(survey: Survey, entries: Sequence[tuple[TreeClass, Tree]], count: int) -> list[tuple[TreeClass, Tree]]:
    asked = amounts_asked(survey.constraints)
    amounts = [one.name for one in asked]
    in_pools = {
        host_class: _rooms([pool.provider for pool in host_class.pools], amounts)
        for host_class in {tree_class.host_class for tree_class, _ in entries}
    }

    def distance(entry: tuple[TreeClass, Tree]) -> tuple[float, int, int]:
        """Returns a sort key: first the shares of the classes that are missing."""
        tree_class, tree = entry
        own, shared = _rooms(tree.providers, amounts), in_pools[tree_class.host_class]
        missing = 0.0
        for one in asked:
            (own_most, own_sum), (shared_most, shared_sum) = own[one.name], shared[one.name]
            missing += one.missing(max(own_most, shared_most), own_sum + shared_sum)
        return missing, -tree_class.depth, tree.root_id

    return heapq.nsmallest(count, entries, key=distance)


def _rooms(providers: Sequence[Provider], names: Iterable[str]) -> Mapping[str, tuple[int, int]]:
    """Returns the largest room and the sum of all rooms, by resource class."""
    rooms = {name: [one.stocks[name].room for one in providers if name in one.stocks] for name in names}
    return {name: (max(some, default=0), sum(some)) for name, some in rooms.items()}


def _reasons(
    survey: Survey, tree_class: TreeClass, tree: Tree, conflict: Sequence[Constraint], stated: reasons.Stated
) -> list[str]:
    found: dict[str, None] = {}
    with contextlib.suppress(GaveUp):
        for reason in _every_reason(survey, tree_class, tree, conflict, stated):
            found[reason] = None
            if len(found) == _MAX_REASONS:
                break
    return list(found) or ["the search used up its budget before it found the reason for this tree"]


def _every_reason(
    survey: Survey, tree_class: TreeClass, tree: Tree, conflict: Sequence[Constraint], stated: reasons.Stated
) -> Iterator[str]:
    reach = _reach(tree_class, tree)
    short = reasons.short_in_all(survey.constraints, reach)
    yield from short.values()
    for constraint in tree_class.unmet:
        if constraint == NOT_CORDONED:
            yield f"it is cordoned: {tree.cordon}"
        else:
            yield from (reasons.unit_rules if constraint in short else reasons.alone)(constraint, reach)
    told = {*short, *tree_class.unmet}
    yield from reasons.reserved([one for one in survey.constraints if one in told], reach, stated)
    if not conflict or not told.isdisjoint(conflict):
        # Is there more to it than what has been told?
        conflict = [one for one in survey.constraints if one not in told]
        if not conflict or (told and survey.subquery(conflict).met_by(tree_class) is not False):
            return
    conflict = survey.minimal(conflict, [tree_class], literal=False)
    if NOT_CORDONED in conflict:
        yield from _cordoned_children(survey, tree_class, tree, conflict)
    yield from reasons.together(survey, conflict, tree)
    yield from reasons.reserved(conflict, reach, stated)


def _cordoned_children(
    survey: Survey, tree_class: TreeClass, tree: Tree, conflict: Sequence[Constraint]
) -> Iterator[str]:
    """Names the cordons over the providers that could serve the rest of the conflict."""
    _, problem, reach = survey.posed([one for one in conflict if one != NOT_CORDONED], tree)
    suitable = {reach[at].id for domain in problem.domains for at in members(domain)}
    for owner in dict.fromkeys([tree, *(pool.tree for pool in tree_class.host_class.pools)]):
        lineages = owner.layout.shape.lineages
        above = {
            up for at in owner.layout.cordoned_children if owner.providers[at].id in suitable for up in lineages[at]
        }
        for provider in (owner.providers[at] for at in sorted(above)):
            if (reason := owner.child_cordons.get(provider.id)) is not None:
                whose = "its" if owner.root_id == tree.root_id else f"{owner.root.name}'s"
                yield f"{whose} {provider.name} is cordoned: {reason}"


def _reach(tree_class: TreeClass, tree: Tree) -> list[Provider]:
    """Returns the tree's providers and its pools, each once, although a lone pool is in its own reach."""
    return list({provider.id: provider for provider in tree_class.host_class.reach(tree)}.values())
