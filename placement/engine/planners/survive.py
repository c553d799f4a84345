"""Whether the workloads of a failed domain could all go elsewhere at once, with nobody making way."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence, Set
from dataclasses import replace
from typing import NamedTuple

from more_itertools import spy

from placement.engine.constraints.constraint import Constraint
from placement.engine.planners import drain, moving, neighbourhoods
from placement.engine.planners.lookalikes import Lookalikes
from placement.engine.planners.proofs import Proofs
from placement.engine.planners.reasons import Reasons
from placement.engine.scheduler.exact import Program, Scope
from placement.engine.scheduler.scheduler import Scheduler
from placement.engine.state.state import State
from placement.engine.state.workloads import Binding, Spec, Workload
from placement.model.query import Query, RequestGroup
from placement.model.snapshot import Snapshot
from placement.model.topology import Topology
from placement.model.tree import Tree

_REMEMBERED, _TRIES = 256, 32
"""The roomiest hosts that are kept for a family of workloads, and how many of them one workload tries."""
_FEW_ANCHORS = 8
_HOSTS_IN_A_PROOF = 200
_NODES = 500


class Survival(NamedTuple):
    survives: bool | None
    """None if that is not known."""
    stuck: Sequence[tuple[Workload, str]]


class FailureDomain(NamedTuple):
    name: str
    hosts: Sequence[Tree]
    lost: Set[int]
    """The ids of all providers that fail with it."""


def failure_domains(snapshot: Snapshot, topology: Topology) -> list[FailureDomain]:
    """Returns each host, or each domain of a label together with its pools, in the order of their names."""
    hosts: defaultdict[str | None, list[Tree]] = defaultdict(list)
    for host in (tree for tree in snapshot.trees if not tree.root.is_pool):
        hosts[topology.name_of(host) if topology.keys else host.root.name or host.root.uuid].append(host)
    lost = defaultdict(set, {name: {one.id for host in some for one in host.providers} for name, some in hosts.items()})
    for pool in snapshot.pools if topology.keys else ():
        lost[topology.name_in(pool.provider.aggregates) or topology.name_of(pool.tree)].add(pool.provider.id)
    return [FailureDomain(name, hosts[name], lost[name]) for name in sorted(filter(None, lost))]


def displaced_by(state: State, domains: Sequence[FailureDomain]) -> Iterator[list[Workload]]:
    """Yields, for each domain, the workloads that hold something of it. Whoever holds a pool may be on any host."""
    pools, holders = {pool.provider.id for pool in state.snapshot.pools}, defaultdict(list)
    loses_pools = any(not pools.isdisjoint(one.lost) for one in domains)
    hosts = [host for one in domains for host in one.hosts]
    for workload in state.workloads.on(state.snapshot.trees if loses_pools else hosts):
        for pool_id in {one.id for one, _, _ in workload.pooled}:
            holders[pool_id].append(workload)
    for domain in domains:
        on_hosts = [one for one in state.workloads.on(domain.hosts) if one.own or one.pinned]
        yield list(dict.fromkeys(on_hosts + [one for at in sorted(pools & domain.lost) for one in holders[at]]))


class Failures:
    """Tries one failure after another on one state, which it leaves as it was."""

    def __init__(self, scheduler: Scheduler, switched_off: Set[int] = frozenset(), gives_reasons: bool = True) -> None:
        """`switched_off` has the ids of providers that take nothing in any failure."""
        self._switched_off, self._gives_reasons = switched_off, gives_reasons
        self._scheduler, self._state, self._proofs = scheduler, scheduler.state, Proofs(scheduler)
        self._lookalikes = Lookalikes(scheduler)
        self._anchors: dict[int, list[Tree] | None] = {}
        """By form, the trees that meet its conditions on the root, or None if they are many."""
        self._takes: dict[tuple[Spec, Tree], bool] = {}
        """Whether a host by itself is known to have room for a spec, before any failure."""
        self._turns: dict[Hashable, int] = {}
        """By family, which of its roomiest hosts the present failure is filling."""
        self._refused: set[Hashable] = set()
        """The kinds for which the present failure has left no room."""

    def of(self, lost: Set[int], workloads: Sequence[Workload]) -> Survival:
        """Judges the failure of the providers with these ids. `workloads` are all that hold any of them."""
        state, usual = self._state, (self._state.closed, self._state.lost)
        state.closed, state.lost = {*lost, *self._switched_off} if self._switched_off else lost, lost
        self._turns, self._refused = {}, set()
        try:
            if self._has_a_host_for_each(workloads):
                return Survival(True, [])
            movers = neighbourhoods.largest_first(state, workloads)
            if doomed := self._proofs.doomed(movers):
                return Survival(False, self._stuck_by(doomed, movers))
            stuck = [one for one in movers if one.pinned or not self._move(one)]
            return self._harder(movers, stuck) if stuck else Survival(True, [])
        finally:
            state.undo(state.changes)
            state.closed, state.lost = usual

    def _has_a_host_for_each(self, workloads: Sequence[Workload]) -> bool:
        """Returns whether each workload can have a host of its own. Such moves cannot hinder each other."""
        if len(workloads) > _REMEMBERED or any(one.pinned or one.pooled or one.constraints for one in workloads):
            return False
        alike, turns, used, is_open = self._lookalikes, Counter[Hashable](), set[Tree](), self._state.is_open
        for one in workloads:
            family = alike.family(one)
            hosts, turn = alike.roomiest.get(family, ()), turns[family]
            for at in range(turn, min(len(hosts), turn + _TRIES)):
                if (host := hosts[at]) not in used and is_open(host) and self._has_room(one, host, family):
                    used.add(host)
                    turns[family] = at + 1
                    break
            else:
                return False
        return True

    def _has_room(self, workload: Workload, host: Tree, family: Hashable) -> bool:
        if (takes := self._takes.get((workload.spec, host))) is None:
            binding = self._lookalikes.binding(workload, host, family)
            takes = bool(binding and not any(one.is_pool for one, _, _ in binding.takes))
            self._takes[workload.spec, host] = takes
        return takes

    def _move(self, workload: Workload) -> bool:
        if binding := self._scheduler.reassignment(workload) or self._first_fit(workload):
            self._state.apply(workload, binding)
        return binding is not None

    def _first_fit(self, workload: Workload) -> Binding | None:
        """Fills the hosts that were roomiest for similar workloads, one after another. Only then does it rank anew."""
        if self._refused and workload.kind in self._refused:
            return None
        family = self._lookalikes.family(workload)
        hosts, turn = self._lookalikes.roomiest.get(family, ()), self._turns.get(family, 0)
        for at in range(turn, turn + min(len(hosts), _TRIES)):
            self._turns[family] = at
            if binding := self._lookalikes.binding(workload, hosts[at % len(hosts)], family):
                return binding
        binding = self._search(workload, family)
        if not (binding or workload.constraints or workload.pooled):
            self._refused.add(workload.kind)
        return binding

    def _search(self, workload: Workload, family: Hashable) -> Binding | None:
        """Returns a binding if there is any, and notes the roomiest hosts for the workload's family."""
        scheduler = self._scheduler
        if workload.constraints and family in self._lookalikes.roomiest:
            return next(scheduler.first_fit(workload, scheduler.hosts_for(workload)), None)
        hosts = self._hosts_for(workload.spec)
        if not (roomiest := list(itertools.islice(hosts, _REMEMBERED))):
            return None
        self._lookalikes.roomiest[family], self._turns[family] = roomiest, 0
        rest = scheduler.hosts_for(workload) if workload.constraints else hosts
        return next(scheduler.first_fit(workload, itertools.chain(roomiest, rest)), None)

    def _hosts_for(self, spec: Spec) -> Iterator[Tree]:
        """Yields the open hosts that may have room now. Where only a few roots would do, it ranks nothing."""
        if (form := self._lookalikes.form(spec)) not in self._anchors:
            query = spec.query
            of_roots = Query((RequestGroup(open_slots=1),), query.root_traits, root_aggregates=query.root_aggregates)
            with self._state.host_rows(replace(of_roots, heeds_cordons=query.heeds_cordons)) as hosts:
                root_ids = hosts.root_ids[hosts.has_room]
            is_few = len(root_ids) <= _FEW_ANCHORS < len(hosts.root_ids)
            self._anchors[form] = self._state.snapshot.trees_of(root_ids.tolist()) if is_few else None
        if (anchors := self._anchors[form]) is None:
            return neighbourhoods.roomiest(self._state, spec)
        return filter(self._state.is_open, anchors)

    def _stuck_by(self, doomed: Set[Constraint], movers: Sequence[Workload]) -> list[tuple[Workload, str]]:
        """The members of a doomed constraint are not tried, because host after host would refuse each of them."""
        bound = {
            one: f"every way to move all the consumers of this domain would break {constraint.name}"
            for one in movers
            for constraint in one.constraints
            if constraint in doomed
        }
        stuck = [one for one in movers if one in bound or one.pinned or not self._move(one)]
        reasons = Reasons(self._scheduler, self._proofs, self._lookalikes)
        return [(one, bound.get(one) or reasons.of(one)) for one in stuck]

    def _harder(self, movers: Sequence[Workload], stuck: Sequence[Workload]) -> Survival:
        scheduler, state, free = self._scheduler, self._state, [one for one in movers if not one.pinned]
        found = self._with_reasons(stuck)
        state.undo(state.changes)
        if any(one.pinned and not one.is_in_transit for one in stuck):
            return Survival(False, found)
        if scheduler.budget.exhausted or self._is_refuted(free, [one for one in stuck if not one.pinned]):
            return Survival(None if scheduler.budget.exhausted else False, found)
        evacuated = drain.evacuate(scheduler, self._proofs, free, may_move_others=False)
        found = self._with_reasons(moving.unplanned(state, movers))
        if not evacuated.stuck:
            return Survival(None if found else True, found)
        state.undo(state.changes)
        return Survival(False if evacuated.is_impossible or self._has_no_solution(free) else None, found)

    def _with_reasons(self, stuck: Sequence[Workload]) -> list[tuple[Workload, str]]:
        reasons = Reasons(self._scheduler, self._proofs, self._lookalikes)
        return [(one, reasons.of(one) if self._gives_reasons else "") for one in stuck]

    def _is_refuted(self, movers: Sequence[Workload], stuck: Sequence[Workload]) -> bool:
        """Returns whether some workload has no host even as the first to go, and no other move could give it one."""
        state, scheduler = self._state, self._scheduler
        if self._frees_open_hosts(movers):
            return bool(self._proofs.hopeless(stuck)) or self._proofs.exceed_the_fleet(movers)
        if self._proofs.exceed_the_fleet(movers):
            return True
        members = Counter(constraint for one in movers for constraint in one.constraints)
        on_pools = sum([bool(one.pooled) for one in movers])
        for one in {one.kind: one for one in stuck}.values():
            if on_pools > bool(one.pooled):  # Another move may free a pool.
                if not any(neighbourhoods.roomiest(state, one.spec)):
                    return True
                continue
            alone = one if all(members[constraint] == 1 for constraint in one.constraints) else one.unconstrained()
            first, hosts = spy(self._hosts_for(one.spec))
            if not (first and any(scheduler.first_fit(alone, hosts))):
                return True
        return False

    def _has_no_solution(self, movers: Sequence[Workload]) -> bool:
        """Returns whether even the movers that have few hosts to choose from do not fit together."""
        if self._frees_open_hosts(movers):
            return False
        hosts: dict[Tree, None] = {}
        choosy = set()
        for spec in dict.fromkeys(one.spec for one in movers):
            own = list(itertools.islice(neighbourhoods.roomiest(self._state, spec), _HOSTS_IN_A_PROOF + 1))
            if len(hosts.keys() | own) <= _HOSTS_IN_A_PROOF:
                hosts |= dict.fromkeys(own)
                choosy.add(spec)
        kept = [one for one in movers if one.spec in choosy]
        if any(one.constraints or one.pooled for one in movers if one.spec not in choosy):
            return False  # Their moves could help the others.
        solved = Program(self._scheduler, Scope(kept, list(hosts))).solve(_NODES)
        return bool(solved and solved.bounds and solved.bounds.movers < len(kept))

    def _frees_open_hosts(self, movers: Sequence[Workload]) -> bool:
        """Returns whether some movers lose only a pool. Their moves free room, which the quick proofs do not count."""
        return any(one.host and self._state.is_open(one.host) for one in movers)
