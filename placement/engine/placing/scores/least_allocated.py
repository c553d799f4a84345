"""The strategy `spread`: the emptiest host, and in it the emptiest provider in the emptiest cell."""

from placement.engine.placing.load import Load
from placement.engine.placing.scores.score import Rank


class LeastAllocated:
    def host(self, load: Load) -> Rank:
        return load.fullness(), load.members

    def provider(self, load: Load, position: int) -> Rank:
        return tuple(map(load.fullness, load.lineage(position)))
