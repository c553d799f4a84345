"""What a candidates query asks for."""

import functools
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace

from placement.model.names import DISABLED_TRAIT
from placement.model.tree import Pools, Provider, Tree

UNSUFFIXED = ""
INTERNAL = "#"
"""Starts the suffix of a group that a plan adds to a query. No client's suffix can have it."""


def is_internal(suffix: str) -> bool:
    return suffix.startswith(INTERNAL)


@dataclass(frozen=True, slots=True)
class Requirement:
    """A condition on a set of names: at least one from each clause, and none that is forbidden."""

    clauses: tuple[frozenset[str], ...] = ()
    forbidden: frozenset[str] = frozenset()

    @classmethod
    def of(cls, clauses: Iterable[frozenset[str]], forbidden: Iterable[str] = ()) -> "Requirement":
        """In one order, so that groups which ask for the same thing are equal."""
        return cls(tuple(sorted(set(clauses), key=sorted)), frozenset(forbidden))

    def __bool__(self) -> bool:
        return bool(self.clauses or self.forbidden)

    @property
    def names(self) -> frozenset[str]:
        return self.forbidden.union(*self.clauses)

    def tolerates(self, held: Set[str]) -> bool:
        return self.forbidden.isdisjoint(held)

    def tolerating(self, name: str) -> "Requirement":
        return Requirement(self.clauses, self.forbidden - {name})

    def joined(self, other: "Requirement") -> "Requirement":
        return Requirement.of(self.clauses + other.clauses, self.forbidden | other.forbidden)

    def renamed(self, names: Mapping[str, str]) -> "Requirement":
        def each(some: frozenset[str]) -> frozenset[str]:
            return frozenset(names.get(name, name) for name in some)

        return Requirement.of(map(each, self.clauses), each(self.forbidden))

    def met_by(self, held: Set[str]) -> bool:
        return self.tolerates(held) and not any(clause.isdisjoint(held) for clause in self.clauses)


