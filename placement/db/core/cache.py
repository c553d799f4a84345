"""What a process remembers between transactions. None of it can go stale unnoticed."""

import threading
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import cachetools

from placement.model.snapshot import Part, Snapshot
from placement.model.tree import Tree


class TreeCache:
    """The last version seen of each tree, up to a number of providers.

    Trees leave at random. By age, a question about a fleet that just exceeds the bound would find none.
    """

    def __init__(self, max_providers: int) -> None:
        self._trees: cachetools.RRCache[int, Tree] = cachetools.RRCache(max_providers, getsizeof=_size)
        self._lock = threading.Lock()
        self.hits = self.misses = 0

    def find(self, root_ids: Iterable[int]) -> list[Tree | None]:
        with self._lock:
            return list(map(self._trees.get, root_ids))

    def keep(self, trees: Iterable[Tree]) -> None:
        with self._lock:
            self._trees.update((tree.root_id, tree) for tree in trees if _size(tree) <= self._trees.maxsize)


def _size(tree: Tree) -> int:
    return len(tree.providers)


class Names(NamedTuple):
    """The names that ids last had. Only the loader relies on them, since a tree's version shows when one is wrong."""

    classes: dict[int, str]
    traits: dict[int, str]


class Shard(NamedTuple):
    counter: int
    checksum: int
    part: Part


class Remembered(NamedTuple):
    """A snapshot, and what tells whether it is still true."""

    snapshot: Snapshot
    shards: Mapping[int, Shard]
    labels_checksum: int


_NOTHING = Remembered(Snapshot(()), {}, -1)


class Memory:
    def __init__(self, max_providers: int) -> None:
        self.max_providers = max_providers
        self.trees = TreeCache(max_providers)
        self.names = Names({}, {})
        self.fleet = _NOTHING

    def remember(self, fleet: Remembered) -> None:
        """A fleet beyond the bound is put together anew each time, from those of its trees that are cached."""
        self.fleet = fleet if sum([part.providers for part in fleet.snapshot.parts]) <= self.max_providers else _NOTHING
