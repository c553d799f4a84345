"""Chooses the jobs to preempt: as few as will do, of those the lowest, and then the smallest and the youngest."""

import functools
import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from placement.engine.queue.calendar import Calendar
from placement.engine.queue.demand import Demand, Place, with_pools
from placement.engine.queue.line import Order
from placement.model.holds import Room, Running
from placement.model.jobs import Job
from placement.model.quotas import ProjectUsage
from placement.model.snapshot import Snapshot

_PLACES_READ, _PLACES_TRIED = 2000, 16
_MAX_SUBSETS, _MAX_ATTEMPTS = 5000, 400

Victims = Sequence[Running]


class Preemption(NamedTuple):
    victims: Victims
    starts_at: int
    room: Room


class Preemptor:
    """Searches for one waiting job. It finds nothing unless the job will fit once the victims' grace is over."""

    def __init__(
        self,
        order: Order,
        calendar: Calendar,
        job: Job,
        demand: Callable[[], Demand],
        grace: int,
        usage_of: Callable[[str], ProjectUsage],
    ) -> None:
        """`grace` is in milliseconds."""
        self._order, self._calendar, self._job, self._usage_of = order, calendar, job, usage_of
        self._demand, self._start = demand, order.now + grace
        # Its hold will have no end, so it must not count on ending before the first in line starts.
        self._asker = order.asker(job, self._start)._replace(terms=job.terms._replace(duration=None))
        self._attempts = 0
        self._may_reclaim = order.is_guaranteed(job)
        self._amounts: dict[str, Counter[str]] = {}

    def best(self) -> Preemption | None:
        lowest = self._calendar.running.lowest_preemptible()
        if lowest is None or (lowest >= self._job.terms.priority and not self._may_reclaim):
            return None
        running = [one for one in self._calendar.running.preemptible() if self._is_exposed(one.job)]
        candidates = sorted((one for one in running if self._may_take([one])), key=lambda one: self._cost([one]))
        if not candidates or self._lacks_quota(candidates) or self._room_without([], None):
            return None
        best: tuple[Victims, Room] | None = None
        for fewest, place, some in self._places(candidates):
            if best and fewest > len(best[0]):
                break
            found = self._best_in(place, some, fewest, best[0] if best else None)
            if found and (not best or self._cost(found[0]) < self._cost(best[0])):
                best = found
        return best and Preemption(best[0], self._start, best[1])

    def _places(self, candidates: Victims) -> Iterator[tuple[int, Place, Victims]]:
        """Yields the likeliest places, each with a bound on its victims and the candidates that could help there."""
        by_root, fleet = defaultdict(list), self._calendar.fleet_for(self._asker, self._ending)
        for one in candidates:
            for root_id in {key[0] for key in one.room}:
                by_root[root_id].append(one)
        project = self._job.owner.project_id
        # Without the quota, the project's own jobs help wherever they run.
        own = [one for one in candidates if one.job.owner.project_id == project] if self._lacks_quota([]) else []
        places = (one for one in self._demand().places(fleet) if own or by_root.keys() & _roots(fleet, one))
        ranked = []
        for number, place in enumerate(itertools.islice(places, _PLACES_READ)):
            trees = with_pools(fleet, place)
            lacking = Counter(self._job.amounts)
            for name, stock in (pair for tree in trees for one in tree.providers for pair in one.stocks.items()):
                lacking[name] -= stock.free
            some = list({one.job.id: one for tree in trees for one in by_root.get(tree.root_id, ())}.values())
            if (fewest := self._fewest_for(+lacking, some)) < math.inf:
                some = sorted({one.job.id: one for one in [*some, *own]}.values(), key=lambda one: self._cost([one]))
                ranked.append((int(fewest), self._cost(some[: int(fewest)]), number, place, some))
        return ((fewest, place, some) for fewest, _, _, place, some in sorted(ranked)[:_PLACES_TRIED])

    def _best_in(
        self, place: Place, candidates: Victims, fewest: int, to_beat: Victims | None
    ) -> tuple[Victims, Room] | None:
        """Spares candidates one by one for a first answer, and then tries every cheaper set if those are few."""
        if not self._room_without(candidates, place):
            return None
        found = self._spared(place, candidates)
        best = min(filter(None, [found and found[0], to_beat]), key=self._cost, default=None)
        for count in range(fewest, len(best or candidates) + 1):
            if math.comb(len(candidates), count) > _MAX_SUBSETS:
                break
            for victims in sorted(itertools.combinations(candidates, count), key=self._cost):
                if self._attempts > _MAX_ATTEMPTS or (best and self._cost(victims) >= self._cost(best)):
                    break
                if self._may_take(victims) and (room := self._room_without(victims, place)):
                    return victims, room
        return found

    def _spared(self, place: Place, candidates: Victims) -> tuple[Victims, Room] | None:
        """Takes the hosts with fewest candidates until the job fits, and then spares all it can, the dearest first."""
        by_root = defaultdict(list)
        for one in candidates:
            by_root[min(one.room)[0]].append(one)
        lots, victims, room = sorted(by_root.values(), key=self._cost), candidates, None
        for count in itertools.takewhile(lambda count: count < 2 * len(lots), (2**n for n in itertools.count())):
            if room := self._room_without(victims := [one for lot in lots[:count] for one in lot], place):
                break
        if not room:
            return None
        in_the_way = [one for one in victims if not room.keys().isdisjoint(one.room)]
        victims = in_the_way if self._room_without(in_the_way, place) else victims
        for spared in sorted(victims, key=lambda one: (-one.job.terms.priority, self._size([one])))[:_MAX_ATTEMPTS]:
            if rest := self._room_without(others := [one for one in victims if one is not spared], place):
                victims, room = others, rest
        room = self._room_without(victims, place)
        return (victims, room) if room and self._may_take(victims) else None

    def _room_without(self, victims: Victims, place: Place | None) -> Room | None:
        if self._lacks_quota(victims):
            return None
        self._attempts += 1
        gone = {one.job.id: one for one in [*self._ending, *victims]}
        return self._demand().place(self._calendar.fleet_for(self._asker, gone.values()), place, "pack")

    @functools.cached_property
    def _ending(self) -> Victims:
        """The jobs that end within the grace anyway."""
        ending = self._calendar.running.ending()
        return list(itertools.takewhile(lambda one: (one.job.ends_at or 0) <= self._start, ending))

    def _lacks_quota(self, victims: Victims) -> bool:
        project = self._job.owner.project_id
        if project not in self._order.line.quotas:
            return False
        own = self._held(one for one in victims if one.job.owner.project_id == project)
        return self._order.quota_objection(self._job, self._usage_of(project).after_preempting(own)) is not None

    def _is_exposed(self, job: Job) -> bool:
        """Quickly rules out most of the jobs that `_may_take` would."""
        if job.terms.priority < self._job.terms.priority:
            return True
        quota = self._order.line.quotas.get(job.owner.project_id)
        return self._may_reclaim and (not quota or quota.borrows(self._usage_of(quota.project_id), job.amounts))

    def _may_take(self, victims: Victims) -> bool:
        """Returns whether each victim has a lower priority, or is taken while its project is still borrowing."""
        by_project = defaultdict(list)
        for one in victims:
            if one.job.state != "running":
                return False
            by_project[one.job.owner.project_id].append(one)
        for project, some in by_project.items():
            reclaimed = [one for one in some if one.job.terms.priority >= self._job.terms.priority]
            if reclaimed and not (self._may_reclaim and project != self._job.owner.project_id):
                return False
            if reclaimed and (quota := self._order.line.quotas.get(project)):
                usage, held = self._usage_of(project), self._held(reclaimed)
                lasts = (self._held([one]) for one in reclaimed)
                if not any(quota.borrows(usage.after_preempting(held - last), last) for last in lasts):
                    return False
        return True

    def _fewest_for(self, lacking: Counter[str], candidates: Victims) -> float:
        """Returns how many of these must go at least, for these amounts to be freed."""
        fewest = 1
        for name, amount in lacking.items():
            sums = itertools.accumulate(sorted([self._held([one])[name] for one in candidates], reverse=True))
            if (count := next((at for at, freed in enumerate(sums, 1) if freed >= amount), None)) is None:
                return math.inf
            fewest = max(fewest, count)
        return fewest

    def _cost(self, victims: Victims) -> tuple[int, list[int], float, int]:
        priorities = sorted([one.job.terms.priority for one in victims], reverse=True)
        return len(victims), priorities, self._size(victims), -sum([one.job.started_at or 0 for one in victims])

    def _size(self, victims: Victims) -> float:
        held = self._held(victims)
        return round(sum([held[name] / amount for name, amount in self._job.amounts.items()]), 9)

    def _held(self, victims: Iterable[Running]) -> Counter[str]:
        total: Counter[str] = Counter()
        for job, room in victims:
            if job.id not in self._amounts:
                self._amounts[job.id] = Counter()
                for (_, _, name), amount in room.items():
                    self._amounts[job.id][name] += amount
            total.update(self._amounts[job.id])
        return total


def _roots(fleet: Snapshot, place: Place) -> set[int]:
    return {tree.root_id for tree in with_pools(fleet, place)}
