"""Decides what a create or a scale would change, without writing."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from placement.db.core.transaction import Transaction
from placement.db.index import snapshots
from placement.db.store import consumers, node_groups
from placement.db.store.node_groups import MemberRow
from placement.engine.scheduler.scheduler import Scheduler
from placement.engine.state.workloads import Binding, Spec, Workload
from placement.model.jobs import NO_TERMS, Terms
from placement.model.labels import Label
from placement.model.node_groups import CONSUMER_TYPE, GroupState, Member, NodeGroup
from placement.model.query import Query
from placement.model.records import Allocation, Owner
from placement.model.topology import Topology
from placement.services.commit import Gate
from placement.services.context import Context
from placement.services.node_groups import admission, growth, members, shortfall, shrinking
from placement.services.node_groups.admission import Draft


@dataclass(frozen=True)
class GroupChange:
    group: NodeGroup
    """The group with its new count, at the generation that was read."""
    labels: Mapping[str, Label]
    is_new: bool = False
    rows: Sequence[MemberRow] = ()
    held: Sequence[Allocation] = ()
    """The members' allocations that the change was planned from, as `rows` are their rows."""
    survivors: Sequence[Member] = ()
    spec: Spec = field(default_factory=lambda: Spec(Query(())))
    added: Mapping[str, Binding] = field(default_factory=dict)
    """The new members, by consumer UUID, in the order in which they were placed."""
    scheduler: Scheduler | None = None
    runners_up: Collection[int] = ()
    gate: Gate | None = None
    consumer_type: str = CONSUMER_TYPE

    @property
    def leavers(self) -> set[str]:
        """The members that hold something and do not stay."""
        return {one.consumer_uuid for one in self.held} - {one.consumer_uuid for one in self.survivors}

    def workloads(self, named: Mapping[str, Label]) -> list[Workload]:
        """Returns the new members as workloads that are still to be placed."""
        return growth.new_workloads(self.group, self.spec, named, self.survivors, self.added) if self.added else []

    def new_members(self, bindings: Mapping[str, Binding]) -> list[Member]:
        first = max((row.position + 1 for row in self.rows), default=0)
        topology, found = Topology(self.labels, self.group.spread.label), []
        for position, (uuid, binding) in enumerate(bindings.items(), first):
            host = binding.host
            where = host.root.uuid, host.root.name, topology.name_of(host), binding.allocations, binding.mappings
            found.append(Member(position, uuid, *where, {host.root_id: host.root.name}, [host]))
        return found

    def outcome(self, added: Sequence[Member]) -> GroupState:
        return members.state_of(self.group, [*self.survivors, *added], self.labels)

    def preview(self) -> GroupState:
        """Returns the group as it would be. Its new members have no consumer UUID."""
        return self.outcome([member._replace(consumer_uuid="") for member in self.new_members(self.added)])


GateFor = Callable[[Transaction, Owner, Terms, int], Gate]


def plan_create(tx: Transaction, spares: int, context: Context, draft: Draft, gate_for: GateFor) -> GroupChange:
    gate = gate_for(tx, Owner(draft.fields["project_id"], draft.fields["user_id"]), NO_TERMS, spares)
    scheduler = context.scheduler(tx, gate.fleet)
    group, spec = admission.admit(tx, context, draft, scheduler, admission.cluster_domain(tx, draft.fields))
    admission.check_name_is_free(tx, group)
    admission.check_cluster_is_open(tx, group)
    return _grown(
        tx, GroupChange(group, scheduler.state.snapshot.labels, is_new=True, spec=spec, gate=gate), scheduler, spares
    )


def plan_scale(
    tx: Transaction, spares: int, context: Context, group_uuid: str, draft: Draft, gate_for: GateFor
) -> GroupChange:
    group = members.find(tx, group_uuid)
    count = admission.admit_scale(group, draft)
    rows = node_groups.members_of(tx, [group.uuid])[group.uuid]
    locator = members.locate(tx, context, rows)
    present, named = members.present(locator, group, rows), snapshots.labels_now(tx)
    leavers = shrinking.leavers(present, group, Topology(named, group.spread.label), max(0, len(present) - count))
    leaving = {member.position for member in leavers}
    survivors = [member for member in present if member.position not in leaving]
    change = GroupChange(replace(group, node_count=count), named, rows=rows, held=locator.held, survivors=survivors)
    if len(survivors) == count:
        return change
    spec = Spec(admission.stored_query(tx, context, group).on_enabled_hosts(), group.strategy)
    job = admission.job_of_cluster(tx, group)
    gate = gate_for(tx, group.owner, job.terms._replace(priority=0) if job else NO_TERMS, spares)
    others = consumers.by_uuid(tx, [member.consumer_uuid for member in survivors[:1]] if group.cluster else ())
    kind = next((one.consumer_type for one in others.values() if one.consumer_type), CONSUMER_TYPE)
    change = replace(change, spec=spec, gate=gate, consumer_type=kind)
    return _grown(tx, change, context.scheduler(tx, gate.fleet), spares)


def with_spares(group: NodeGroup, spares: int) -> NodeGroup:
    """Returns the group with so many more members for each domain."""
    return replace(group, node_count=group.node_count + spares * len(group.every_domain))


def _grown(tx: Transaction, change: GroupChange, scheduler: Scheduler, spares: int) -> GroupChange:
    group, spec, survivors = change.group, change.spec, change.survivors
    if change.gate:
        change.gate.check_quota(tx, {name: (group.node_count - len(survivors)) * n for name, n in spec.amounts.items()})
    runners_up = growth.runners_up(scheduler, with_spares(group, spares), spec, survivors) if spares else ()
    workloads = growth.new_workloads(group, spec, change.labels, survivors)
    if scheduler.place(workloads, growth.members_by_host(survivors)) < len(workloads):
        scheduler.budget.check("whether the members have room")
        verdict = shortfall.verdict(scheduler, growth.new_workloads(group, spec, change.labels))
        raise shortfall.refusal(tx.read, scheduler, GroupState(group, survivors), workloads, verdict)
    return replace(change, added=growth.bindings_of(scheduler, workloads), scheduler=scheduler, runners_up=runners_up)
