"""Keeps count of where the members of constraint keys are, at the cost of what changed.

Every write that changes who holds something of a tree, or what a holder has stated, stamps that tree. So a worker reads
the members again only on the trees that have been stamped since it last looked. After a restore it reads them all.
"""

import threading
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import NamedTuple

import cachetools
import orjson

from placement.db.core.transaction import Transaction
from placement.db.index import loader, narrowing, shards, snapshots
from placement.db.store import key_members
from placement.db.store.key_members import Landmark, Member
from placement.engine.constraints import BY_FIELD
from placement.engine.constraints.constraint import StatedConstraint
from placement.model.labels import Label
from placement.model.snapshot import Snapshot
from placement.model.tree import Tree

_VERSIONS = 4
"""Of each key. A thread's transaction may be older than the one that looked last."""
_KEPT_MEMBERS, _MEMBERS_PER_KEY = 50_000, 250
"""How many members a worker keeps, and as how many a key counts by itself."""
_FEW_TREES = 64

_Host = tuple[Tree, Sequence[Member]]


@dataclass
class Members:
    """A key's members at one instant. Threads share it, so it no longer changes once it is kept."""

    labels: Mapping[str, Label]
    hosts: Sequence[dict[int, _Host]] = field(default_factory=lambda: [{} for _ in range(shards.SHARDS)])
    """By shard, and then by root id."""
    host_counts: Counter[tuple[str, str]] = field(default_factory=Counter)
    """On how many hosts each member is, by consumer UUID and field."""
    stating: Counter[tuple[str, bytes]] = field(default_factory=Counter)
    constraints: dict[tuple[str, bytes], StatedConstraint] = field(default_factory=dict)
    """Both by field and value. A constraint counts all the members of its field, however they state it."""

    def updated(self, labels: Mapping[str, Label], changed: Mapping[int, _Host | None]) -> "Members":
        """Returns the members with those of some hosts replaced. None stands for a host without members."""
        changed = {root: one for root, one in changed.items() if one != self.hosts[shards.shard_of(root)].get(root)}
        is_relabelled = labels is not self.labels and labels != self.labels
        if not (changed or is_relabelled):
            return self
        touched = set(map(shards.shard_of, changed))
        hosts = [some.copy() if shard in touched else some for shard, some in enumerate(self.hosts)]
        new = Members(labels, hosts, self.host_counts.copy(), self.stating.copy())
        new.constraints = {} if is_relabelled else {way: one.copy() for way, one in self.constraints.items()}
        for root, after in changed.items():
            if before := hosts[shards.shard_of(root)].pop(root, None):
                new._count(*before, -1)
            if after:
                new._count(*after, 1)
                hosts[shards.shard_of(root)][root] = after
        new.stating = +new.stating
        new.constraints = {way: new.constraint(*way) for way in sorted(new.stating)}
        return new

    def constraint(self, name: str, value: bytes) -> StatedConstraint:
        if known := self.constraints.get((name, value)):
            return known
        everywhere = (host for some in self.hosts for host in some.values())
        hosts = [host for host, members in everywhere for one in members if one.field == name]
        return BY_FIELD[name](orjson.loads(value), self.labels, hosts)

    def _count(self, host: Tree, members: Sequence[Member], sign: int) -> None:
        for uuid, name, value in members:
            self.stating[name, value] += sign
            self.host_counts[uuid, name] += sign
            if not self.host_counts[uuid, name]:
                del self.host_counts[uuid, name]
        for (name, _), constraint in self.constraints.items():
            constraint.add(host, sign * sum([one.field == name for one in members]))
            constraint.forget_if_empty(host)


class _Version(NamedTuple):
    members: Members
    counters: Mapping[int, int]
    """Of the shards."""
    landmark: Landmark
    is_whole: bool
    """Whether no member was left uncounted."""


class Counted(NamedTuple):
    members: Members
    uncounted: set[tuple[str, ...]]
    """The consumer UUID and the field of each member that holds nothing but room of pools."""

    def constraints(self, name: str, values: Iterable[bytes]) -> dict[bytes, StatedConstraint]:
        """Returns a new constraint for each of these values, and for each with which a member states the field."""
        stated = [value for other, value in self.members.stating if other == name]
        return {value: self.members.constraint(name, value).copy() for value in dict.fromkeys([*stated, *values])}


