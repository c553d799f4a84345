"""What reservations mean for a question about the fleet: which are in a query's way, and what is free at some time."""

from collections.abc import Iterable

from placement.db.core import clock
from placement.db.core.transaction import Read, Transaction
from placement.db.index import shards
from placement.db.store import holds, reservations
from placement.db.store.holds import HeldRoom
from placement.engine.budget import Budget
from placement.engine.explain.survey import Survey
from placement.engine.queue import reserving
from placement.engine.queue.demand import with_pools
from placement.model.errors import Invalid
from placement.model.holds import Asker
from placement.model.query import Query
from placement.model.reservations import Reservation
from placement.model.snapshot import Snapshot
from placement.model.times import format_time
from placement.model.tree import Tree
from placement.services.queue import calendars

_NAMED = 5


def in_the_way(
    read: Read, query: Query, snapshot: Snapshot, trees: Iterable[Tree], budget: int, asker: Asker | None = None
) -> list[Reservation]:
    """Returns the first few reservations on the hosts where a query would fit without them."""
    by_stock, counted = read(_held_room)
    holders = {
        key: some
        for key, holds_of_stock in by_stock.items()
        if counted.get(key) and key[2] in query.class_names
        if (some := [hold for hold, _ in holds_of_stock if hold.is_reservation and hold.binds(asker)])
    }
    if not holders:
        return []
    fleet, roots = snapshot.taking({key: -counted[key] for key in holders}), {key[0] for key in holders}
    is_pooled = not roots.isdisjoint(fleet.pools.root_ids)
    hosts = fleet.trees_of(tree.root_id for tree in trees if is_pooled or tree.root_id in roots)
    survey = Survey(query, hosts, fleet.pools, Budget(budget))
    viable = [tree for one in survey.tree_classes if one.viable for tree in one.trees]
    roots = {tree.root_id for tree in with_pools(fleet, viable)}
    found = sorted({(hold.starts_at, hold.holder) for key, some in holders.items() if key[0] in roots for hold in some})
    named = read(reservations.by_uuid, [uuid for _, uuid in found[:_NAMED]])
    return sorted(named.values(), key=lambda one: one.starts_at)


def fleet_at(tx: Transaction, snapshot: Snapshot, moment: int, grace: int) -> tuple[Snapshot, str]:
    """Returns the fleet as a reservation would find it at some moment, and a sentence about what that assumes."""
    if moment < (now := clock.now(tx)) - 60_000:
        raise Invalid(f"at is {format_time(moment)}, which has passed: it is now {format_time(now)}.")
    moment, calendar = max(moment, now), calendars.calendar(tx, snapshot)
    may_preempt = reserving.leaves_grace(moment, now, grace)
    gone = reserving.distinct(
        reserving.ended_by(calendar, moment), calendar.running.preemptible() if may_preempt else ()
    )
    note = (
        f"This is the fleet at {format_time(moment)}. Work without a duration is assumed to keep running"
        f"{', unless it is preemptible' if may_preempt else ''}, "
        "and room that is reserved for that time counts as used."
    )
    return calendar.fleet_for(Asker(start=moment, until=moment + 1), gone), note


def _held_room(tx: Transaction) -> HeldRoom:
    return holds.room(tx) if shards.line_mark(tx).counter else HeldRoom({}, {})
