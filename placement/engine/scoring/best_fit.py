"""Best fit, which a plan falls back on when the consumers' own strategies leave some without a place."""

import numpy as np

from placement.engine.scoring.most_allocated import MostAllocated
from placement.engine.state.columns import Floats, Rows
from placement.engine.state.host_rows import HostRows
from placement.engine.state.prefilter import Prefilter


class BestFit(MostAllocated):
    """Takes the host with least free room. Classes that are not asked for count too, which keeps rare ones free."""

    def costs(self, hosts: HostRows) -> Floats:
        return hosts.each(self._free_room)

    def in_words(self, cost: float) -> str:
        return "it has least free room"

    def _free_room(self, prefilter: Prefilter, rows: Rows) -> Floats:
        units, left = self.state.fleet.units, np.zeros(len(rows.root_ids))
        for name, stocks in prefilter.block.stocks_of.items():
            left += rows.free_of(stocks) * units.get(name, 0)
        return left
