"""Keeps a fleet sorted for the explanation of one query, so that a repeated refusal costs only what has changed.

An explanation counts trees, and names the few nearest. So of trees that it cannot tell apart it needs only the nearest
few and their number, and is then the same as if it had been given all of them.
"""

import contextlib
import operator
import threading
from bisect import bisect_left, bisect_right, insort
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import cachetools

from placement.engine.budget import Budget
from placement.engine.constraints.constraint import Constraint
from placement.engine.explain import nearest
from placement.engine.explain.constraints import constraints_of
from placement.engine.explain.explanation import Explanation, explain
from placement.engine.explain.reasons import Stated
from placement.engine.search.compiled import CompiledQuery
from placement.engine.search.host_class import picker
from placement.engine.state.overlay import Overlay
from placement.model.inventory import Inventory
from placement.model.names import SHARING_TRAIT
from placement.model.query import Query
from placement.model.snapshot import Snapshot
from placement.model.topology import Domain
from placement.model.tree import Layout, Provider, Tree

_KEPT_TREES, _TREES_PER_CENSUS = 60_000, 1000
"""How many trees a worker's censuses have together, and as how many a census counts by itself."""
_KEPT_SECONDS = 300
_SIZE = operator.attrgetter("capacity", "max_unit")

_Entry = tuple[float, int, Tree]
"""The share of the query that a tree's own room lacks, its root id, and the tree."""


class Standing(NamedTuple):
    """What a workload's constraints say of a host."""

    is_admitted: bool
    objector: int | None
    """The position of the first constraint that refuses the host now."""


_ALLOWED = Standing(True, None)


@dataclass(eq=False, slots=True)
class _Group:
    key: Hashable
    standing: Standing
    entries: list[_Entry] = field(default_factory=list)
    """Nearest first."""


class _Kind(NamedTuple):
    """What the trees of one layout have in common."""

    likeness: int
    has_pool: bool
    pick: Callable[[Sequence[Any]], Sequence[Any]]
    """Takes the stocks of the classes that are asked for from all of a tree's, class by class."""
    steps: Sequence[Sequence[int]]
    """For each of those stocks, the totals that it could be asked for."""
    classes: Sequence[tuple[nearest.Asked, slice, bool]]
    """Each of those classes with the span of its stocks, and whether the tree's pools have that class too."""


@dataclass
class _LeftOut:
    """The trees of a group that its nearest few stand for."""

    group: _Group
    count: int
    was_read: bool = False

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[Tree]:
        self.was_read = True
        return (entry[-1] for entry in self.group.entries[nearest.SHOWN :])


class _Explained(NamedTuple):
    """An explanation, with all that it was worked out from."""

    explanation: Explanation
    changes: int
    sample: Hashable
    """None if it looked at more trees than the sample."""
    providers: Sequence[Provider]
    inventories: Mapping[tuple[int, str], Inventory]


