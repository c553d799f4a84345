"""A plan's steps, in the batches in which they must be taken."""

import itertools
from typing import NamedTuple, cast

from placement.client import DrainPlan, RebalancePlan, RoomPlan
from placement.client.documents import Eviction, Move

Plan = DrainPlan | RoomPlan | RebalancePlan


class Batch(NamedTuple):
    """Steps that are taken all or none."""

    evictions: list[Eviction]
    moves: list[Move]

    @property
    def steps(self) -> list[Eviction]:
        return [*self.evictions, *self.moves]


def batches_of(plan: Plan) -> list[Batch]:
    """Returns the evictions as one batch, so that no group or cluster is evicted in part, and then the moves."""
    evictions = cast(list[Eviction], plan.get("evictions", []))
    moves = [Batch([], list(some)) for _, some in itertools.groupby(plan["moves"], lambda move: move["batch"])]
    return [Batch(evictions, []), *moves] if evictions else moves
