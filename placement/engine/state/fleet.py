"""A snapshot together with the arrays that index it."""

import contextlib
import functools
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from placement.engine.search.compiled import CompiledQuery
from placement.engine.state.columns import Block, Columns, Totals
from placement.engine.state.prefilter import PoolClasses, Prefilter
from placement.model.snapshot import Snapshot


@dataclass(frozen=True, eq=False)
class FleetIndex:
    """The whole fleet at one instant. A process has one set of columns, which follows whichever snapshot is in use."""

    snapshot: Snapshot
    columns: Columns = field(default_factory=Columns)

    @contextlib.contextmanager
    def blocks(self) -> Iterator[list[Block]]:
        """Gives the blocks as this snapshot has them. No other thread changes them until the context ends."""
        with self.columns.lock:
            self.columns.update(self.snapshot)
            yield self.columns.blocks

    @functools.cached_property
    def pool_classes(self) -> PoolClasses:
        return frozenset(frozenset(pool.provider.stocks) for pool in self.snapshot.pools)

    @functools.cached_property
    def totals(self) -> Totals:
        with self.blocks():
            return self.columns.totals

    @functools.cached_property
    def free(self) -> Counter[str]:
        """For each class, what all providers have free together."""
        free: Counter[str] = Counter()
        with self.blocks() as blocks:
            for block in blocks:
                by_stock = block.rows.free.clip(min=0).sum(axis=1).tolist()
                free.update({name: int(sum([by_stock[at] for at in some])) for name, some in block.stocks_of.items()})
        return free

    @functools.cached_property
    def units(self) -> dict[str, float]:
        """For each class, one unit as a share of the average host."""
        return {name: self.totals.hosts / total for name, total in self.totals.capacity.items()}

    def prefilters(self, compiled: CompiledQuery, blocks: Iterable[Block]) -> list[Prefilter]:
        """Returns the query's prefilter for each of these blocks that could serve it."""
        needed = compiled.query.class_names.difference(*self.pool_classes)
        found = (Prefilter(compiled, block, self.pool_classes) for block in blocks if needed <= block.stocks_of.keys())
        return [prefilter for prefilter in found if prefilter.suitable.any()]
