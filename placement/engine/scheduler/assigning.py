"""Books one more claim on a host, on the providers that a score wants."""

import heapq
import itertools
from collections.abc import Callable, Iterator, Sequence

from placement.engine.capacity.hosts import Balances, Booking, Host
from placement.engine.components.component import MANY_PROVIDERS, Component, Way
from placement.engine.scoring.load import Load
from placement.engine.scoring.score import Rank, Score
from placement.engine.state.overlay import Balance, Overlay


class _ProviderQueue:
    """Best first. A provider that is found full leaves for good, since placing only ever books."""

    def __init__(self, positions: Sequence[int]) -> None:
        self._heap: list[tuple[Rank, int]] = []
        self._unranked = list(positions)

    def best(self, rank: Callable[[int], Rank], slots_of: Callable[[int], int]) -> Iterator[int]:
        """Each provider as many times as it can fill a slot."""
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


class Chooser:
    def __init__(self, overlay: Overlay, score: Score) -> None:
        self._score, self._find_balances = score, Balances(overlay)
        self._balances: dict[Host, list[list[Balance]]] = {}
        self._queues: dict[tuple[Component, Host | None], _ProviderQueue] = {}

    def __call__(self, load: Load) -> Booking | None:
        """Books it, if the host has room. Raises `GaveUp`."""
        host, ways = load.host, []
        if host not in self._balances:
            self._balances[host] = [self._find_balances(component, host.tree) for component in host.components]
        for component, balances in zip(host.components, self._balances[host], strict=True):
            way = (
                self._counted(load, component, balances) if component.alike else self._tried(load, component, balances)
            )
            if way is None:
                return None
            ways.append(way)
        for way, balances in zip(ways, self._balances[host], strict=True):
            way.book(balances, 1)
        return Booking(host, ways)

    def _counted(self, load: Load, component: Component, balances: Sequence[Balance]) -> Way | None:
        chosen = []
        # The queue of pools serves every host of the class.
        for owner, positions in (load.host, component.private_providers), (None, component.shared_providers):
            if positions:
                if (queue := self._queues.get((component, owner))) is None:
                    queue = self._queues[component, owner] = _ProviderQueue(positions)
                for position in queue.best(
                    lambda at: self._score.provider(load, at), lambda at: min(component.share(at, balances))
                ):
                    chosen.append(position)
                    if len(chosen) == len(component.compiled.slots):
                        return component.way(tuple(chosen))
        return None

    def _tried(self, load: Load, component: Component, balances: Sequence[Balance]) -> Way | None:
        sharing = component.host_class.sharing
        ways = None if component.all_ways is None else component.fitting_ways(balances)
        if ways is not None and len(ways) < 2:
            return ways[0] if ways else None
        if ways is None:
            return next(component.ways_in_order(balances, lambda: list(self._ranked(load, component))), None)
        rank = self._ranked(load, component)
        return min(
            ways,
            key=lambda way: (sum(at in sharing for at in way.assignment), sorted([rank[at] for at in way.assignment])),
        )

    def _ranked(self, load: Load, component: Component) -> dict[int, tuple[bool, Rank]]:
        """Best first: the host's own providers, and then the pools."""
        sharing = component.host_class.sharing
        ranks = sorted(((at in sharing, self._score.provider(load, at)), at) for at in component.providers)
        return {at: rank for rank, at in ranks}