class KeyMembers:
    """A worker's copy of the members of the keys that it has lately placed."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._kept: cachetools.LRUCache[int, Sequence[_Version]] = cachetools.LRUCache(_KEPT_MEMBERS, _size)

    def read(self, tx: Transaction, digest: int, snapshot: Snapshot | None) -> Counted:
        """Returns a key's members as this transaction sees them. A reading one gives its snapshot of the fleet."""
        with self._lock:
            versions = self._kept.get(digest, ())
        # The counters are read first, so that whatever is committed meanwhile is read again next time.
        marks = shards.marks(tx)
        counters = {shard: mark.counter for shard, mark in marks.items() if shard < shards.SHARDS}
        labels = snapshot.labels if snapshot else snapshots.labels_now(tx, marks)
        if versions and _is_as_decided(tx, versions[0], counters):
            return Counted(versions[0].members.updated(labels, {}), set())
        base, summary = _base_among(tx, digest, versions, counters)
        members = _followed(tx, digest, base, counters, snapshot, labels) if base else None
        is_whole = members and len(members.host_counts) == summary.members
        everyone = None if is_whole else key_members.everyone(tx, digest)
        if not members or (everyone is not None and not members.host_counts.keys() <= everyone):
            members = _read_whole(tx, digest, labels)
        uncounted = everyone - members.host_counts.keys() if everyone else set()
        # A write sees no single instant, and may yet be rolled back.
        if snapshot and not tx.backend.writes:
            others = [one for one in versions if base and one.counters != counters]
            latest = _Version(members, counters, summary.landmark, not uncounted)
            with self._lock:
                self._kept[digest] = [latest, *others][:_VERSIONS]
        return Counted(members, uncounted)


def _size(versions: Sequence[_Version]) -> int:
    return min(_KEPT_MEMBERS, _MEMBERS_PER_KEY + len(versions[0].members.host_counts))


def _is_as_decided(tx: Transaction, latest: _Version, counters: Mapping[int, int]) -> bool:
    """Returns whether a write finds no tree changed since its decision, which has just looked for a restore."""
    is_unchanged = latest.counters == counters and not (tx.version_shifts or tx.rewritten_roots)
    return tx.backend.writes and latest.is_whole and is_unchanged


def _base_among(
    tx: Transaction, digest: int, versions: Sequence[_Version], counters: Mapping[int, int]
) -> tuple[_Version | None, key_members.Summary]:
    """Returns the latest version from which the database has come to what this transaction sees, if there is one."""
    for one in versions:
        if one.counters.keys() == counters.keys() and all(n <= counters[at] for at, n in one.counters.items()):
            summary = key_members.summary(tx, digest, one.landmark)
            if summary.follows:
                return one, summary
    return None, key_members.summary(tx, digest, Landmark())


def _followed(
    tx: Transaction,
    digest: int,
    base: _Version,
    counters: Mapping[int, int],
    snapshot: Snapshot | None,
    labels: Mapping[str, Label],
) -> Members | None:
    """Returns the members after what has changed since `base`, or None if reading all of them costs less."""
    moved, before = {shard: n for shard, n in base.counters.items() if n != counters[shard]}, base.members
    versions: dict[int, int] = dict(shards.changed_since(tx, moved))
    if len(versions) > _FEW_TREES + len(before.host_counts):
        return None
    unstamped = {*tx.version_shifts, *tx.rewritten_roots}  # by this very write
    if snapshot:  # A tree that was deleted has no stamp either.
        unstamped.update(root for shard in moved for root in _absent(snapshot, shard, before.hosts[shard].keys()))
    trees = loader.load(tx, sorted({**versions, **dict(narrowing.versions_of(tx, unstamped))}.items()))
    held = key_members.on_providers(tx, digest, _own_providers(trees))
    return before.updated(labels, dict.fromkeys([*versions, *unstamped]) | _by_host(trees, held))


def _absent(snapshot: Snapshot, shard: int, root_ids: Set[int]) -> Set[int]:
    """Returns those of a shard's root ids that the snapshot lacks."""
    return root_ids - snapshot.parts[shard % len(snapshot.parts)].trees.keys()


def _read_whole(tx: Transaction, digest: int, labels: Mapping[str, Label]) -> Members:
    held, roots = key_members.anywhere(tx, digest)
    return Members(labels).updated(labels, _by_host(loader.load(tx, narrowing.versions_of(tx, roots)), held))


def _own_providers(trees: Iterable[Tree]) -> dict[int, Tree]:
    """Returns the tree of each provider that makes its holders members there. A pool does not."""
    return {one.id: tree for tree in trees for one in tree.providers if one.stocks and not one.is_pool}


def _by_host(trees: Iterable[Tree], held: Iterable[tuple[int, Member]]) -> dict[int, _Host]:
    tree_of, found = _own_providers(trees), defaultdict[Tree, set[Member]](set)
    for provider_id, member in held:
        if tree := tree_of.get(provider_id):
            found[tree].add(member)
    return {tree.root_id: (tree, tuple(members)) for tree, members in found.items()}
