"""Turns a node group's fields into constraints."""

from collections.abc import Mapping, Sequence

from placement.engine.constraints.constraint import Constraint
from placement.engine.constraints.max_per_host import MaxPerHost
from placement.engine.constraints.spread import Spread
from placement.engine.constraints.within import Within
from placement.model.labels import Label, format_label
from placement.model.node_groups import NodeGroup
from placement.model.topology import Topology
from placement.model.tree import Tree


def constraints_of_group(
    group: NodeGroup, named: Mapping[str, Label], members: Sequence[Sequence[Tree]] = ()
) -> tuple[Constraint, ...]:
    """`members` has the hosts of each placed member. One that is being moved has two, and its own host comes first."""
    spread, homes = group.spread, [hosts[0] for hosts in members if hosts]
    found: list[Constraint] = []
    if spread.max_per_host:
        everywhere = [host for hosts in members for host in hosts]
        found.append(MaxPerHost(f"max_per_host of the group {group.name!r}", spread.max_per_host, everywhere))
    if spread.label:
        topology = Topology(named, spread.label)
        name = f"the spread of the group {group.name!r} over {topology}"
        limits = group.node_count, spread.skew_allowed, group.replication_factor
        found.append(Spread(name, topology, homes, group.domains, *limits))
    return *found, *constraints_within(group.within, named, homes)


def constraints_within(within: Sequence[Label], named: Mapping[str, Label], hosts: Sequence[Tree] = ()) -> list[Within]:
    """Returns the constraints that keep a cluster in its domain."""
    return [
        Within(f"its cluster's place in {format_label(key, value)}", Topology(named, key), value or None, hosts)
        for key, value in within
    ]
