"""Renews and ends leases. Only a heartbeat ends one, so time in which no heartbeat was written does not count."""

import uuid
from collections.abc import Collection
from typing import Any, NamedTuple

import sqlalchemy as sa

from placement.db.core import clock, locks
from placement.db.core.prepared import Prepared
from placement.db.core.transaction import KEYS, Transaction, upsert
from placement.db.store.consumer_details import ENDED, HAS_CONSUMER, IS_LIVE, delete_stray_keys
from placement.db.tables import claims, heartbeat, jobs, reservations
from placement.model.claims import StoredClaim
from placement.model.jobs import Job

LATE_MILLISECONDS = 1200
"""A renewal may be this late. Whatever delays one for longer also delays the heartbeat, and so counts as an outage."""

_IS_RUNNING = claims.c.expires_at > ENDED
_LISTED = claims.c.consumer_uuid.in_(KEYS)
_STATUS = Prepared(
    sa.select(
        sa.select(sa.func.min(claims.c.expires_at)).scalar_subquery(),
        sa.select(sa.func.max(heartbeat.c.beat_at)).scalar_subquery(),
        sa.select(sa.func.min(jobs.c.expires_at)).scalar_subquery(),
        sa.select(sa.func.min(jobs.c.ends_at)).scalar_subquery(),
        sa.exists().where(jobs.c.state == "waiting"),
        sa.select(sa.func.min(reservations.c.ends_at)).scalar_subquery(),
    )
)
_RENEW = claims.update().where(claims.c.consumer_uuid == sa.bindparam("consumer"), IS_LIVE)
_RENEW_ANY, _RENEW_SAME = Prepared(_RENEW), Prepared(_RENEW.where(claims.c.lease_id == sa.bindparam("held")))
_LENGTH = Prepared(sa.select(claims.c.ttl).where(claims.c.consumer_uuid == sa.bindparam("consumer")))
_Number = sa.ColumnElement[int]


class Status(NamedTuple):
    any_exist: bool
    any_ended: bool
    """Whether the claims of some ended leases are still to be released."""
    beat_at: int
    any_jobs: bool
    """Whether any job waits, or has an end or a lease, or there is a reservation. That counts for `any_exist` too."""
    next_end: int | None
    """When the first reservation ends."""


def status(tx: Transaction) -> Status:
    [(earliest, beat_at, job_expiry, job_end, any_waiting, next_end)] = tx.rows(_STATUS)
    any_jobs = job_expiry is not None or job_end is not None or bool(any_waiting) or next_end is not None
    return Status(earliest is not None or any_jobs, earliest == ENDED, beat_at or 0, any_jobs, next_end)


def renew(
    tx: Transaction, claim: StoredClaim, ttl: int, *, only_if_same: bool = False, is_first: bool = False
) -> StoredClaim | None:
    """Makes a claim's lease end `ttl` seconds from now. A claim without a `lease_id` gets a new one.

    Returns None if the claim has ended or, with `only_if_same`, if its lease has another id by now.
    """
    changes: dict[str, Any] = {"expires_at": clock.now(tx) + 1000 * ttl}
    changes |= {"lease_id": claim.lease_id or str(uuid.uuid4())} if is_first or not claim.lease_id else {}
    values = {"consumer": claim.consumer_uuid, "ttl": 1000 * ttl, **changes}
    tx.leased = True
    found = tx.run(_RENEW_SAME, held=claim.lease_id, **values) if only_if_same else tx.run(_RENEW_ANY, **values)
    return claim._replace(**changes) if found else None