class Census:
    """Groups the trees of a snapshot that one query, and one workload's constraints, cannot tell apart."""

    def __init__(self, query: Query) -> None:
        self.query, self.lock = query, threading.Lock()
        self._asked = nearest.amounts_asked(constraints_of(query.as_written()))
        self._steps = CompiledQuery(query).steps
        self._named = frozenset(group.in_tree for group in query.groups if group.in_tree)
        self._snapshot, self._changes = Snapshot(), 0
        self._terms: object = None
        """What the constraints were when the trees were last sorted. None if the census must start anew."""
        self._clear()

    def follow(self, snapshot: Snapshot, constraints: Sequence[Constraint]) -> None:
        """Makes it the census of this snapshot, which may be older or newer than the last, under these constraints."""
        before, terms = self._snapshot, self._terms
        self._terms = None
        if terms is None or len(before.parts) != len(snapshot.parts) or _links(before) != _links(snapshot):
            before = Snapshot()
            self._clear()
        self._snapshot, standings = snapshot, _Standings(constraints)
        for old, new in snapshot.changes_since(before):
            if old:
                self._remove(old.root_id)
            if new:
                self._add(new, standings.of(new))
        now = [(getattr(one, "stated", None), dict(one.counts), snapshot.labels) for one in constraints]
        if before.tree_count and now != terms:
            for group, (_, root_id, tree) in list(self._places.values()):
                if (standing := standings.of(tree)) != group.standing:
                    self._remove(root_id)
                    self._add(tree, standing)
        self._terms = now

    @property
    def has_barred_trees(self) -> bool:
        """Whether the constraints refuse some tree only because of their other members."""
        return any(one.standing.is_admitted and one.standing.objector is not None for one in self._groups.values())

    def refused_trees(self) -> dict[Tree, int]:
        """Returns a tree of each group that the constraints refuse, oldest first, with the first one that does."""
        found = {one.entries[0][-1]: at for one in self._groups.values() if (at := one.standing.objector) is not None}
        return dict(sorted(found.items(), key=lambda item: item[0].root_id))

    def trees(self, with_barred: bool) -> Iterator[Tree]:
        """Yields the trees that the constraints allow now, or `with_barred` all that they would after releases."""
        return (entry[-1] for group in self._groups.values() if _counts(group, with_barred) for entry in group.entries)

    def cordoned_trees(self, with_barred: bool) -> list[Tree]:
        found = (self._places[root_id] for root_id in sorted(self._cordoned))
        return [entry[-1] for group, entry in found if _counts(group, with_barred)]

    def explain(self, with_barred: bool, budget: int, stated: Stated, max_groups: int) -> Explanation:
        """Explains the query on `trees`. It works again unless the very trees that it needs are the same as before."""
        last = self._explained.get(with_barred)
        if last and last.providers and stated(last.providers) != last.inventories:
            last = None
        if last and last.changes == self._changes:
            return last.explanation
        groups = [one for one in self._groups.values() if _counts(one, with_barred)]
        trees = [tree for _, tree in sorted([entry[1:] for one in groups for entry in one.entries[: nearest.SHOWN]])]
        left_out = {
            one.entries[0][-1]: _LeftOut(one, more) for one in groups if (more := len(one.entries) - nearest.SHOWN) > 0
        }
        counts = frozenset((tree, len(others)) for tree, others in left_out.items())
        sample = tuple(trees), counts, tuple(self._snapshot.pools)
        if not (last and last.sample == sample):
            providers: list[Provider] = []
            inventories: dict[tuple[int, str], Inventory] = {}

            def noted(some: Sequence[Provider]) -> Mapping[tuple[int, str], Inventory]:
                providers.extend(some)
                inventories.update(found := stated(some))
                return found

            found = explain(self.query, trees, Overlay(self._snapshot), Budget(budget), noted, max_groups, left_out)
            is_of_sample = not any(one.was_read for one in left_out.values())
            last = _Explained(found, self._changes, sample if is_of_sample else None, providers, inventories)
        self._explained[with_barred] = last._replace(changes=self._changes)
        return last.explanation

    def _clear(self) -> None:
        self._kinds: dict[Layout, _Kind] = {}
        self._likenesses: dict[Hashable, int] = {}
        self._groups: dict[Hashable, _Group] = {}
        self._places: dict[int, tuple[_Group, _Entry]] = {}
        self._cordoned: set[int] = set()
        self._explained: dict[bool, _Explained] = {}

    def _add(self, tree: Tree, standing: Standing) -> None:
        kind = self._kinds.get(tree.layout) or self._new_kind(tree)
        rooms, stocks = (
            kind.pick(tree.rooms),
            kind.pick([held for one in tree.providers for held in one.stocks.values()]),
        )
        key: tuple[Hashable, ...] = kind.likeness, standing, *map(bisect_right, kind.steps, rooms), *map(_SIZE, stocks)
        missing = 0.0
        for asked, span, is_pooled in kind.classes:
            most, total = max(rooms[span]), sum(rooms[span])
            missing += asked.missing(most, total) if total < asked.total or most < asked.largest else 0
            if is_pooled:  # Which of two such trees is nearer would depend on the pools' room.
                key += min(most, asked.largest), min(total, asked.total)
        if kind.has_pool or (self._named and not self._named.isdisjoint(tree.uuids)):
            key = tree.root.uuid, standing
        if (group := self._groups.get(key)) is None:
            group = self._groups[key] = _Group(key, standing)
        insort(group.entries, entry := (missing, tree.root_id, tree))
        self._places[tree.root_id] = group, entry
        self._changes += 1
        if tree.cordon is not None or tree.child_cordons:
            self._cordoned.add(tree.root_id)

    def _remove(self, root_id: int) -> None:
        group, entry = self._places.pop(root_id)
        del group.entries[bisect_left(group.entries, entry[:2])]
        if not group.entries:
            del self._groups[group.key]
        self._cordoned.discard(root_id)
        self._changes += 1

    def _new_kind(self, tree: Tree) -> _Kind:
        layout, pools = tree.layout, [pool.provider for pool in self._snapshot.pools.reached_from(tree)]
        seen = layout.as_seen_with(self.query.trait_names | {SHARING_TRAIT}, self.query.aggregate_uuids)
        likeness = self._likenesses.setdefault((seen, *[pool.id for pool in pools]), len(self._likenesses))
        places: list[int] = []
        classes = []
        for asked in self._asked:
            if own := [at for at, unit in enumerate(layout.shape.units) if unit[1] == asked.name]:
                is_pooled = any(asked.name in pool.stocks for pool in pools)
                classes.append((asked, slice(len(places), len(places) + len(own)), is_pooled))
                places += own
        steps = [self._steps[layout.shape.units[at][1]] for at in places]
        has_pool = any(one.is_pool for one in tree.providers)
        return self._kinds.setdefault(layout, _Kind(likeness, has_pool, picker(places), steps, classes))


