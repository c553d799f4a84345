"""The strategy `spread`: the emptiest host, and in it the emptiest provider; of equals, that of the emptiest cell."""

from placement.engine.scoring.load import Load
from placement.engine.scoring.score import Rank, Score
from placement.engine.state.host_rows import HostRows
from placement.engine.state.prefilter import Prefilter
from placement.engine.state.runs import Floats


class LeastAllocated(Score):
    only_rises = True

    def provider(self, load: Load, position: int) -> Rank:
        return tuple(map(load.fullness, load.lineage(position)))

    def costs(self, hosts: HostRows) -> Floats:
        return hosts.each(Prefilter.fullness)

    def shown(self, cost: float) -> float:
        return 1 - cost

    def in_words(self, cost: float) -> str:
        return f"this host is the emptiest, at {cost:.0%} used"
