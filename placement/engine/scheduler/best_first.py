"""Lists a query's candidates in the order in which the scheduler would choose them."""

import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

import numpy as np

from placement.engine.scheduler.scheduler import Scheduler
from placement.engine.scoring import BY_STRATEGY
from placement.engine.scoring.load import Load
from placement.engine.scoring.most_allocated import MostAllocated
from placement.engine.scoring.score import Rank, Score
from placement.engine.search.candidates import Candidate, candidates
from placement.engine.search.compiled import unordered
from placement.engine.search.host_class import HostClass
from placement.engine.search.problem import Assignment
from placement.engine.state.host_rows import lowest
from placement.engine.state.workloads import Binding, Spec, Workload
from placement.model.query import Query
from placement.model.tree import Tree

_WEIGHED_HOSTS = 32
"""Inside the unlike hosts that come after so many, `fit` packs. To weigh its mix there would cost most of the time."""
_LOAD_AHEAD = 128


class BestFirst:
    """Orders the candidates of one query by a strategy. It lists the same candidates as any other order does."""

    def __init__(self, scheduler: Scheduler, query: Query, strategy: str) -> None:
        self._scheduler, self._workload = scheduler, Workload("", Spec(query, strategy))
        self._ranking, self._score = scheduler.ranking_by(query, BY_STRATEGY[strategy])
        self.search = scheduler.matcher(self._workload.spec).search
        self._inside: dict[Hashable, _InsideHost] = {}

    def hosts(self, wanted: int, shuffle: bool = False) -> Iterator[Tree]:
        """Yields the hosts that pass the prefilter, best first. Equals come oldest first, or at random."""
        costs, root_ids = self._ranking.costs().copy(), self._ranking.root_ids
        ties = np.random.default_rng().integers(2**62, size=len(costs)) if shuffle else root_ids

        def batches() -> Iterator[list[int]]:
            """The first batch nearly always suffices, so the other hosts are sorted only when they are read."""
            first = lowest(costs, ties, min(wanted + _LOAD_AHEAD, len(costs)))
            yield root_ids[first].tolist()
            costs[first] = np.inf
            yield root_ids[lowest(costs, ties, len(costs))].tolist()

        return itertools.chain.from_iterable(map(self._scheduler.state.snapshot.trees_of, batches()))

    def candidates(self, wanted: int, shuffle: bool, depth_first: bool) -> list[Candidate]:
        """Returns up to `wanted` candidates. The first of each host is the one that a claim would take there."""
        found = list(itertools.islice(candidates(self.search, self.hosts(wanted, shuffle), depth_first), wanted))
        classes = {host_class for _, host_class, _ in found}
        with_choice = {one for one in classes if any(len(able) > 1 for able in one.eligible)}
        places = defaultdict(list)
        for at, (host, host_class, assignment) in enumerate(found if with_choice else ()):
            # A candidate that is made of pools alone is listed once, for whichever host came first.
            if host_class in with_choice and not host_class.sharing.issuperset(assignment):
                places[host, host_class].append(at)
        for (host, host_class), some in places.items():
            ordered = self._inside_of(host, host_class).ordered([found[at][2] for at in some])
            for at, assignment in zip(some, ordered, strict=False):
                found[at] = host, host_class, assignment
        return found

    def _inside_of(self, host: Tree, host_class: HostClass) -> "_InsideHost":
        likeness = host_class, *[stock for one in host.providers for stock in one.stocks.values()]
        if (inside := self._inside.get(likeness)) is None:
            scheduler, score = self._scheduler, self._score
            if len(self._inside) >= _WEIGHED_HOSTS and score.gathers:
                score = scheduler.score(score.query, MostAllocated)
            best = scheduler.assigner(self._workload, score).best(host)
            load = Load(host, host_class, scheduler.state.stocks)
            inside = self._inside[likeness] = _InsideHost(load, score, best and _assignment_of(best, host_class))
        return inside


class _InsideHost:
    """Orders the assignments on hosts that have the same stocks."""

    def __init__(self, load: Load, score: Score, best: Assignment | None) -> None:
        self._load, self._score, self._best = load, score, best
        self._ranks: dict[int, tuple[bool, Rank]] = {}

    def ordered(self, listed: Sequence[Assignment]) -> list[Assignment]:
        """Returns these assignments in order. The best one of the host leads, even if a limit had cut it off."""
        if len(listed) > 1:
            listed = sorted(listed, key=lambda one: sorted(map(self._rank, one)))
        if self._best is None or self._best == listed[0]:
            return list(listed)
        compiled = self._load.host_class.compiled
        wanted = unordered(compiled.choice(self._best), compiled.interchangeable)
        equal = (one for one in listed if unordered(compiled.choice(one), compiled.interchangeable) == wanted)
        best = next(equal, self._best)
        return [best, *(one for one in listed if one is not best)]

    def _rank(self, position: int) -> tuple[bool, Rank]:
        if position not in self._ranks:
            is_pool = position in self._load.host_class.sharing
            self._ranks[position] = is_pool, self._score.provider(self._load, position)
        return self._ranks[position]


def _assignment_of(binding: Binding, host_class: HostClass) -> Assignment | None:
    """Returns a binding as a solution of the whole query. None if its mappings leave the slots in doubt."""
    compiled, taken = host_class.compiled, {(one.uuid, name) for one, name, _ in binding.takes}
    if compiled.splits:
        return None
    positions = {host_class.provider(binding.host, at).uuid: at for able in host_class.eligible for at in able}
    assignment = []
    for suffix, resources in compiled.slots:
        givers = [uuid for uuid in binding.mappings[suffix] if all((uuid, name) in taken for name, _ in resources)]
        if len(givers) != 1:
            return None
        assignment.append(positions[givers[0]])
    return None if host_class.sharing.issuperset(assignment) else tuple(assignment)
