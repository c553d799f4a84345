"""What the placer asks of a score."""

import abc
from collections.abc import Sequence

from placement.engine.scoring.load import Load
from placement.engine.state.columns import Floats
from placement.engine.state.fleet import FleetIndex
from placement.engine.state.host_rows import HostRows
from placement.model.query import Query

Rank = tuple[float, ...]
"""Lower goes first."""


class Score(abc.ABC):
    """For one query. It never rules anything out. It is asked again about a host whenever that has taken a claim."""

    def __init__(self, query: Query, fleet: FleetIndex) -> None:
        self.query, self.fleet = query, fleet

    @abc.abstractmethod
    def hosts(self, loads: Sequence[Load]) -> list[Rank]: ...

    @abc.abstractmethod
    def provider(self, load: Load, position: int) -> Rank:
        """Among those that could fill a slot. The host's own go before pools whatever this says."""

    @abc.abstractmethod
    def fleet(self, hosts: HostRows) -> Floats:
        """Each host's cost, which is the first number of its rank. It is called under the columns' lock."""

    @abc.abstractmethod
    def in_words(self, cost: float) -> str:
        """Why the host with the lowest cost won."""

    def shown(self, cost: float) -> float:
        """As users see it: higher is better."""
        return 0.0 - cost
