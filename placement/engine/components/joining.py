"""Joins sets that overlap. To load networkx for this would cost a flat fleet's first group more than to place it."""

from collections.abc import Hashable, Iterable
from typing import TypeVar

Item = TypeVar("Item", bound=Hashable)


def joined(sets: Iterable[Iterable[Item]]) -> dict[Item, set[Item]]:
    """Returns, for each item, all that a chain of these sets connects it with. Connected items share one set."""
    found: dict[Item, set[Item]] = {}
    for items in sets:
        parts = distinct([found.setdefault(item, {item}) for item in items])
        largest = max(parts, key=len, default=set())
        for part in parts:
            if part is not largest:
                largest |= part
                found |= dict.fromkeys(part, largest)
    return found


def distinct(sets: Iterable[set[Item]]) -> list[set[Item]]:
    """Returns each set once, by identity."""
    return list({id(one): one for one in sets}.values())
