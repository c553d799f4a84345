"""`spread`: a node group's members are even over its domains, at each level of the topology."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from typing import NamedTuple

from placement.engine.constraints.constraint import Changes, Constraint, Penalty, host_names
from placement.engine.integer_program import IntegerProgram
from placement.model.constraints import Violation
from placement.model.node_groups import with_missing_members
from placement.model.topology import Domain, Topology
from placement.model.tree import Tree

Histogram = Counter[int]
"""For each count of members, how many domains have it. It is short, however many domains there are."""
_TOP = ""
"""The parent of the loosest domains."""


class _Unevenness(NamedTuple):
    skew: int
    """By how many members the fullest domain exceeds the emptiest, or `max_skew` if that is more."""
    excess: int
    """How many members are more than `max_skew` above the emptiest domain."""


class Spread(Constraint):
    """Compares each domain with its siblings: zones with zones, and a rack with the other racks of its zone.

    Members that are missing count where they would be put, so a gap that a scale would mend breaks nothing.
    """

    field = "spread"
    is_eased_by_eviction, bounds_an_outage = False, True

    def __init__(
        self,
        name: str,
        topology: Topology,
        hosts: Iterable[Tree],
        domains: Sequence[str],
        size: int,
        max_skew: int = 1,
        replication_factor: int = 1,
    ) -> None:
        """`domains` are those of the tightest level, and `size` is how many members the group should have."""
        super().__init__(name, topology, hosts)
        self._size, self._max_skew, self._replication_factor = size, max_skew, replication_factor
        self._paths: dict[Domain, list[str]] = {domain: topology.path_to(domain) for domain in domains}
        self._steps = {domain: list(itertools.pairwise([_TOP, *path])) for domain, path in self._paths.items()}
        """For each domain, the domains on its path, each after its parent."""
        self._children: defaultdict[str, dict[str, list[Domain]]] = defaultdict(dict)
        """For each parent, its children, each with the tightest domains under it."""
        self._members: Counter[str] = Counter()
        for domain, steps in self._steps.items():
            for parent, child in steps:
                self._children[parent].setdefault(child, []).append(domain)
                self._members[child] += self.counts[domain]
        self._histograms = {
            parent: Histogram(self._members[child] for child in children) for parent, children in self._children.items()
        }
        self._placed = self.counts.total()
        self._used = sum(self.counts[domain] > 0 for domain in self._paths)

    def most(self, domain: Domain) -> int:
        return self._size if domain in self._paths else 0

    def add(self, host: Tree, members: int) -> None:
        domain = self.domain(host)
        if steps := self._steps.get(domain):
            self._used += (self.counts[domain] + members > 0) - (self.counts[domain] > 0)
            for parent, child in steps:
                _shift(self._histograms[parent], self._members[child], members)
                self._members[child] += members
        self._placed += members
        super().add(host, members)

    def allows(self, source: Tree | None, target: Tree) -> bool:
        origin, goal = source and self.domain(source), self.domain(target)
        if not self.most(goal) or (source and origin == goal):
            return self.most(goal) > 0
        if not source:
            return all(self._has_room_in(parent, child) for parent, child in self._steps[goal])
        empties_a_domain = origin in self._paths and self.counts[origin] == 1 and self.counts[goal] > 0
        if empties_a_domain and self._used <= self._replication_factor:
            return False
        shifts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for steps, change in (self._steps.get(origin, ()), -1), (self._steps[goal], 1):
            for parent, child in steps:
                shifts[parent][child] += change
        return all(self._is_no_worse(parent, changes, is_new=False) for parent, changes in shifts.items())

    def penalty(self, source: Tree | None, target: Tree) -> Penalty:
        """Ranks the emptiest domain first, level by level."""
        own = self._paths.get(self.domain(source), ()) if source else ()
        return tuple([self._members[one] - (one in own) for one in self._paths.get(self.domain(target), ())])

    def bound(self, program: IntegerProgram, changes: Changes) -> None:
        for parent, children in self._children.items():
            by_child = {child: _summed(changes, domains) for child, domains in children.items()}
            if any(by_child.values()):
                self._bound_siblings(program, parent, by_child, _summed(changes, changes))
        if (needed := min(self._replication_factor, self._used)) > 1:
            used = {domain: program.variable(1) for domain in self._paths}
            for domain, variable in used.items():
                program.require({**changes.get(domain, {}), variable: -1}, least=-self.counts[domain])
            program.require(dict.fromkeys(used.values(), 1), least=needed)

    def could_hold_in(self, domains: Set[Domain]) -> bool:
        if not (left := self._paths.keys() & domains):
            return False
        if len(left) < min(self._replication_factor, self._used):
            return False
        loosest = self._children[_TOP]
        usable = sum(not left.isdisjoint(under) for under in loosest.values())
        most = self._measured(self._histograms[_TOP], self._missing).skew + self._missing
        return usable == len(loosest) or sum(self._members[one] for one in loosest) <= usable * most

    def excess(self) -> int:
        uneven = sum(self._measured(self._histograms[parent], missing).excess for parent, missing in self._gaps())
        return uneven + sum(count for domain, count in self.counts.items() if domain not in self._paths)

    def violations(self) -> Iterator[Violation]:
        if strays := [host for host in +self.hosts if not self.admits(host)]:
            detail = f"Members are outside the group's domains, on {host_names(strays)}."
            yield Violation("spread.label", "in_domains", detail)
        for parent, missing in self._gaps():
            whole = self._filled(parent, missing)
            most, fewest = max(whole, key=whole.__getitem__), min(whole, key=whole.__getitem__)
            if whole[most] - whole[fewest] > self._max_skew:
                yield Violation(
                    "spread.max_skew",
                    "max_skew",
                    f"{self.topology.in_words(most)} has {self._members[most]} members and "
                    f"{self.topology.in_words(fewest)} has {self._members[fewest]}; "
                    f"the counts may differ by at most {self._max_skew}.",
                )
        if (used := min(len(self._paths), self._used + self._missing)) < self._replication_factor:
            detail = f"replication_factor is {self._replication_factor}, but members are in only {used} of the domains."
            yield Violation("replication_factor", "enough_domains", detail)

    @property
    def _missing(self) -> int:
        return max(0, self._size - self._placed)

    def _gaps(self) -> Iterator[tuple[str, int]]:
        """Yields each parent with the missing members that would be put under it."""
        waiting = [(_TOP, self._missing)] if self._paths else []
        for parent, missing in waiting:
            yield parent, missing
            whole = self._filled(parent, missing)
            # An odd member could go to any of the emptiest domains.
            spare = min(whole.values()) + (len(set(whole.values())) > 1 and missing > 0)
            waiting += [(one, max(0, spare - self._members[one])) for one in whole if one in self._children]

    def _filled(self, parent: str, missing: int) -> dict[str, int]:
        return with_missing_members({child: self._members[child] for child in self._children[parent]}, missing)

    def _has_room_in(self, parent: str, child: str) -> bool:
        """Returns whether a new member may go to a domain, judged among its siblings."""
        is_emptiest = self._members[child] == min(self._histograms[parent])
        return is_emptiest or self._is_no_worse(parent, {child: 1}, is_new=True)

    def _is_no_worse(self, parent: str, changes: Mapping[str, int], is_new: bool) -> bool:
        before = self._histograms[parent]
        after, missing = before.copy(), self._missing if parent == _TOP else 0
        for child, change in changes.items():
            _shift(after, self._members[child], change)
        now, then = self._measured(before, missing), self._measured(after, max(0, missing - is_new))
        return then.skew <= now.skew and then.excess <= now.excess

    def _measured(self, histogram: Histogram, missing: int) -> _Unevenness:
        fewest = _level(histogram, missing)
        excess = sum([max(0, count - fewest - self._max_skew) * domains for count, domains in histogram.items()])
        return _Unevenness(max(self._max_skew, max(histogram) - fewest), excess)

    def _bound_siblings(
        self, program: IntegerProgram, parent: str, by_child: Mapping[str, Mapping[int, int]], total: Mapping[int, int]
    ) -> None:
        missing = self._missing if parent == _TOP else 0
        now = self._measured(self._histograms[parent], missing)
        fewest, fills, excesses = program.variable(self._size + self._placed), {}, {}
        for child, terms in by_child.items():
            members, fill, excess = self._members[child], program.variable(missing), program.variable(now.excess)
            program.require({**terms, fill: 1, fewest: -1}, least=-members)
            program.require({**terms, fewest: -1}, most=now.skew - members)
            program.require({**terms, fewest: -1, excess: -1}, most=self._max_skew - members)
            fills[fill], excesses[excess] = 1, 1
        program.require(excesses, most=now.excess)
        if missing:
            program.require({**total, **fills}, most=missing)


def _shift(histogram: Histogram, count: int, change: int) -> None:
    histogram[count] -= 1
    histogram[count + change] += 1
    if not histogram[count]:
        del histogram[count]


def _level(histogram: Histogram, more: int) -> int:
    """Returns the highest count to which `more` members can raise every domain."""
    domains = 0
    for count in sorted(histogram):
        if domains and more // domains < count:
            break
        domains += histogram[count]
        more += count * histogram[count]
    return more // domains


def _summed(changes: Changes, domains: Iterable[Domain]) -> Counter[int]:
    terms: Counter[int] = Counter()
    for domain in domains:
        terms.update(changes.get(domain, {}))
    return terms
