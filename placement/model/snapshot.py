"""The fleet at one instant."""

import functools
import itertools
import operator
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from placement.model.holds import Room, StockKey
from placement.model.inventory import Stock
from placement.model.labels import Label
from placement.model.tree import Pools, Provider, Tree, pools_in

_ROOT_ID, _POOLED = operator.attrgetter("root_id"), operator.attrgetter("with_pools")


@dataclass(eq=False, slots=True)
class Part:
    """Some trees. Snapshots share the parts in which nothing has changed, so a new snapshot costs little."""

    trees: Mapping[int, Tree] = field(default_factory=dict)
    with_pools: Mapping[int, Tree] = field(default_factory=dict)
    """Both by root id."""
    providers: int = 0
    _roots: Mapping[str, int] | None = None
    identity: object = field(default_factory=object)
    origin: tuple[object, Sequence[int]] = None, ()
    """The identity of the part that it was made from, and the root ids of the trees in which it differs."""

    @property
    def roots(self) -> Mapping[str, int]:
        """The root id of each provider, by UUID. It is built when first needed, and outlives changes of usage."""
        if self._roots is None:
            self._roots = {uuid: root for root, tree in self.trees.items() for uuid in tree.uuids}
        return self._roots

    def updated(self, trees: Iterable[Tree]) -> "Part":
        changed = {tree.root_id: tree for tree in trees}
        before = [self.trees[root] for root in changed if root in self.trees]
        with_pools = self.with_pools
        pooled = {root: tree for root, tree in changed.items() if any(one.is_pool for one in tree.providers)}
        if pooled or not with_pools.keys().isdisjoint(changed):
            with_pools = {root: tree for root, tree in with_pools.items() if root not in changed} | pooled
        is_same = [tree.uuids for tree in before] == [tree.uuids for tree in changed.values()]
        providers = self.providers + _size(changed.values()) - _size(before)
        roots, origin = self._roots if is_same else None, (self.identity, list(changed)) if self.trees else (None, ())
        return Part({**self.trees, **changed}, with_pools, providers, roots, origin=origin)


_EMPTY = Part()


class Snapshot:
    def __init__(
        self,
        trees: Iterable[Tree] = (),
        labels: Mapping[str, Label] | None = None,
        *,
        parts: Sequence[Part] = (),
        writes: int = 0,
    ) -> None:
        """Of `trees`, or of `parts`: then a tree's part is its root id modulo their number."""
        self.parts = parts or [Part().updated(trees)]
        self.labels = {} if labels is None else labels
        """By aggregate UUID."""
        self.writes = writes
        """It rises with every change to a tree."""

    @functools.cached_property
    def trees(self) -> Sequence[Tree]:
        """Oldest first."""
        return sorted([tree for part in self.parts for tree in part.trees.values()], key=_ROOT_ID)

    @functools.cached_property
    def pools(self) -> Pools:
        return pools_in(sorted([tree for part in self.parts for tree in part.with_pools.values()], key=_ROOT_ID))

    @property
    def tree_count(self) -> int:
        """Without the cost of putting them in order."""
        return sum([len(part.trees) for part in self.parts])

    def tree(self, root_id: int) -> Tree | None:
        return self.parts[root_id % len(self.parts)].trees.get(root_id)

    def tree_with(self, uuid: str) -> Tree | None:
        """Returns the tree that has this provider."""
        for part in self.parts:
            if (root_id := part.roots.get(uuid)) is not None:
                return part.trees[root_id]
        return None

    def trees_of(self, root_ids: Iterable[int]) -> list[Tree]:
        by_part, count = [part.trees for part in self.parts], len(self.parts)
        return [by_part[root_id % count][root_id] for root_id in root_ids]

    def stock(self, key: StockKey) -> Stock | None:
        tree = self.tree(key[0])
        return next((one.stocks.get(key[2]) for one in tree.providers if one.id == key[1]), None) if tree else None

    def taking(self, room: Room) -> "Snapshot":
        """Returns a snapshot in which this room is used as well. A negative amount frees room."""

        def changed(tree: Tree) -> Tree:
            return tree.with_stocks(
                lambda one: {
                    name: stock._replace(used=max(0, stock.used + room.get((tree.root_id, one.id, name), 0)))
                    for name, stock in one.stocks.items()
                }
            )

        return self.with_trees(map(changed, filter(None, map(self.tree, {key[0] for key in room}))))

    def with_trees(self, trees: Iterable[Tree]) -> "Snapshot":
        """Returns a snapshot that has these trees in place of its own, and shares all other parts."""
        by_part = defaultdict(list)
        for tree in trees:
            by_part[tree.root_id % len(self.parts)].append(tree)
        parts = [part.updated(by_part[at]) if at in by_part else part for at, part in enumerate(self.parts)]
        return self.followed_by(parts, self.labels, self.writes) if by_part else self

    def followed_by(self, parts: Sequence[Part], labels: Mapping[str, Label], writes: int) -> "Snapshot":
        """Returns a snapshot of other parts, which shares this one's pools if those are the same."""
        later = Snapshot(labels=labels, parts=parts, writes=writes)
        if len(parts) == len(self.parts) and all(map(operator.is_, map(_POOLED, parts), map(_POOLED, self.parts))):
            later.pools = self.pools
        return later

    def only(self, room: Room) -> "Snapshot":
        """Returns a snapshot in which the trees of this room have nothing else free."""

        def reduced(tree: Tree) -> Tree:
            def stocks_of(one: Provider) -> dict[str, Stock]:
                spare = {
                    name: stock.free - room.get((tree.root_id, one.id, name), 0) for name, stock in one.stocks.items()
                }
                return {
                    name: stock._replace(used=stock.used + max(0, spare[name])) for name, stock in one.stocks.items()
                }

            return tree.with_stocks(stocks_of)

        return self.with_trees(map(reduced, filter(None, map(self.tree, {key[0] for key in room}))))

    def changes_since(self, other: "Snapshot") -> Iterator[tuple[Tree | None, Tree | None]]:
        """Each tree that differs, as `other` has it and as this has it. `other` has as many parts, or no trees."""
        for old, new in itertools.zip_longest(other.parts, self.parts, fillvalue=_EMPTY):
            if old is new:
                continue
            was, now = old.trees.get, new.trees
            if new.origin[0] is old.identity:
                yield from [(was(root), now[root]) for root in new.origin[1] if was(root) is not now[root]]
            else:
                yield from [(was(root), tree) for root, tree in now.items() if was(root) is not tree]
                yield from [(old.trees[root], None) for root in old.trees.keys() - now.keys()]


def _size(trees: Iterable[Tree]) -> int:
    return sum([len(tree.providers) for tree in trees])
