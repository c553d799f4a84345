"""Ranking: the order in which hosts are offered a workload."""

import functools
import heapq
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence, Set
from typing import NamedTuple

import numpy as np

from placement.engine.constraints.constraint import Constraint, Penalty
from placement.engine.scoring.score import Score
from placement.engine.state.host_rows import HostRows, lowest_first
from placement.engine.state.runs import Floats, Integers
from placement.engine.state.state import State
from placement.engine.state.workloads import Workload
from placement.model.query import Query
from placement.model.tree import Tree

_FEW_BUCKETS = 4
"""So few are each sorted only as far as they are read."""
_PER_MEMBER = 1e-12
"""What each member of the same group on a host adds to its cost, or takes from it. It only breaks ties."""


class Ranking:
    """Each host's cost for one query, or infinity if the prefilter drops it. It rescores only the hosts that change."""

    def __init__(self, state: State, query: Query, score: Score | None) -> None:
        self.state, self.score, self._query = state, score, query
        with state.host_rows(query) as hosts:
            self.root_ids, self._costs = hosts.root_ids, self._scored(hosts)
            self._layouts = hosts.rows.known, hosts.rows.layouts
            self._gives = hosts.prefilter.gives_anything(hosts.rows) if state.fleet.pool_classes else None
        self._followed, self._outdated = len(state.touched), set[Tree]()
        self._closed: tuple[Set[int], Integers] = frozenset(), np.empty(0, np.intp)

    def costs(self) -> Floats:
        """Returns a copy of the present costs, in which closed hosts are dropped."""
        self._follow()
        self._rescore()
        if self._closed[0] is not self.state.closed and (self._closed[0] or self.state.closed):
            self._closed = self.state.closed, np.flatnonzero(np.isin(self.root_ids, list(self.state.closed)))
        costs = self._costs.copy()
        costs[self._closed[1]] = np.inf
        return costs

    def cost_of(self, host: Tree) -> float:
        self._follow()
        if host in self._outdated:
            self._rescore()
        return float(self._costs[self.indexes[host.root_id]])

    @functools.cached_property
    def indexes(self) -> dict[int, int]:
        """Each host's place in the arrays, by root id."""
        return dict(zip(self.root_ids.tolist(), range(len(self.root_ids)), strict=True))

    def buckets(self, constraints: Sequence[Constraint]) -> tuple[Integers, list[tuple[Tree | None, bool]]]:
        """Groups the hosts that these constraints cannot tell apart by their labels.

        Returns each host's bucket, and for each bucket a sample host and whether its hosts only pass on pools.
        """
        numbers, samples = np.zeros(len(self.root_ids), np.intp), dict[Hashable, Tree | None]({(): None})
        if constraints and len(self.root_ids):
            aggregates = frozenset[str]().union(*(one.topology.aggregates for one in constraints))
            known: dict[Hashable, int] = {}
            (numbered, layouts), by_class, samples = self._layouts, [], {}
            with self.state.fleet.columns.lock:
                view = numbered.view(aggregates)
                for sample in view.samples:
                    domains = tuple([one.domain(sample) for one in constraints])
                    samples.setdefault(domains, sample)
                    by_class.append(known.setdefault(domains, len(known)))
                numbers = np.array(by_class, np.intp)[view.classes[layouts]]
        if self._gives is None or self._gives.all():
            return numbers, [(sample, False) for sample in samples.values()]
        return 2 * numbers + ~self._gives, [(one, passes) for one in samples.values() for passes in (False, True)]

    def _follow(self) -> None:
        touched = self.state.touched
        self._outdated.update(touched[self._followed :])
        self._followed = len(touched)

    def _rescore(self) -> None:
        if not self._outdated:
            return
        changed = [host for host in self._outdated if host.root_id in self.indexes]
        self._outdated.clear()
        with self.state.host_rows(self._query, only=sorted(changed, key=lambda host: host.root_id)) as hosts:
            self._costs[[self.indexes[root] for root in hosts.root_ids.tolist()]] = self._scored(hosts)

    def _scored(self, hosts: HostRows) -> Floats:
        return np.where(hosts.has_room, self.score.costs(hosts) if self.score else 0.0, np.inf)


class Ranked(NamedTuple):
    host: Tree
    cost: float
    penalty: Penalty


class _Entry(NamedTuple):
    """A host in its bucket. The penalty and the cost are lower bounds until the host is looked at."""

    penalty: int
    cost: float
    root_id: int
    is_outdated: bool = False


class _Bucket:
    def __init__(
        self, sample: Tree | None, passes_pools_on: bool, least_penalty: int, hosts: Iterator[tuple[float, int]]
    ) -> None:
        self.sample, self.passes_pools_on, self._unseen = sample, passes_pools_on, hosts
        self._least_penalty = least_penalty
        self.heap: list[_Entry] = []
        self._last: _Entry | None = None
        self._feed()

    def pop(self) -> _Entry:
        if (entry := heapq.heappop(self.heap)) is self._last:
            self._feed()
        return entry

    def _feed(self) -> None:
        """Keeps the best host that has not been looked at in the heap."""
        if following := next(self._unseen, None):
            self._last = _Entry(self._least_penalty, *following)
            heapq.heappush(self.heap, self._last)


