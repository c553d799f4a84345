"""Assignment: picks the providers inside a chosen host that the score ranks best."""

import heapq
import itertools
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace

from placement.engine.budget import GaveUp
from placement.engine.components.component import MANY_PROVIDERS, Component, Way
from placement.engine.scheduler.matching import Matcher
from placement.engine.scoring.load import Load
from placement.engine.scoring.score import Rank, Score
from placement.engine.search.host_class import HostClass
from placement.engine.state.overlay import Balance
from placement.engine.state.state import State
from placement.engine.state.workloads import Binding, Workload
from placement.model.query import UNSUFFIXED, Query
from placement.model.tree import Tree


class Assigner:
    """Serves one workload, or a run of equal new ones. It is valid while the state gains only what it has assigned."""

    def __init__(self, matcher_of: Callable[[Query], Matcher], score: Score, workload: Workload) -> None:
        self._matcher_of, self._score, self._workload = matcher_of, score, workload
        self._query = query = score.query
        self._matcher = matcher_of(query)
        self._usual = [_ProviderChoice(self._matcher, self._score, workload)]
        if workload.spec.is_shape and len(query.class_names) < len(list(query.amounts())):
            # What is on several providers now stays on as many, if it can.
            self._usual.insert(0, _ProviderChoice(matcher_of(replace(query, isolate=True)), self._score, workload))
        self._by_pool: dict[Tree, _ProviderChoice] = {}
        self._passing_on: set[Hashable] = set()

    def best(self, host: Tree) -> Binding | None:
        """Returns the best binding on a host, and books nothing.

        Returns None if the host has no room, or would only pass on a pool that can be the host itself.
        """
        if self._passing_on and self._likeness(host) in self._passing_on and not host.root.is_pool:
            return None
        for choice in self._choices_on(host):
            if binding := choice.best(host):
                return None if binding.pools and self._only_passes_on(binding) else binding
        return None

    def note(self, binding: Binding) -> None:
        """Takes account of a binding that has been applied to the state."""
        for choice in self._choices_on(binding.host):
            choice.note(binding)

    def _choices_on(self, host: Tree) -> Sequence["_ProviderChoice"]:
        """Returns the queries to try on a host. A pool that is the host serves by itself if it can."""
        if not host.root.is_pool:
            return self._usual
        if host not in self._by_pool:
            matcher = self._matcher_of(self._query.in_tree(host.root.uuid))
            self._by_pool[host] = _ProviderChoice(matcher, self._score, self._workload)
        return [self._by_pool[host], *self._usual]

    def _only_passes_on(self, binding: Binding) -> bool:
        """Returns whether a host would only pass on a pool that could be the host itself."""
        host, workload = binding.host, self._workload
        if any(uuid in host.uuids for served in binding.mappings.values() for uuid in served):
            return False
        domains = wider_domains(workload, host)
        if not any(
            wider_domains(workload, pool) == domains and self._matcher.state.is_open(pool)
            for pool in binding.pools
            if self._matcher.solve(workload, pool)[1]
        ):
            return False
        if not self._matcher.search.host_class(host).own_stocks:
            self._passing_on.add(self._likeness(host))
        return True

    def _likeness(self, host: Tree) -> Hashable:
        return self._matcher.search.host_class(host), wider_domains(self._workload, host)


def plain_binding(state: State, workload: Workload, query: Query, host: Tree) -> Binding | None:
    """Returns the binding of a new workload that asks one group of a host without children, if that host serves it.

    There is then nothing to choose, so no search is set up. None means only that an `Assigner` must decide.
    """
    if workload.host or len(host.providers) > 1 or len(query.groups) > 1 or query.names_a_tree:
        return None
    [group], root = query.groups, host.root
    if group.suffix != UNSUFFIXED or not (query.anchors_at(host) and group.served_by(root)):
        return None
    binding = Binding(host, [(root, name, amount) for name, amount in group.resources], {UNSUFFIXED: [root.uuid]})
    return binding if state.fits(workload, binding) else None


def wider_domains(workload: Workload, host: Tree) -> Hashable:
    """Returns a host's domains under those of the workload's constraints that span several hosts."""
    return tuple([one.domain(host) for one in workload.constraints if not one.is_per_host])


