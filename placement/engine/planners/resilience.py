"""Finds out whether a plan ends the fleet's ability to lose a host, or a domain of a label."""

from collections.abc import Iterator, Sequence, Set

from placement.engine.planners.survive import FailureDomain, Failures, displaced_by
from placement.engine.scheduler.scheduler import Scheduler
from placement.model.tree import Tree


class Resilience:
    """Compares the state after its changes with the state before them. It leaves the state as it was."""

    def __init__(self, scheduler: Scheduler, domains: Sequence[FailureDomain]) -> None:
        """`domains` come hardest first, so that a loss is found early."""
        self._scheduler, self._state, self._domains = scheduler, scheduler.state, domains
        self._survived: dict[frozenset[int], list[FailureDomain]] = {}

    def first_lost(self) -> str | None:
        """Returns the name of a domain whose loss the fleet survived before, and may not survive afterwards."""
        if self._survives_all(frozenset()):
            return None
        return self._first_failing(self._surviving_before(frozenset()), frozenset())

    def first_proven_lost(self, switched_off: Set[int]) -> str | None:
        """As `first_lost`, for a loss that is proven. `switched_off` has the providers that take nothing afterwards."""
        with self._state.settled():
            failing = [one for one, survives in self._verdicts(self._domains, switched_off) if survives is False]
        changes = self._state.undo(self._state.changes)
        found = next((one.name for one, survives in self._verdicts(failing, frozenset()) if survives), None)
        self._state.apply_all(changes)
        return found

    def first_lost_without_empty_hosts(self, hosts: Sequence[Tree]) -> str | None:
        """As `first_lost`, with those of these hosts switched off that hold nothing.

        The hosts that were empty before stay on only for the losses that the fleet did not survive without them.
        """
        state = self._state
        after = frozenset(host.root_id for host in hosts if state.is_empty(host))
        if self._survives_all(after):
            return None
        before = frozenset(host.root_id for host in hosts if state.is_empty(host, state.start))
        robust = self._surviving_before(before)
        if lost := self._first_failing(robust, after):
            return lost
        if not before or len(robust) == len(self._domains):
            return None
        names = {one.name for one in robust}
        fragile = [one for one in self._surviving_before(frozenset()) if one.name not in names]
        return self._first_failing(fragile, after - before)

    def _survives_all(self, switched_off: Set[int]) -> bool:
        """Spares a fleet with much room the look at how it was before. Once that look was needed, it returns false."""
        return not self._survived and not self._first_failing(self._domains, switched_off)

    def _surviving_before(self, switched_off: frozenset[int]) -> list[FailureDomain]:
        if switched_off not in self._survived:
            changes = self._state.undo(self._state.changes)
            verdicts = self._verdicts(self._domains, switched_off)
            self._survived[switched_off] = [domain for domain, survives in verdicts if survives]
            self._state.apply_all(changes)
        return self._survived[switched_off]

    def _first_failing(self, domains: Sequence[FailureDomain], switched_off: Set[int]) -> str | None:
        with self._state.settled():
            verdicts = self._verdicts(domains, switched_off)
            failing = (one.name for one, survives in verdicts if not survives)
            return next(failing, None)

    def _verdicts(
        self, domains: Sequence[FailureDomain], switched_off: Set[int]
    ) -> Iterator[tuple[FailureDomain, bool | None]]:
        failures = Failures(self._scheduler.on(self._state), switched_off, gives_reasons=False)
        for domain, workloads in zip(domains, displaced_by(self._state, domains), strict=True):
            yield domain, failures.of(domain.lost, workloads).survives
