"""Finds bindings for workloads that differ only in their amounts, without a search for each.

Which providers of a host may serve a query together does not depend on its amounts, unless it splits one. So a
solution for one workload is a pattern for the others, which only have to check room and units.
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import NamedTuple

from placement.engine.scheduler.scheduler import Scheduler
from placement.engine.state.overlay import Balance, Take
from placement.engine.state.workloads import Binding, Spec, Workload, keys_of
from placement.model.tree import Provider, Tree


class _Pattern(NamedTuple):
    stocks: Sequence[tuple[Provider, str, Balance]]
    """The stock that gives each of `Query.amounts`."""
    is_only: bool
    """Whether the host has no other providers that could serve."""


class Lookalikes:
    """Keeps a pattern for each form of query and each host. It may miss a binding, and never gives a wrong one."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler, self._state = scheduler, scheduler.state
        self._forms: dict[Spec, int] = {}
        self._families: dict[Spec, int] = {}
        self._numbers: dict[Hashable, int] = {}
        self._samples: dict[Hashable, Workload] = {}
        self.roomiest: dict[Hashable, Sequence[Tree]] = {}
        """By family, the hosts that had most room when they were last ranked. They are worth trying first."""
        self._patterns: dict[tuple[int, Tree], _Pattern] = {}

    def form(self, spec: Spec) -> int:
        """Returns a number that is equal for specs whose queries differ only in their amounts."""
        spec = spec.template or spec
        if (number := self._forms.get(spec)) is None:
            ones = [tuple([(name, 1) for name, _ in group.resources]) for group in spec.query.groups]
            number = self._forms[spec] = self._numbers.setdefault(spec.query.with_resources(ones), len(self._numbers))
        return number

    def family(self, workload: Workload) -> Hashable:
        """Returns a key that is equal for workloads of one form, on the same pools, with amounts of a like size."""
        spec = workload.spec
        if (number := self._families.get(spec)) is None:
            key = self.form(spec), *[amount.bit_length() // 2 for amount in spec.amounts.values()]
            number = self._families[spec] = self._numbers.setdefault(key, len(self._numbers))
        return (number, *[pool.uuid for pool, _, _ in workload.pooled]) if workload.pooled else number

    def binding(self, workload: Workload, host: Tree, family: Hashable) -> Binding | None:
        """Returns a binding on another host that takes the workload now. It may lack its mappings."""
        if not self._scheduler.is_target(workload, host):
            return None
        if workload.constraints and not all(one.allows(workload.host, host) for one in workload.constraints):
            return None
        if (sample := self._samples.get(family)) is None:
            sample = self._samples[family] = replace(workload, host=None, own=())
        matcher = self._scheduler.matcher(sample.spec)
        if matcher.search.compiled.splits:
            return self._scheduler.matcher(workload.spec).first(workload, host)
        staying = matcher.staying(workload, host)
        known = self._patterns.get(key := (self.form(workload.spec), host))
        takes = known and self._takes(known, workload, staying)
        if not (takes or (known and known.is_only)) and (found := self._search(sample, host)):
            self._patterns[key] = found
            takes = self._takes(found, workload, staying)
        return Binding(host, takes, {}) if takes else None

    def _search(self, sample: Workload, host: Tree) -> _Pattern | None:
        matcher = self._scheduler.matcher(sample.spec)
        (host_class, assignment), compiled = matcher.solve(sample, host), matcher.search.compiled
        if not assignment:
            return None
        giver = {(suffix, name): at for at, (suffix, asked) in compiled.filled(assignment) for name, _ in asked}
        stocks = []
        for group in compiled.query.groups:
            for name, _ in group.resources:
                provider = host_class.provider(host, giver[group.suffix, name])
                stocks.append((provider, name, self._state.stocks.balance(provider, name)))
        return _Pattern(stocks, all(len(able) == 1 for able in host_class.eligible))

    def _takes(self, pattern: _Pattern, workload: Workload, staying: Sequence[Take]) -> list[Take] | None:
        """Returns what the workload would hold under a pattern, if that fits. What is `staying` needs no new room."""
        takes: dict[Balance, Take] = {}
        closed, kept = self._state.closed, keys_of(staying) if staying else None
        for (provider, name, balance), (_, amount) in zip(pattern.stocks, workload.spec.query.amounts(), strict=True):
            total = amount + takes[balance][2] if balance in takes else amount
            if not (kept and (provider.id, name, total) in kept):
                stock = balance.stock
                if total > balance.free or total > stock.max_unit or provider.id in closed:
                    return None
                if not stock.is_valid_unit(amount):
                    return None
            takes[balance] = provider, name, total
        found = list(takes.values())
        return None if kept and not kept <= keys_of(found) else found