class _ProviderChoice:
    """Chooses providers under one query, one component at a time."""

    def __init__(self, matcher: Matcher, score: Score, workload: Workload) -> None:
        self._matcher, self._score, self._workload = matcher, score, workload
        self._components: dict[HostClass, list[Component]] = {}
        self._loads: dict[Tree, Load] = {}
        self._queues: dict[tuple[Component, Tree | None], _ProviderQueue] = {}

    def best(self, host: Tree) -> Binding | None:
        matcher = self._matcher
        host_class = matcher.search.host_class(host)
        try:
            if host_class not in self._components:
                _, assignment = matcher.solve(self._workload, host)
                if not assignment:
                    return None
                if all(len(able) == 1 for able in host_class.eligible):
                    return matcher.binding(self._workload, host, [(host_class.compiled, assignment)])
                self._components[host_class] = matcher.cutter.components(host_class)
            return self._by_component(host, host_class)
        except GaveUp:
            return matcher.first(self._workload, host)

    def note(self, binding: Binding) -> None:
        if load := self._loads.get(binding.host):
            for provider, name, amount in binding.takes:
                if not provider.is_pool:
                    load.add(binding.host.uuids.index(provider.uuid), name, amount)

    def _by_component(self, host: Tree, host_class: HostClass) -> Binding | None:
        solved = []
        for component in self._components[host_class]:
            balances = self._matcher.available(component, self._workload, host)
            choose = self._best_providers if component.alike else self._best_way
            if (way := choose(host, component, balances)) is None:
                return None
            solved.append((component.compiled, way.assignment))
        return self._matcher.binding(self._workload, host, solved)

    def _rank(self, host: Tree, position: int) -> Rank:
        if (load := self._loads.get(host)) is None:
            load = self._loads[host] = Load(host, self._matcher.search.host_class(host), self._matcher.state.stocks)
        return self._score.provider(load, position)

    def _best_providers(self, host: Tree, component: Component, balances: Sequence[Balance]) -> Way | None:
        """Fills slots that any provider with room can fill: from the host's own providers first, then from pools."""
        chosen, slots = list[int](), len(component.compiled.slots)
        # The queue of pools serves every host of the class.
        for owner, positions in (host, component.private_providers), (None, component.shared_providers):
            if len(positions) == 1 and owner:
                chosen += list(positions) * min(*component.share(positions[0], balances), slots)
                if len(chosen) == slots:
                    return component.way(tuple(chosen))
            elif positions:
                if (queue := self._queues.get((component, owner))) is None:
                    queue = self._queues[component, owner] = _ProviderQueue(positions)
                for position in queue.best(
                    lambda at: self._rank(host, at), lambda at: min(component.share(at, balances))
                ):
                    chosen.append(position)
                    if len(chosen) == slots:
                        return component.way(tuple(chosen))
        return None

    def _best_way(self, host: Tree, component: Component, balances: Sequence[Balance]) -> Way | None:
        sharing = component.host_class.sharing
        ways = None if component.all_ways is None else component.fitting_ways(balances)
        if ways is not None and len(ways) < 2:
            return ways[0] if ways else None
        if ways is None:
            return next(component.ways_in_order(balances, lambda: list(self._ranked(host, component))), None)
        rank = self._ranked(host, component)
        return min(
            ways,
            key=lambda way: (sum(at in sharing for at in way.assignment), sorted([rank[at] for at in way.assignment])),
        )

    def _ranked(self, host: Tree, component: Component) -> dict[int, tuple[bool, Rank]]:
        """Returns the component's providers with their ranks, best first. The host's own go before pools."""
        sharing = component.host_class.sharing
        ranks = sorted(((at in sharing, self._rank(host, at)), at) for at in component.providers)
        return {at: rank for rank, at in ranks}


class _ProviderQueue:
    """Providers, best first. One that is found full leaves for good, because an assigner sees nothing released."""

    def __init__(self, positions: Sequence[int]) -> None:
        self._heap: list[tuple[Rank, int]] = []
        self._unranked = list(positions)

    def best(self, rank: Callable[[int], Rank], slots_of: Callable[[int], int]) -> Iterator[int]:
        """Yields each provider as many times as it can fill a slot."""
        if len(self._heap) <= MANY_PROVIDERS:
            self._unranked += [position for _, position in self._heap]
            self._heap.clear()
        while self._unranked:
            position = self._unranked.pop()
            heapq.heappush(self._heap, (rank(position), position))
        while self._heap:
            _, position = heapq.heappop(self._heap)
            if slots := slots_of(position):
                self._unranked.append(position)
                yield from itertools.repeat(position, slots)
