"""Best fit, which a plan falls back on when the consumers' own strategies leave some without a place."""

from placement.engine.scoring.most_allocated import MostAllocated
from placement.engine.state.host_rows import HostRows
from placement.engine.state.rows import Rows
from placement.engine.state.runs import Floats


class BestFit(MostAllocated):
    """Takes the host with least free room. Classes that are not asked for count too, which keeps rare ones free."""

    def costs(self, hosts: HostRows) -> Floats:
        return hosts.rows.measured(self.state.fleet.totals, self._free_room).copy()

    def in_words(self, cost: float) -> str:
        return "this host has the least free room"

    def _free_room(self, rows: Rows) -> Floats:
        classes = rows.index.classes
        return classes.by_host.sum(classes.sum(rows.free) * self.state.fleet.totals.units.of(rows))