@dataclass(frozen=True, slots=True)
class RequestGroup:
    suffix: str = UNSUFFIXED
    resources: tuple[tuple[str, int], ...] = ()
    traits: Requirement = Requirement()
    aggregates: Requirement = Requirement()
    in_tree: str | None = None
    """The UUID of any provider of the tree."""
    open_slots: int = 0
    """Providers that the unsuffixed group may add for their traits alone. Only explanations ask for any."""
    can_split: int = 1
    """The most providers that may serve a suffixed group between them."""
    below_root: bool = False
    """Whether a root cannot serve it. Only plans ask for that, of a cell."""

    @property
    def is_split(self) -> bool:
        return self.can_split > 1

    def largest_share(self, amount: int) -> int:
        """What one of its providers gives at least, however the amount is divided."""
        return -(-amount // self.can_split)

    def served_by(self, provider: Provider) -> bool:
        """Whether this one provider meets the whole group by itself, `in_tree` aside."""
        return (
            self.traits.met_by(provider.traits)
            and self.aggregates.met_by(provider.aggregates)
            and all(name in provider.stocks and provider.stocks[name].fits(amount) for name, amount in self.resources)
        )


@dataclass(frozen=True)
class Query:
    groups: tuple[RequestGroup, ...]
    root_traits: Requirement = Requirement()
    same_subtree: tuple[frozenset[str], ...] = ()
    isolate: bool = False
    limit: int | None = None
    one_provider_per_tree: bool = False
    root_aggregates: Requirement = Requirement()
    isolated: tuple[frozenset[str], ...] = ()
    """Lists of suffixes whose groups share no provider, whatever `isolate` says of them all."""
    distinct: bool = False
    labels: tuple[tuple[str, str], ...] = ()
    """The UUID and the label of each aggregate that was named by its label."""
    heeds_cordons: bool = True
    """False only for questions about what could be, since no client can ask for a cordoned provider."""

    def __hash__(self) -> int:
        return self._hash

    @functools.cached_property
    def _hash(self) -> int:
        """A query is a key in many tables, and hashing it visits every group."""
        return hash((self.groups, self.root_traits, self.root_aggregates, self.same_subtree, self.isolated))

    @functools.cached_property
    def trait_names(self) -> frozenset[str]:
        return self.root_traits.names.union(*(group.traits.names for group in self.groups))

    @functools.cached_property
    def aggregate_uuids(self) -> frozenset[str]:
        return self.root_aggregates.names.union(*(group.aggregates.names for group in self.groups))

    @functools.cached_property
    def class_names(self) -> frozenset[str]:
        return frozenset(name for name, _ in self.amounts())

    @property
    def names_a_tree(self) -> bool:
        return any(group.in_tree for group in self.groups)

    def named_anchor(self, pools: Pools) -> str | None:
        """Returns the provider that `in_tree` names, unless a pool in its tree could serve another host."""
        for group in self.groups:
            uuid = group.in_tree
            if uuid and (group.suffix == UNSUFFIXED or all(uuid not in pool.tree.uuids for pool in pools)):
                return uuid
        return None

    def amounts(self) -> Iterator[tuple[str, int]]:
        return (asked for group in self.groups for asked in group.resources)

    def totals(self) -> Counter[str]:
        """By class, what all its groups ask for together."""
        totals: Counter[str] = Counter()
        for name, amount in self.amounts():
            totals[name] += amount
        return totals

    def anchors_at(self, tree: Tree) -> bool:
        if tree.cordon is not None and self.heeds_cordons:
            return False
        return self.root_traits.met_by(tree.root.traits) and self.root_aggregates.met_by(tree.root.aggregates)

    def on_enabled_hosts(self) -> "Query":
        """As claims and groups read it: a disabled host serves only a request that requires that trait."""
        return self._on_enabled_hosts or self

    @functools.cached_property
    def _on_enabled_hosts(self) -> "Query | None":
        wanted = [self.root_traits, *(group.traits for group in self.groups)]
        if any(DISABLED_TRAIT in clause for traits in wanted for clause in traits.clauses):
            return None
        return replace(self, root_traits=self.root_traits.joined(Requirement(forbidden=frozenset([DISABLED_TRAIT]))))

    def with_resources(self, resources: Sequence[tuple[tuple[str, int], ...]]) -> "Query":
        """Returns the query in which the first groups ask for these resources instead."""
        changed = [replace(group, resources=own) for group, own in zip(self.groups, resources, strict=False)]
        return replace(self, groups=(*changed, *self.groups[len(changed) :]))

    def in_any_tree(self) -> "Query":
        return replace(self, groups=tuple(replace(one, in_tree=None) if one.in_tree else one for one in self.groups))

    def in_tree(self, uuid: str) -> "Query":
        return replace(self, groups=tuple(replace(one, in_tree=one.in_tree or uuid) for one in self.groups))

    def joined(self, other: "Query") -> "Query | None":
        """With the conditions of a query that takes the same amounts. None if they put a group in different trees."""
        groups = {group.suffix: group for group in self.groups}
        for group in other.groups:
            own = groups.get(group.suffix, group)
            if own.in_tree and group.in_tree and own.in_tree != group.in_tree:
                return None
            groups[group.suffix] = replace(
                own,
                traits=own.traits.joined(group.traits),
                aggregates=own.aggregates.joined(group.aggregates),
                in_tree=own.in_tree or group.in_tree,
                can_split=min(own.can_split, group.can_split),
            )
        return replace(
            self,
            groups=tuple(groups.values()),
            root_traits=self.root_traits.joined(other.root_traits),
            root_aggregates=self.root_aggregates.joined(other.root_aggregates),
            same_subtree=tuple(dict.fromkeys(self.same_subtree + other.same_subtree)),
            isolated=tuple(dict.fromkeys(self.isolated + other.isolated)),
            isolate=self.isolate or other.isolate,
            labels=tuple(dict.fromkeys(self.labels + other.labels)),
        )

    def renaming_aggregates(self, names: Mapping[str, str]) -> "Query":
        groups = tuple(replace(group, aggregates=group.aggregates.renamed(names)) for group in self.groups)
        return replace(self, groups=groups, root_aggregates=self.root_aggregates.renamed(names))

    def as_written(self) -> "Query":
        """With labels in place of UUIDs again, for showing."""
        return self.renaming_aggregates(dict(self.labels))
