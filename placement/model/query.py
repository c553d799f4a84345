"""What a candidates query asks for."""

from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, replace

from placement.model.tree import Provider

UNSUFFIXED = ""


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


@dataclass(frozen=True, slots=True)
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

    @property
    def trait_names(self) -> frozenset[str]:
        return self.root_traits.names.union(*(group.traits.names for group in self.groups))

    @property
    def aggregate_uuids(self) -> frozenset[str]:
        return self.root_aggregates.names.union(*(group.aggregates.names for group in self.groups))

    @property
    def class_names(self) -> frozenset[str]:
        return frozenset(name for name, _ in self.amounts())

    def amounts(self) -> Iterator[tuple[str, int]]:
        return (asked for group in self.groups for asked in group.resources)

    def anchors_at(self, root: Provider) -> bool:
        return self.root_traits.met_by(root.traits) and self.root_aggregates.met_by(root.aggregates)

    def renaming_aggregates(self, names: Mapping[str, str]) -> "Query":
        groups = tuple(replace(group, aggregates=group.aggregates.renamed(names)) for group in self.groups)
        return replace(self, groups=groups, root_aggregates=self.root_aggregates.renamed(names))

    def as_written(self) -> "Query":
        """With labels in place of UUIDs again, for showing."""
        return self.renaming_aggregates(dict(self.labels))
