"""Selects the trees of a whole fleet that are worth a search. The columns drop those that plainly lack room."""

from collections.abc import Iterator

import numpy as np

from placement.engine.search.compiled import CompiledQuery
from placement.engine.state.fleet import FleetIndex
from placement.model.tree import Tree


def worth_a_search(fleet: FleetIndex, compiled: CompiledQuery, size: int, shuffle: bool) -> Iterator[list[Tree]]:
    """Yields the trees that may have room in batches, oldest first or shuffled. The query must have no `in_tree`."""
    with fleet.rows() as rows:
        [found] = fleet.prefilter(compiled, rows).has_room(rows).nonzero()
    if shuffle:
        np.random.default_rng().shuffle(found)
    for start in range(0, len(found), size):
        # Another thread may have moved the columns on, but a snapshot's trees always come back to the same rows.
        with fleet.rows():
            trees = fleet.columns.trees.take(found[start : start + size])
        yield trees.tolist()
