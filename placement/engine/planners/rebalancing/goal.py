"""What rebalancing asks of a goal."""

import abc
from collections.abc import Iterable, Sequence
from typing import ClassVar

from placement.engine.scheduler.exact import Scope
from placement.engine.scheduler.scheduler import Scheduler
from placement.engine.state.workloads import Workload
from placement.model.tree import Tree


class Goal(abc.ABC):
    """Measures the scheduler's state, and improves it by applying moves to it.

    `measure`, `bound` and `move_greedily` make a complete goal. With `objective`, the exact solver improves its plans.
    """

    is_minimized: ClassVar[bool] = False
    """Whether a lower measure is better."""
    most_for_solver: ClassVar[int] = 24
    """With no more hosts than this, the solver gets them all, and its bound is a proof."""
    keeps_all: ClassVar[bool] = True
    """Whether a move must keep the preferences that a workload meets, and must not make a soft constraint worse."""
    switches_hosts_off: ClassVar[bool] = False
    """Whether the hosts that it empties are meant to be switched off, so that nothing can fail over to them."""

    def __init__(self, scheduler: Scheduler, hosts: Sequence[Tree]) -> None:
        """`hosts` are those that take part. All others are closed."""
        self.scheduler, self.state, self.hosts = scheduler, scheduler.state, hosts

    @abc.abstractmethod
    def measure(self) -> float:
        """Returns the figure that a plan shows as `before` and `after`."""

    @abc.abstractmethod
    def bound(self, max_moves: int) -> float:
        """Returns a measure that no plan with so many moves can beat. The state has no changes yet."""

    @abc.abstractmethod
    def move_greedily(self, max_moves: int) -> None:
        """Applies moves that each gain something, until the state has `max_moves` changes."""

    def finish(self, max_moves: int) -> None:  # noqa: B027
        """Spends the moves that the solver has left on what comes second."""

    def merit(self) -> tuple[float, ...]:
        """Returns a value that is higher for a better state. It is asked for often, so it should be quick."""
        return (-self.measure() if self.is_minimized else self.measure(),)

    def is_met(self) -> bool:
        """Returns false if the state has a fault that needs attention. A goal that only improves things has none."""
        return True

    def notes(self) -> list[str]:
        """Returns sentences about the state after the plan."""
        return []

    def aim_above(self) -> None:  # noqa: B027
        """Notes the plan that the solver is about to try to beat, before some of its moves are undone."""

    def objective(self, scope: Scope) -> Scope | None:
        """Adds the goal's gains to a problem for the solver, or returns None if the solver cannot help."""
        return None

    def proven_by(self, gains: int) -> float:
        """Returns the best measure, if the last objective over all hosts can make no more than so many gains."""
        raise NotImplementedError

    def promising(self) -> Sequence[Tree]:
        """Returns hosts on which a few more moves might gain something, the likeliest first."""
        return ()

    def movable_on(self, hosts: Iterable[Tree]) -> list[Workload]:
        """Returns the workloads of these hosts that may move, and have not been moved yet."""
        changes = self.state.changes
        return [one for one in self.state.workloads.on(list(hosts)) if one.can_make_way and one not in changes]
