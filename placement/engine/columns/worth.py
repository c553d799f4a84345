"""What a host's free room is worth to a mix of requests.

To a request that does not fit, nothing. Otherwise its *usable* room counts: what is free on the providers that could
each take one of its pieces. So does its *fed* room: as much of that as the host's other classes could go with.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from placement.engine.columns.blocks import Block, Flags, Floats, Rows, View
from placement.engine.columns.footprint import Footprint, PoolClasses
from placement.engine.search.compiled import CompiledQuery

_USABLE, _FED = 0.7, 0.3


class _Line(NamedTuple):
    """One class of one need of one request. It has an entry for each provider."""

    start: int
    request: int
    name: str
    pieces: int
    asked: int
    """By the whole request."""
    weight: float


class Worth:
    """On one block."""

    def __init__(self, requests: Sequence[tuple[Footprint, float]]) -> None:
        """Each with its frequency."""
        self.footprints = [footprint for footprint, _ in requests]
        lines: list[_Line] = []
        entries: list[tuple[int, int, int, int]] = []
        tables: defaultdict[View, list[Flags]] = defaultdict(list)
        self._most_classes = 1
        for number, (footprint, frequency) in enumerate(sorted(requests, key=lambda one: id(one[0].view))):
            needs = [need for need in footprint.needs if not need.optional and footprint.suitable.any()]
            asked: Counter[str] = Counter()
            for need in needs:
                asked.update({name: amount * need.pieces for name, amount in need.amounts})
            for need in needs:
                first, providers, classes = len(entries), len(need.positions), len(need.amounts)
                self._most_classes = max(self._most_classes, classes)
                for at, ((name, amount), stocks) in enumerate(zip(need.amounts, need.stocks.tolist(), strict=True)):
                    weight = frequency * amount * need.pieces / asked[name]
                    lines.append(_Line(len(entries), number, name, need.pieces, asked[name], weight))
                    following = first + (at + 1) % classes * providers
                    entries += [(one, amount, need.per_provider, following + k) for k, one in enumerate(stocks)]
                    tables[footprint.view].append(need.eligible & footprint.suitable)
        self.size = len(entries)
        """The work for one host."""
        self._names = [line.name for line in lines]
        self._tables = {view: np.concatenate(some) for view, some in tables.items()}
        self._stocks, amounts, per_provider, self._next_class = np.array(entries, np.intp).reshape(-1, 4).T
        self._amounts, self._per_provider = amounts[:, None].astype(float), per_provider[:, None].astype(float)
        self._lines = _Runs([line.start for line in lines], len(entries))
        _, starts, self._request_of = np.unique(
            [line.request for line in lines], return_index=True, return_inverse=True
        )
        self._requests = _Runs(starts.tolist(), len(lines))
        self._pieces, self._asked, self._weights = (
            np.array([line[3:] for line in lines], float).reshape(-1, 3).T[..., None]
        )

    def __call__(self, rows: Rows, prices: Mapping[str, float]) -> Floats:
        if not self.size:
            return np.zeros(len(rows.root_ids))
        eligible = np.concatenate([one.take(view.classes[rows.layouts], axis=1) for view, one in self._tables.items()])
        free = rows.free[self._stocks]
        pieces = np.minimum(
            np.minimum(rows.free, rows.max_unit).clip(0)[self._stocks] / self._amounts, self._per_provider
        )
        pieces = np.floor(pieces, out=pieces) * eligible
        for _ in range(self._most_classes - 1):
            pieces = np.minimum(pieces, pieces[self._next_class])
        usable = self._lines.reduce(np.add, free * (pieces > 0))
        is_met = self._lines.reduce(np.add, pieces) >= self._pieces
        claims = self._requests.reduce(np.minimum, usable / self._asked * is_met)[self._request_of]
        weights = self._weights * np.array([prices.get(name, 0) for name in self._names])[:, None]
        worth: Floats = ((_USABLE * usable + _FED * claims * self._asked) * (claims >= 1) * weights).sum(axis=0)
        return worth


class _Runs:
    """Reduces runs of an array's rows. `ufunc.reduceat` does that too, but one column at a time."""

    def __init__(self, starts: Sequence[int], end: int) -> None:
        self._starts = np.array(starts, np.intp)
        lengths = np.diff(self._starts, append=end)
        self._longer_than = [np.flatnonzero(lengths > length) for length in range(1, lengths.max(initial=0))]

    def reduce(self, operation: np.ufunc, values: Floats) -> Floats:
        found = values[self._starts]
        for offset, runs in enumerate(self._longer_than, 1):
            found[runs] = operation(found[runs], values[self._starts[runs] + offset])
        return found


class Mix:
    """The requests to keep room for. Whoever calls `worth` holds the columns' lock."""

    def __init__(self, frequencies: Mapping[CompiledQuery, float], before: "Mix | None" = None) -> None:
        """The queries have no `in_tree`. What was worked out `before` for any of them is kept."""
        self._frequencies = frequencies
        self._footprints: dict[tuple[CompiledQuery, Block, PoolClasses], Footprint] = {
            key: footprint
            for key, footprint in (list(before._footprints.items()) if before else ())
            if key[0] in frequencies and len(key[1])
        }
        self._worths: dict[tuple[Block, PoolClasses], tuple[int, Worth]] = {}
        self.demand: defaultdict[str, float] = defaultdict(float)
        """By class, what a request asks on average."""
        for compiled, frequency in frequencies.items():
            for name, amount in compiled.query.amounts():
                self.demand[name] += frequency * amount

    def worth(self, block: Block, pools: PoolClasses) -> Worth:
        layouts, worth = self._worths.get((block, pools), (0, None))
        if worth is None or (layouts != block.layout_count and not all(one.is_current for one in worth.footprints)):
            worth = Worth([(self._footprint(one, block, pools), share) for one, share in self._frequencies.items()])
        self._worths[block, pools] = block.layout_count, worth
        return worth

    def _footprint(self, compiled: CompiledQuery, block: Block, pools: PoolClasses) -> Footprint:
        if not ((footprint := self._footprints.get((compiled, block, pools))) and footprint.is_current):
            footprint = self._footprints[compiled, block, pools] = Footprint(compiled, block, pools)
        return footprint