def length_of(tx: Transaction, consumer: str) -> int | None:
    """Returns the seconds for which a claim's lease was last given, if it has one."""
    return next((ttl // 1000 for (ttl,) in tx.rows(_LENGTH, consumer=consumer) if ttl), None)


def renew_job(tx: Transaction, job: Job) -> None:
    """Writes the lease of a locked job that waits, or of a cluster."""
    tx.leased = True
    tx.run(jobs.update().where(jobs.c.id == job.id), ttl=job.ttl, expires_at=job.expires_at, lease_id=job.lease_id)


def lift(tx: Transaction, consumer: str) -> None:
    """Lets a claim's lease no longer run out, because the claim has been given an end of its own."""
    tx.run(claims.update().where(claims.c.consumer_uuid == consumer, _IS_RUNNING), expires_at=None)


def revoke(tx: Transaction, claim: StoredClaim) -> bool:
    """Takes a lease from its holder, and locks it. Returns false if it has ended, or has another id by now."""
    return bool(tx.run(_RENEW_SAME, consumer=claim.consumer_uuid, held=claim.lease_id, lease_id=str(uuid.uuid4())))


def prolong(tx: Transaction, names: Collection[str]) -> None:
    """Gives running leases their whole length again: of claims with these UUIDs, or clusters with these names."""
    now = _number(clock.now(tx))
    for table, name in (claims, claims.c.consumer_uuid), (jobs, jobs.c.name):
        tx.run_in(_running(table).where(name.in_(KEYS)).values(expires_at=now + table.c.ttl), names)


def beat(tx: Transaction, with_jobs: bool = False) -> int:
    """Records that leases can be renewed now, and ends those that have run out.

    Returns for how many milliseconds they could not be renewed, if that gave any lease more time.
    """
    locks.lock_name(tx, "heartbeat")
    beat_at, ended_until = next(iter(tx.rows(sa.select(heartbeat.c.beat_at, heartbeat.c.ended_until))), (0, 0))
    now, outage = clock.now(tx), 0
    for table in (claims, jobs) if with_jobs else (claims,):
        if now - beat_at > LATE_MILLISECONDS and _make_up_for_outage(tx, table, beat_at, now):
            outage = now - beat_at
        running, lease = _running(table), table.c
        # The last heartbeat would have ended these, so they come from a backup or the clock was set back.
        tx.run(running.where(lease.expires_at <= ended_until).values(expires_at=_number(now) + lease.ttl))
        due = running.where(lease.expires_at <= now - LATE_MILLISECONDS)
        tx.run(due.ordered_values((lease.ended_at, lease.expires_at), (lease.expires_at, ENDED)))
    record = upsert(tx.dialect, heartbeat, ("id",), ("beat_at", "ended_until"))
    tx.run(record, id=1, beat_at=clock.now(tx), ended_until=now - LATE_MILLISECONDS)
    return outage


def _running(table: sa.Table) -> sa.Update:
    return table.update().where(table.c.expires_at > ENDED)


def _make_up_for_outage(tx: Transaction, table: sa.Table, began: int, now: int) -> int:
    """Gives each lease the time that it had left, or the outage's length if that is more, up to the lease's length.

    The second serves a holder whose renewal failed and who tries again only at its usual interval.
    """
    lease = table.c
    left = _least(lease.ttl, _greatest(lease.expires_at - _number(began), _number(now - began)))
    missed = lease.expires_at - lease.ttl < now - LATE_MILLISECONDS
    longer = _greatest(lease.expires_at, _number(now) + left)
    return tx.run(_running(table).where(missed).values(expires_at=longer))


def some_ended(tx: Transaction, count: int) -> list[str]:
    """Returns the UUIDs of claims whose leases have ended."""
    return [one for (one,) in tx.rows(sa.select(claims.c.consumer_uuid).where(~_IS_RUNNING).limit(count))]


def take_ended(tx: Transaction, consumers: Collection[str]) -> dict[str, int]:
    """Deletes those of these claims whose leases have ended. Returns when each ended, if its consumer still exists."""
    ended = sa.and_(_LISTED, ~_IS_RUNNING)
    times = tx.rows_in(sa.select(claims.c.consumer_uuid, claims.c.ended_at).where(ended, HAS_CONSUMER), consumers)
    found: dict[str, int] = dict(times)
    # A heartbeat may end more of them meanwhile, and those must keep their rows until they are released.
    tx.run_in(claims.delete().where(ended, ~HAS_CONSUMER), consumers)
    tx.run_in(claims.delete().where(_LISTED), found)
    delete_stray_keys(tx, consumers)
    return found


def _number(value: int) -> _Number:
    return sa.literal(value, sa.BigInteger)


def _greatest(one: _Number, other: _Number) -> _Number:
    return sa.case((one > other, one), else_=other)


def _least(one: _Number, other: _Number) -> _Number:
    return sa.case((one < other, one), else_=other)
