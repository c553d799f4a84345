"""What a candidates query asks for."""

from collections.abc import Iterator, Set
from dataclasses import dataclass

from placement.model.tree import Provider

UNSUFFIXED = ""


@dataclass(frozen=True, slots=True)
class Requirement:
    """A condition on a set of names: at least one from each clause, and none that is forbidden."""

    clauses: tuple[frozenset[str], ...] = ()
    forbidden: frozenset[str] = frozenset()

    def __bool__(self) -> bool:
        return bool(self.clauses or self.forbidden)

    @property
    def names(self) -> frozenset[str]:
        return self.forbidden.union(*self.clauses)

    def tolerates(self, held: Set[str]) -> bool:
        return self.forbidden.isdisjoint(held)

    def tolerating(self, name: str) -> "Requirement":
        return Requirement(self.clauses, self.forbidden - {name})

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

    @property
    def trait_names(self) -> frozenset[str]:
        return self.root_traits.names.union(*(group.traits.names for group in self.groups))

    @property
    def aggregate_uuids(self) -> frozenset[str]:
        return frozenset[str]().union(*(group.aggregates.names for group in self.groups))

    @property
    def class_names(self) -> frozenset[str]:
        return frozenset(name for name, _ in self.amounts())

    def amounts(self) -> Iterator[tuple[str, int]]:
        return (asked for group in self.groups for asked in group.resources)
