"""What a process remembers between transactions. None of it can go stale unnoticed."""

import random
import threading
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from placement.model.snapshot import Part, Snapshot
from placement.model.tree import Tree


class TreeCache:
    """The last version seen of each tree, up to a number of providers.

    Trees leave at random. By age, a question about a fleet that just exceeds the bound would find none.
    """

    def __init__(self, max_providers: int) -> None:
        self._max_providers, self._providers = max_providers, 0
        self._trees: dict[int, Tree] = {}
        self._root_ids: list[int] = []
        self._lock = threading.Lock()
        self.hits = self.misses = 0

    def find(self, root_ids: Iterable[int]) -> list[Tree | None]:
        with self._lock:
            return list(map(self._trees.get, root_ids))

    def keep(self, trees: Iterable[Tree]) -> None:
        with self._lock:
            for tree in (tree for tree in trees if _size(tree) <= self._max_providers):
                if old := self._trees.get(tree.root_id):
                    self._providers -= _size(old)
                else:
                    self._root_ids.append(tree.root_id)
                self._trees[tree.root_id] = tree
                self._providers += _size(tree)
                while self._providers > self._max_providers:
                    self._drop_one()

    def _drop_one(self) -> None:
        root_ids, at = self._root_ids, random.randrange(len(self._root_ids))
        root_ids[at], root_ids[-1] = root_ids[-1], root_ids[at]
        self._providers -= _size(self._trees.pop(root_ids.pop()))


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
    settled: frozenset[str] = frozenset()
    """The rows of the shards, as texts, with which it agrees."""
    line_mark: tuple[int, int] = 0, 0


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
