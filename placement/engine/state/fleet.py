"""A snapshot together with the arrays that index it."""

import contextlib
import functools
from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np

from placement.engine.search.compiled import CompiledQuery
from placement.engine.state.columns import Columns, Totals
from placement.engine.state.prefilter import PoolClasses, Prefilter
from placement.engine.state.rows import Rows
from placement.model.query import Query
from placement.model.snapshot import Snapshot


class FleetIndex:
    """The whole fleet at one instant. A process has one set of columns, which follows whichever snapshot is in use."""

    def __init__(self, snapshot: Snapshot, columns: Columns | None = None) -> None:
        self.snapshot = snapshot
        if columns:
            self.columns = columns

    @functools.cached_property
    def columns(self) -> Columns:
        """Its own columns, if it was given none. A commit that only checks room never needs them."""
        return Columns()

    @contextlib.contextmanager
    def rows(self) -> Iterator[Rows]:
        """Gives the rows as this snapshot has them. No other thread changes them until the context ends."""
        with self.columns.lock:
            self.columns.update(self.snapshot)
            yield self.columns.rows

    @functools.cached_property
    def pool_classes(self) -> PoolClasses:
        return frozenset(frozenset(pool.provider.stocks) for pool in self.snapshot.pools)

    @functools.cached_property
    def totals(self) -> Totals:
        with self.rows():
            return self.columns.totals

    @functools.cached_property
    def free(self) -> Counter[str]:
        """For each class, what all providers have free together."""
        with self.rows() as rows:
            classes, names = rows.index.classes, rows.known.class_numbers
            free = np.bincount(classes.numbers, classes.sum(np.maximum(rows.free, 0)), len(names))
            return Counter(dict(zip(names, map(int, free.tolist()), strict=True)))

    @property
    def units(self) -> Mapping[str, float]:
        """For each class, one unit as a share of the average host."""
        return self.totals.units.values

    def kept_prefilter(self, query: Query, rows: Rows) -> Prefilter:
        """Returns the same as `prefilter` for any query. The columns keep it for later requests."""
        kept, key = self.columns.prefilters, (query, self.pool_classes)
        if (prefilter := kept.get(key)) is None or not prefilter.covers(rows.known):
            prefilter = kept[key] = self.prefilter(CompiledQuery(query.in_any_tree()), rows)
        return prefilter

    def prefilter(self, compiled: CompiledQuery, rows: Rows) -> Prefilter:
        """Returns the prefilter of a query without `in_tree`, for these rows. The caller holds the columns' lock."""
        return Prefilter(compiled, rows.known, self.pool_classes)
