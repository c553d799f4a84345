"""Binds a workload on its own host to other amounts. Of each class it may gain providers or lose some, never both."""

import itertools
from collections.abc import Iterator, Mapping

from placement.engine.scheduler.scheduler import Scheduler
from placement.engine.state.workloads import Binding, Workload, amounts_of
from placement.model.names import DISABLED_TRAIT

_Key = tuple[int, str]
"""A provider id and a class."""

_TRIED = 1000
"""So many solutions are looked through when the nearest one trades a provider for another."""


class Resizer:
    """Narrows the room that the search sees, until its solution takes as little from other providers as it can."""

    def __init__(self, scheduler: Scheduler, workload: Workload) -> None:
        """The workload has its new spec, and holds what it did under the old one."""
        assert workload.host
        self._workload, self._host, self._held = workload, workload.host, amounts_of(workload.takes)
        self._matcher = scheduler.matcher(workload.spec)
        self._class = host_class = self._matcher.search.host_class(self._host)
        self._balances = {}
        self._open: dict[_Key, int] = {}
        """What the workload could take besides what it holds. A closed provider gives nothing more."""
        for at, name in host_class.stocks:
            provider, tree = host_class.provider(self._host, at), host_class.tree_at(self._host, at)
            is_disabled = DISABLED_TRAIT in tree.root.traits and not provider.is_pool
            is_closed = is_disabled or tree.is_cordoned(tree.uuids.index(provider.uuid))
            self._balances[provider.id, name] = balance = scheduler.state.stocks.balance(provider, name)
            self._open[provider.id, name] = 0 if is_closed else max(0, balance.free)

    def binding(self) -> Binding | None:
        """Returns the new binding, or None. It first lets no stock grow by more than its class does."""
        growth = self._workload.spec.amounts.copy()
        for _, name, amount in self._workload.takes:
            growth[name] -= amount
        modest = {key: max(0, min(more, growth[key[1]])) for key, more in self._open.items()}
        return self._nearest(modest) or self._within(self._open)

    def could_fit(self) -> bool:
        """Returns whether there would be a binding if the workload had its host and its pools to itself."""
        empty = {key: max(0, balance.stock.capacity - self._held[key]) for key, balance in self._balances.items()}
        return self._within(empty) is not None

    def _within(self, more: Mapping[_Key, int]) -> Binding | None:
        return self._nearest(more) or next(filter(self._keeps, itertools.islice(self._all(more), _TRIED)), None)

    def _nearest(self, more: Mapping[_Key, int]) -> Binding | None:
        """Closes the stocks that the workload does not hold, the farthest first, as long as a binding remains."""
        if not (best := next(self._all(more), None)):
            return None
        more = dict(more)
        for key in self._others_from_afar():
            before, more[key] = more[key], 0
            if key in amounts_of(best.takes):
                if other := next(self._all(more), None):
                    best = other
                else:
                    more[key] = before
        return best if self._keeps(best) else None

    def _keeps(self, binding: Binding) -> bool:
        taken, held = amounts_of(binding.takes).keys(), self._held.keys()
        return {name for _, name in taken - held}.isdisjoint(name for _, name in held - taken)

    def _all(self, more: Mapping[_Key, int]) -> Iterator[Binding]:
        """Yields the bindings that take at most so much more of each stock."""
        host, host_class = self._host, self._class
        keys = [(host_class.provider(host, at).id, name) for at, name in host_class.stocks]
        rooms = [self._balances[key].with_free(self._held[key] + more[key]).room for key in keys]
        for assignment in self._matcher.search.solutions(host_class, rooms).distinct:
            yield self._matcher.binding(self._workload, host, [(host_class.compiled, assignment)])

    def _others_from_afar(self) -> list[_Key]:
        """Returns the stocks that the workload does not hold. The last share most ancestors with those that it does."""
        lineages = dict(zip((one.id for one in self._host.providers), self._host.layout.shape.lineages, strict=True))
        used = {above for number, _ in self._held for above in lineages.get(number, ())}
        others = self._open.keys() - self._held.keys()
        return sorted(others, key=lambda key: (len(used.intersection(lineages.get(key[0], ()))), -key[0], key[1]))
