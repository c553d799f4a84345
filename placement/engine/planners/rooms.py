"""A plan's own copy of the columns, which follows its overlay, and finds the hosts worth a search."""

from collections.abc import Callable, Iterator, Mapping

import cachetools
import numpy as np

from placement.engine.search.compiled import CompiledQuery
from placement.engine.state.columns import Block, Floats, Rows
from placement.engine.state.fleet import FleetIndex
from placement.engine.state.host_rows import HostRows
from placement.engine.state.overlay import Overlay
from placement.engine.state.prefilter import Prefilter
from placement.engine.state.workloads import Request
from placement.model.tree import Tree

_FOOTPRINTS = 4096
_ROUNDING_MARGIN = 1 + 1e-12
"""The columns are floats, and a sum that was rounded down must not prove anything impossible."""


class Rooms:
    """The hosts that it gives may have room, as a prefilter judges it."""

    def __init__(self, fleet: FleetIndex, overlay: Overlay) -> None:
        self._fleet, self._overlay = fleet, overlay
        with fleet.columns.lock:
            fleet.columns.update(fleet.snapshot)
            self._at_first = {one: Rows._make(map(np.array, one.rows)) for one in fleet.columns.blocks}
        self._now = {block: rows._replace(free=rows.free.copy()) for block, rows in self._at_first.items()}
        self._emptied = {block: rows._replace(free=rows.capacity) for block, rows in self._at_first.items()}
        self._row_of = {
            root: (rows, row) for rows in self._now.values() for row, root in enumerate(rows.root_ids.tolist())
        }
        self._prefilters: cachetools.LRUCache[Request, list[Prefilter]] = cachetools.LRUCache(_FOOTPRINTS)
        self.changed: set[Tree] = set()
        """Those whose stocks the overlay has changed since they were last looked at."""
        hosts, capacity, _ = fleet.totals
        self.units = {name: hosts / total for name, total in capacity.items()}
        """By class, one unit as a share of the average host."""

    def tightest(self, request: Request) -> Iterator[Tree]:
        return self._in_order(self._prospects(request, self._now), self._left_over)

    def roomiest(self, request: Request) -> Iterator[Tree]:
        return self._in_order(self._prospects(request, self._now), lambda *given: -_times(*given))

    def at_first(self, request: Request) -> Iterator[Tree]:
        """Those that had room before any move, the roomiest now first."""
        return self._by_room_now(request, self._at_first)

    def nearest(self, request: Request) -> Iterator[Tree]:
        """Those that would have room if they were empty, the roomiest now first."""
        return self._by_room_now(request, self._emptied)

    def fleet_lacks(self, amounts: Mapping[str, int]) -> bool:
        """Whether the whole fleet, before any move, has less of some class free."""
        return any(amount > self._free_in_fleet(name) * _ROUNDING_MARGIN for name, amount in amounts.items())

    def _free_in_fleet(self, name: str) -> float:
        return float(sum(rows.free[one.stocks_of.get(name, [])].clip(0).sum() for one, rows in self._at_first.items()))

    def _by_room_now(self, request: Request, rows: Mapping[Block, Rows]) -> Iterator[Tree]:
        hosts = self._prospects(request, self._now)
        hosts.has_room = self._prospects(request, rows).has_room
        return self._in_order(hosts, _lacking)

    def _prospects(self, request: Request, rows: Mapping[Block, Rows]) -> HostRows:
        while self.changed:
            tree = self.changed.pop()
            now, row = self._row_of[tree.root_id]
            now.free[:, row] = [self._overlay.balance(one, name).free for one in tree.providers for name in one.stocks]
        if (prefilters := self._prefilters.get(request)) is None:
            with self._fleet.columns.lock:
                prefilters = self._fleet.prefilters(CompiledQuery(request.query.in_any_tree()), self._now)
            self._prefilters[request] = prefilters
        return HostRows([(one, rows[one.block]) for one in prefilters])

    def _in_order(self, hosts: HostRows, measure: Callable[[Prefilter, Rows], Floats]) -> Iterator[Tree]:
        tree_of = self._fleet.snapshot.tree
        for root_id, _ in hosts.in_order(np.where(hosts.has_room, hosts.each(measure), np.inf)):
            if tree := tree_of(root_id):
                yield tree

    def _left_over(self, prefilter: Prefilter, rows: Rows) -> Floats:
        """Classes that the request does not ask for count too, so that a rare one is kept for those that do."""
        left = np.zeros(len(rows.root_ids))
        for name, stocks in prefilter.block.stocks_of.items():
            left += _free(rows, stocks) * self.units.get(name, 0)
        return left


def _free(rows: Rows, stocks: list[int]) -> Floats:
    free: Floats = rows.free[stocks[0]] if len(stocks) == 1 else rows.free[stocks].sum(axis=0)
    return free


def _shares(prefilter: Prefilter, rows: Rows) -> Floats:
    """By class and host, how many times the request's amount is free."""
    stocks_of = prefilter.block.stocks_of
    shares = [_free(rows, stocks_of[name]) / amount for name, amount in prefilter.own_amounts.items()]
    return np.array(shares or [np.ones(len(rows.root_ids))])


def _times(prefilter: Prefilter, rows: Rows) -> Floats:
    times: Floats = _shares(prefilter, rows).min(axis=0)
    return times


def _lacking(prefilter: Prefilter, rows: Rows) -> Floats:
    lacking: Floats = (1 - _shares(prefilter, rows).clip(max=1)).sum(axis=0)
    return lacking
