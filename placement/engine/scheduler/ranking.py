"""Ranking: the order in which hosts are offered a workload."""

import functools
import heapq
from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence, Set
from typing import NamedTuple, cast

import numpy as np

from placement.engine.constraints.constraint import Constraint, Penalty
from placement.engine.scheduler.kept_rankings import KeptRankings
from placement.engine.scoring.request_mix import RequestMix
from placement.engine.scoring.score import Score
from placement.engine.state.host_rows import HostRows, lowest_first
from placement.engine.state.layouts import Layouts
from placement.engine.state.runs import Flags, Floats, Integers
from placement.engine.state.state import State
from placement.engine.state.workloads import Workload
from placement.model.query import Query
from placement.model.tree import Tree

_FEW_CHANGES, _CHANGED_SHARE = 256, 16
"""A kept ranking is made anew after so many changes, plus one for every so many hosts. That is then quicker."""
_FEW_BUCKETS = 4
"""So few are each sorted only as far as they are read."""
_PER_MEMBER = 1e-12
"""What each member of the same group on a host adds to its cost, or takes from it. It only breaks ties."""


class _Hosts(NamedTuple):
    """What a ranking knows of its hosts that no usage changes."""

    root_ids: Integers
    order: Integers | None
    """Their indexes by root id, unless they are in that order."""
    known: Layouts
    layouts: Integers
    gives: Flags | None
    """Whether each has a stock of its own for the query. None if the fleet has no pools."""


class KeptRanking(NamedTuple):
    hosts: _Hosts
    costs: Floats
    tried: Mapping[int, list[int]]
    """By root id, the free room with which a host was scored, if that included changes that were only tried."""
    mix: RequestMix | None


class Ranking:
    """Each host's cost for one query, or infinity if the prefilter drops it. It rescores only the hosts that change."""

    def __init__(
        self,
        state: State,
        query: Query,
        score: Score | None,
        kept: KeptRankings[KeptRanking] | None = None,
        mix: RequestMix | None = None,
    ) -> None:
        """With `kept` it starts from the last ranking of this query, score and mix, and leaves its own costs there."""
        self.state, self.score, self._query, self._kept, self._mix = state, score, query, kept, mix
        self._followed, self._outdated = len(state.touched), set[Tree]()
        self._closed: tuple[Set[int], Integers] = frozenset(), np.empty(0, np.intp)
        self._tried = {host.root_id: state.stocks.free_on(host) for host in set(state.touched)} if kept else {}
        self._key = cast(Hashable, (query, type(score)))
        last, changed, self._position = kept.find(self._key, state.snapshot) if kept else (None, [], 0)
        if last and last.mix is mix and len(changed) <= _FEW_CHANGES + len(last.costs) // _CHANGED_SHARE:
            self._hosts, self._costs = last.hosts, last.costs
            hosts = state.snapshot.trees_of({*changed, *last.tried, *self._tried})
            self._outdated = {
                one
                for one in hosts
                if one.root_id not in last.tried
                or last.tried[one.root_id] != (self._tried.get(one.root_id) or state.start.free_on(one))
            }
        else:
            self._score_all()
        self.root_ids = self._hosts.root_ids

    def costs(self) -> Floats:
        """Returns the present costs, in which closed hosts are dropped. Copy them before you change them."""
        self._follow()
        self._rescore()
        self._costs.flags.writeable = False
        if self._kept:
            own = KeptRanking(self._hosts, self._costs, dict(self._tried), self._mix)
            self._kept.keep(self._key, own, self._position, len(own.costs))
        if self._closed[0] is not self.state.closed and (self._closed[0] or self.state.closed):
            self._closed = self.state.closed, np.flatnonzero(np.isin(self.root_ids, list(self.state.closed)))
        if not len(self._closed[1]):
            return self._costs
        costs = self._costs.copy()
        costs[self._closed[1]] = np.inf
        return costs

    def cost_of(self, host: Tree) -> float:
        self._follow()
        if host in self._outdated:
            self._rescore()
        return float(self._costs[self.indexes_of([host.root_id])[host.root_id]])

    def indexes_of(self, root_ids: Collection[int]) -> dict[int, int]:
        """Returns, by root id, the places in the arrays of those of these hosts that are ranked."""
        if not (root_ids and len(self.root_ids)):
            return {}
        order = self._hosts.order
        places = np.minimum(self.root_ids.searchsorted(list(root_ids), sorter=order), len(self.root_ids) - 1)
        places = places if order is None else order[places]
        found = zip(root_ids, self.root_ids[places].tolist(), places.tolist(), strict=True)
        return {root_id: place for root_id, there, place in found if root_id == there}

    def buckets(self, constraints: Sequence[Constraint]) -> tuple[Integers, list[tuple[Tree | None, bool]]]:
        """Groups the hosts that these constraints cannot tell apart by their labels.

        Returns each host's bucket, and for each bucket a sample host and whether its hosts only pass on pools.
        """
        gives = self._hosts.gives
        numbers, samples = np.broadcast_to(np.intp(0), len(self.root_ids)), dict[Hashable, Tree | None]({(): None})
        if constraints and len(self.root_ids):
            aggregates = frozenset[str]().union(*(one.topology.aggregates for one in constraints))
            known: dict[Hashable, int] = {}
            by_class, samples = [], {}
            with self.state.fleet.columns.lock:
                view = self._hosts.known.view(aggregates)
                for sample in view.samples:
                    domains = tuple([one.domain(sample) for one in constraints])
                    samples.setdefault(domains, sample)
                    by_class.append(known.setdefault(domains, len(known)))
                numbers = np.array(by_class, np.intp)[view.classes[self._hosts.layouts]]
        if gives is None or gives.all():
            return numbers, [(sample, False) for sample in samples.values()]
        return 2 * numbers + ~gives, [(one, passes) for one in samples.values() for passes in (False, True)]

    def _follow(self) -> None:
        touched = self.state.touched
        self._outdated.update(touched[self._followed :])
        self._followed = len(touched)

    def _score_all(self) -> None:
        with self.state.host_rows(self._query) as hosts:
            root_ids, rows = hosts.root_ids, hosts.rows
            order = None if (root_ids[:-1] < root_ids[1:]).all() else root_ids.argsort()
            gives = hosts.prefilter.gives_anything(rows) if self.state.fleet.pool_classes else None
            self._hosts, self._costs = _Hosts(root_ids, order, rows.known, rows.layouts, gives), self._scored(hosts)

    def _rescore(self) -> None:
        if not self._outdated:
            return
        outdated, self._outdated = {host.root_id: host for host in self._outdated}, set()
        if self._kept and self.state.touched:
            self._tried |= {root_id: self.state.stocks.free_on(host) for root_id, host in outdated.items()}
        if places := self.indexes_of(sorted(outdated)):
            with self.state.host_rows(self._query, only=map(outdated.__getitem__, places)) as hosts:
                self._costs = self._costs if self._costs.flags.writeable else self._costs.copy()
                self._costs[list(places.values())] = self._scored(hosts)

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
        """The host in the heap that has not been looked at. Until it leaves, no unseen host can be the best."""

    def best(self) -> _Entry | None:
        if self._last is None and (following := next(self._unseen, None)):
            self._last = _Entry(self._least_penalty, *following)
            heapq.heappush(self.heap, self._last)
        return self.heap[0] if self.heap else None

    def pop(self) -> _Entry:
        """Takes out the entry that `best` has returned."""
        if (entry := heapq.heappop(self.heap)) is self._last:
            self._last = None
        return entry


