"""What the scheduler asks of a score."""

import abc
from collections.abc import Callable
from typing import ClassVar

from placement.engine.scoring.load import Load
from placement.engine.scoring.request_mix import RequestMix
from placement.engine.state.host_rows import HostRows
from placement.engine.state.runs import Floats
from placement.engine.state.state import State
from placement.model.query import Query

Rank = tuple[float, ...]
"""A sort key. Lower goes first."""


class Score(abc.ABC):
    """Ranks hosts, and the providers inside a host, for one query. It never rules anything out."""

    gathers: ClassVar[bool] = False
    """Whether, of hosts with equal costs, the one that has more members of the same group goes first."""
    only_rises: ClassVar[bool] = False
    """Whether a placement never lowers its host's cost. The new cost is then worked out only when it matters."""
    reads_mix: ClassVar[bool] = False
    """Whether its costs depend on the recent requests. Otherwise they depend only on the host and on the hardware."""

    def __init__(self, query: Query, state: State, read_mix: Callable[[], RequestMix]) -> None:
        self.query, self.state = query, state

    @abc.abstractmethod
    def costs(self, hosts: HostRows) -> Floats:
        """Returns each host's cost. The lowest wins. It is given the whole fleet, and later the hosts that changed."""

    @abc.abstractmethod
    def provider(self, load: Load, position: int) -> Rank:
        """Ranks a provider among those that could serve. A host's own go before pools, whatever this says."""

    @abc.abstractmethod
    def in_words(self, cost: float) -> str:
        """Says why the host with the lowest cost won."""

    def shown(self, cost: float) -> float:
        """Returns the cost as users see it, where higher is better."""
        return 0.0 - cost
