"""Rewrites a query, to mend the usual misreadings of what one means. No rewrite lowers an amount."""

import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from placement.engine.explain.constraints import Constraint
from placement.model.query import UNSUFFIXED, Query, RequestGroup, Requirement
from placement.model.tree import Tree

_SIZES_TRIED = (0, 1, -1)
"""The providers' sizes, by their place from the largest."""


class FleetFacts:
    """What a rewrite needs to know of the emptied trees, and of the query's `conflict`."""

    def __init__(self, trees: Iterable[Tree], conflict: Sequence[Constraint], max_groups: int) -> None:
        self.conflict, self.max_groups = conflict, max_groups
        self.largest: defaultdict[str, int] = defaultdict(int)
        """The most that any provider gives, by class."""
        self.pieces: defaultdict[str, set[int]] = defaultdict(set)
        """The most that each provider gives, by class. Only pools and trees with several such providers count."""
        self.traits_with: defaultdict[str, set[str]] = defaultdict(set)
        self.root_traits: set[str] = set()
        self.root_aggregates: set[str] = set()
        """The aggregates that a root with children has, and none of its children.

        `root_traits` is the same for traits.
        """
        for tree in trees:
            self._note(tree)

    def _note(self, tree: Tree) -> None:
        if len(tree.providers) > 1:
            self.root_traits |= tree.root.traits.difference(*tree.layout.traits[1:])
            self.root_aggregates |= tree.root.aggregates.difference(*tree.layout.aggregates[1:])
        seen = defaultdict(list)
        for provider in tree.providers:
            for name, stock in provider.stocks.items():
                seen[name].append(stock.room - stock.room % stock.step_size)
                self.traits_with[name] |= provider.traits
        for name, pieces in seen.items():
            self.largest[name] = max(self.largest[name], *pieces)
            self.pieces[name].update(filter(None, pieces) if len(pieces) > 1 or tree.root.is_pool else ())


Rewrite = Callable[[Query, FleetFacts], Iterator[tuple[Query, str]]]
"""Gives queries, best first, each with a clause that says why. Whether they fit is for the search to say."""


def traits_on_the_root(query: Query, fleet: FleetFacts) -> Iterator[tuple[Query, str]]:
    moved: set[str] = set()
    groups = []
    for group in query.groups:
        clauses = [one for one in group.traits.clauses if group.resources and one & fleet.root_traits]
        # root_required takes no any-of list, so one name stands for the clause.
        moved.update(min(one & fleet.root_traits) for one in clauses)
        groups.append(replace(group, traits=without_clauses(group.traits, clauses)))
    if names := sorted(moved):
        root_traits = with_clauses(query.root_traits, [frozenset([name]) for name in names])
        why = f"only providers that give resources count for required, so root_required asks for {', '.join(names)}"
        yield replace(query, groups=tuple(groups), root_traits=root_traits), why


def aggregates_on_the_root(query: Query, fleet: FleetFacts) -> Iterator[tuple[Query, str]]:
    moved: list[frozenset[str]] = []
    groups = []
    for group in query.groups:
        clauses = [one for one in group.aggregates.clauses if group.resources and one & fleet.root_aggregates]
        if group.suffix != UNSUFFIXED and clauses:
            moved += clauses
            group = replace(group, aggregates=without_clauses(group.aggregates, clauses))
        groups.append(group)
    if moved:
        why = "a suffixed group does not count its root's aggregates, so root_member_of asks for those aggregates"
        yield replace(query, groups=tuple(groups), root_aggregates=with_clauses(query.root_aggregates, moved)), why


def amounts_split(query: Query, fleet: FleetFacts) -> Iterator[tuple[Query, str]]:
    for together, rank in itertools.product((True, False), _SIZES_TRIED):
        cut, words = query, []
        for group in query.groups:
            if needed := providers_needed(group, fleet, rank):
                cut = split(cut, group, needed, fleet, together)
                words += [f"{name}:{amount}" for name, amount in group.resources if name in needed]
        if words:
            yield cut, f"it takes more providers to give {' and '.join(dict.fromkeys(words))}, which can_split allows"


