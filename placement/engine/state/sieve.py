"""Selects the trees of a whole fleet that are worth a search. The columns drop those that plainly lack room."""

from collections.abc import Iterator

import numpy as np

from placement.engine.search.compiled import CompiledQuery
from placement.engine.state.columns import Block, Integers
from placement.engine.state.fleet import FleetIndex

FEW_ROWS = 200
"""The size of a block up to which searching its trees costs less than working out their prefilter."""


def worth_a_search(fleet: FleetIndex, compiled: CompiledQuery) -> Integers:
    """Returns the root ids of the trees that may have room, in no order. The query must have no `in_tree`."""
    with fleet.blocks() as blocks:
        large: list[Block] = []
        found: list[Integers] = [np.empty(0, np.intp)]
        for block in blocks:
            if len(block) > FEW_ROWS:
                large.append(block)
            else:
                found.append(block.root_ids)
        for prefilter in fleet.prefilters(compiled, large):
            found += [rows.root_ids[prefilter.has_room(rows)] for rows in prefilter.block.rows.chunks()]
        return np.concatenate(found)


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
