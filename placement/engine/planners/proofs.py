"""Quick proofs that no plan exists. Each may miss a case, but never refutes a plan that would work."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from placement.engine.constraints.constraint import Constraint
from placement.engine.planners import neighbourhoods
from placement.engine.scheduler.matching import EVERYTHING
from placement.engine.scheduler.scheduler import Scheduler
from placement.engine.state.state import State
from placement.engine.state.workloads import Workload, own_amounts
from placement.model.names import DISABLED_TRAIT
from placement.model.topology import Domain
from placement.model.tree import Tree


class Proofs:
    """Proofs about one state. It remembers what does not depend on the state's changes or its closed hosts."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler, self._state = scheduler, scheduler.state
        self._domains: dict[tuple[str, ...], Counter[Domain]] = {}
        self._free: dict[bool, Counter[str]] = {}

    def first_empty_host_for(self, workload: Workload) -> Tree | None:
        """Returns a host that could hold the workload if it were empty. If there is none, no plan can place it."""
        scheduler, matcher = self._scheduler, self._scheduler.matcher(workload.spec)
        for host in neighbourhoods.nearest(self._state, workload.spec):
            is_open = scheduler.may_reassign(workload) if host is workload.host else scheduler.is_target(workload, host)
            is_admitted = is_open and all(one.admits(host) for one in workload.constraints)
            if is_admitted and matcher.solve(workload, host, EVERYTHING)[1]:
                return host
        return None

    def hopeless(self, workloads: Iterable[Workload]) -> set[Workload]:
        """Returns the workloads that no open host could hold even if it were empty."""
        known: dict[object, bool] = {}
        found = set()
        for one in workloads:
            key = one.kind, one.host if one.host and self._state.is_open(one.host) else None
            if key not in known:
                known[key] = self.first_empty_host_for(one) is None
            if known[key]:
                found.add(one)
        return found

    def doomed(self, movers: Iterable[Workload]) -> set[Constraint]:
        """Returns those of the movers' constraints that cannot hold once the closed hosts are empty."""
        left: dict[tuple[str, ...], set[Domain]] = {}
        found = set()
        for constraint in {one for mover in movers for one in mover.constraints if one.follows_labels}:
            topology = constraint.topology
            if topology.keys not in left:
                if topology.keys not in self._domains:
                    self._domains[topology.keys] = self._state.domains(topology)
                left[topology.keys] = set(
                    self._domains[topology.keys] - Counter(map(topology.of, self._closed_hosts()))
                )
            if not constraint.could_hold_in(left[topology.keys]):
                found.add(constraint)
        return found

    def exceed_the_fleet(self, movers: Sequence[Workload]) -> bool:
        """Returns whether the workloads of the closed hosts hold more of some class than all other hosts have free."""
        leaving = [one for one in movers if one.host and not self._state.is_open(one.host)]
        return self.fleet_lacks(own_amounts(leaving), movers)

    def fleet_lacks(self, amounts: Mapping[str, int], movers: Iterable[Workload]) -> bool:
        """Returns whether, before any change, less of some class is free on the hosts that these movers could use."""
        avoids_disabled = all(
            DISABLED_TRAIT in spec.query.root_traits.forbidden for spec in {one.spec for one in movers}
        )
        if avoids_disabled not in self._free:
            self._free[avoids_disabled] = _free_on(self._state, self._state.snapshot.trees, avoids_disabled)
        free = self._free[avoids_disabled] - _free_on(self._state, self._closed_hosts(), avoids_disabled)
        return any(amount > free[name] for name, amount in amounts.items())

    def _closed_hosts(self) -> list[Tree]:
        return [tree for number in self._state.closed if (tree := self._state.snapshot.tree(number))]


def _free_on(state: State, trees: Iterable[Tree], avoids_disabled: bool) -> Counter[str]:
    """Sums the free room of hosts in service, and of all pools, which serve others even from a cordoned host."""
    free: Counter[str] = Counter()
    for tree in trees:
        is_out = tree.cordon is not None or (avoids_disabled and DISABLED_TRAIT in tree.root.traits)
        for provider in tree.providers:
            if not is_out or provider.is_pool:
                for name in provider.stocks:
                    free[name] += state.start.stock(provider, name).free
    return free
