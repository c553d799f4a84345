"""Binds a workload on its own host to other amounts. Of each class it may gain providers or lose some, never both."""

from collections.abc import Mapping

from placement.engine.scheduler.scheduler import Scheduler
from placement.engine.state.workloads import Binding, Workload, amounts_of
from placement.model.names import DISABLED_TRAIT

_Key = tuple[int, str]
"""A provider id and a class."""


class Resizer:
    """Narrows the room that the search sees, until its solution takes as little from other providers as it can."""

    def __init__(self, scheduler: Scheduler, workload: Workload) -> None:
        """The workload has its new spec, and holds what it did under the old one."""
        assert workload.host
        self._host = host = workload.host
        self._matcher, self._asked = scheduler.matcher(workload.spec), Workload(workload.uuid, workload.spec)
        self._held = amounts_of(workload.takes)
        self._growth = workload.spec.amounts.copy()
        for _, name, amount in workload.takes:
            self._growth[name] -= amount
        state, is_disabled = scheduler.state, DISABLED_TRAIT in host.root.traits
        reach = [(host, at) for at in range(len(host.providers))] + list(state.snapshot.pools.reached_from(host))
        self._free: dict[_Key, int] = {}
        self._open: dict[_Key, int] = {}
        """What the workload could take besides what it holds. A closed provider gives nothing more."""
        for tree, at in reach:
            provider = tree.providers[at]
            is_closed = tree.is_cordoned(at) or (is_disabled and not provider.is_pool)
            for name in provider.stocks.keys() & workload.spec.amounts.keys():
                self._free[provider.id, name] = free = state.stocks.balance(provider, name).free
                self._open[provider.id, name] = 0 if is_closed else max(0, free)

    def binding(self) -> Binding | None:
        """Returns the new binding, or None. It first lets no stock grow by more than its class does."""
        modest = {key: max(0, min(more, self._growth[key[1]])) for key, more in self._open.items()}
        return self._nearest(modest) or self._nearest(self._open)

    def could_fit(self) -> bool:
        """Returns whether there would be a binding if the workload had its host and its pools to itself."""
        stocks = self._matcher.search.host_class(self._host).reach(self._host)
        capacities = {(one.id, name): stock.capacity for one in stocks for name, stock in one.stocks.items()}
        return self._nearest({key: max(0, capacities.get(key, 0) - self._held[key]) for key in self._free}) is not None

    def _nearest(self, more: Mapping[_Key, int]) -> Binding | None:
        """Closes the stocks that the workload does not hold, the farthest first, as long as a binding remains."""
        if not (best := self._first(more)):
            return None
        more = dict(more)
        for key in self._others_from_afar():
            before, more[key] = more[key], 0
            if key in amounts_of(best.takes):
                if other := self._first(more):
                    best = other
                else:
                    more[key] = before
        taken = amounts_of(best.takes).keys()
        gaining, losing = (
            {name for _, name in some} for some in (taken - self._held.keys(), self._held.keys() - taken)
        )
        return best if gaining.isdisjoint(losing) else None

    def _first(self, more: Mapping[_Key, int]) -> Binding | None:
        freed = {key: self._held[key] + more[key] - free for key, free in self._free.items()}
        return self._matcher.first(self._asked, self._host, freed)

    def _others_from_afar(self) -> list[_Key]:
        """Returns the stocks that the workload does not hold. The last share most ancestors with those that it does."""
        lineages = dict(zip((one.id for one in self._host.providers), self._host.layout.shape.lineages, strict=True))
        used = {above for number, _ in self._held for above in lineages.get(number, ())}
        others = self._free.keys() - self._held.keys()
        return sorted(others, key=lambda key: (len(used.intersection(lineages.get(key[0], ()))), -key[0], key[1]))