class HostQueue:
    """Offers the hosts that a workload's constraints allow, best first, each once unless it is put back.

    The constraints' penalties come first. Hosts that would only pass on pools go after the others, and then the score
    decides. Of equals, the oldest host wins.
    """

    def __init__(self, ranking: Ranking, workload: Workload, members: Mapping[int, int] | None = None) -> None:
        """`members` counts, by root id, the members of the same group that are placed already."""
        self._ranking, self._source, self._members = ranking, workload.host, Counter(members)
        self._by_bucket = [one for one in workload.constraints if one.follows_labels]
        self._by_host = [one for one in workload.constraints if not one.follows_labels]
        self._per_member = -_PER_MEMBER if ranking.score and ranking.score.gathers else _PER_MEMBER
        costs = self._costs = ranking.costs()
        for root_id, count in self._members.items():
            if root_id in ranking.indexes:
                costs[ranking.indexes[root_id]] += self._per_member * count
        numbers, kinds = ranking.buckets(self._by_bucket)
        floors, numbers = self._split_by_penalty(numbers, len(kinds))
        feeds = _sorted_buckets(costs, ranking.root_ids, numbers, len(kinds) * len(floors))
        self._buckets = [_Bucket(*kinds[at % len(kinds)], floors[at // len(kinds)], hosts) for at, hosts in feeds]
        self._offered: tuple[_Bucket, _Entry] | None = None

    def __iter__(self) -> Iterator[Ranked]:
        waiting = [(key, at) for at, bucket in enumerate(self._buckets) if (key := self._key(bucket))]
        heapq.heapify(waiting)
        while waiting:
            known, at = waiting[0]
            bucket = self._buckets[at]
            if (key := self._key(bucket)) is None:
                heapq.heappop(waiting)
                continue
            if key != known:
                heapq.heapreplace(waiting, (key, at))
            if waiting[0][1] != at:
                continue
            if bucket.sample and not all(one.allows(self._source, bucket.sample) for one in self._by_bucket):
                heapq.heappop(waiting)
            elif host := self._checked(bucket, entry := bucket.pop()):
                self._offered = bucket, entry
                yield Ranked(host, entry.cost, (*key[0], entry.penalty))

    def put_back(self, host: Tree) -> None:
        """Offers the last host again later, now that it has taken a workload."""
        assert self._offered
        (bucket, entry), score = self._offered, self._ranking.score
        self._members[host.root_id] += 1
        entry = entry._replace(cost=entry.cost + self._per_member, is_outdated=self._has_choice)
        if entry.is_outdated and not (score and score.only_rises):
            entry = self._rescored(entry, host)
        if entry.cost < np.inf:
            heapq.heappush(bucket.heap, entry)

    def _split_by_penalty(self, numbers: Integers, count: int) -> tuple[list[int], Integers]:
        """Drops the hosts that are known to be refused, and splits the `count` buckets by their hosts' least penalty.

        Returns those penalties, and each host's new bucket.
        """
        known = [] if self._source else [one.penalties(self._ranking.root_ids) for one in self._by_host]
        if not (arrays := [one for one in known if one is not None]):
            return [0], numbers
        penalties = sum(arrays[1:], arrays[0])
        self._costs[penalties == np.inf] = np.inf
        floors = [0, *np.unique(penalties[(penalties > 0) & (self._costs < np.inf)]).astype(int).tolist()]
        return floors, numbers + count * np.searchsorted(floors[:-1], penalties) if len(floors) > 1 else numbers

    @functools.cached_property
    def _has_choice(self) -> bool:
        return int(np.count_nonzero(self._costs < np.inf)) > 1

    def _key(self, bucket: _Bucket) -> tuple[Penalty, int, bool, float, int] | None:
        """Returns a bucket's place in the order now, or None once it is empty."""
        if not bucket.heap:
            return None
        penalty: Penalty = ()
        if bucket.sample:
            for one in self._by_bucket:
                penalty += one.penalty(self._source, bucket.sample)
        best = bucket.heap[0]
        return penalty, best.penalty, bucket.passes_pools_on, best.cost, best.root_id

    def _checked(self, bucket: _Bucket, entry: _Entry) -> Tree | None:
        """Returns the entry's host if it is allowed and ranks as the entry says. A worse host is queued again."""
        host = self._ranking.state.snapshot.tree(entry.root_id)
        if not host or not all(one.allows(self._source, host) for one in self._by_host):
            return None
        now = self._rescored(entry, host) if entry.is_outdated else entry
        if self._by_host:
            now = now._replace(penalty=sum([sum(one.penalty(self._source, host)) for one in self._by_host]))
        if now == entry:
            return host
        if now.cost < np.inf:
            heapq.heappush(bucket.heap, now)
        return None

    def _rescored(self, entry: _Entry, host: Tree) -> _Entry:
        cost = self._ranking.cost_of(host) + self._per_member * self._members[host.root_id]
        return _Entry(entry.penalty, cost, entry.root_id)


def _sorted_buckets(
    costs: Floats, root_ids: Integers, numbers: Integers, count: int
) -> list[tuple[int, Iterator[tuple[float, int]]]]:
    """Returns each bucket's number, and its hosts' costs and root ids in order."""
    if count == 1:
        return [(0, lowest_first(costs, root_ids))]
    if count <= _FEW_BUCKETS:
        return [(at, lowest_first(np.where(numbers == at, costs, np.inf), root_ids)) for at in range(count)]
    able = np.flatnonzero(costs < np.inf)
    order = able[np.lexsort([root_ids[able], costs[able], numbers[able]])]
    parts = np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1) if len(order) else []
    return [(int(numbers[part[0]]), _pairs(costs, root_ids, part)) for part in parts]


def _pairs(costs: Floats, root_ids: Integers, indexes: Integers) -> Iterator[tuple[float, int]]:
    yield float(costs[indexes[0]]), int(root_ids[indexes[0]])
    yield from zip(costs[indexes[1:]].tolist(), root_ids[indexes[1:]].tolist(), strict=True)
