"""Carries out what the scheduling cycle decides. Any worker may, since each step is checked again under lock."""

import logging
import threading
import time
from collections.abc import Mapping
from typing import NamedTuple

from placement.db.core import clock, locks
from placement.db.core.journal import acting
from placement.db.core.transaction import Transaction
from placement.db.database import Database
from placement.db.index import narrowing, shards, snapshots
from placement.db.store import holds, jobs, leases
from placement.db.store.consumer_details import ENDED
from placement.engine.queue.cycle import Action, DropHold, GoOn, HoldRoom, Start, Tried
from placement.engine.queue.line import Line
from placement.model.claims import ClaimOrder, OtherClaim
from placement.model.errors import DuplicateName, Forbidden, PlacementError, Unavailable
from placement.model.events import Actor
from placement.model.snapshot import Snapshot
from placement.services.clusters import changes
from placement.services.commit import GiveWay
from placement.services.context import Context
from placement.services.queue import demands, ending, reading, waiting
from placement.services.queue.admission import MustWait, NoLongerWaits, Ticket
from placement.services.scheduling import claiming

LOG = logging.getLogger(__name__)

_SECONDS = 0.5
"""One turn takes about so long at most, since its thread also writes the heartbeat of the leases."""
_REST, _LONGEST_REST = 3, 1.0
"""After a turn that found nothing to do, the worker rests so many times as long."""
_UNCHANGED_SECONDS = 10
"""An unchanged fleet is looked at again after so long, since constraints and owners change without it."""


class _Seen(NamedTuple):
    snapshot: Snapshot
    line: Line


class LineKeeper:
    """Serves the line from a worker's lease thread, and from requests that must give way to it."""

    def __init__(self, database: Database, context: Context) -> None:
        self._database, self._context = database, context
        self._lock = threading.RLock()
        self._tried, self._seen = Tried(), _Seen(Snapshot(), Line())
        self._is_idle = self._is_sweeping = self._is_stale = False
        self._rests_until = self._trusts_until = 0.0

    def tick(self) -> None:
        """Ends the jobs whose time is over, and serves the whole line."""
        started = time.monotonic()
        if ending.end_due(self._database) or started >= self._rests_until:
            acted, ended = self.advance(only_first=False), time.monotonic()
            self._rests_until = 0 if acted else ended + min(_REST * (ended - started - _SECONDS / 10), _LONGEST_REST)

    def advance(self, only_first: bool = True) -> bool:
        """Acts until nothing is left to do, or the turn is over. Returns whether it did anything."""
        with self._lock, acting(Actor()):
            deadline, acted = time.monotonic() + _SECONDS, False
            while (action := self._database.read(self._decide, only_first)) is not None:
                if not isinstance(action, GoOn):
                    self._carry_out(action)
                    acted = True
                if time.monotonic() > deadline:
                    break
            return acted

    def _decide(self, tx: Transaction, only_first: bool) -> Action | None:
        snapshot, line = snapshots.whole_fleet(tx), self._context.line.read(tx)
        if not (line.jobs or line.holds):
            return None
        before, self._seen, now = self._seen, _Seen(snapshot, line), time.monotonic()
        is_same = (line.quotas, line.holds) == (before.line.quotas, before.line.holds) and snapshot is before.snapshot
        is_same &= line.reservations is before.line.reservations
        if not is_same or now > self._trusts_until:
            # A sweep that takes several turns goes on, or a busy fleet would keep it from the end of a long line.
            self._tried = Tried(self._tried.misses) if self._is_sweeping else Tried()
            self._is_stale, self._trusts_until = self._is_sweeping, now + _UNCHANGED_SECONDS
        elif self._is_idle and line is before.line:
            return None
        cycle = reading.cycle(tx, self._context, snapshot, self._context.line.order(tx))
        action = cycle.next_action(self._tried, only_first)
        self._is_idle = action is None and not only_first
        if not only_first:
            self._is_sweeping = isinstance(action, GoOn) or (self._is_sweeping and action is not None)
        if self._is_idle and self._is_stale:
            self._trusts_until = 0
        return action

    def _carry_out(self, action: Start | HoldRoom | DropHold) -> None:
        if isinstance(action, Start):
            self._start(action)
        elif isinstance(action, DropHold):
            self._database.write(_drop_hold, action.holder, self._seen.line)
        elif not self._database.write(_hold, action, self._seen, 1000 * self._context.grace):
            self._tried.promised = None
        else:
            self._database.count("preemptions", len(action.victims))

    def _start(self, start: Start) -> None:
        job, database, context = start.job, self._database, self._context
        if (body := database.read(jobs.body_of, job.id)) is None:
            return
        asked, ticket = demands.asked_by(job, body), Ticket(body["is_member"], waiting=job, is_ahead=start.is_ahead)
        try:
            if isinstance(asked, ClaimOrder):
                if not claiming.claim(database, context, asked, ticket)[1]:
                    # Another worker has started it, or else the same request was also sent without `wait`.
                    database.write(waiting.withdraw, job.id, lambda _: True, job.lease_id)
            else:
                changes.create(database, context, asked, ticket)
        except GiveWay:
            self._tried.promised = None
        except (OtherClaim, DuplicateName, Forbidden) as error:
            LOG.warning("The %s %r is taken out of the line: %s", job.kind, job.name, error)
            database.write(waiting.withdraw, job.id, lambda _: True)
        except Unavailable:
            raise
        except (MustWait, NoLongerWaits, PlacementError):
            self._tried.failed.add(job.id)


