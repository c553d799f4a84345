"""Presents the rows of many hosts under one query as one sequence, over all their blocks."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from placement.engine.state.columns import Floats, Integers, Rows
from placement.engine.state.prefilter import Prefilter

_FIRST_BATCHES = (1, 32, 1024)


class HostRows:
    """Applies a measure to each block's rows, and joins the results. `has_room` is what the prefilter says."""

    def __init__(self, parts: Sequence[tuple[Prefilter, Rows]]) -> None:
        self.parts = parts
        self._starts = np.cumsum([0, *[len(rows.root_ids) for _, rows in self.parts]])
        self.root_ids: Integers = np.concatenate([np.empty(0, np.intp), *[rows.root_ids for _, rows in self.parts]])
        self.has_room = self.each(Prefilter.has_room, bool)

    def each(self, measure: Callable[[Prefilter, Rows], np.ndarray], kind: type = float) -> np.ndarray:
        """Returns the measure of every host."""
        found = [measure(prefilter, chunk) for prefilter, rows in self.parts for chunk in rows.chunks()]
        return found[0] if len(found) == 1 else np.concatenate([np.empty(0, kind), *found])

    def some(self, indexes: Integers, measure: Callable[[Prefilter, Rows], Floats]) -> Floats:
        """Returns the measure of the hosts at these indexes."""
        found, parts = np.empty(len(indexes)), np.searchsorted(self._starts, indexes, side="right") - 1
        for number in set(parts.tolist()):
            (prefilter, rows), inside = self.parts[number], parts == number
            found[inside] = measure(prefilter, rows.take(indexes[inside] - self._starts[number]))
        return found


def lowest(costs: Floats, root_ids: Integers, count: int) -> Integers:
    """Returns the indexes of the `count` lowest finite costs, in order. Of equals, the oldest host goes first."""
    if count < len(costs):
        bound = costs.min() if count == 1 else np.partition(costs, count - 1)[count - 1]
        below, ties = np.flatnonzero(costs < bound), np.flatnonzero(costs == bound if bound < np.inf else ())
        if len(ties) > (wanted := count - len(below)):
            ties = ties[np.argpartition(root_ids[ties], wanted - 1)[:wanted]]
        indexes = np.concatenate([below, ties])
    else:
        indexes = np.flatnonzero(costs < np.inf)
    return indexes[np.lexsort([root_ids[indexes], costs[indexes]])]


def lowest_first(costs: Floats, root_ids: Integers) -> Iterator[tuple[float, int]]:
    """Yields the finite costs in order, each with its root id. It sorts little more than is read."""
    done = 0
    for count in *_FIRST_BATCHES, max(len(costs), *_FIRST_BATCHES):
        indexes = lowest(costs, root_ids, count)[done:]
        yield from zip(costs[indexes].tolist(), root_ids[indexes].tolist(), strict=True)
        if (done := done + len(indexes)) < count:
            return
