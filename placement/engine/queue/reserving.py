"""The arithmetic of reserved room: what has left it by its start, who must be preempted, and what is unclaimed."""

import itertools
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

from placement.engine.queue.calendar import Calendar
from placement.model.holds import Hold, Room, Running, StockKey, peak_usage
from placement.model.inventory import Stock
from placement.model.jobs import Job
from placement.model.reservations import Reservation
from placement.model.snapshot import Snapshot
from placement.model.tree import Provider, Tree


class Load(NamedTuple):
    """All that takes from one stock, or from one class of a quota."""

    capacity: int
    used: int
    holds: Sequence[tuple[Hold, int]]
    running: Sequence[tuple[Job, int]]

    def excess(self, start: int, preempted: Mapping[str, int]) -> int:
        """Returns by how much it is overbooked from `start` on, if the `preempted` jobs end at these times."""
        running = [
            (job._replace(ends_at=preempted[job.id]) if job.id in preempted else job, n) for job, n in self.running
        ]
        return max(0, peak_usage(self.used, self.holds, running, start) - self.capacity)


def leaves_grace(start: int, now: int, grace: int) -> bool:
    """Returns whether work that is preempted now would have had its `grace`, in seconds, by `start`."""
    return start >= now + 1000 * grace


def ended_by(calendar: Calendar, moment: int) -> list[Running]:
    return list(itertools.takewhile(lambda one: (one.job.ends_at or 0) <= moment, calendar.running.ending()))


def distinct(*lists: Iterable[Running]) -> list[Running]:
    """Returns the jobs of these lists, each once."""
    return list({one.job.id: one for one in itertools.chain(*lists)}.values())


def room_for(
    calendar: Calendar, reservation: Reservation, keys: Collection[StockKey], now: int, may_preempt: bool
) -> Room:
    """Returns how much of each of these stocks a reservation can have for the rest of its window."""
    asker = reservation.asker(now)

    def has_left(job: Job) -> bool:
        is_own = job.terms.reservation == reservation.uuid
        return is_own or job.ends_by(asker.start or 0) or (may_preempt and job.terms.preemptible)

    fleet = calendar.fleet_for(
        asker, [one for one in calendar.running.on({key[1] for key in keys}) if has_left(one.job)]
    )
    return {key: stock.free if (stock := fleet.stock(key)) else 0 for key in keys}


def victims_of(loads: Sequence[Load], start: int) -> list[Job]:
    """Returns the preemptible jobs that must end by `start`, so that no load is overbooked if that can be helped.

    All are taken, and then each that can be is spared: the highest priority first, and then the oldest.
    """
    loads = [load for load in loads if load.excess(start, {})]
    candidates: dict[str, tuple[Job, list[Load]]] = {}
    for load in loads:
        for job, _ in load.running:
            if job.terms.preemptible and job.state == "running" and not job.ends_by(start):
                candidates.setdefault(job.id, (job, []))[1].append(load)
    preempted = dict.fromkeys(candidates, start)
    for job, own in sorted(candidates.values(), key=lambda one: (-one[0].terms.priority, one[0].started_at, one[0].id)):
        least = [load.excess(start, preempted) for load in own]
        del preempted[job.id]
        if [load.excess(start, preempted) for load in own] != least:
            preempted[job.id] = start
    return [candidates[one][0] for one in preempted]


def whole_slots(slots: Sequence[tuple[Hashable, Room]], claimed: Room, free: Room) -> Room:
    """Returns the room of each host's first slot that is wholly unclaimed. `slots` pairs each with its host.

    A claim that took parts of two slots could leave the rest of both useless, as across two NUMA cells.
    """
    left, hosts, found = Counter(claimed), set(), Counter[StockKey]()
    for host, room in slots:
        if all(left[key] >= amount for key, amount in room.items()):
            left.subtract(room)
        elif host not in hosts and all(free.get(key, 0) >= amount for key, amount in room.items()):
            hosts.add(host)
            found.update(room)
    return {key: min(amount, free[key]) for key, amount in found.items()}


def with_only(trees: Iterable[Tree], room: Room, fleet: Snapshot) -> Snapshot:
    """Returns a small fleet of these trees, in which just this room is free."""

    def reduced(tree: Tree) -> Tree:
        def stocks_of(one: Provider) -> dict[str, Stock]:
            return {
                name: stock._replace(used=stock.capacity - room.get((tree.root_id, one.id, name), 0))
                for name, stock in one.stocks.items()
            }

        return tree.with_stocks(stocks_of)

    return Snapshot(map(reduced, trees), fleet.labels, writes=fleet.writes)
