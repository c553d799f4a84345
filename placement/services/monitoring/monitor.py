"""Gathers all that a scrape says of the fleet, from one transaction."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from placement.db.core.transaction import Transaction
from placement.db.database import Database
from placement.db.index import snapshots
from placement.db.store.catalog import CLASSES
from placement.engine.capacity.count import Count
from placement.model.snapshot import Snapshot
from placement.services.context import Context
from placement.services.monitoring import sharing
from placement.services.monitoring.fits import Fits, Requests
from placement.services.monitoring.room import Room, RoomTally
from placement.services.monitoring.settings import MetricsSettings
from placement.services.monitoring.sharing import Sharing
from placement.services.node_groups.health import GroupHealth, HealthWatch


class Figures(NamedTuple):
    room: Room
    classes: Sequence[str]
    """The resource classes that have inventories: the standard ones, then custom ones, oldest first."""
    fits: Mapping[str, Count | None]
    groups: Mapping[str, GroupHealth]
    sharing: Sharing


class Monitor:
    """Computes the fleet's figures. Each process has one, and its threads may share it."""

    def __init__(self, settings: MetricsSettings, context: Context) -> None:
        self._context = context
        self._room = RoomTally(settings)
        self._fits = Fits(settings.requests, context.budget)
        self.group_health = HealthWatch(context)

    def figures(self, database: Database) -> Figures:
        """Reads in one transaction, and counts what fits after it."""
        snapshot, room, classes, requests, groups, shared = database.read(self._read)
        return Figures(room, classes, self._fits.at(snapshot, requests), groups, shared)

    def _read(self, tx: Transaction) -> tuple[Snapshot, Room, list[str], Requests, Mapping[str, GroupHealth], Sharing]:
        snapshot = snapshots.whole_fleet(tx)
        is_within_cache_bound = tx.memory.fleet.snapshot.tree_count > 0
        room = self._room.at(snapshot, keep=is_within_cache_bound)
        ids = CLASSES.ids(tx, room.fleet)
        classes = sorted(ids, key=ids.__getitem__)
        requests, groups = self._fits.requests(tx), self.group_health.of_all(tx, snapshot)
        return snapshot, room, classes, requests, groups, sharing.read(tx, self._context)
