"""The strategy `pack`: the fullest host that has room, and in it what leaves other devices and cells whole."""

from placement.engine.scoring.load import Load
from placement.engine.scoring.score import Rank, Score
from placement.engine.state.host_rows import HostRows
from placement.engine.state.prefilter import Prefilter
from placement.engine.state.runs import Floats


class MostAllocated(Score):
    gathers = True

    def provider(self, load: Load, position: int) -> Rank:
        lineage = load.lineage(position)
        return *[-load.fullness(top) for top in lineage], *[-load.is_touched(top) for top in lineage]

    def costs(self, hosts: HostRows) -> Floats:
        return -hosts.each(Prefilter.fullness)

    def in_words(self, cost: float) -> str:
        return f"this host is the fullest, at {self.shown(cost):.0%} used"
