"""Chooses the few hosts around stuck residents that are worth the exact solver's time."""

import itertools
import random
from collections.abc import Iterable, Sequence

from more_itertools import unique_everseen

from placement.engine.state.state import Board
from placement.engine.state.workloads import Resident
from placement.model.tree import Tree

WHOLE_FLEET = 24
"""With no more open hosts than this, the solver gets them all, and its answer is a proof."""
_SORTS = 16


def all_open_hosts(board: Board) -> list[Tree] | None:
    """None if they are too many."""
    if board.snapshot.tree_count - len(board.closed) > 4 * WHOLE_FLEET:
        return None
    hosts = [tree for tree in board.snapshot.trees if board.is_open(tree) and tree.cordon is None]
    return hosts if len(hosts) <= WHOLE_FLEET else None


def some_of(board: Board, hosts: Iterable[Tree], count: int, draw: random.Random) -> list[Tree]:
    """From near the front, and other ones each time."""
    front = list(itertools.islice(filter(board.is_open, hosts), 3 * count))
    return draw.sample(front, min(count, len(front)))


def receivers(board: Board, residents: Sequence[Resident], each: int) -> list[Tree]:
    """Hosts that could take some of these at once: for each of the smaller sorts, the roomiest."""
    found: dict[Tree, None] = {}
    samples = unique_everseen(sorted(residents, key=board.size), key=lambda one: one.sort)
    for sample in itertools.islice((one for one in samples if not one.pinned), _SORTS):
        others = (host for host in board.rooms.roomiest(sample.request) if host not in found)
        found |= dict.fromkeys(itertools.islice(board.hosts_with_room(sample, others), each))
    return list(found)
