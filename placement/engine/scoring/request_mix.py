"""The requests that are likely to follow, to keep room for."""

import zlib
from collections import defaultdict
from collections.abc import Mapping

from placement.engine.scoring.usable_room import UsableRoom
from placement.engine.search.compiled import CompiledQuery
from placement.engine.state.layouts import Layouts
from placement.engine.state.prefilter import PoolClasses, Prefilter

MAX_REQUESTS = 64
"""A mix has at most so many different requests."""
_NOISE = 0.05
"""The share of all requests by which a steady mix of a dozen kinds differs between two samples of a thousand."""


def sample_of(counts: Mapping[str, int], size: int) -> dict[str, float]:
    """Returns the common requests with their counts, and some of the rare ones that stand for the rest.

    It is Duffield, Lund and Thorup's priority sampling, with a digest for chance, so that all workers draw alike.
    """
    priorities = {text: count * 2**32 / (zlib.crc32(text.encode()) + 1) for text, count in counts.items()}
    ranked = sorted(priorities, key=priorities.__getitem__, reverse=True)
    threshold = priorities[ranked[size]] if len(ranked) > size else 0
    return {text: max(counts[text], threshold) for text in ranked[:size]}


class RequestMix:
    """Recent requests, each with its share of them all."""

    def __init__(self, frequencies: Mapping[CompiledQuery, float], before: "RequestMix | None" = None) -> None:
        """The queries have no `in_tree`. What was worked out `before` for any of them is kept."""
        self._frequencies = frequencies
        self._prefilters: dict[tuple[CompiledQuery, PoolClasses], Prefilter] = {
            key: prefilter
            for key, prefilter in (list(before._prefilters.items()) if before else ())
            if key[0] in frequencies
        }
        self._worth: tuple[tuple[Layouts, int, PoolClasses], UsableRoom] | None = None
        self.variety = min(1, len(frequencies) / MAX_REQUESTS)
        self.demand: defaultdict[str, float] = defaultdict(float)
        """By class, what a request asks on average."""
        for compiled, frequency in frequencies.items():
            for name, amount in compiled.query.amounts():
                self.demand[name] += frequency * amount

    def updated(self, frequencies: Mapping[CompiledQuery, float]) -> "RequestMix":
        """Returns the mix of these frequencies. If they differ only by noise, it is this mix, so rankings are kept."""
        if frequencies.keys() == self._frequencies.keys():
            moved = sum([abs(share - self._frequencies[one]) for one, share in frequencies.items()]) / 2
            if moved < _NOISE:
                return self
        return RequestMix(frequencies, self)

    def usable_room(self, known: Layouts, pools: PoolClasses) -> UsableRoom:
        """Returns the measure of what these requests could use on these layouts. The caller holds the columns' lock."""
        key, worth = (known, len(known), pools), self._worth
        if worth is None or worth[0] != key:
            requests = [(self._prefilter(one, known, pools), share) for one, share in self._frequencies.items()]
            worth = self._worth = key, UsableRoom(requests)
        return worth[1]

    def _prefilter(self, compiled: CompiledQuery, known: Layouts, pools: PoolClasses) -> Prefilter:
        if not ((prefilter := self._prefilters.get((compiled, pools))) and prefilter.covers(known)):
            prefilter = self._prefilters[compiled, pools] = Prefilter(compiled, known, pools)
        return prefilter