def _drop_hold(tx: Transaction, holder: str, seen: Line) -> None:
    shards.change_line(tx)
    if holds.everyone(tx).get(holder) == seen.holds.get(holder):
        holds.drop(tx, [holder])


def _hold(tx: Transaction, action: HoldRoom, seen: _Seen, grace: int) -> bool:
    """Holds room, and preempts the victims. Returns false, and does neither, if what that rests on has changed."""
    shards.change_line(tx)
    hold, present = action.hold, holds.everyone(tx)
    job, planned = jobs.lock(tx, hold.holder), seen.line.jobs[hold.holder]
    if present != seen.line.holds or not job or (job.state, job.number) != ("waiting", planned.number):
        return False
    replaced = [one.holder for one in present.values() if one.holder == job.id or one.kind == hold.kind == "first"]
    roots = {key[0] for room in (action.room, *(one.room for one in action.victims)) for key in room}
    locks.lock_trees(tx, roots | holds.roots_of(tx, replaced), structure=False)
    versions = {one.root_id: one.version for one in seen.snapshot.trees_of(roots)}
    if hold.starts_at and dict(narrowing.versions_of(tx, roots)) != versions:
        if action.victims or job.id in present:
            return False
        hold = hold._replace(starts_at=None)  # On busy hosts the room is held first, and the time is promised later.
    if action.victims:
        victims = [jobs.lock(tx, one.job.id) for one in action.victims]
        for now, (then, _) in zip(victims, action.victims, strict=True):
            is_same = now and (now.state, now.terms, now.started_at) == ("running", then.terms, then.started_at)
            if not (now and is_same and now.expires_at != ENDED):
                return False
        end = clock.now(tx) + grace
        hold = hold._replace(starts_at=end)
        for victim in filter(None, victims):
            jobs.preempt(tx, victim, job.id, end)
            leases.lift(tx, victim.id)
        tx.held_roots |= roots
    if hold.kind == "first" and hold.starts_at and job.terms.duration:
        hold = hold._replace(ends_at=hold.starts_at + 1000 * job.terms.duration)
    holds.drop(tx, replaced)
    holds.add(tx, hold, by_uuid(seen.snapshot, action.room))
    return True


def by_uuid(snapshot: Snapshot, room: Mapping[tuple[int, int, str], int]) -> dict[tuple[str, str], int]:
    """Returns some room by provider UUID and class, as it is stored."""
    uuids = {one.id: one.uuid for tree in snapshot.trees_of({key[0] for key in room}) for one in tree.providers}
    return {(uuids[provider_id], name): amount for (_, provider_id, name), amount in room.items()}
