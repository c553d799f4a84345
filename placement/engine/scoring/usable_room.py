"""What a host's free room is worth to a mix of requests.

To a request that does not fit, nothing. Otherwise its *usable* room counts: what is free on the providers that could
each take one of its pieces. So does its *fed* room: as much of that as the host's other classes could go with.

All requests are worked out at once. A *line* is one class of one need of a request.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from placement.engine.state.prefilter import Need, Prefilter
from placement.engine.state.rows import Rows
from placement.engine.state.runs import Floats

_USABLE, _FED = 0.7, 0.3
_BATCH = 400_000
"""The most pairs of a line and a provider that are worked out in one go."""


class _Line(NamedTuple):
    request: int
    name: str
    asked: int
    """Of the class, by the whole request."""
    weight: float


class _ByRequest:
    """Reduces each request's lines. `ufunc.reduceat` does that too, but one host at a time."""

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


class _SameClasses:
    """The needs that ask one provider for the same classes."""

    def __init__(self, needs: Sequence[tuple[Prefilter, Need, int]]) -> None:
        """Each need comes with its request's prefilter, and with the number of its first line."""
        self.givers = needs[0][1].givers
        self.work = len(needs) * len(self.givers.names)
        """For one provider."""
        self._eligible = np.array([prefilter.eligible_where_suitable(need) for prefilter, need, _ in needs])
        self._lines = np.add.outer(range(len(self.givers.names)), [first for _, _, first in needs])
        self._amounts = np.array([need.amounts for _, need, _ in needs], float).T[:, :, None]
        # Only a need of several pieces has to count them.
        counted = [need for _, need, _ in needs if need.pieces > 1]
        self._counted = np.flatnonzero([need.pieces > 1 for _, need, _ in needs])
        self._pieces = _column([need.pieces for need in counted])
        self._per_provider = _column([need.per_provider for need in counted])

    def fill(self, usable: Floats, rows: Rows) -> None:
        """Writes each host's usable room into these needs' lines."""
        by_host, at, stocks = rows.index.entries(self.givers)
        if not len(at):
            return
        frees = [rows.free.take(some) for some in stocks]
        rooms = [np.minimum(free, rows.max_unit.take(some)) for free, some in zip(frees, stocks, strict=True)]
        able = self._eligible.take(at, axis=1)
        for room, amounts in zip(rooms, self._amounts, strict=True):
            able &= room >= amounts
        if len(self._counted):
            pieces = able[self._counted] * self._per_provider
            for room, amounts in zip(rooms, self._amounts, strict=True):
                np.minimum(pieces, np.floor(np.maximum(room, 0) / amounts[self._counted]), out=pieces)
            able[self._counted] &= (by_host.sum(pieces) >= self._pieces).take(by_host.owners, axis=1)
        for free, lines in zip(frees, self._lines, strict=True):
            usable[lines] = by_host.sum(able * free)


class UsableRoom:
    """Scores how usable each host's free room is for the recent requests."""

    def __init__(self, requests: Sequence[tuple[Prefilter, float]]) -> None:
        """Each request comes with its frequency."""
        self._lines: list[_Line] = []
        by_classes = defaultdict(list)
        for number, (prefilter, frequency) in enumerate(requests):
            for need in prefilter.own_needs if prefilter.suitable.any() else ():
                by_classes[need.givers.names].append((prefilter, need, len(self._lines)))
                for name, amount in zip(need.givers.names, need.amounts, strict=True):
                    asked = prefilter.own_amounts[name]
                    self._lines.append(_Line(number, name, asked, frequency * amount * need.pieces / asked))
        self._needs = list(map(_SameClasses, by_classes.values()))
        self._work = len(self._lines) + np.sum([one.work * one.givers.by_layout.counts for one in self._needs], axis=0)
        """By layout, the work for one host."""
        self._asked = _column([line.asked for line in self._lines])
        self._by_request = _ByRequest(list(Counter(line.request for line in self._lines).values()))
        self._priced: tuple[Mapping[str, float], Floats, Floats] | None = None

    def __call__(self, rows: Rows, prices: Mapping[str, float]) -> Floats:
        if not (self._lines and len(rows)):
            return np.zeros(len(rows))
        batches = self._work.take(rows.layouts).cumsum() // _BATCH
        if not batches[-1]:
            return self._worth(rows, prices)
        parts = np.split(np.arange(len(rows)), np.flatnonzero(np.diff(batches)) + 1)
        return np.concatenate([self._worth(rows.take(part), prices) for part in parts])

    def _worth(self, rows: Rows, prices: Mapping[str, float]) -> Floats:
        if self._priced is None or self._priced[0] is not prices:
            weights = _column([line.weight * prices.get(line.name, 0) for line in self._lines])
            self._priced = prices, _USABLE * weights, self._by_request.reduce(np.add, _FED * weights * self._asked)
        _, per_unit, per_claim = self._priced
        usable = np.zeros((len(self._lines), len(rows)))
        for needs in self._needs:
            needs.fill(usable, rows)
        claims = self._by_request.reduce(np.minimum, usable / self._asked)
        worth = self._by_request.reduce(np.add, np.multiply(usable, per_unit, out=usable))
        worth += claims * per_claim
        total: Floats = np.multiply(worth, claims >= 1, out=worth).sum(axis=0)
        return total


def _column(numbers: Sequence[float]) -> Floats:
    return np.array(numbers, float)[:, None]
