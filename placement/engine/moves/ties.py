"""Rules that bind a consumer to others, and that every move must keep."""

import abc
import operator
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping

from placement.engine.integer_program import IntegerProgram
from placement.model.node_groups import NodeGroup, with_missing_members
from placement.model.tree import Tree

BY_HOST = operator.attrgetter("root_id")
Changes = Mapping[Hashable, Mapping[int, int]]
"""By domain, the variables that add to its count or take from it."""


class Tie(abc.ABC):
    """It counts its consumers by domain. A rule that is broken already may stay so, but not get worse."""

    def __init__(self, name: str, domain_of: Callable[[Tree], Hashable], hosts: Iterable[Tree]) -> None:
        """`hosts` has an entry for each consumer. `name` is what a reason calls it."""
        self.name, self.domain_of = name, domain_of
        self.present = Counter(map(domain_of, hosts))

    @property
    def counts_hosts(self) -> bool:
        """Then no move stays inside a domain."""
        return self.domain_of is BY_HOST

    @abc.abstractmethod
    def allows(self, counts: Counter[Hashable], source: Hashable, target: Hashable) -> bool: ...

    @abc.abstractmethod
    def admits(self, target: Hashable) -> bool:
        """Whether a consumer could ever go there."""

    @abc.abstractmethod
    def constrain(self, program: IntegerProgram, counts: Counter[Hashable], changes: Changes) -> None:
        """What holds at the end of any moves that it allows."""


class Limit(Tie):
    """`apart` and `max_per_host`. Hosts without a domain are not used."""

    def __init__(self, name: str, domain_of: Callable[[Tree], Hashable], hosts: Iterable[Tree], most: int) -> None:
        super().__init__(name, domain_of, hosts)
        self._most = most

    def allows(self, counts: Counter[Hashable], source: Hashable, target: Hashable) -> bool:
        return self.admits(target) and (source == target or counts[target] < self._most)

    def admits(self, target: Hashable) -> bool:
        return target is not None

    def constrain(self, program: IntegerProgram, counts: Counter[Hashable], changes: Changes) -> None:
        for domain, terms in changes.items():
            program.require(terms, most=max(self._most, self.present[domain]) - counts[domain])


class Evenness(Tie):
    """A node group's spread over its domains."""

    def __init__(
        self, name: str, domain_of: Callable[[Tree], Hashable], hosts: Iterable[Tree], group: NodeGroup
    ) -> None:
        super().__init__(name, domain_of, hosts)
        self._domains, self._missing = frozenset(group.domains), max(0, group.node_count - self.present.total())
        skew, used = self._measured(self.present)
        self._max_skew, self._fewest_used = max(group.spread.skew_allowed, skew), min(group.replication_factor, used)

    def allows(self, counts: Counter[Hashable], source: Hashable, target: Hashable) -> bool:
        if source == target or not self.admits(target):
            return self.admits(target)
        skew, used = self._measured(counts + Counter({source: -1, target: 1}))
        return skew <= self._max_skew and used >= self._fewest_used

    def admits(self, target: Hashable) -> bool:
        return target in self._domains

    def constrain(self, program: IntegerProgram, counts: Counter[Hashable], changes: Changes) -> None:
        fewest = program.variable(self.present.total() + self._missing)
        for domain in sorted(self._domains):
            terms = {**changes.get(domain, {}), fewest: -1}
            program.require(terms, least=-counts[domain] - self._missing, most=self._max_skew - counts[domain])

    def _measured(self, counts: Counter[Hashable]) -> tuple[int, int]:
        """The skew, and the domains in use."""
        whole = with_missing_members({domain: counts[domain] for domain in self._domains}, self._missing).values()
        return max(whole) - min(whole), sum(map(bool, whole))