class HostQueue:
    """Offers the hosts that a workload's constraints allow, best first, each once unless it is put back.

    The constraints' penalties come first. Hosts that would only pass on pools go after the others, and then the score
    decides. Of equals, the oldest host wins.
    """

    def __init__(
        self, ranking: Ranking, workload: Workload, members: Mapping[int, int] | None = None, rotation: float = 0
    ) -> None:
        """`members` counts, by root id, the members of the same group that are placed already.

        With a `rotation`, that share of the equally best hosts goes last among them, and not first.
        """
        self._ranking, self._source, self._members = ranking, workload.host, Counter(members)
        by_label = [one for one in workload.constraints if one.follows_labels]
        self._by_bucket = [one for one in by_label if self._source or one.ranks_new_members]
        self._by_host = [one for one in workload.constraints if one not in self._by_bucket]
        self._per_member = -_PER_MEMBER if ranking.score and ranking.score.gathers else _PER_MEMBER
        costs = self._costs = ranking.costs().copy() if members or workload.constraints else ranking.costs()
        for root_id, place in ranking.indexes_of(self._members).items():
            costs[place] += self._per_member * self._members[root_id]
        self._drop_domains([one for one in by_label if one in self._by_host])
        numbers, kinds = ranking.buckets(self._by_bucket)
        floors, numbers = self._split_by_penalty(numbers, len(kinds))
        ties = _rotated(costs, ranking.root_ids, rotation) if rotation and len(costs) else ranking.root_ids
        feeds = _sorted_buckets(costs, ranking.root_ids, ties, numbers, len(kinds) * len(floors))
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

    def _drop_domains(self, constraints: Sequence[Constraint]) -> None:
        """Drops the hosts in the domains that refuse a new member. That costs less than a bucket for each domain."""
        if constraints:
            numbers, kinds = self._ranking.buckets(constraints)
            refused = [host is not None and not all(one.allows(None, host) for one in constraints) for host, _ in kinds]
            self._costs[np.array(refused, bool).take(numbers)] = np.inf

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
        if not (best := bucket.best()):
            return None
        penalty: Penalty = ()
        if bucket.sample:
            for one in self._by_bucket:
                penalty += one.penalty(self._source, bucket.sample)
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


def _rotated(costs: Floats, root_ids: Integers, rotation: float) -> Integers:
    """Returns an order for equals that begins so far into the hosts with the lowest cost."""
    [best] = (costs == costs.min()).nonzero()
    return np.roll(root_ids, best[int(rotation * len(best))]) if len(best) > 1 else root_ids


def _sorted_buckets(
    costs: Floats, root_ids: Integers, ties: Integers, numbers: Integers, count: int
) -> list[tuple[int, Iterator[tuple[float, int]]]]:
    """Returns each bucket's number, and its hosts' costs and root ids in order."""
    if count == 1:
        return [(0, lowest_first(costs, root_ids, ties))]
    if count <= _FEW_BUCKETS:
        return [(at, lowest_first(np.where(numbers == at, costs, np.inf), root_ids, ties)) for at in range(count)]
    able = np.flatnonzero(costs < np.inf)
    order = able[np.lexsort([ties[able], costs[able], numbers[able]])]
    parts = np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1) if len(order) else []
    return [(int(numbers[part[0]]), _pairs(costs, root_ids, part)) for part in parts]


def _pairs(costs: Floats, root_ids: Integers, indexes: Integers) -> Iterator[tuple[float, int]]:
    yield float(costs[indexes[0]]), int(root_ids[indexes[0]])
    yield from zip(costs[indexes[1:]].tolist(), root_ids[indexes[1:]].tolist(), strict=True)
