"""Sorts the rows of hosts by their labels, with one look at each set of labels and none at the hosts."""

from collections.abc import Callable, Hashable
from typing import TypeVar

import numpy as np

from placement.engine.state.rows import Rows
from placement.engine.state.runs import Integers
from placement.model.tree import Tree

Name = TypeVar("Name", bound=Hashable)


def numbered(rows: Rows, aggregates: frozenset[str], name_of: Callable[[Tree], Name]) -> tuple[list[Name], Integers]:
    """Returns the names of the rows' domains, and each row's domain as a place in that list.

    `name_of` must depend only on which of the aggregates the root is in. The caller holds the columns' lock.
    """
    view, numbers = rows.known.view(aggregates), dict[Name, int]()
    classes, by_class = view.classes.take(rows.layouts), np.zeros(len(view.samples), np.intp)
    present = np.flatnonzero(np.bincount(classes))
    by_class[present] = [numbers.setdefault(name_of(view.samples[at]), len(numbers)) for at in present.tolist()]
    return list(numbers), by_class.take(classes)


def first_of_each(numbers: Integers, indexes: Integers) -> Integers:
    """Returns, of these indexes, the first that has each number."""
    firsts = np.full(numbers.max(initial=-1) + 1, len(numbers))
    np.minimum.at(firsts, numbers.take(indexes), indexes)
    return firsts[firsts < len(numbers)]
