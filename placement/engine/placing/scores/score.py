"""What the placer asks of a score."""

from typing import Protocol

from placement.engine.placing.load import Load

Rank = tuple[float, ...]
"""Lower goes first."""


class Score(Protocol):
    """It never rules anything out. It is asked again about a host whenever that has taken a claim."""

    def host(self, load: Load) -> Rank: ...

    def provider(self, load: Load, position: int) -> Rank:
        """Among those that could fill a slot. The host's own go before pools whatever this says."""
        ...
