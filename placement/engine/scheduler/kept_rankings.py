"""Keeps rankings between equal requests, with a log of the hosts that must be scored again."""

import threading
from collections.abc import Hashable
from typing import Generic, NamedTuple, TypeVar

import cachetools

from placement.model.snapshot import Snapshot
from placement.model.tree import Tree

Kept = TypeVar("Kept")

_MOST_RANKINGS = 48
_MOST_HOSTS = 1_000_000
"""The rankings together have at most so many entries, of about 30 bytes each."""
_LONGEST_LOG = 8192


class Found(NamedTuple, Generic[Kept]):
    kept: Kept | None
    changed: list[int]
    """The root ids of the hosts whose usage has changed since it was kept."""
    position: int
    """The place in the log of the snapshot that was asked about."""


class KeptRankings(Generic[Kept]):
    """A process's latest rankings. They follow changes of usage, and any other change to the fleet drops them all.

    What is kept never changes, so threads share it. A ranking holds costs and no answer: the search still confirms
    each host that is offered.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._snapshot = Snapshot()
        self._log: list[int] = []
        self._start = 0
        """The position of the log's first entry."""
        self._kept: cachetools.LRUCache[Hashable, tuple[Kept, int, int]] = cachetools.LRUCache(
            _MOST_HOSTS, getsizeof=lambda entry: min(max(entry[2], _MOST_HOSTS // _MOST_RANKINGS), _MOST_HOSTS)
        )

    def find(self, key: Hashable, snapshot: Snapshot) -> Found[Kept]:
        """Returns what was kept for a key, and how this snapshot differs. The snapshot may be older or newer."""
        with self._lock:
            self._follow(snapshot)
            now = self._start + len(self._log)
            if (entry := self._kept.get(key)) is None or entry[1] < self._start:
                return Found(None, [], now)
            return Found(entry[0], self._log[entry[1] - self._start :], now)

    def keep(self, key: Hashable, kept: Kept, position: int, hosts: int) -> None:
        """Keeps a ranking of so many hosts, which is right for the snapshot at this position."""
        with self._lock:
            self._kept[key] = kept, position, hosts

    def _follow(self, snapshot: Snapshot) -> None:
        before, self._snapshot = self._snapshot, snapshot
        if (changed := _with_other_usage(before, snapshot)) is None:
            # The gap in the positions also outdates a ranking that a thread is still making.
            self._start += len(self._log) + 1
            self._log.clear()
            self._kept.clear()
            return
        self._log += changed
        if len(self._log) > _LONGEST_LOG:
            self._start += len(self._log) - _LONGEST_LOG // 2
            del self._log[: -_LONGEST_LOG // 2]


def _with_other_usage(before: Snapshot, after: Snapshot) -> list[int] | None:
    """Returns the root ids of the trees whose usage differs, or None if anything else differs too."""
    if len(before.parts) != len(after.parts):
        return None
    changed = []
    for old, new in after.changes_since(before) if after is not before else ():
        if not (old and new and old.layout is new.layout and old.uuids == new.uuids and _limits(old) == _limits(new)):
            return None
        changed.append(new.root_id)
    return changed


def _limits(tree: Tree) -> list[tuple[int, int]]:
    return [(stock.capacity, stock.max_unit) for one in tree.providers for stock in one.stocks.values()]
