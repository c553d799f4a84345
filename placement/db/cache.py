"""What a process remembers between transactions. None of it can go stale unnoticed."""

import threading
from collections import OrderedDict
from collections.abc import Iterable
from typing import NamedTuple

from placement.model.tree import Tree


class TreeCache:
    """The last version seen of each tree, up to a number of providers. The longest unchanged leave first."""

    def __init__(self, max_providers: int) -> None:
        self._trees: OrderedDict[int, Tree] = OrderedDict()
        self._room = max_providers
        self._lock = threading.Lock()
        self.get = self._trees.get
        self.hits = self.misses = 0

    def keep(self, trees: Iterable[Tree]) -> None:
        with self._lock:
            for tree in trees:
                if outdated := self._trees.pop(tree.root_id, None):
                    self._room += len(outdated.providers)
                self._trees[tree.root_id] = tree
                self._room -= len(tree.providers)
            while self._room < 0:
                self._room += len(self._trees.popitem(last=False)[1].providers)


class Names(NamedTuple):
    """The names that ids last had. Only the loader relies on them, since a tree's version shows when one is wrong."""

    classes: dict[int, str]
    traits: dict[int, str]


class Memory:
    def __init__(self, max_providers: int) -> None:
        self.trees = TreeCache(max_providers)
        self.names = Names({}, {})
