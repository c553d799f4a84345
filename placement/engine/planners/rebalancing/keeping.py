"""Makes a move that is only an improvement keep all that the workload has: its shape, and the preferences it meets."""

import contextlib
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

from placement.engine.constraints.constraint import Constraint
from placement.engine.scheduler.scheduler import Scheduler
from placement.engine.state.workloads import SourceWrapper, Spec, Workload
from placement.model.names import DISABLED_TRAIT
from placement.model.query import Query
from placement.model.tree import Tree


def meets(scheduler: Scheduler, workload: Workload, query: Query) -> bool:
    """Returns whether what a workload holds meets a query. A closed, cordoned or disabled host makes no difference."""
    assert workload.host
    query = replace(query, heeds_cordons=False, root_traits=query.root_traits.tolerating(DISABLED_TRAIT))
    with scheduler.state.closing(frozenset(), frozenset()):
        return scheduler.matcher_for(query).solve(workload, workload.host)[1] is not None


def preferences_met(scheduler: Scheduler, workload: Workload) -> tuple[bool, ...]:
    """Returns, for each of a workload's preferences, whether it holds where the workload is."""
    joined = (workload.spec.query.joined(one) for one in workload.spec.preferences)
    return tuple([both is not None and meets(scheduler, workload, both) for both in joined])


@contextlib.contextmanager
def keeping_all(scheduler: Scheduler) -> Iterator[None]:
    """Inside, workloads require the preferences that they meet, and soft constraints are hard."""
    state, usual = scheduler.state, scheduler.state.workloads
    state.workloads = source = _Keeping(scheduler)
    try:
        yield
    finally:
        state.workloads = usual
        source.restore()


class _Keeping(SourceWrapper):
    def __init__(self, scheduler: Scheduler) -> None:
        super().__init__(scheduler.state.workloads)
        self._scheduler = scheduler
        self._usual: dict[Workload, Spec] = {}
        self._strict: dict[Hashable, Spec] = {}
        self._hardened: set[Constraint] = set()

    def on(self, hosts: Sequence[Tree]) -> list[Workload]:
        found = self.source.on(hosts)
        for workload in found:
            if workload not in self._usual:
                self._usual[workload] = workload.spec
                workload.spec = self._strict_spec(workload)
                for constraint in workload.constraints:
                    constraint.is_hardened = True
                    self._hardened.add(constraint)
        return found

    def restore(self) -> None:
        for workload, spec in self._usual.items():
            workload.spec = spec
        for constraint in self._hardened:
            constraint.is_hardened = False

    def _strict_spec(self, workload: Workload) -> Spec:
        spec = workload.spec
        met = preferences_met(self._scheduler, workload) if workload.can_make_way else ()
        if (spec, met) not in self._strict:
            query = spec.query
            for preference, is_met in zip(spec.preferences, met, strict=False):
                query = (is_met and query.joined(preference)) or query
            if spec.is_shape and len(query.class_names) < len(list(query.amounts())):
                apart = frozenset(group.suffix for group in query.groups if group.resources)
                query = replace(query, isolated=(*query.isolated, apart))
            self._strict[spec, met] = spec if query is spec.query else replace(spec, query=query)
        return self._strict[spec, met]
