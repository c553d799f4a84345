"""Workloads: consumers with what they need, where they are, and where they could go."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol

from placement.engine.constraints.constraint import Constraint
from placement.engine.state.overlay import Take, allocations_of, totals_of
from placement.model.query import Query
from placement.model.records import Mappings
from placement.model.tree import Tree


class Guess(NamedTuple):
    """What a consumer is assumed to need, only because its present host has it."""

    traits: frozenset[str]
    aggregates: frozenset[str]
    without: "Spec"
    """The same spec with nothing assumed."""


@dataclass(eq=False, slots=True)
class Spec:
    """What a workload needs of a host. Equal workloads share one object, so specs are compared by identity."""

    query: Query
    strategy: str = "spread"
    preferences: Sequence[Query] = ()
    is_shape: bool = False
    """Whether the query was made from what a consumer holds, because its request is not known."""
    guess: Guess | None = None
    amounts: Counter[str] = field(init=False)
    template: "Spec | None" = field(init=False, default=None)
    """The spec that it was made from by putting in other amounts, if it was."""

    def __post_init__(self) -> None:
        self.amounts = self.query.totals()


class Binding(NamedTuple):
    """A host for one workload, with all that the workload would hold."""

    host: Tree
    takes: Sequence[Take]
    mappings: Mappings
    pools: Sequence[Tree] = ()
    """The trees of the pools that serve it."""
    preferred: tuple[int, ...] = ()
    """The positions of the preferences that it meets."""

    @property
    def allocations(self) -> dict[str, dict[str, int]]:
        return allocations_of(self.takes)

    @property
    def trees(self) -> set[Tree]:
        return {self.host, *self.pools}


@dataclass(eq=False, slots=True)
class Workload:
    """One consumer, as the snapshot has it. A workload that is still to be placed has no host."""

    uuid: str
    spec: Spec
    constraints: tuple[Constraint, ...] = ()
    host: Tree | None = None
    own: Sequence[Take] = ()
    pooled: Sequence[Take] = ()
    """What it holds of its host's own providers, and of pools."""
    pinned: str | None = None
    """Why no plan moves it."""
    is_in_transit: bool = False
    """Whether it is pinned only until a move that is under way has ended. Nothing evicts it either."""
    gang: Hashable = None
    """Equal for the members of a node group or a cluster, which are evicted all or none."""
    is_on_held_room: bool = False
    """Whether a reservation or the line counts on its room. Its leaving would then free nothing for others."""

    @property
    def takes(self) -> list[Take]:
        return [*self.own, *self.pooled]

    @property
    def kind(self) -> Hashable:
        """Equal for workloads that could take each other's place."""
        return self.spec, keys_of(self.pooled), self.constraints

    @property
    def can_make_way(self) -> bool:
        """Whether a plan may move it for another's sake. One that holds only pools moves only if its pool is lost."""
        return bool(self.own) and not (self.pinned or self.is_on_held_room)

    def copy(self) -> "Workload":
        return replace(self)

    def at(self, binding: Binding | None) -> "Workload":
        """Returns a copy that has this binding, or holds nothing."""
        takes = binding.takes if binding else ()
        own, pooled = [take for take in takes if not take[0].is_pool], [take for take in takes if take[0].is_pool]
        return replace(self, host=binding.host if binding else None, own=own, pooled=pooled)

    def unconstrained(self) -> "Workload":
        """Returns a copy to ask questions about, which only needs room."""
        return replace(self, constraints=())

    def without_ties(self) -> "Workload":
        """Returns a copy to ask questions about, which may leave those that it must move with."""
        return replace(self, constraints=tuple([one for one in self.constraints if not one.moves_as_one]))


Step = tuple[Workload, Binding | None]
"""A placement or a move. Without a binding it is an eviction."""


class WorkloadSource(Protocol):
    """Reads workloads only when they are asked for. A consumer is always the same object."""

    def on(self, hosts: Sequence[Tree]) -> list[Workload]:
        """Returns the workloads of these hosts. One that holds only pools is found at the first of its pools."""

    def gang_of(self, workload: Workload) -> Sequence[Workload]:
        """Returns all that must be evicted with this workload, itself too."""

    def any_in_transit(self, besides: Collection[Workload] = ()) -> bool:
        """Returns whether any workload that has been read is in the middle of a move, whose end will free room."""


class NoWorkloads:
    """The source for placing, which never moves or evicts anything."""

    def on(self, hosts: Sequence[Tree]) -> list[Workload]:
        return []

    def gang_of(self, workload: Workload) -> Sequence[Workload]:
        return [workload]

    def any_in_transit(self, besides: Collection[Workload] = ()) -> bool:
        return False


class SourceWrapper:
    """A source that passes every question on to another. A subclass changes some answers."""

    def __init__(self, source: WorkloadSource) -> None:
        self.source = source

    def on(self, hosts: Sequence[Tree]) -> list[Workload]:
        return self.source.on(hosts)

    def gang_of(self, workload: Workload) -> Sequence[Workload]:
        return self.source.gang_of(workload)

    def any_in_transit(self, besides: Collection[Workload] = ()) -> bool:
        return self.source.any_in_transit(besides)


class Relocated(SourceWrapper):
    """Finds workloads where a state has settled them."""

    def __init__(self, source: WorkloadSource) -> None:
        super().__init__(source)
        self._moved: set[Workload] = set()
        self._arrived: defaultdict[Tree | None, dict[Workload, None]] = defaultdict(dict)

    def relocate(self, workload: Workload, binding: Binding | None) -> None:
        self._arrived[workload.host].pop(workload, None)
        there = workload.at(binding)
        workload.host, workload.own, workload.pooled = there.host, there.own, there.pooled
        self._moved.add(workload)
        self._arrived[workload.host][workload] = None

    def on(self, hosts: Sequence[Tree]) -> list[Workload]:
        staying = [one for one in self.source.on(hosts) if one not in self._moved]
        return staying + [one for host in dict.fromkeys(hosts) for one in self._arrived.get(host, ())]


Amounts = Mapping[tuple[int, str], int]
"""Amounts by provider id and class."""


def amounts_of(takes: Iterable[Take]) -> Counter[tuple[int, str]]:
    amounts: Counter[tuple[int, str]] = Counter()
    for provider, name, amount in takes:
        amounts[provider.id, name] += amount
    return amounts


def own_amounts(workloads: Iterable[Workload]) -> Counter[str]:
    """Returns, by class, what these workloads hold of their hosts and not of pools."""
    return totals_of(take for workload in workloads for take in workload.own)


def memory_of(workloads: Iterable[Workload]) -> int:
    """Returns how much memory these workloads have. It stands for what their moves cost."""
    return sum([one.spec.amounts["MEMORY_MB"] for one in workloads])


def keys_of(takes: Sequence[Take]) -> frozenset[tuple[int, str, int]]:
    return frozenset([(provider.id, name, amount) for provider, name, amount in takes])
