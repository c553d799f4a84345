"""Reads the consumers of some hosts as workloads, with all that their moves must keep."""

import contextlib
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence, Set
from typing import NamedTuple

import orjson

from placement.db.core.transaction import Read, Transaction
from placement.db.index import narrowing
from placement.db.store import consumer_details, consumers, holds, jobs
from placement.db.store.catalog import CLASSES
from placement.db.store.consumers import Holding
from placement.engine.planners.specs import MoveRules, Needs, Specs
from placement.engine.state.overlay import Take, totals_of
from placement.engine.state.workloads import Workload
from placement.model.constraints import Stated
from placement.model.errors import Invalid
from placement.model.jobs import cluster_id
from placement.model.names import MIGRATION_TYPE, UNTYPED, is_custom
from placement.model.query import Query
from placement.model.records import Consumer
from placement.model.snapshot import Snapshot
from placement.model.tree import Provider, Tree
from placement.services import constraints
from placement.services.constraints import Checked, RuleReader, Rules
from placement.services.context import Context
from placement.services.fleet.labelling import usual_uuid

_NOTHING_STATED = Needs()
_NO_RULES = Rules()
_NOWHERE = None, None


class Outdated(Exception):
    """A host has changed since the snapshot, so its consumers no longer match its usage there."""


class PlanRules(NamedTuple):
    """What the body of a plan says about consumers."""

    moves: MoveRules = MoveRules()
    immovable: Set[str] = frozenset()
    """Consumer types."""
    constraints: Mapping[str, Stated] = {}
    """By consumer UUID. Each field replaces the stored one."""


