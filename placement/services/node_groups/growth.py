"""Places a group's new members: they are equal workloads, under the constraints that the group's fields make."""

import uuid
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from placement.engine.constraints.groups import constraints_of_group
from placement.engine.scheduler.scheduler import Scheduler
from placement.engine.state.workloads import Binding, Spec, Workload
from placement.model.labels import Label
from placement.model.node_groups import Member, NodeGroup
from placement.services.commit import roots_of


def new_workloads(
    group: NodeGroup,
    spec: Spec,
    named: Mapping[str, Label],
    survivors: Sequence[Member] = (),
    uuids: Iterable[str] = (),
) -> list[Workload]:
    """Returns a workload for each member that the group lacks. They get these UUIDs, or else new ones."""
    constraints = constraints_of_group(group, named, [member.trees for member in survivors])
    names = list(uuids) or [str(uuid.uuid4()) for _ in range(group.node_count - len(survivors))]
    return [Workload(name, spec, constraints) for name in names]


def bindings_of(scheduler: Scheduler, workloads: Iterable[Workload]) -> dict[str, Binding]:
    """Returns the bindings of those workloads that have been placed, by UUID, in the order in which they were."""
    wanted = set(workloads)
    return {one.uuid: binding for one, binding in scheduler.state.changes.items() if binding and one in wanted}


def runners_up(scheduler: Scheduler, larger: NodeGroup, spec: Spec, survivors: Sequence[Member]) -> set[int]:
    """Returns the roots of the trees that a larger group would take, on a state that is unchanged."""
    workloads = new_workloads(larger, spec, scheduler.state.snapshot.labels, survivors)
    scheduler.place_greedily(workloads, members_by_host(survivors))
    return roots_of(filter(None, scheduler.state.undo(workloads).values()))


def members_by_host(members: Sequence[Member]) -> Counter[int]:
    return Counter(root_id for member in members for root_id in member.hosts)
