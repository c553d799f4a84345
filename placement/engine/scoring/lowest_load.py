"""The score by which a fleet is balanced: the host that has the lowest load once it has taken the workload."""

import functools

import numpy as np

from placement.engine.scoring.least_allocated import LeastAllocated
from placement.engine.scoring.score import Score
from placement.engine.state.host_rows import HostRows
from placement.engine.state.prefilter import Prefilter
from placement.engine.state.rows import Rows
from placement.engine.state.runs import Floats


@functools.lru_cache(16)
def lowest_load_of(classes: tuple[str, ...]) -> type[Score]:
    """Returns the score for a load that is the used share of the most used of these classes."""

    def load_after(prefilter: Prefilter, rows: Rows) -> Floats:
        load = np.zeros(len(rows.root_ids))
        for name in classes:
            capacity = rows.total(name, rows.capacity)
            used = capacity - rows.total(name, rows.free) + prefilter.own_amounts[name]
            np.maximum(load, used / np.where(capacity > 0, capacity, np.inf), out=load)
        return load

    class LowestLoad(LeastAllocated):
        def costs(self, hosts: HostRows) -> Floats:
            return hosts.each(load_after)

    return LowestLoad
