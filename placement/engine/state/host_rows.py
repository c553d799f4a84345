"""Presents the rows of many hosts under one query to a score."""

from collections.abc import Callable, Iterator

import numpy as np

from placement.engine.state.prefilter import Prefilter
from placement.engine.state.rows import Rows
from placement.engine.state.runs import Floats, Integers

_FIRST_BATCHES = (1, 32, 1024)


class HostRows:
    """Some hosts with the prefilter of one query. `has_room` is what the prefilter says of each."""

    def __init__(self, prefilter: Prefilter, rows: Rows) -> None:
        self.prefilter, self.rows, self.root_ids = prefilter, rows, rows.root_ids
        self.has_room = prefilter.has_room(rows)

    def each(self, measure: Callable[[Prefilter, Rows], Floats]) -> Floats:
        """Returns the measure of every host."""
        return measure(self.prefilter, self.rows)


def lowest(costs: Floats, root_ids: Integers, count: int) -> Integers:
    """Returns the indexes of the `count` lowest finite costs, in order. Of equals, the oldest host goes first."""
    if count == 1 and len(costs):
        ties: Integers = (costs == (bound := costs.min())).nonzero()[0]
        return ties.take([root_ids[ties].argmin()]) if bound < np.inf else ties[:0]
    if count < len(costs):
        bound = np.partition(costs, count - 1)[count - 1]
        below, ties = np.flatnonzero(costs < bound), np.flatnonzero(costs == bound if bound < np.inf else ())
        if len(ties) > (wanted := count - len(below)):
            ties = ties[np.argpartition(root_ids[ties], wanted - 1)[:wanted]]
        indexes = np.concatenate([below, ties])
    else:
        indexes = np.flatnonzero(costs < np.inf)
    return indexes[np.lexsort([root_ids[indexes], costs[indexes]])]


def lowest_first(costs: Floats, root_ids: Integers, ties: Integers) -> Iterator[tuple[float, int]]:
    """Yields the finite costs in order, each with its root id. `ties` orders equals. It sorts only as it is read."""
    done = 0
    for count in *_FIRST_BATCHES, max(len(costs), *_FIRST_BATCHES):
        indexes = lowest(costs, ties, count)[done:]
        yield from zip(costs[indexes].tolist(), root_ids[indexes].tolist(), strict=True)
        if (done := done + len(indexes)) < count:
            return
