"""The one scheduler. A claim takes its first choice, a group does that many times, and a move does it from a host."""

import functools
import itertools
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence, Set
from typing import NamedTuple

import cachetools

from placement.engine.budget import Budget, GaveUp
from placement.engine.capacity.filling import Filler
from placement.engine.capacity.own_room import Packing
from placement.engine.constraints.constraint import Penalty
from placement.engine.scheduler.assigning import Assigner, plain_binding, wider_domains
from placement.engine.scheduler.kept_rankings import KeptRankings
from placement.engine.scheduler.matching import Matcher
from placement.engine.scheduler.ranking import HostQueue, KeptRanking, Ranked, Ranking
from placement.engine.scoring import BY_STRATEGY
from placement.engine.scoring.request_mix import RequestMix
from placement.engine.scoring.score import Score
from placement.engine.state.state import State
from placement.engine.state.workloads import Binding, Spec, Workload, amounts_of
from placement.model.query import Query
from placement.model.tree import Tree

_WORK_PER_PLACEMENT, _WORK_PER_REFUSAL = 500, 4
_RANKINGS = 32


class Choice(NamedTuple):
    binding: Binding
    score: Score
    cost: float


class Scheduler:
    """Places and moves workloads on one state. A method that takes `strategy` uses it in place of the workload's own
    strategy and preferences.
    """

    def __init__(
        self,
        state: State,
        budget: Budget,
        read_mix: Callable[[], RequestMix] = lambda: RequestMix({}),
        kept: KeptRankings[KeptRanking] | None = None,
    ) -> None:
        """With `kept` it goes on from the rankings of earlier requests. The state must then be of the whole fleet."""
        self.state, self.budget, self._read_mix, self._kept = state, budget, read_mix, kept
        self.rotation = 0.0
        """Where among equal hosts a single workload's choices begin, as a share of the fleet. 0 is the oldest."""
        self._matchers: dict[Query, Matcher] = {}
        self._matchers_by_spec: dict[Spec, Matcher] = {}
        self._rankings: cachetools.LRUCache[Hashable, Ranking] = cachetools.LRUCache(_RANKINGS)

    def on(self, state: State) -> "Scheduler":
        """Returns a scheduler for another state, with a fresh budget of the same size."""
        return Scheduler(state, Budget(self.budget.size), self._read_mix)

    def matcher(self, spec: Spec) -> Matcher:
        if (matcher := self._matchers_by_spec.get(spec)) is None:
            matcher = self._matchers_by_spec[spec] = self.matcher_for(spec.query)
        return matcher

    def score(self, query: Query, strategy: type[Score]) -> Score:
        return strategy(query, self.state, self._read_mix)

    def assigner(self, workload: Workload, score: Score) -> Assigner:
        return Assigner(self.matcher_for, score, workload)

    def choices(self, workload: Workload, strategy: type[Score] | None = None) -> Iterator[Choice]:
        """Yields a binding on each other host that takes the workload, best first. It changes nothing.

        The constraints' penalties come first, then the preferences in their order, then the score.
        """
        spec = workload.spec
        if strategy or not spec.preferences:
            yield from self._scored(workload, spec.query, strategy or BY_STRATEGY[spec.strategy])
            return
        given: set[Tree] = set()
        while best := next(self._viable(workload, spec.query, given), None):
            for choice in self._by_preference(workload, spec.query, (), 0, best.penalty, given):
                given.add(choice.binding.host)
                yield choice
            given.add(best.host)

    def hosts_for(self, workload: Workload) -> Iterator[Tree]:
        """Yields the other hosts that take the workload now, without asking any score."""
        return (one.host for one in self._viable(workload, workload.spec.query, frozenset()))

    def move(self, workload: Workload, strategy: type[Score] | None = None) -> bool:
        """Applies the best choice for one workload, placed or new. Returns whether there was one."""
        if choice := next(self.choices(workload, strategy), None):
            self.state.apply(workload, choice.binding)
        return choice is not None

    def first_fit(self, workload: Workload, hosts: Iterable[Tree]) -> Iterator[Binding]:
        """Yields a binding on each of these hosts that takes the workload now. It ranks nothing."""
        matcher = self.matcher(workload.spec)
        for host in hosts:
            if not self.is_target(workload, host):
                continue
            if all(one.allows(workload.host, host) for one in workload.constraints):
                if binding := matcher.first(workload, host):
                    yield binding
                continue
            try:  # A constraint may refuse every host for every workload, so the budget pays for that.
                self.budget.waste(_WORK_PER_REFUSAL)
            except GaveUp:
                return

    def reassignment(self, workload: Workload) -> Binding | None:
        """Returns other providers on the workload's own host in place of the lost ones. It keeps what it can."""
        if not (host := workload.host) or not self.may_reassign(workload):
            return None
        matcher = self.matcher(workload.spec)
        return matcher.first(workload, host) or matcher.first(workload, host, amounts_of(workload.own))

    def may_reassign(self, workload: Workload) -> bool:
        """Returns whether a workload may keep its host. Nova cannot give a running server other devices or cells."""
        loses_own = any(provider.id in self.state.lost for provider, _, _ in workload.own)
        return bool(workload.host and self.state.is_open(workload.host)) and not (workload.spec.is_shape and loses_own)

    def is_target(self, workload: Workload, host: Tree) -> bool:
        """Returns whether a host is open, is not the workload's own, and is no pool if the workload needs a machine."""
        return host is not workload.host and self.state.is_open(host) and not (workload.own and host.root.is_pool)

    def place(
        self,
        workloads: Sequence[Workload],
        members: Mapping[int, int] | None = None,
        strategy: type[Score] | None = None,
    ) -> int:
        """Places equal new workloads, as many as it can from the front, and returns how many.

        `members` counts, by root id, the members of their group that are placed already. If greedy order falls short,
        the hosts are filled as for capacity, and the scheduler chooses among those claims.
        """
        placed = self.place_greedily(workloads, members, strategy)
        if placed == len(workloads) or not (placed or self.budget.exhausted):
            return placed
        best, sample = self.state.undo(workloads), workloads[0]
        # With a budget of its own it finds just what capacity does, whatever the first attempt has spent.
        budget, domain_of = Budget(self.budget.size), functools.partial(wider_domains, sample)
        filler = Filler(sample.spec.query, self.state.stocks, budget, self.state.hosts, domain_of)
        for packings in filler.fillings(len(workloads), sample.constraints):
            if sum(packing.claims for packing in packings) > len(best):
                self._in_turns(workloads, members, strategy, self._packed(packings))
                best = max(best, self.state.undo(workloads), key=len)
            if len(best) == len(workloads):
                break
        self.budget.exhausted |= budget.exhausted
        self.state.apply_all(best)
        return len(best)

    def place_greedily(
        self,
        workloads: Sequence[Workload],
        members: Mapping[int, int] | None = None,
        strategy: type[Score] | None = None,
    ) -> int:
        """Places equal new workloads one by one, each on the best host. Returns how many found one."""
        self.budget.earn(_WORK_PER_PLACEMENT * len(workloads))
        return self._in_turns(workloads, members, strategy, None) if workloads else 0

    def _in_turns(
        self,
        workloads: Sequence[Workload],
        members: Mapping[int, int] | None,
        strategy: type[Score] | None,
        packed: Callable[[Tree], Binding | None] | None,
    ) -> int:
        sample, waiting = workloads[0], deque(workloads)
        ranking, score = self.ranking_by(sample.spec.query, strategy or BY_STRATEGY[sample.spec.strategy])
        queue, assigner = HostQueue(ranking, sample, members), self.assigner(sample, score)
        for ranked in queue:
            if binding := (packed or assigner.best)(ranked.host):
                self.state.apply(waiting.popleft(), binding)
                if not waiting:
                    break
                assigner.note(binding)
                queue.put_back(ranked.host)
        return len(workloads) - len(waiting)

    def _packed(self, packings: Iterable[Packing]) -> Callable[[Tree], Binding | None]:
        """Returns a function that gives a host the next of the claims that it was packed with."""

        def bindings(host: Tree, packing: Packing) -> Iterator[Binding]:
            for binding, times in packing.bindings():
                yield from itertools.repeat(binding._replace(host=host), times)

        hosts = ((self.state.snapshot.trees_of([one.host.tree.root_id])[0], one) for one in packings)
        left = {host: bindings(host, packing) for host, packing in hosts}
        return lambda host: next(left[host], None) if host in left else None

    def _by_preference(
        self, workload: Workload, query: Query, met: tuple[int, ...], number: int, penalty: Penalty, given: Set[Tree]
    ) -> Iterator[Choice]:
        """Keeps each preference in turn if some host with this penalty still fits, and later goes on without it."""

        def has_host(wanted: Query) -> bool:
            return any(one.penalty <= penalty for one in itertools.islice(self._viable(workload, wanted, given), 1))

        spec = workload.spec
        if number == len(spec.preferences):
            for choice in self._scored(workload, query, BY_STRATEGY[spec.strategy], given, penalty):
                yield choice._replace(binding=choice.binding._replace(preferred=met))
            return
        if (both := query.joined(spec.preferences[number])) and has_host(both):
            yield from self._by_preference(workload, both, (*met, number), number + 1, penalty, given)
            if not has_host(query):
                return
        yield from self._by_preference(workload, query, met, number + 1, penalty, given)

    def _scored(
        self,
        workload: Workload,
        query: Query,
        strategy: type[Score],
        given: Set[Tree] = frozenset(),
        up_to: Penalty | None = None,
    ) -> Iterator[Choice]:
        ranking, score = self.ranking_by(query, strategy)
        assigner = None
        for host, cost, penalty in HostQueue(ranking, workload, rotation=self.rotation):
            if up_to is not None and penalty > up_to:
                return
            if host in given or not self.is_target(workload, host):
                continue
            if not (binding := plain_binding(self.state, workload, query, host)):
                assigner = assigner or self.assigner(workload, score)
                binding = assigner.best(host)
            if binding:
                self.budget.earn(_WORK_PER_PLACEMENT)
                yield Choice(binding, score, cost)

    def _viable(self, workload: Workload, query: Query, given: Set[Tree]) -> Iterator[Ranked]:
        matcher = self.matcher_for(query)
        for one in HostQueue(self._ranking(query, None), workload):
            if one.host not in given and self.is_target(workload, one.host) and matcher.solve(workload, one.host)[1]:
                yield one

    def matcher_for(self, query: Query) -> Matcher:
        if (matcher := self._matchers.get(query)) is None:
            matcher = self._matchers[query] = Matcher(query, self.state, self.budget)
        return matcher

    def _ranking(self, query: Query, strategy: type[Score] | None) -> Ranking:
        if (ranking := self._rankings.get((query, strategy))) is None:
            score = self.score(query, strategy) if strategy else None
            mix = self._read_mix() if score and score.reads_mix else None
            ranking = self._rankings[query, strategy] = Ranking(self.state, query, score, self._kept, mix)
        return ranking

    def ranking_by(self, query: Query, strategy: type[Score]) -> tuple[Ranking, Score]:
        """Returns the hosts' costs for a query, and the score that gave them."""
        ranking = self._ranking(query, strategy)
        assert ranking.score
        return ranking, ranking.score
