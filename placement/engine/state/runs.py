"""Arithmetic on a flat array in which each owner has any number of items, as each host has any number of devices."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.intp]
Flags = NDArray[np.bool_]


class Runs:
    """Lays out the items of many owners along an array's last axis, and reduces them to one value for each owner."""

    def __init__(self, counts: Integers, interleaved: bool = False) -> None:
        """Each owner's items stand together, in order.

        With `interleaved`, if all owners have equally many, every owner's first item comes before any second item.
        Those are far quicker to reduce.
        """
        self.counts, self.starts = counts, counts.cumsum() - counts
        self.most = int(counts.max(initial=0))
        self._is_even = bool(self.most and (interleaved or self.most == 1) and counts.min() == self.most)
        self.owners: Integers
        self.offsets: Integers
        """Each item's place among the items of its owner."""
        if self._is_even:
            self.offsets, self.owners = np.indices((self.most, len(counts))).reshape(2, -1)
        else:
            self.owners = np.repeat(np.arange(len(counts)), counts)
            self.offsets = np.arange(len(self.owners)) - self.starts.take(self.owners)
            self._filled = np.flatnonzero(counts)

    def spread(self, firsts: Integers) -> Integers:
        """Returns each item's index in another array, where each owner's items stand together from `firsts` on."""
        return firsts.take(self.owners) + self.offsets

    def reduce(self, operation: np.ufunc, values: np.ndarray) -> np.ndarray:
        """Returns one value for each owner, which is zero if it has no items. The result may be `values` itself."""
        found: np.ndarray
        if self._is_even:
            shape = *values.shape[:-1], self.most, len(self.counts)
            found = values if self.most == 1 else operation.reduce(values.reshape(shape), axis=-2)
            return found
        if self.most > 1:
            values = operation.reduceat(values, self.starts.take(self._filled), axis=-1)
        if len(self._filled) == len(self.counts):
            return values
        found = np.zeros((*values.shape[:-1], len(self.counts)), values.dtype)
        found[..., self._filled] = values
        return found

    def sum(self, values: Floats) -> Floats:
        return self.reduce(np.add, values)

    def any(self, values: Flags) -> Flags:
        return self.reduce(np.logical_or, values)
