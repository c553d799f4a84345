"""Rules that bind a consumer to others, and that every move must keep."""

import abc
import functools
import itertools
import operator
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Set

from placement.engine.integer_program import IntegerProgram
from placement.model.node_groups import NodeGroup, with_missing_members
from placement.model.tree import Tree

BY_HOST = operator.attrgetter("root_id")
_VERDICTS = 256
Changes = Mapping[Hashable, Mapping[int, int]]
"""By domain, the variables that add to its count or take from it."""
Levels = frozenset[tuple[int, int]]
"""Each count above 0, and how many of the admitted domains have it."""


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
    def allows(self, counts: "Tally", source: Hashable, target: Hashable) -> bool: ...

    @abc.abstractmethod
    def admits(self, target: Hashable) -> bool:
        """Whether a consumer could ever go there."""

    @abc.abstractmethod
    def could_hold_in(self, left: Set[Hashable]) -> bool:
        """False if counting proves that it cannot hold once all other domains are empty."""

    @abc.abstractmethod
    def constrain(self, program: IntegerProgram, counts: "Tally", changes: Changes) -> None:
        """What holds at the end of any moves that it allows."""


class Tally:
    """A tie's consumers by domain, after some moves."""

    def __init__(self, tie: Tie) -> None:
        self._tie, self._counts = tie, dict(tie.present)
        self._levels = Counter(count for domain, count in tie.present.items() if tie.admits(domain))
        self.levels: Levels = frozenset(self._levels.items())

    def __getitem__(self, domain: Hashable) -> int:
        return self._counts.get(domain, 0)

    def add(self, domain: Hashable, more: int) -> None:
        before = self[domain]
        self._counts[domain] = before + more
        if self._tie.admits(domain):
            self._levels[before] -= 1
            self._levels[before + more] += 1
            self.levels = frozenset((count, domains) for count, domains in self._levels.items() if count and domains)


class Limit(Tie):
    """`apart` and `max_per_host`. Hosts without a domain are not used."""

    def __init__(self, name: str, domain_of: Callable[[Tree], Hashable], hosts: Iterable[Tree], most: int) -> None:
        super().__init__(name, domain_of, hosts)
        self._most = most

    def allows(self, counts: Tally, source: Hashable, target: Hashable) -> bool:
        return self.admits(target) and (source == target or counts[target] < self._most)

    def admits(self, target: Hashable) -> bool:
        return target is not None

    def could_hold_in(self, left: Set[Hashable]) -> bool:
        places = itertools.accumulate(max(self._most * self.admits(one), self.present[one]) for one in left)
        consumers = self.present.total()
        return any(so_far >= consumers for so_far in places)

    def constrain(self, program: IntegerProgram, counts: Tally, changes: Changes) -> None:
        for domain, terms in changes.items():
            program.require(terms, most=max(self._most, self.present[domain]) - counts[domain])


class Evenness(Tie):
    """A node group's spread over its domains."""

    def __init__(
        self, name: str, domain_of: Callable[[Tree], Hashable], hosts: Iterable[Tree], group: NodeGroup
    ) -> None:
        super().__init__(name, domain_of, hosts)
        self._domains, self._missing = frozenset(group.domains), max(0, group.node_count - self.present.total())
        counts = [self.present[domain] for domain in self._domains]
        self._admitted, (skew, used) = sum(counts), self._measured(counts)
        self._max_skew, self._fewest_used = max(group.spread.skew_allowed, skew), min(group.replication_factor, used)
        # It is asked about every host that is tried, and domains with equal counts all get one answer.
        self._holds_after = functools.lru_cache(_VERDICTS)(self._judged)

    def allows(self, counts: Tally, source: Hashable, target: Hashable) -> bool:
        if source == target or not self.admits(target):
            return self.admits(target)
        return self._holds_after(counts.levels, counts[source] if self.admits(source) else 0, counts[target])

    def admits(self, target: Hashable) -> bool:
        return target in self._domains

    def could_hold_in(self, left: Set[Hashable]) -> bool:
        usable = len(self._domains.intersection(left))
        return usable == len(self._domains) or self._admitted <= usable * (self._max_skew + self._missing)

    def constrain(self, program: IntegerProgram, counts: Tally, changes: Changes) -> None:
        fewest = program.variable(self.present.total() + self._missing)
        for domain in sorted(self._domains):
            terms = {**changes.get(domain, {}), fewest: -1}
            program.require(terms, least=-counts[domain] - self._missing, most=self._max_skew - counts[domain])

    def _judged(self, levels: Levels, at_source: int, at_target: int) -> bool:
        counts = [count for count, domains in levels for _ in range(domains)]
        counts += [0] * (len(self._domains) - len(counts))
        counts.remove(at_target)
        if at_source:
            counts[counts.index(at_source)] -= 1
        skew, used = self._measured([*counts, at_target + 1])
        return skew <= self._max_skew and used >= self._fewest_used

    def _measured(self, counts: list[int]) -> tuple[int, int]:
        """The skew, and the domains in use."""
        whole = with_missing_members(dict(enumerate(counts)), self._missing).values()
        return max(whole) - min(whole), sum(map(bool, whole))
