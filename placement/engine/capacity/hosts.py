"""Finds the hosts that have room for one claim, and cuts the query into components for each."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from placement.engine.budget import GaveUp
from placement.engine.components.component import Component, Way, binding_of
from placement.engine.components.cutting import Cutter
from placement.engine.search.host_class import HostClass
from placement.engine.search.problem import Assignment, members
from placement.engine.search.search import Search, Viable
from placement.engine.state.workloads import Binding
from placement.model.tree import Tree

DomainOf = Callable[[Tree], Hashable]


@dataclass(eq=False, slots=True)
class Host:
    tree: Tree
    host_class: HostClass
    components: Sequence[Component]
    first: Assignment
    """The assignment that the search found for one claim."""

    def binding(self, ways: Sequence[Way]) -> Binding:
        """Returns the binding that takes one way of each component."""
        solved = [(one.compiled, way.assignment) for one, way in zip(self.components, ways, strict=True)]
        return binding_of(self.tree, self.host_class, solved)

    def as_first_found(self, search: Search) -> "Host":
        """Returns this host with its first assignment as its only way, for when the budget allows no more search."""
        return Host(self.tree, self.host_class, [Component(search, self.host_class, self.first)], self.first)


class Feasible(NamedTuple):
    hosts: list[Host]
    undecided: list[tuple[Tree, HostClass]]
    """The trees on which the search gave up."""


def filter_hosts(search: Search, trees: Iterable[Tree], one_host_per_pool_in: DomainOf | None) -> Feasible:
    """Returns the hosts that have room for one claim, and the trees on which the search gave up."""
    cutter, found = Cutter(search.compiled, search.budget), Feasible([], [])
    viable: list[Viable] = []
    for tree in trees:
        host_class, solutions = search.solve(tree)
        if solutions.first is not None:
            viable.append((tree, host_class, solutions))
        elif solutions.distinct.gave_up:
            found.undecided.append((tree, host_class))
    if one_host_per_pool_in and len(search.compiled.slots) == 1 and not search.compiled.splits:
        viable = list(_one_host_per_pool(search, viable, one_host_per_pool_in))
    for tree, host_class, solutions in viable:
        if solutions.first is None:  # a pool that was solved again, by itself, when the budget had ended
            continue
        host = Host(tree, host_class, (), solutions.first)
        try:
            host.components = cutter.components(host_class)
        except GaveUp:
            host = host.as_first_found(search)
        found.hosts.append(host)
    return found


def _one_host_per_pool(search: Search, viable: Sequence[Viable], domain_of: DomainOf) -> Iterator[Viable]:
    """Leaves out hosts that give only from pools which are hosts in the same domain, so that one pool is one host."""
    anchors = {(tree, domain_of(tree)) for tree, _, _ in viable}
    passed_on: dict[tuple[HostClass, Hashable], set[Tree]] = {}
    for tree, host_class, solutions in viable:
        key = host_class, domain_of(tree)
        if not host_class.own_stocks and key not in passed_on:
            pools = {host_class.tree_at(tree, at) for at in members(solutions.providers)}
            passed_on[key] = pools if all((pool, key[1]) in anchors for pool in pools) else set()
        if not passed_on.get(key):
            yield tree, host_class, solutions
        elif tree in passed_on[key]:
            alone = HostClass(host_class.compiled, tree, ())
            yield tree, alone, search.solutions(alone, alone.own_rooms(tree))
