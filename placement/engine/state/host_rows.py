"""The hosts that may have room for a query, in one row over all blocks."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from placement.engine.state.columns import Floats, Integers, Rows
from placement.engine.state.prefilter import Prefilter

_FIRST_BATCHES = (1, 32, 1024)


class HostRows:
    def __init__(self, parts: Sequence[tuple[Prefilter, Rows]]) -> None:
        self._parts = parts
        self._starts = np.cumsum([0, *[len(rows.root_ids) for _, rows in self._parts]])
        self.root_ids: Integers = np.concatenate([np.empty(0, np.intp), *[rows.root_ids for _, rows in self._parts]])
        self.has_room = self.each(Prefilter.has_room, bool)

    def each(self, measure: Callable[[Prefilter, Rows], np.ndarray], kind: type = float) -> np.ndarray:
        found = [measure(prefilter, chunk) for prefilter, rows in self._parts for chunk in rows.chunks()]
        return found[0] if len(found) == 1 else np.concatenate([np.empty(0, kind), *found])

    def some(self, indexes: Integers, measure: Callable[[Prefilter, Rows], Floats]) -> Floats:
        """As `each`, for these hosts."""
        found, parts = np.empty(len(indexes)), np.searchsorted(self._starts, indexes, side="right") - 1
        for number in set(parts.tolist()):
            (prefilter, rows), inside = self._parts[number], parts == number
            found[inside] = measure(prefilter, rows.take(indexes[inside] - self._starts[number]))
        return found

    def lowest(self, costs: Floats, count: int) -> Integers:
        """The indexes of so many finite costs, lowest first. Of equals, the oldest host goes first."""
        if count < len(costs):
            bound = costs.min() if count == 1 else np.partition(costs, count - 1)[count - 1]
            below, ties = np.flatnonzero(costs < bound), np.flatnonzero(costs == bound if bound < np.inf else ())
            if len(ties) > (wanted := count - len(below)):
                ties = ties[np.argpartition(self.root_ids[ties], wanted - 1)[:wanted]]
            indexes = np.concatenate([below, ties])
        else:
            indexes = np.flatnonzero(costs < np.inf)
        return indexes[np.lexsort([self.root_ids[indexes], costs[indexes]])]

    def in_order(self, costs: Floats) -> Iterator[tuple[int, float]]:
        """Root ids with their finite costs. It sorts little more than is read, and needs the columns no longer."""
        done = 0
        for count in *_FIRST_BATCHES, max(len(costs), *_FIRST_BATCHES):
            indexes = self.lowest(costs, count)[done:]
            yield from zip(self.root_ids[indexes].tolist(), costs[indexes].tolist(), strict=True)
            if (done := done + len(indexes)) < count:
                return