class WorkloadReader:
    """The working state's source of workloads. It reads a host's consumers when they are first asked for."""

    def __init__(
        self, read: Read, context: Context, snapshot: Snapshot, stored: Snapshot, rules: PlanRules, checked: Checked
    ) -> None:
        """`stored` is the fleet as the database had it, and `snapshot` is the fleet as the plan assumes it."""
        self.read, self._context, self._snapshot, self._stored = read, context, snapshot, stored
        self._immovable, self._checked = rules.immovable, checked
        self.consumers: dict[str, Consumer] = {}
        made_by_labels = {uuid for uuid, label in snapshot.labels.items() if uuid == usual_uuid(label)}
        self._specs = Specs(rules.moves, snapshot.labels, made_by_labels)
        self._rules = RuleReader(context, snapshot, rules.constraints)
        self._by_uuid: dict[str, Workload] = {}
        self._on: dict[Tree, list[Workload]] = {}
        self._gangs: defaultdict[Hashable, list[Workload]] = defaultdict(list)
        self._in_transit: list[Workload] = []
        self._migrating: Mapping[str, str] | None = None
        self._requests: dict[str, tuple[Query, Counter[str]] | None] = {}
        self._needs: dict[Hashable, Needs | str] = {}

    def on(self, hosts: Sequence[Tree]) -> list[Workload]:
        if unread := [host for host in hosts if host not in self._on]:
            self.read(self._read, unread)
        return list(dict.fromkeys([workload for host in hosts for workload in self._on[host]]))

    def gang_of(self, workload: Workload) -> Sequence[Workload]:
        if workload.gang and len(self._on) < self._snapshot.tree_count:
            self.on(self._snapshot.trees)
        return self._gangs[workload.gang] if workload.gang else [workload]

    def any_in_transit(self, besides: Collection[Workload] = ()) -> bool:
        return any(one not in besides for one in self._in_transit)

    def type_of(self, workload: Workload) -> str:
        consumer = self.consumers.get(workload.uuid)
        return (consumer and consumer.consumer_type) or UNTYPED

    def _read(self, tx: Transaction, hosts: Sequence[Tree]) -> None:
        # One pass over all allocations is quicker than asking for those of a good part of the fleet.
        is_much = len(hosts) * 4 > self._snapshot.tree_count
        hosts = [host for host in self._snapshot.trees if host not in self._on] if is_much else hosts
        versions = {tree.root_id: tree.version for host in hosts if (tree := self._stored.tree(host.root_id))}
        if self.read != tx.read and dict(narrowing.versions_of(tx, versions)) != versions:
            raise Outdated
        providers, pools = {one.id: (host, one) for host in hosts for one in host.providers}, self._snapshot.pools
        held = consumers.holdings(tx, None if is_much else providers)
        pool_ids = {pool.provider.id for pool in pools}
        homes: dict[str, list[Tree | None]] = {}
        for uuid, rows in held.items():
            own = {providers.get(at, _NOWHERE)[0]: None for at, _, _ in rows if at not in pool_ids}
            homes[uuid] = list(own) or [pool.tree for at, _, _ in rows[:1] if (pool := pools.get(at))]
        on: dict[Tree | None, list[Workload]] = {host: [] for host in hosts}
        new = {uuid for uuid, some in homes.items() if uuid not in self._by_uuid and any(one in on for one in some)}
        self.consumers |= consumers.by_uuid(tx, new)
        names = CLASSES.names(tx, {class_id for rows in held.values() for _, class_id, _ in rows})
        rules = self._rules.read(tx, new)
        held_room = _HeldRoom(tx, None if is_much else {*versions, *pools.root_ids})
        if self._migrating is None:
            self._migrating = consumer_details.migrating(tx)
        for uuid, some in homes.items():
            for host in (host for host in some if host and host in on):
                if uuid not in self._by_uuid:
                    takes, its_rules = self._takes(host, held[uuid], providers, names), rules.get(uuid, _NO_RULES)
                    workload = self._add(tx, uuid, host, takes, its_rules, len(some), len(held[uuid]))
                    workload.is_on_held_room = held_room.has(workload, its_rules)
                on[host].append(self._by_uuid[uuid])
        self._on |= {host: on[host] for host in hosts}

    def _takes(
        self,
        host: Tree,
        rows: Sequence[Holding],
        providers: Mapping[int, tuple[Tree, Provider]],
        names: Mapping[int, str],
    ) -> list[Take]:
        """Returns what a consumer holds of this host and of pools, without the classes that its providers have lost."""
        takes, pool_of = [], self._snapshot.pools.get
        for provider_id, class_id, amount in rows:
            tree, provider = providers.get(provider_id, _NOWHERE)
            if tree is not host:
                provider = pool.provider if (pool := pool_of(provider_id)) else None
            if provider and (name := names.get(class_id, "")) in provider.stocks:
                takes.append((provider, name, amount))
        return takes

    def _add(
        self, tx: Transaction, uuid: str, host: Tree, takes: Sequence[Take], rules: Rules, hosts: int, rows: int
    ) -> Workload:
        needs = _NOTHING_STATED if rules is _NO_RULES else self._needs_of(tx, rules, takes)
        spec = self._specs.of(_NOTHING_STATED if isinstance(needs, str) else needs, host, takes, rules.mappings)
        pooled = [take for take in takes if take[0].is_pool] if self._snapshot.pools else []
        own = [take for take in takes if take not in pooled] if pooled else takes
        workload = self._by_uuid[uuid] = Workload(uuid, spec, rules.constraints, host, own, pooled)
        if waiting := self._why_in_transit(workload, rules, hosts):
            workload.pinned, workload.is_in_transit = waiting, True
            self._in_transit.append(workload)
        elif len(takes) < rows:
            workload.pinned = (
                "the consumer holds a resource class that its provider no longer has; run placement-manage db check"
            )
        else:
            workload.pinned = needs if isinstance(needs, str) else self._why_pinned(workload, rules)
        if group := rules.group:
            workload.gang = (group.project_id, group.cluster) if group.cluster else group.uuid
            self._gangs[workload.gang].append(workload)
        return workload

    def _needs_of(self, tx: Transaction, rules: Rules, takes: Sequence[Take]) -> Needs | str:
        """Returns what a consumer has stated, or why that cannot be used.

        Its request counts unless that is no longer valid, or the consumer has been given other amounts.
        """
        if (text := rules.request) and text not in self._requests:
            query = constraints.valid_request(tx, self._context, text)
            self._requests[text] = (query, query.totals()) if query else None
        known = self._requests[text] if text else None
        request = known[0] if known and known[1] == totals_of(takes) else None
        stated = {field: rules.stated[field] for field in ("requires", "prefer", "strategy") if field in rules.stated}
        if (key := (request and text, orjson.dumps(stated))) not in self._needs:
            try:
                self._needs[key] = self._parsed(tx, request, stated)
            except Invalid as error:
                self._needs[key] = (
                    f"the consumer's requires constraint can no longer be checked: {error.detail.rstrip('.')}"
                )
        return self._needs[key]

    def _parsed(self, tx: Transaction, request: Query | None, stated: Stated) -> Needs:
        """Parses what a consumer has stated. Preferences that are no longer valid are left out."""
        with contextlib.suppress(Invalid):
            return constraints.parse_needs(tx, self._context, request, stated, self._checked)
        return constraints.parse_needs(tx, self._context, request, {**stated, "prefer": ()}, self._checked)

    def _why_in_transit(self, workload: Workload, rules: Rules, hosts: int) -> str | None:
        if hosts > 1:
            return "the consumer holds room on several hosts, as in the middle of a move; finish the move first"
        if rules.migration_of or self.type_of(workload) == MIGRATION_TYPE:
            server = f" of {rules.migration_of}" if rules.migration_of else ""
            return (
                f"the consumer is the record of a migration{server}; "
                "wait for the migration to end, or confirm the migration"
            )
        if self._migrating and (record := self._migrating.get(workload.uuid)):
            return (
                f"the consumer's migration {record} is under way; "
                "wait for the migration to end, or confirm the migration"
            )
        return None

    def _why_pinned(self, workload: Workload, rules: Rules) -> str | None:
        movable = rules.stated.get("movable")
        if movable is False:
            return 'the consumer has the constraint "movable": false'
        if self._immovable and (kind := self.type_of(workload)) in self._immovable:
            return f"the plan says that consumers of the type {kind} are immovable"
        if movable is None and workload.spec.is_shape and _is_bare_metal(workload):
            return (
                "the consumer seems to hold a whole bare-metal node; "
                'if the consumer can move, give it the constraint "movable": true'
            )
        for pool, name, amount in workload.pooled:
            if (rule := pool.stocks[name].obstacle(amount)) not in (None, "capacity"):
                return (
                    f"the consumer's {name}:{amount} breaks the {rule} of {pool.name}, "
                    "so its allocations cannot be written again"
                )
        return None


