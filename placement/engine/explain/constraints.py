"""A query as a list of constraints, and the query that any few of them make."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from typing import Literal, NamedTuple

from placement.model.query import UNSUFFIXED, Query, RequestGroup, Requirement

Key = Literal["resources", "required", "member_of", "in_tree", "root_required", "same_subtree", "group_policy"]
_GROUP_KEYS = ("resources", "required", "member_of", "in_tree")


class Constraint(NamedTuple):
    """One class, trait clause or aggregate clause. As text it is a fragment of a query string."""

    key: Key
    suffix: str
    names: tuple[str, ...]
    amount: int = 0
    forbids: bool = False

    @property
    def parameter(self) -> str:
        return self.key + self.suffix

    @property
    def of_group(self) -> bool:
        return self.key in _GROUP_KEYS

    def __str__(self) -> str:
        prefix = "!" if self.forbids else "in:" if self.of_group and len(self.names) > 1 else ""
        return f"{self.parameter}={prefix}{','.join(self.names)}" + (f":{self.amount}" if self.amount else "")


def constraints_of(query: Query) -> Iterator[Constraint]:
    """Group by group, and then what spans the groups."""
    for group in query.groups:
        yield from (Constraint("resources", group.suffix, (name,), amount) for name, amount in group.resources)
        yield from _clauses("required", group.suffix, group.traits)
        yield from _clauses("member_of", group.suffix, group.aggregates)
        if group.in_tree:
            yield Constraint("in_tree", group.suffix, (group.in_tree,))
    yield from _clauses("root_required", UNSUFFIXED, query.root_traits)
    yield from (Constraint("same_subtree", UNSUFFIXED, tuple(sorted(listed))) for listed in query.same_subtree)
    if query.isolate:
        yield Constraint("group_policy", UNSUFFIXED, ("isolate",))


def _clauses(key: Key, suffix: str, requirement: Requirement) -> Iterator[Constraint]:
    yield from (Constraint(key, suffix, tuple(sorted(clause))) for clause in requirement.clauses)
    yield from (Constraint(key, suffix, (name,), forbids=True) for name in sorted(requirement.forbidden))


class Subqueries:
    """Makes queries of some of one query's constraints.

    Dropping a class from the unsuffixed group can make a query harder, since its provider may have brought a required
    trait. So a dropped class leaves an open slot, and fewer constraints are never harder to meet; unless the part is
    `literal`, and means what it would as a query string.
    """

    def __init__(self, query: Query) -> None:
        self.constraints = tuple(constraints_of(query))
        self._unsuffixed_classes = sum(one.parameter == "resources" for one in self.constraints)
        self._groups: dict[tuple[str, tuple[Constraint, ...], bool], tuple[RequestGroup, int]] = {}
        self._numbers: dict[Hashable, int] = {}

    def query(self, kept: Iterable[Constraint], literal: bool = False) -> tuple[Query, Hashable]:
        """With a key that is equal for parts which differ only in their suffixes."""
        by_suffix: defaultdict[str, list[Constraint]] = defaultdict(list)
        spanning: list[Constraint] = []
        for one in kept:
            (by_suffix[one.suffix] if one.of_group else spanning).append(one)
        lists = tuple(frozenset(one.names) for one in spanning if one.key == "same_subtree")
        # With no group left, one open slot stands for the tree itself.
        suffixes = [*by_suffix, *sorted(frozenset[str]().union(*lists).difference(by_suffix))] or [UNSUFFIXED]
        groups = [self._group(suffix, tuple(by_suffix[suffix]), literal) for suffix in suffixes]
        root_traits = _requirement(spanning, "root_required")
        isolate = any(one.key == "group_policy" for one in spanning)
        alike = Counter((number, *[group.suffix in listed for listed in lists]) for group, number in groups)
        query = Query(tuple(group for group, _ in groups), root_traits, lists, isolate)
        return query, (frozenset(alike.items()), root_traits, isolate)

    def _group(self, suffix: str, kept: tuple[Constraint, ...], literal: bool) -> tuple[RequestGroup, int]:
        """With a number that groups share when they ask for the same thing."""
        if (suffix, kept, literal) not in self._groups:
            resources = tuple((one.names[0], one.amount) for one in kept if one.key == "resources")
            traits, aggregates = _requirement(kept, "required"), _requirement(kept, "member_of")
            in_tree = next((one.names[0] for one in kept if one.key == "in_tree"), None)
            group = RequestGroup(UNSUFFIXED, resources, traits, aggregates, in_tree)
            if suffix == UNSUFFIXED:
                dropped = 0 if literal else self._unsuffixed_classes - len(resources)
                useful = len(traits.clauses)
                group = replace(group, open_slots=min(dropped, useful) if resources else max(useful, 1))
            number = self._numbers.setdefault((group, suffix == UNSUFFIXED), len(self._numbers))
            self._groups[suffix, kept, literal] = replace(group, suffix=suffix), number
        return self._groups[suffix, kept, literal]


def _requirement(constraints: Iterable[Constraint], key: Key) -> Requirement:
    own = [one for one in constraints if one.key == key]
    return Requirement(
        tuple(frozenset(one.names) for one in own if not one.forbids),
        frozenset(one.names[0] for one in own if one.forbids),
    )
