"""The goal `defragment` for a cluster: as many more whole clusters fit as possible."""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from placement.engine.planners import make_room, neighbourhoods
from placement.engine.planners.proofs import Proofs
from placement.engine.planners.rebalancing.goal import Goal
from placement.engine.scheduler.gangs import Gang, place_gang
from placement.engine.scheduler.scheduler import Scheduler
from placement.engine.state.workloads import Binding, Workload
from placement.model.errors import PastLimit
from placement.model.tree import Tree

MAX_MEMBERS = 20_000
"""Of all the clusters that are counted."""
_DOMAINS_TRIED = 8

NewGang = Callable[[], Gang]
"""Makes the workloads of one more cluster, confined to one domain."""


class DefragmentForCluster(Goal):
    def __init__(self, scheduler: Scheduler, hosts: Sequence[Tree], domains: Sequence[NewGang], sample: Gang) -> None:
        """`domains` has each place that could hold the cluster, the roomiest first."""
        super().__init__(scheduler, hosts)
        self._domains = domains
        self._amounts = sum((one.spec.amounts for members in sample.values() for one in members), Counter[str]())
        self._counted: tuple[dict[Workload, Binding | None], int] | None = None

    def measure(self) -> float:
        if not (self._counted and self._counted[0] == self.state.changes):
            changes = dict(self.state.changes)
            self._counted = changes, self._place_all(self._domains)
            self.state.undo(one for one in self.state.changes if one not in changes)
        return self._counted[1]

    def bound(self, max_moves: int) -> float:
        return neighbourhoods.times_free(self.state, self.hosts, self._amounts)

    def move_greedily(self, max_moves: int) -> None:
        """Makes room for one cluster after another, each time in the domain where that takes fewest moves."""
        state, moves, waiting = self.state, dict[Workload, Binding | None](), list(self._domains)
        with contextlib.ExitStack() as settled:
            self._place_all(self._domains)
            while waiting and len(moves) < max_moves:
                settled.enter_context(self._fixed())
                tried = [(self._room_in(domain), domain) for domain in waiting[:_DOMAINS_TRIED]]
                affordable = [one for one in tried if one[0] and len(moves) + _moves_in(one[0]) <= max_moves]
                waiting = [domain for _, domain in affordable] + waiting[_DOMAINS_TRIED:]
                if affordable:
                    changes, domain = min(affordable, key=lambda one: _moves_in(one[0]))
                    moves |= {one: binding for one, binding in changes.items() if one.host}
                    state.apply_all(changes)
                    self._place_all([domain])
            state.undo(state.changes)
        state.undo(state.changes)
        state.apply_all(moves)

    def _room_in(self, domain: NewGang) -> dict[Workload, Binding | None]:
        make_room.make_room(self.scheduler, Proofs(self.scheduler), domain(), None)
        return self.state.undo(self.state.changes)

    def _place_all(self, domains: Sequence[NewGang]) -> int:
        """Places clusters until no more fit, and returns how many."""
        count = 0
        for domain in domains:
            while not place_gang(self.scheduler, domain(), self.scheduler.budget):
                count += 1
                if len(self.state.changes) > MAX_MEMBERS:
                    raise PastLimit(
                        f"Over {MAX_MEMBERS:,} members of this cluster fit already. "
                        "Give a label, so that the plan covers fewer hosts."
                    )
        return count

    @contextlib.contextmanager
    def _fixed(self) -> Iterator[None]:
        """Makes the changes so far the starting point, and keeps their workloads from moving again."""
        changed = list(self.state.changes)
        for one in changed:
            one.pinned = "this plan has already chosen a place for the consumer"
        with self.state.settled():
            yield
        for one in changed:
            one.pinned = None
        self.state.undo(changed)


def _moves_in(changes: dict[Workload, Binding | None]) -> int:
    return int(make_room.cost_of(changes).moves)
