"""The working state: a snapshot on which placements, moves and evictions are tried and undone."""

import contextlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from typing import Literal

import cachetools
import numpy as np

from placement.engine.constraints.constraint import Constraint
from placement.engine.state.fleet import FleetIndex
from placement.engine.state.host_rows import HostRows
from placement.engine.state.overlay import Overlay
from placement.engine.state.prefilter import Prefilter
from placement.engine.state.rows import Rows
from placement.engine.state.runs import Integers
from placement.engine.state.workloads import Binding, NoWorkloads, Relocated, Workload, WorkloadSource, amounts_of
from placement.model.query import Query
from placement.model.snapshot import Snapshot
from placement.model.topology import Domain, Topology
from placement.model.tree import Tree

When = Literal["now", "at_first", "emptied"]
_PREFILTER_BYTES = 2**24


class State:
    """Keeps the stocks, the constraints' counts and the arrays in step with its changes. It costs what is changed."""

    def __init__(
        self,
        fleet: FleetIndex,
        workloads: WorkloadSource | None = None,
        *,
        snapshot: Snapshot | None = None,
        hosts: Sequence[Tree] | None = None,
        emptied: bool = False,
    ) -> None:
        """A commit gives the trees that it has locked as `snapshot`. With `hosts`, nothing is placed anywhere else.

        With `emptied`, every allocation starts out released.
        """
        self.fleet, self.workloads, self.snapshot = fleet, workloads or NoWorkloads(), snapshot or fleet.snapshot
        self.stocks, self.is_emptied = Overlay(self.snapshot, emptied=emptied), emptied
        self.start = Overlay(self.snapshot)
        """The stocks before any of the present changes."""
        self.changes: dict[Workload, Binding | None] = {}
        """Where workloads are that have been placed or moved. None is an eviction."""
        self.touched: list[Tree] = []
        """A log of the hosts whose stocks have changed, which rankings follow."""
        self.closed: Set[int] = frozenset()
        """The ids of the providers at which nothing may arrive."""
        self.lost: Set[int] = frozenset()
        """The ids of the closed providers on which nothing may stay either."""
        self._only = snapshot.trees if hosts is None and snapshot else hosts
        self._arrays: _Arrays | None = None
        self._prefilters: cachetools.LRUCache[Query, Prefilter] = cachetools.LRUCache(
            _PREFILTER_BYTES, lambda prefilter: min(prefilter.size, _PREFILTER_BYTES)
        )

    @property
    def hosts(self) -> Sequence[Tree]:
        return self.snapshot.trees if self._only is None else self._only

    def fresh(self, hosts: Sequence[Tree] | None = None, emptied: bool = False) -> "State":
        """Returns a state without this one's changes, on the same hosts or on fewer."""
        return State(self.fleet, hosts=self._only if hosts is None else hosts, emptied=emptied or self.is_emptied)

    def part(self, root_ids: Integers) -> "State":
        """Returns a fresh state on these hosts. Its arrays are cut from the fleet's."""
        state = self.fresh(self.fleet.snapshot.trees_of(root_ids.tolist()))
        with self.fleet.rows() as rows:
            state._arrays = _Arrays(rows.take(rows.root_ids.searchsorted(root_ids)), state.is_emptied)
        return state

    def is_open(self, host: Tree) -> bool:
        return host.root_id not in self.closed

    @contextlib.contextmanager
    def closing(self, closed: Set[int], lost: Set[int]) -> Iterator[None]:
        """Puts other providers in the place of `closed` and `lost`, for the length of the context."""
        usual, (self.closed, self.lost) = (self.closed, self.lost), (closed, lost)
        try:
            yield
        finally:
            self.closed, self.lost = usual

    def is_displaced(self, workload: Workload) -> bool:
        """Returns whether a workload holds something that it cannot keep."""
        return any(provider.id in self.lost for provider, _, _ in workload.takes)

    def apply(self, workload: Workload, binding: Binding | None) -> None:
        """Places or moves a workload that has not been changed yet, or without a binding evicts it. Checks nothing."""
        self.changes[workload] = binding
        self._book(workload, binding, 1)

    def apply_all(self, changes: Mapping[Workload, Binding | None]) -> None:
        for workload, binding in changes.items():
            self.apply(workload, binding)

    def undo(self, workloads: Iterable[Workload]) -> dict[Workload, Binding | None]:
        """Puts workloads back as the snapshot has them. Returns their changes, which `apply_all` can make again."""
        undone = {workload: self.changes.pop(workload) for workload in list(workloads) if workload in self.changes}
        for workload, binding in undone.items():
            self._book(workload, binding, -1)
        return undone

    def settle(self) -> None:
        """Makes the changes the starting point. Their workloads then have their new hosts, and can move again."""
        if not isinstance(self.workloads, Relocated):
            self.workloads = Relocated(self.workloads)
        changed = self.changed_hosts()
        for workload, binding in self.changes.items():
            self.start.release(workload.takes)
            self.start.book(binding.takes if binding else ())
            self.workloads.relocate(workload, binding)
        self.changes = {}
        if changed:
            with self.fleet.columns.lock:
                self._all_rows("now")
            assert self._arrays
            self._arrays.restart(changed)

    @contextlib.contextmanager
    def settled(self) -> Iterator[None]:
        """Settles the changes for the length of the context. Changes that are made inside are undone at its end."""
        changes = dict(self.changes)
        back = {one: Binding(one.host, one.takes, {}) if one.host else None for one in changes}
        self.settle()
        try:
            yield
        finally:
            self.undo(self.changes)
            self.apply_all(back)
            self.settle()
            self.apply_all(changes)

    def target_of(self, workload: Workload) -> Tree | None:
        """Returns the host to which a workload has been moved, if it has."""
        binding = self.changes.get(workload)
        return binding.host if binding else None

    def changed_hosts(self) -> set[Tree]:
        """Returns the hosts that the present changes take from or bring to."""
        return {host for one in self.changes for host in (one.host, self.target_of(one)) if host}

    def is_empty(self, host: Tree, stocks: Overlay | None = None) -> bool:
        """Returns whether nothing of a host is used: now, or on other `stocks`."""
        stock = (stocks or self.stocks).stock
        return not any(stock(one, name).used for one in host.providers for name in one.stocks)

    def fits(self, workload: Workload, binding: Binding) -> bool:
        """Returns whether there is room for what the workload would hold and does not hold yet."""
        held = amounts_of(workload.takes)
        for provider, name, amount in binding.takes:
            if name not in provider.stocks:
                return False
            stock, own = self.stocks.stock(provider, name), held[provider.id, name]
            if amount > own and not stock._replace(used=stock.used - own).fits(amount):
                return False
        return True

    @contextlib.contextmanager
    def host_rows(self, query: Query, when: When = "now", only: Iterable[Tree] | None = None) -> Iterator[HostRows]:
        """Gives the hosts, or `only` some of them, as arrays with the query's prefilter.

        The arrays may be shared with other threads, so they are valid only inside the context.
        """
        only = self._named_by(query) if only is None else only
        with self.fleet.columns.lock:
            rows = self._all_rows(when) if only is None else self._some_rows(when, only)
            if (prefilter := self._prefilters.get(query)) is None or not prefilter.covers(rows.known):
                prefilter = self._prefilters[query] = self.fleet.kept_prefilter(query, rows)
            yield HostRows(prefilter, rows)

    @contextlib.contextmanager
    def rows(self) -> Iterator[Rows]:
        """Gives all the hosts as they are now, in arrays that are valid only inside the context."""
        with self.fleet.columns.lock:
            yield self._all_rows("now")

    def domains(self, topology: Topology) -> Counter[Domain]:
        """Returns how many trees each domain has."""
        found: Counter[Domain] = Counter()
        with self.fleet.columns.lock:
            rows = self._all_rows("now")
            if not topology.keys:
                return Counter(rows.root_ids.tolist())
            view = rows.known.view(topology.aggregates)
            for sample, count in zip(view.samples, np.bincount(view.classes[rows.layouts]).tolist(), strict=False):
                found[topology.of(sample)] += count
        return +found

    def tied_to(self, workload: Workload) -> list[Workload]:
        """Returns the workload and all that must change their domain with it."""
        found, seen = {workload: None}, set[Constraint]()
        waiting = [workload]
        for one in waiting:
            for constraint in one.constraints:
                if constraint.moves_as_one and constraint not in seen:
                    seen.add(constraint)
                    # A member that has been moved is found where it came from, which `hosts` still lists.
                    near = self.workloads.on(list(constraint.hosts))
                    members = [other for other in near if constraint in other.constraints and other not in found]
                    found |= dict.fromkeys(members)
                    waiting += members
        return list(found)

    def _book(self, workload: Workload, binding: Binding | None, times: int) -> None:
        if workload.host:
            self.stocks.release(workload.takes, times)
            self.touched.append(workload.host)
            for constraint in workload.constraints:
                constraint.add(workload.host, -times)
        if binding:
            self.stocks.book(binding.takes, times)
            self.touched.append(binding.host)
            for constraint in workload.constraints:
                constraint.add(binding.host, times)

    def _all_rows(self, when: When) -> Rows:
        """Reads the process's columns for as long as the state is unchanged, and a copy of them after that."""
        if self._arrays is None and self._only is not None:
            self._arrays = _Arrays(self._some_rows("at_first", self._only), self.is_emptied)
        elif self._arrays is None:
            with self.fleet.rows() as rows:
                if when == "now" and not (self.touched or self.is_emptied):
                    return rows
                self._arrays = _Arrays(rows.copy(), self.is_emptied)
        if when == "now":
            self._arrays.follow(self.touched, self.stocks)
        return self._arrays.rows[when]

    def _some_rows(self, when: When, hosts: Iterable[Tree]) -> Rows:
        hosts = list(hosts)
        rows = Rows.of(self.fleet.columns.rows.known, hosts)
        if when == "emptied":
            rows.free[:] = rows.capacity
        elif when == "now" and (self.touched or self.is_emptied):
            rows.free[:] = [free for host in hosts for free in self.stocks.free_on(host)]
        return rows

    def _named_by(self, query: Query) -> list[Tree] | None:
        """Returns the one host that `in_tree` leaves, or no host if that does not exist. None if it leaves any."""
        if not (uuid := query.named_anchor(self.snapshot.pools)):
            return None
        tree = self.snapshot.tree_with(uuid)
        return [tree] if tree and (self._only is None or tree in self._only) else []


class _Arrays:
    """A state's own copy of the columns."""

    def __init__(self, at_first: Rows, is_emptied: bool) -> None:
        emptied = at_first.with_free(at_first.capacity)
        start = at_first.with_free(at_first.capacity.copy()) if is_emptied else at_first
        self.rows: dict[When, Rows] = {"now": start.with_free(start.free.copy()), "at_first": start, "emptied": emptied}
        self._places = dict(zip(start.root_ids.tolist(), range(len(start)), strict=True))
        self._followed = 0

    def follow(self, touched: Sequence[Tree], stocks: Overlay) -> None:
        for host in set(touched[self._followed :]):
            if (row := self._places.get(host.root_id)) is not None:
                self.rows["now"].set_free(row, stocks.free_on(host))
        self._followed = len(touched)

    def restart(self, hosts: Iterable[Tree]) -> None:
        """Makes what these hosts have free now what they had at first."""
        now = self.rows["now"]
        for host in hosts:
            if (row := self._places.get(host.root_id)) is not None:
                self.rows["at_first"].set_free(row, now.free[now.span(row)])
