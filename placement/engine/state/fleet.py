"""What a score may know of the whole fleet."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from placement.engine.search.compiled import CompiledQuery
from placement.engine.state.columns import Block, Columns, Totals
from placement.engine.state.host_rows import HostRows
from placement.engine.state.prefilter import PoolClasses, Prefilter
from placement.model.snapshot import Snapshot


@dataclass(frozen=True, eq=False)
class FleetIndex:
    """The columns may serve other snapshots too. Nothing is read or worked out until it is asked for."""

    snapshot: Snapshot
    columns: Columns = field(default_factory=Columns)
    read_mix: Callable[[], Any] = lambda: None

    @functools.cached_property
    def mix(self) -> Any:
        return self.read_mix()

    @functools.cached_property
    def pool_classes(self) -> PoolClasses:
        return frozenset(frozenset(pool.provider.stocks) for pool in self.snapshot.pools)

    @functools.cached_property
    def totals(self) -> Totals:
        with self.columns.lock:
            self.columns.update(self.snapshot)
            return self.columns.totals

    def prefilter(self, compiled: CompiledQuery, block: Block) -> Prefilter:
        return Prefilter(compiled, block, self.pool_classes)

    def prefilters(self, compiled: CompiledQuery, blocks: Iterable[Block]) -> list[Prefilter]:
        """On those of the blocks that could serve it."""
        needed = compiled.query.class_names.difference(*self.pool_classes)
        found = (self.prefilter(compiled, block) for block in blocks if needed <= block.stocks_of.keys())
        return [prefilter for prefilter in found if prefilter.suitable.any()]

    def hosts(self, compiled: CompiledQuery) -> HostRows:
        """The caller holds the columns' lock for as long as it measures them."""
        self.columns.update(self.snapshot)
        return HostRows([(one, one.block.rows) for one in self.prefilters(compiled, self.columns.blocks)])