class _HeldRoom:
    """Knows the consumers whose room would go to a hold, and not to others, if they left."""

    def __init__(self, tx: Transaction, root_ids: Collection[int] | None) -> None:
        by_stock = holds.room(tx, root_ids).by_stock
        reserved = {key for key, some in by_stock.items() if any(hold.is_reservation for hold, _ in some)}
        running = jobs.running_on(tx, {key[1] for key in reserved})
        # A reservation counts only on the jobs that will leave. The line may be waiting for any work.
        self._jobs = {
            job.id for job, room in running if (job.ends_at or job.terms.preemptible) and reserved & room.keys()
        }
        self._awaited = {key[1:] for key, some in by_stock.items() if not all(hold.is_reservation for hold, _ in some)}

    def has(self, workload: Workload, rules: Rules) -> bool:
        if self._awaited and any((provider.id, name) in self._awaited for provider, name, _ in workload.own):
            return True
        group = rules.group
        return (
            bool(self._jobs) and (cluster_id(group.project_id, group.cluster) if group else workload.uuid) in self._jobs
        )


def _is_bare_metal(workload: Workload) -> bool:
    """Ironic gives a node's root one unit of a custom class. An instance takes that, and all or nothing of the rest."""
    for one, name, _ in workload.own:
        if one.stocks[name].capacity <= 1 and one.parent is None and is_custom(name):
            return all(amount >= giver.stocks[name].capacity for giver, name, amount in workload.own)
    return False
