"""The strategy `pack`: the fullest host that has room, and in it what leaves other devices and cells whole."""

from collections.abc import Sequence

from placement.engine.scoring.load import Load
from placement.engine.scoring.score import Rank, Score
from placement.engine.state.columns import Floats
from placement.engine.state.host_rows import HostRows
from placement.engine.state.prefilter import Prefilter


class MostAllocated(Score):
    def hosts(self, loads: Sequence[Load]) -> list[Rank]:
        return [(-load.fullness(), -load.members) for load in loads]

    def provider(self, load: Load, position: int) -> Rank:
        lineage = load.lineage(position)
        return *[-load.fullness(top) for top in lineage], *[-load.is_touched(top) for top in lineage]

    def fleet(self, hosts: HostRows) -> Floats:
        return -hosts.each(Prefilter.fullness)

    def in_words(self, cost: float) -> str:
        return f"it is the fullest, at {self.shown(cost):.0%} used"
