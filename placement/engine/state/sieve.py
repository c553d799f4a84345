"""Selects the trees of a whole fleet that are worth a search. The columns drop those that plainly lack room."""

from collections.abc import Iterator

import numpy as np

from placement.engine.search.compiled import CompiledQuery
from placement.engine.state.fleet import FleetIndex
from placement.engine.state.runs import Integers


def worth_a_search(fleet: FleetIndex, compiled: CompiledQuery) -> Integers:
    """Returns the root ids of the trees that may have room, in no order. The query must have no `in_tree`."""
    with fleet.rows() as rows:
        return rows.root_ids[fleet.prefilter(compiled, rows).has_room(rows)]


def in_batches(root_ids: Integers, size: int, shuffle: bool) -> Iterator[list[int]]:
    """Yields batches of `size` root ids, oldest first or shuffled. Only the first is sorted before it is read."""
    if shuffle:
        np.random.default_rng().shuffle(root_ids)
    elif size < len(root_ids):
        root_ids.partition(size)
    for some in root_ids[:size], root_ids[size:]:
        if not shuffle:
            some.sort()
        yield from (some[start : start + size].tolist() for start in range(0, len(some), size))
