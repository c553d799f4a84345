"""The requests that are likely to follow, to keep room for."""

import zlib
from collections import defaultdict
from collections.abc import Mapping

from placement.engine.scoring.usable_room import Worth
from placement.engine.search.compiled import CompiledQuery
from placement.engine.state.columns import Block
from placement.engine.state.prefilter import Footprint, PoolClasses


def sample_of(counts: Mapping[str, int], size: int) -> dict[str, float]:
    """The common requests with their counts, and some of the rare ones that stand for the rest.

    It is Duffield, Lund and Thorup's priority sampling, with a digest for chance, so that all workers draw alike.
    """
    priorities = {text: count * 2**32 / (zlib.crc32(text.encode()) + 1) for text, count in counts.items()}
    ranked = sorted(priorities, key=priorities.__getitem__, reverse=True)
    threshold = priorities[ranked[size]] if len(ranked) > size else 0
    return {text: max(counts[text], threshold) for text in ranked[:size]}


class Mix:
    """Whoever calls `worth` holds the columns' lock."""

    def __init__(self, frequencies: Mapping[CompiledQuery, float], before: "Mix | None" = None) -> None:
        """The queries have no `in_tree`. What was worked out `before` for any of them is kept."""
        self._frequencies = frequencies
        self._footprints: dict[tuple[CompiledQuery, Block, PoolClasses], Footprint] = {
            key: footprint
            for key, footprint in (list(before._footprints.items()) if before else ())
            if key[0] in frequencies and len(key[1])
        }
        self._worths: dict[tuple[Block, PoolClasses], tuple[int, Worth]] = {}
        self.demand: defaultdict[str, float] = defaultdict(float)
        """By class, what a request asks on average."""
        for compiled, frequency in frequencies.items():
            for name, amount in compiled.query.amounts():
                self.demand[name] += frequency * amount

    def worth(self, block: Block, pools: PoolClasses) -> Worth:
        layouts, worth = self._worths.get((block, pools), (0, None))
        if worth is None or (layouts != block.layout_count and not all(one.is_current for one in worth.footprints)):
            worth = Worth([(self._footprint(one, block, pools), share) for one, share in self._frequencies.items()])
        self._worths[block, pools] = block.layout_count, worth
        return worth

    def _footprint(self, compiled: CompiledQuery, block: Block, pools: PoolClasses) -> Footprint:
        if not ((footprint := self._footprints.get((compiled, block, pools))) and footprint.is_current):
            footprint = self._footprints[compiled, block, pools] = Footprint(compiled, block, pools)
        return footprint