class Censuses:
    """A worker's censuses for the requests that it has lately refused."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._kept: cachetools.TTLCache[Hashable, tuple[Census, int]] = cachetools.TTLCache(
            _KEPT_TREES, _KEPT_SECONDS, getsizeof=lambda kept: kept[1]
        )

    def forget_unused(self) -> None:
        """Drops the censuses that nobody has asked for lately, since each keeps the trees of its snapshot alive."""
        with self._lock:
            self._kept.expire()

    @contextlib.contextmanager
    def of(self, query: Query, snapshot: Snapshot, constraints: Sequence[Constraint]) -> Iterator[Census]:
        """Gives the census of a snapshot. No other thread changes it until the context ends."""
        key = query, *[(type(one), one.name) for one in constraints]
        with self._lock:
            census, _ = self._kept.get(key) or (Census(query), 0)
            self._kept[key] = census, min(_KEPT_TREES, _TREES_PER_CENSUS + snapshot.tree_count)
        with census.lock:
            census.follow(snapshot, constraints)
            yield census


class _Standings:
    """Asks the constraints once for all the hosts that have the same domains."""

    def __init__(self, constraints: Sequence[Constraint]) -> None:
        self._constraints = constraints
        self._known: dict[tuple[Domain, ...], Standing] = {}

    def of(self, host: Tree) -> Standing:
        if not self._constraints:
            return _ALLOWED
        domains = tuple([one.domain(host) for one in self._constraints])
        if (standing := self._known.get(domains)) is None:
            standing = self._known[domains] = self._asked(host)
        return standing

    def _asked(self, host: Tree) -> Standing:
        for at, constraint in enumerate(self._constraints):
            if not constraint.allows(None, host):
                return Standing(all(one.admits(host) for one in self._constraints), at)
        return _ALLOWED


def _counts(group: _Group, with_barred: bool) -> bool:
    return group.standing.is_admitted and (with_barred or group.standing.objector is None)


def _links(snapshot: Snapshot) -> list[Hashable]:
    """Returns what decides which pools a tree reaches, and which classes it finds there."""
    return [(tree.root_id, tree.providers[at].id, tree.layout) for tree, at in snapshot.pools]
