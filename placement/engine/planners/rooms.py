"""A plan's own copy of the columns, which follows its overlay, and finds the hosts worth a search."""

from collections.abc import Callable, Iterator, Mapping

import cachetools
import numpy as np

from placement.engine.search.compiled import CompiledQuery
from placement.engine.state.columns import Block, Floats, Rows
from placement.engine.state.fleet import Outlook
from placement.engine.state.host_rows import Prospects
from placement.engine.state.overlay import Overlay
from placement.engine.state.prefilter import Footprint
from placement.engine.state.workloads import Request
from placement.model.tree import Tree

_FOOTPRINTS = 4096
_ROUNDING_MARGIN = 1 + 1e-12
"""The columns are floats, and a sum that was rounded down must not prove anything impossible."""


class Rooms:
    """The hosts that it gives may have room, as a footprint judges it."""

    def __init__(self, outlook: Outlook, overlay: Overlay) -> None:
        self._outlook, self._overlay = outlook, overlay
        with outlook.columns.lock:
            outlook.columns.update(outlook.snapshot)
            self._at_first = {one: Rows._make(map(np.array, one.rows)) for one in outlook.columns.blocks}
        self._now = {block: rows._replace(free=rows.free.copy()) for block, rows in self._at_first.items()}
        self._emptied = {block: rows._replace(free=rows.capacity) for block, rows in self._at_first.items()}
        self._row_of = {
            root: (rows, row) for rows in self._now.values() for row, root in enumerate(rows.root_ids.tolist())
        }
        self._footprints: cachetools.LRUCache[Request, list[Footprint]] = cachetools.LRUCache(_FOOTPRINTS)
        self.changed: set[Tree] = set()
        """Those whose stocks the overlay has changed since they were last looked at."""
        hosts, capacity, _ = outlook.totals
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
        prospects = self._prospects(request, self._now)
        prospects.has_room = self._prospects(request, rows).has_room
        return self._in_order(prospects, _lacking)

    def _prospects(self, request: Request, rows: Mapping[Block, Rows]) -> Prospects:
        while self.changed:
            tree = self.changed.pop()
            now, row = self._row_of[tree.root_id]
            now.free[:, row] = [self._overlay.balance(one, name).free for one in tree.providers for name in one.stocks]
        if (footprints := self._footprints.get(request)) is None:
            with self._outlook.columns.lock:
                footprints = self._outlook.footprints(CompiledQuery(request.query.in_any_tree()), self._now)
            self._footprints[request] = footprints
        return Prospects([(one, rows[one.block]) for one in footprints])

    def _in_order(self, prospects: Prospects, measure: Callable[[Footprint, Rows], Floats]) -> Iterator[Tree]:
        tree_of = self._outlook.snapshot.tree
        for root_id, _ in prospects.in_order(np.where(prospects.has_room, prospects.each(measure), np.inf)):
            if tree := tree_of(root_id):
                yield tree

    def _left_over(self, footprint: Footprint, rows: Rows) -> Floats:
        """Classes that the request does not ask for count too, so that a rare one is kept for those that do."""
        left = np.zeros(len(rows.root_ids))
        for name, stocks in footprint.block.stocks_of.items():
            left += _free(rows, stocks) * self.units.get(name, 0)
        return left


def _free(rows: Rows, stocks: list[int]) -> Floats:
    free: Floats = rows.free[stocks[0]] if len(stocks) == 1 else rows.free[stocks].sum(axis=0)
    return free


def _shares(footprint: Footprint, rows: Rows) -> Floats:
    """By class and host, how many times the request's amount is free."""
    stocks_of = footprint.block.stocks_of
    shares = [_free(rows, stocks_of[name]) / amount for name, amount in footprint.own_amounts.items()]
    return np.array(shares or [np.ones(len(rows.root_ids))])


def _times(footprint: Footprint, rows: Rows) -> Floats:
    times: Floats = _shares(footprint, rows).min(axis=0)
    return times


def _lacking(footprint: Footprint, rows: Rows) -> Floats:
    lacking: Floats = (1 - _shares(footprint, rows).clip(max=1)).sum(axis=0)
    return lacking
