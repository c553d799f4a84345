"""Sums capacity, usage and free room over the fleet, by label and by host. Only changed trees are summed again."""

import heapq
import threading
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from placement.model.labels import Label
from placement.model.snapshot import Snapshot
from placement.model.topology import HostLabel
from placement.model.tree import Tree
from placement.services.free_room import stocks_with_free_room
from placement.services.insight import UNLABELLED
from placement.services.monitoring.settings import MetricsSettings


class Amounts(NamedTuple):
    capacity: int = 0
    used: int = 0
    free: int = 0
    stocks: int = 0
    """How many were summed, which tells a class that is gone from one whose sums are 0."""


Sums = dict[str, Amounts]
"""The amounts of each resource class."""
_NOTHING = Amounts()


class Breakdown(NamedTuple):
    shown: Mapping[str, Sums]
    """The sums by label value or by host name."""
    omitted: int


class Room(NamedTuple):
    fleet: Sums
    by_label: Mapping[str, Breakdown]
    unused_keys: frozenset[str]
    """The label keys that no host or pool has."""
    by_host: Breakdown | None
    cordoned_hosts: int


def _sums_of(tree: Tree) -> Sums:
    sums: Sums = {}
    for name, stock, free_room in stocks_with_free_room(tree):
        capacity, used, free, stocks = sums.get(name, _NOTHING)
        sums[name] = Amounts(capacity + stock.capacity, used + stock.used, free + free_room, stocks + 1)
    return sums


def _add(total: Sums, sums: Sums, sign: int) -> None:
    for name, (capacity, used, free, stocks) in sums.items():
        old = total.get(name, _NOTHING)
        total[name] = new = Amounts(
            old.capacity + sign * capacity, old.used + sign * used, old.free + sign * free, old.stocks + sign * stocks
        )
        if not new.stocks:
            del total[name]


class _Totals:
    """Holds the sums of the trees counted so far, under one set of labels."""

    def __init__(self, settings: MetricsSettings, named: Mapping[str, Label]) -> None:
        self._settings, self.named = settings, named
        self._labels = {key: HostLabel(named, key) for key in settings.label_keys}
        self._snapshot = Snapshot()
        self._fleet: Sums = {}
        self._by_label = {key: defaultdict[str, Sums](dict) for key in settings.label_keys}
        self._by_root: dict[int, tuple[str, Sums]] = {}
        self._cordoned = 0

    def follow(self, snapshot: Snapshot) -> None:
        for old, new in snapshot.changes_since(self._snapshot):
            if old:
                self._count(old, -1)
                self._by_root.pop(old.root_id, None)
            if new:
                sums = self._count(new, 1)
                if self._settings.max_hosts:
                    self._by_root[new.root_id] = new.root.name or new.root.uuid, sums
        self._snapshot = snapshot

    def _count(self, tree: Tree, sign: int) -> Sums:
        sums = _sums_of(tree)
        _add(self._fleet, sums, sign)
        for key, label in self._labels.items():
            by_value, value = self._by_label[key], label.of(tree) or UNLABELLED
            _add(by_value[value], sums, sign)
            if not by_value[value]:
                del by_value[value]
        self._cordoned += sign * (tree.cordon is not None)
        return sums

    def room(self) -> Room:
        """Returns a copy of the sums, which later changes leave alone."""
        by_label = {key: self._first_values(by_value) for key, by_value in self._by_label.items()}
        unused = frozenset(key for key, by_value in self._by_label.items() if by_value.keys() <= {UNLABELLED})
        by_host = self._oldest_hosts() if self._settings.max_hosts else None
        return Room(dict(self._fleet), by_label, unused, by_host, self._cordoned)

    def _first_values(self, by_value: Mapping[str, Sums]) -> Breakdown:
        first = heapq.nsmallest(self._settings.max_label_values, by_value)
        return Breakdown({value: dict(by_value[value]) for value in first}, len(by_value) - len(first))

    def _oldest_hosts(self) -> Breakdown:
        shown = dict(self._by_root[root] for root in heapq.nsmallest(self._settings.max_hosts, self._by_root))
        return Breakdown(shown, len(self._by_root) - len(shown))


class RoomTally:
    def __init__(self, settings: MetricsSettings) -> None:
        self._settings = settings
        self._lock = threading.Lock()
        self._totals: _Totals | None = None

    def at(self, snapshot: Snapshot, keep: bool) -> Room:
        """Returns the sums of a snapshot, which may be older than the last one, or of a restored database.

        With `keep`, the sums are kept for the next call, which keeps the snapshot in memory.
        """
        named = {uuid: label for uuid, label in snapshot.labels.items() if label.key in self._settings.label_keys}
        with self._lock:
            totals, self._totals = self._totals, None  # so that a failure leaves no half-made sums
            if totals is None or totals.named != named:
                totals = _Totals(self._settings, named)
            totals.follow(snapshot)
            self._totals = totals if keep else None
            return totals.room()
