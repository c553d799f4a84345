"""What the rest of the engine asks of a constraint."""

import copy
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Set
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from placement.engine.integer_program import UNLIMITED, IntegerProgram
from placement.model.constraints import Violation
from placement.model.labels import Label
from placement.model.phrases import listed
from placement.model.schema import Schema
from placement.model.topology import Domain, Topology
from placement.model.tree import Tree

Changes = Mapping[Domain, Mapping[int, int]]
"""For each domain, the variables of an integer program that add members to it (1) or take members from it (-1)."""
Penalty = tuple[int, ...]
RootIds = NDArray[np.intp]
HostPenalties = NDArray[np.float64]


class Constraint:
    """Counts its member workloads in each domain, and says where another member may go.

    A subclass that overrides `most` is complete: everything else follows from that limit. To divide hosts by something
    other than labels, override `domain` too. A constraint that is already broken may stay so, but must not get worse.
    """

    field: ClassVar[str]
    """The field of the request that states it."""
    moves_as_one: ClassVar[bool] = False
    """Whether members change their domain only all together. It may then be broken between their moves."""
    is_eased_by_eviction: ClassVar[bool] = True
    """False if its members are only ever evicted all together, which ends the constraint."""
    bounds_an_outage: ClassVar[bool] = False
    """Whether its members are laid out to lose one of its domains at a time, and no more."""
    is_soft = False
    """Whether it only ranks hosts, and forbids nothing."""
    is_hardened = False
    """While this is set, a soft constraint must not get worse either."""

    def __init__(self, name: str, topology: Topology, hosts: Iterable[Tree] = ()) -> None:
        """`name` is what a message calls it. `hosts` has an entry for each member that is placed."""
        self.name, self.topology = name, topology
        self.hosts = Counter(hosts)
        self.counts: Counter[Domain] = Counter()
        for host, members in self.hosts.items():
            self.counts[self.domain(host)] += members

    def domain(self, host: Tree) -> Domain:
        """Returns a value that is equal for the hosts whose members count together. It must not depend on usage."""
        return self.topology.of(host)

    @property
    def is_per_host(self) -> bool:
        """Whether each host is a domain by itself."""
        return not self.topology.keys and type(self).domain is Constraint.domain

    @property
    def follows_labels(self) -> bool:
        """Whether a host's labels alone decide its domain."""
        return bool(self.topology.keys) and type(self).domain is Constraint.domain

    @property
    def ranks_new_members(self) -> bool:
        """Whether `penalty` can differ between hosts for a member that is not placed yet."""
        return type(self).penalty is not Constraint.penalty

    def most(self, domain: Domain) -> int:
        """Returns the most members that a domain may ever have. `domain` is whatever the method `domain` returned."""
        return UNLIMITED

    def add(self, host: Tree, members: int) -> None:
        """Counts members that arrive at a host, or with a negative number, that leave it."""
        self.hosts[host] += members
        self.counts[self.domain(host)] += members

    def forget_if_empty(self, host: Tree) -> None:
        """Drops a host's and its domain's counts if they are zero, so that a long-lived constraint stays small."""
        if not self.hosts[host]:
            del self.hosts[host]
        if not self.counts[domain := self.domain(host)]:
            del self.counts[domain]

    def admits(self, host: Tree) -> bool:
        """Returns whether a member could go to this host if no other member were in the way."""
        return self.most(self.domain(host)) > 0

    def room(self, host: Tree) -> int:
        """Returns the most new members that this host could take."""
        domain = self.domain(host)
        return max(0, self.most(domain) - self.counts[domain])

    def allows(self, source: Tree | None, target: Tree) -> bool:
        """Returns whether a member may move from `source` to `target` now. A new member has no source."""
        return self.admits(target) if self.stays(source, target) else self.room(target) > 0

    def stays(self, source: Tree | None, target: Tree) -> bool:
        """Returns whether a move keeps the member in its domain."""
        return source is not None and self.domain(source) == self.domain(target)

    def objection(self, host: Tree) -> str:
        """Says why a host is refused, as the rest of a sentence that starts with the host."""
        return f"would break {self.name}"

    def penalty(self, source: Tree | None, target: Tree) -> Penalty:
        """Ranks the allowed hosts before any preference or score does. Lower is better; new members only raise it."""
        return ()

    def penalties(self, root_ids: RootIds) -> HostPenalties | None:
        """Returns a lower bound on each host's penalty for a new member, which is infinite if the host is refused.

        It only spares the ranking a look at each of those hosts, so a constraint may return None.
        """
        return None

    def bound(self, program: IntegerProgram, changes: Changes) -> None:
        """Adds the rows which hold after any changes that `allows` permits."""
        for domain, terms in changes.items():
            if (most := self.most(domain)) < UNLIMITED:
                program.require(terms, most=max(0, most - self.counts[domain]))

    def could_hold_in(self, domains: Set[Domain]) -> bool:
        """Returns false if counting proves that the members do not fit into these domains."""
        unplaced = self.counts.total()
        for domain in domains:
            if (unplaced := unplaced - max(self.most(domain), self.counts[domain])) <= 0:
                return True
        return unplaced <= 0

    def excess(self) -> int:
        """Returns how many members would have to move for the constraint to hold."""
        return sum([max(0, count - self.most(domain)) for domain, count in self.counts.items()])

    def excess_if_hard(self) -> int:
        was_hardened, self.is_hardened = self.is_hardened, True
        excess, self.is_hardened = self.excess(), was_hardened
        return excess

    def violations(self) -> Iterator[Violation]:
        """Says how the members break the constraint where they are now."""
        if self.excess():
            crowded = (host for host in +self.hosts if self.counts[self.domain(host)] > self.most(self.domain(host)))
            yield Violation(self.field, self.field, f"The members on {host_names(crowded)} break {self.name}.")


class StatedConstraint(Constraint):
    """A constraint that a consumer states in a field of its own.

    If the field has a `key`, the members are all of the project's consumers with that key. Otherwise the consumer is
    the only member. If the field has a `label`, that gives the topology, and the consumer needs a host with the label.
    """

    schema: ClassVar[Schema]
    """The JSON Schema of the field, which is an object."""

    def __init__(self, stated: Mapping[str, Any], named: Mapping[str, Label], hosts: Iterable[Tree] = ()) -> None:
        """`stated` is the field's value, and `named` has the fleet's labels by aggregate."""
        self.stated, topology = stated, Topology(named, stated.get("label"))
        self.is_soft = bool(stated.get("soft"))
        name = f"the {self.field} key {stated['key']!r}" if "key" in stated else f"its {self.field} constraint"
        super().__init__(f"{name} over {topology}" if topology.keys else name, topology, hosts)

    def copy(self) -> Self:
        """Returns an equal constraint with counts of its own. A subclass that counts more must copy that too."""
        other = copy.copy(self)
        other.hosts, other.counts = self.hosts.copy(), self.counts.copy()
        return other

    @property
    def needs_label(self) -> bool:
        """Whether the consumer that states it may only use hosts that have its label."""
        return bool(self.topology.keys)


def host_names(hosts: Iterable[Tree]) -> str:
    return listed(sorted({host.root.name for host in hosts}))
