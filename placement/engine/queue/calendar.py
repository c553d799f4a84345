"""The fleet as some work finds it: now or later, with the room that it may use, and without the jobs that are gone."""

import functools
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Protocol

from placement.model.holds import Asker, Hold, Running, StockKey, by_stock, held_back
from placement.model.inventory import Stock
from placement.model.jobs import Job
from placement.model.snapshot import Snapshot
from placement.model.tree import Provider, Tree


class RunningJobs(Protocol):
    """Reads the running jobs only when they are asked for."""

    def ending(self) -> Iterator[Running]:
        """Yields the jobs whose end is known, the earliest first."""

    def lowest_preemptible(self) -> int | None:
        """Returns the lowest priority of the running jobs that may be preempted, if there are any."""

    def preemptible(self) -> Sequence[Running]: ...

    def on(self, provider_ids: Collection[int]) -> Sequence[Running]:
        """Returns the jobs that hold these providers, with at least what they hold of them."""


class Calendar:
    """Makes ordinary snapshots, so the search and the scheduler need to know nothing of time."""

    def __init__(
        self,
        snapshot: Snapshot,
        holds: Mapping[StockKey, Sequence[tuple[Hold, int]]],
        counted: Mapping[StockKey, int],
        running: RunningJobs,
    ) -> None:
        """`counted` is what the snapshot's stocks count as used because it is held."""
        self.snapshot, self.holds, self.counted, self.running = snapshot, holds, counted, running

    def fleet_for(self, asker: Asker, gone: Iterable[Running] = (), emptied: Iterable[Tree] = ()) -> Snapshot:
        """Returns the fleet on which this work can be placed, once the jobs that are `gone` have ended.

        On the trees that are `emptied`, everything has ended. What has ended is added to a stock's capacity, and stays
        in its usage, so that a score still sees how full each provider is now.
        """
        freed, gone_ids = Counter[StockKey](), set[str]()
        for job, room in gone:
            gone_ids.add(job.id)
            freed.update(room)
        empty = {tree.root_id for tree in emptied}

        def stock_of(root_id: int, provider: Provider, name: str, stock: Stock) -> Stock:
            key = root_id, provider.id, name
            used = stock.used - self.counted.get(key, 0)
            ended, held = used if root_id in empty else freed[key], 0
            holds = [one for one in self.holds.get(key, ()) if one[0].binds(asker)]
            if any(hold.holder == asker.id and hold.kind == "preemptor" for hold, _ in self.holds.get(key, ())):
                holds = [one for one in holds if one[0].kind != "first"]  # which waits for the rest of the stock
            if holds:
                running = [
                    one for one in self._on_held_stocks[key] if one[0].id not in gone_ids and root_id not in empty
                ]
                held = held_back(stock.capacity, used - ended, holds, running, asker.start or 0 if ended else 0)
            return stock._replace(capacity=stock.capacity + ended, used=used + held)

        def changed(tree: Tree) -> Tree:
            return tree.with_stocks(
                lambda one: {name: stock_of(tree.root_id, one, name, stock) for name, stock in one.stocks.items()}
            )

        unbound = (key for key, holds in self.holds.items() if not all(hold.binds(asker) for hold, _ in holds))
        roots = empty.union(key[0] for key in (*freed, *unbound))
        return self.snapshot.with_trees(map(changed, filter(None, map(self.snapshot.tree, roots))))

    def with_holds(self, counts: Callable[[Hold], bool]) -> "Calendar":
        """Returns the calendar in which only some of the holds bind anybody."""
        passed = {
            key: [(hold if counts(hold) else hold._replace(kind="passed"), amount) for hold, amount in some]
            for key, some in self.holds.items()
        }
        return Calendar(self.snapshot, passed, self.counted, self.running)

    def stock(self, key: StockKey) -> Stock | None:
        """Returns a stock with only its allocations as its usage."""
        stock = self.snapshot.stock(key)
        return stock and stock._replace(used=stock.used - self.counted.get(key, 0))

    def free(self, key: StockKey) -> int:
        """Returns what is free of a stock now, held or not. A stock that is gone has nothing."""
        return stock.free if (stock := self.stock(key)) else 0

    def running_on(self, keys: Iterable[StockKey]) -> defaultdict[StockKey, list[tuple[Job, int]]]:
        return by_stock(self.running.on({key[1] for key in keys}))

    def room_of(self, holder: str) -> dict[StockKey, int]:
        return {key: amount for key, holds in self.holds.items() for hold, amount in holds if hold.holder == holder}

    @functools.cached_property
    def _on_held_stocks(self) -> defaultdict[StockKey, list[tuple[Job, int]]]:
        return self.running_on(self.holds)
