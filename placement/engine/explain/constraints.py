"""Takes a query apart into constraints, and builds a query from any few of them."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple, get_args
from urllib.parse import quote

from placement.model.inventory import MAX_AMOUNT
from placement.model.query import UNSUFFIXED, Query, RequestGroup, Requirement

_GroupKey = Literal["resources", "can_split", "required", "member_of", "in_tree"]
Key = _GroupKey | Literal["root_required", "root_member_of", "same_subtree", "isolate", "group_policy", "cordon"]
_GROUP_KEYS = get_args(_GroupKey)
_ESCAPES = str.maketrans({character: quote(character) for character in "%&+#"})


class Constraint(NamedTuple):
    """One class, trait clause or aggregate clause. As text it is a fragment of a query string."""

    key: Key
    suffix: str
    names: tuple[str, ...]
    amount: int = 0
    forbids: bool = False
    can_split: int = 1
    """For a `resources` constraint, the `can_split` of its group."""

    @property
    def parameter(self) -> str:
        return self.key + self.suffix

    @property
    def of_group(self) -> bool:
        return self.key in _GROUP_KEYS

    def __str__(self) -> str:
        if self == NOT_CORDONED:
            return "(not cordoned)"
        any_of = len(self.names) > 1 and self.key not in ("same_subtree", "isolate")
        prefix, names = "!" if self.forbids else "in:" if any_of else "", ",".join(self.names).translate(_ESCAPES)
        return f"{self.parameter}={prefix}{names}" + (f":{self.amount}" if self.amount else "")


NOT_CORDONED = Constraint("cordon", UNSUFFIXED, ())
"""The constraint that every query has without saying so. It alone is no fragment of a query string."""


def constraints_of(query: Query) -> Iterator[Constraint]:
    """Yields a query's constraints, group by group, and then those that span the groups."""
    for group in query.groups:
        for name, amount in group.resources:
            yield Constraint("resources", group.suffix, (name,), amount, can_split=group.can_split)
        if group.is_split:
            yield Constraint("can_split", group.suffix, (str(group.can_split),))
        yield from _clauses("required", group.suffix, group.traits)
        yield from _clauses("member_of", group.suffix, group.aggregates)
        if group.in_tree:
            yield Constraint("in_tree", group.suffix, (group.in_tree,))
    yield from _clauses("root_required", UNSUFFIXED, query.root_traits)
    yield from _clauses("root_member_of", UNSUFFIXED, query.root_aggregates)
    yield from (Constraint("same_subtree", UNSUFFIXED, tuple(sorted(listed))) for listed in query.same_subtree)
    yield from (Constraint("isolate", UNSUFFIXED, tuple(sorted(listed))) for listed in query.isolated)
    if query.isolate:
        yield Constraint("group_policy", UNSUFFIXED, ("isolate",))


def amounts_by_class(constraints: Iterable[Constraint]) -> dict[str, list[Constraint]]:
    found = defaultdict(list)
    for one in constraints:
        if one.key == "resources":
            found[one.names[0]].append(one)
    return found


def _clauses(key: Key, suffix: str, requirement: Requirement) -> Iterator[Constraint]:
    yield from (Constraint(key, suffix, tuple(sorted(clause))) for clause in requirement.clauses)
    yield from (Constraint(key, suffix, (name,), forbids=True) for name in sorted(requirement.forbidden))


class Subqueries:
    """Makes queries of some of one query's constraints.

    Dropping a class from the unsuffixed group can make a query harder, since its provider may have brought a required
    trait. So a dropped class leaves an open slot, and fewer constraints are never harder to meet; unless the part is
    `literal`, and means what it would as a query string. Likewise a group without its `can_split` may be split any
    number of ways; in a literal part it has it still.
    """

    def __init__(self, query: Query, any_cordons: bool) -> None:
        implied = [NOT_CORDONED] if any_cordons else []
        self.constraints = (*constraints_of(query.as_written()), *implied)
        self._uuids = {label: uuid for uuid, label in query.labels}
        self._unsuffixed_classes = sum(one.parameter == "resources" for one in self.constraints)
        self._groups: dict[tuple[str, tuple[Constraint, ...], bool], tuple[RequestGroup, int]] = {}
        self._numbers: dict[Hashable, int] = {}

    def query(self, kept: Iterable[Constraint], literal: bool = False) -> tuple[Query, Hashable]:
        """Returns the query of these constraints, and a key that is equal for queries which differ only in suffixes."""
        by_suffix: defaultdict[str, list[Constraint]] = defaultdict(list)
        spanning: list[Constraint] = []
        for one in kept:
            (by_suffix[one.suffix] if one.of_group else spanning).append(one)
        subtrees = tuple(frozenset(one.names) for one in spanning if one.key == "same_subtree")
        isolated = tuple(frozenset(one.names) for one in spanning if one.key == "isolate")
        lists = subtrees + isolated
        # With no group left, one open slot stands for the tree itself.
        suffixes = [*by_suffix, *sorted(frozenset[str]().union(*lists).difference(by_suffix))] or [UNSUFFIXED]
        groups = [self._group(suffix, tuple(by_suffix[suffix]), literal) for suffix in suffixes]
        root_traits = _requirement(spanning, "root_required")
        root_aggregates = _requirement(spanning, "root_member_of").renamed(self._uuids)
        isolate = any(one.key == "group_policy" for one in spanning)
        alike = Counter((number, *[group.suffix in listed for listed in lists]) for group, number in groups)
        query = Query(
            tuple(group for group, _ in groups),
            root_traits,
            subtrees,
            isolate,
            root_aggregates=root_aggregates,
            isolated=isolated,
            heeds_cordons=NOT_CORDONED in spanning,
        )
        return query, (
            frozenset(alike.items()),
            len(subtrees),
            root_traits,
            root_aggregates,
            isolate,
            query.heeds_cordons,
        )

    def with_splits(self, some: Sequence[Constraint]) -> list[Constraint]:
        """Returns these constraints, and the `can_split` of each group that has an amount among them."""
        kept, asking = set(some), {one.suffix for one in some if one.key == "resources"}
        return [one for one in self.constraints if one in kept or (one.key == "can_split" and one.suffix in asking)]

    def _group(self, suffix: str, kept: tuple[Constraint, ...], literal: bool) -> tuple[RequestGroup, int]:
        """Returns the group of these constraints, and a number that groups share when they ask for the same thing."""
        if (suffix, kept, literal) not in self._groups:
            resources = tuple((one.names[0], one.amount) for one in kept if one.key == "resources")
            traits, aggregates = _requirement(kept, "required"), _requirement(kept, "member_of").renamed(self._uuids)
            in_tree = next((one.names[0] for one in kept if one.key == "in_tree"), None)
            can_split = max((one.can_split for one in kept), default=1)
            if can_split > 1 and not literal and all(one.key != "can_split" for one in kept):
                can_split = MAX_AMOUNT
            group = RequestGroup(UNSUFFIXED, resources, traits, aggregates, in_tree, can_split=can_split)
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
