"""What a host's free room is worth to a mix of requests.

To a request that does not fit, nothing. Otherwise its *usable* room counts: what is free on the providers that could
each take one of its pieces. So does its *fed* room: as much of that as the host's other classes could go with.

All requests are worked out at once. A *line* is one class of one need of a request, with an *entry* for each provider.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from placement.engine.state.columns import Flags, Floats, Rows, View
from placement.engine.state.prefilter import Need, Prefilter

_USABLE, _FED = 0.7, 0.3


class _Line(NamedTuple):
    request: int
    name: str
    need: Need
    asked: int
    """Of the class, by the whole request."""
    weight: float


class _Runs:
    """Reduces runs of an array's rows. `ufunc.reduceat` does that too, but one column at a time."""

    def __init__(self, lengths: Sequence[int]) -> None:
        sizes = np.array(lengths, np.intp)
        self._starts = sizes.cumsum() - sizes
        self._longer_than = [np.flatnonzero(sizes > length) for length in range(1, max(lengths, default=0))]

    def reduce(self, operation: np.ufunc, values: Floats) -> Floats:
        found = values[self._starts] if self._longer_than else values
        for offset, runs in enumerate(self._longer_than, 1):
            if len(runs) == len(found):
                operation(found, values[self._starts + offset], out=found)
            else:
                found[runs] = operation(found[runs], values[self._starts[runs] + offset])
        return found


class UsableRoom:
    """Scores how usable each host's free room is for the recent requests. It serves the hosts of one block."""

    def __init__(self, requests: Sequence[tuple[Prefilter, float]]) -> None:
        """Each request comes with its frequency."""
        self.prefilters = [prefilter for prefilter, _ in requests]
        lines: list[_Line] = []
        entries: list[tuple[int, int, int]] = []
        tables: defaultdict[View, list[Flags]] = defaultdict(list)
        for number, (prefilter, frequency) in enumerate(sorted(requests, key=lambda one: id(one[0].view))):
            for need in prefilter.own_needs:
                first, providers = len(entries), len(need.positions)
                for at, ((name, amount), stocks) in enumerate(zip(need.amounts, need.stocks.tolist(), strict=True)):
                    asked = prefilter.own_amounts[name]
                    lines.append(_Line(number, name, need, asked, frequency * amount * need.pieces / asked))
                    next_class = first + (at + 1) % len(need.amounts) * providers
                    entries += [(stock, amount, next_class + k) for k, stock in enumerate(stocks)]
                    tables[prefilter.view].append(need.eligible)
        self.size = len(entries)
        """The work for one host."""
        self._lines, self._most_classes = lines, max((len(line.need.amounts) for line in lines), default=1)
        self._tables = {view: np.concatenate(some) for view, some in tables.items()}
        self._stocks, amounts, self._next_class = np.array(entries, np.intp).reshape(-1, 3).T
        self._amounts, self._asked = _column(amounts.tolist()), _column([line.asked for line in lines])
        self._by_line = _Runs([len(line.need.positions) for line in lines])
        self._by_request = _Runs(list(Counter(line.request for line in lines).values()))

        # Only a need of several pieces has to count them.
        is_counted = [line.need.pieces > 1 for line in lines]
        counted = [line.need for line in lines if line.need.pieces > 1]
        self._counted_lines = np.flatnonzero(is_counted)
        self._counted = np.flatnonzero(np.repeat(is_counted, [len(line.need.positions) for line in lines]))
        self._by_counted_line = _Runs([len(need.positions) for need in counted])
        self._pieces = _column([need.pieces for need in counted])
        self._per_provider = _column([need.per_provider for need in counted for _ in need.positions])

    def __call__(self, rows: Rows, prices: Mapping[str, float]) -> Floats:
        room = np.minimum(rows.free, rows.max_unit)[self._stocks]
        able = room >= self._amounts
        able &= np.concatenate([one.take(view.classes[rows.layouts], axis=1) for view, one in self._tables.items()])
        for _ in range(self._most_classes - 1):
            able &= able[self._next_class]
        is_short = self._lack_pieces(room, able)
        free = np.take(rows.free, self._stocks, axis=0, out=room, mode="clip")
        usable = self._by_line.reduce(np.add, np.multiply(free, able, out=free))
        usable[self._counted_lines] *= ~is_short
        claims = self._by_request.reduce(np.minimum, usable / self._asked)
        weights = _column([line.weight * prices.get(line.name, 0) for line in self._lines])
        worth = self._by_request.reduce(np.add, np.multiply(usable, _USABLE * weights, out=usable))
        worth += claims * self._by_request.reduce(np.add, _FED * weights * self._asked)
        total: Floats = np.multiply(worth, claims >= 1, out=worth).sum(axis=0)
        return total

    def _lack_pieces(self, room: Floats, able: Flags) -> Flags:
        pieces = np.minimum(np.floor(room[self._counted] / self._amounts[self._counted]), self._per_provider)
        return self._by_counted_line.reduce(np.add, pieces * able[self._counted]) < self._pieces


def _column(numbers: Sequence[float]) -> Floats:
    return np.array(numbers, float)[:, None]
