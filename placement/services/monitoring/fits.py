"""Counts how many more of each configured request fit. A count is kept until the fleet changes."""

import logging
import weakref
from collections.abc import Mapping
from typing import NamedTuple

from placement.db.core.transaction import Transaction
from placement.engine.capacity.count import Count
from placement.model.errors import Invalid
from placement.model.query import Query
from placement.model.snapshot import Snapshot
from placement.services import anchors, insight

LOG = logging.getLogger(__name__)

Requests = Mapping[str, Query | None]
"""The requests by name, with None for one that names a class, trait or label that does not exist."""


class _Counted(NamedTuple):
    query: Query
    snapshot: weakref.ref[Snapshot]
    total: Count


class Fits:
    def __init__(self, requests: Mapping[str, Query], budget: int) -> None:
        self._requests, self._budget = requests, budget
        self._counted: dict[str, _Counted] = {}
        self._logged: dict[str, str] = {}

    def requests(self, tx: Transaction) -> Requests:
        return {name: self._checked(tx, name) for name in self._requests}

    def at(self, snapshot: Snapshot, requests: Requests) -> dict[str, Count | None]:
        return {name: self._count(snapshot, name, query) if query else None for name, query in requests.items()}

    def _checked(self, tx: Transaction, name: str) -> Query | None:
        try:
            # Each time, since a class or trait that no provider has is no part of a snapshot.
            query = anchors.checked(tx, self._requests[name]).on_enabled_hosts()
        except Invalid as error:
            if self._logged.get(name) != error.detail:
                LOG.warning("[metrics] request %s cannot be counted: %s", name, error.detail)
            self._logged[name] = error.detail
            return None
        self._logged.pop(name, None)
        return query

    def _count(self, snapshot: Snapshot, name: str, query: Query) -> Count:
        last = self._counted.get(name)
        if last is None or last.snapshot() is not snapshot or last.query != query:
            found, _ = insight.capacity_of(query, snapshot, self._budget, None)
            last = self._counted[name] = _Counted(query, weakref.ref(snapshot), found.total)
        return last.total
