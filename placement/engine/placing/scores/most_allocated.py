"""The strategy `pack`: the fullest host that has room, and in it what leaves other devices and cells whole."""

from placement.engine.placing.load import Load
from placement.engine.placing.scores.score import Rank


class MostAllocated:
    def host(self, load: Load) -> Rank:
        return -load.fullness(), -load.members

    def provider(self, load: Load, position: int) -> Rank:
        return tuple([-load.fullness(top) for top in load.lineage(position)])
