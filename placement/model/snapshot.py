"""The fleet at one instant."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from placement.model.labels import Label
from placement.model.tree import Pools, Tree, pools_in


@dataclass(frozen=True, eq=False)
class Snapshot:
    trees: Sequence[Tree]
    """Oldest first."""
    labels: Mapping[str, Label] = field(default_factory=dict)
    """By aggregate UUID."""

    @functools.cached_property
    def pools(self) -> Pools:
        return pools_in(self.trees)