def only_alike_groups_isolated(query: Query, fleet: FleetFacts) -> Iterator[tuple[Query, str]]:
    """Yields the query with only alike groups isolated.

    It is the one rewrite that asks for less: `group_policy=isolate` is often written for only some of the groups.
    """
    if not query.isolate or all(one.key != "group_policy" for one in fleet.conflict):
        return
    alike: defaultdict[frozenset[str], set[str]] = defaultdict(set)
    for group in query.groups:
        if group.suffix != UNSUFFIXED:
            alike[frozenset(dict(group.resources))].add(group.suffix)
    lists = [frozenset(suffixes) for suffixes in alike.values() if len(suffixes) > 1]
    if lists and len(alike) > 1:
        why = "the group policy keeps all groups apart, so isolate lists only the groups that ask for the same classes"
        yield replace(query, isolate=False, isolated=tuple(dict.fromkeys([*query.isolated, *lists]))), why


REWRITES: Sequence[Rewrite] = (only_alike_groups_isolated, amounts_split, traits_on_the_root, aggregates_on_the_root)
"""All rewrites, in order. Each is also applied to what those before it give."""


def providers_needed(group: RequestGroup, fleet: FleetFacts, rank: int) -> dict[str, int]:
    """Returns how many providers it takes to give each amount that is too large for one.

    It assumes providers of the `rank`th largest size that falls short.
    """
    blamed, needed = {one.names[0] for one in fleet.conflict if one.parameter == f"resources{group.suffix}"}, {}
    for name, amount in group.resources:
        share = group.largest_share(amount)
        sizes = sorted((size for size in fleet.pieces[name] if size < share), reverse=True)
        if sizes and (share > fleet.largest[name] or name in blamed):
            needed[name] = -(-amount // sizes[min(rank, len(sizes) - 1)])
    return needed


def split(query: Query, group: RequestGroup, needed: Mapping[str, int], fleet: FleetFacts, together: bool) -> Query:
    """Returns the query with `can_split` on these amounts.

    Classes of the unsuffixed group move to a group each, or `together` to one.
    """
    if group.suffix != UNSUFFIXED:
        groups = (replace(one, can_split=max(needed.values())) if one == group else one for one in query.groups)
        return replace(query, groups=tuple(groups))
    others = [one for one in query.groups if one != group]
    rest = replace(group, resources=tuple(one for one in group.resources if one[0] not in needed))
    pieces: list[RequestGroup] = []
    for names in [list(needed)] if together else [[name] for name in needed]:
        clauses = tuple(one for one in group.traits.clauses if any(one & fleet.traits_with[name] for name in names))
        rest = replace(rest, traits=without_clauses(rest.traits, clauses))
        piece = replace(
            group,
            suffix=_free_suffix(names[0], [*others, *pieces]),
            resources=tuple(one for one in group.resources if one[0] in names),
            traits=replace(group.traits, clauses=clauses),
            can_split=max(needed[name] for name in names),
        )
        pieces.append(piece)
    if not rest.resources:
        pieces[0] = replace(pieces[0], traits=with_clauses(pieces[0].traits, rest.traits.clauses))
        avoided = query.root_aggregates.forbidden | group.aggregates.forbidden
        query = replace(query, root_aggregates=replace(query.root_aggregates, forbidden=avoided))
    if query.isolate:  # it did not hold for these amounts
        isolated = (frozenset(one.suffix for one in others),) if len(others) > 1 else ()
        query = replace(query, isolate=False, isolated=isolated)
    unsuffixed = [rest] if rest.resources else []
    return replace(query, groups=(*unsuffixed, *others, *pieces))


def _free_suffix(word: str, groups: Sequence[RequestGroup]) -> str:
    stem, taken = re.sub(r"[^A-Za-z0-9_-]", "", word).strip("_")[:50], {group.suffix for group in groups}
    endings = itertools.chain([""], itertools.count(2))
    return next(suffix for ending in endings if (suffix := f"_{stem}{ending}") not in taken)


def with_clauses(requirement: Requirement, clauses: Iterable[frozenset[str]]) -> Requirement:
    return replace(requirement, clauses=tuple(dict.fromkeys([*requirement.clauses, *clauses])))


def without_clauses(requirement: Requirement, clauses: Sequence[frozenset[str]]) -> Requirement:
    return replace(requirement, clauses=tuple(one for one in requirement.clauses if one not in clauses))
