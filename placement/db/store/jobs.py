"""Job rows. A running job counts only while its claim, or a group of its cluster, exists."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

import orjson
import sqlalchemy as sa

from placement.db import tables
from placement.db.core.journal import State
from placement.db.core.locks import digest
from placement.db.core.prepared import Prepared
from placement.db.core.transaction import KEYS, Row, Transaction, upsert
from placement.db.store.consumer_details import ENDED, HAS_CONSUMER
from placement.db.tables import allocations, claims, jobs, providers, resource_classes, run_times
from placement.model.holds import Running, StockKey
from placement.model.jobs import Job, Terms, predicted_run_time
from placement.model.records import Owner
from placement.model.times import format_time

_groups, _members, _job = tables.node_groups.c, tables.node_group_members.c, jobs.c
_PLAIN = [name for name in Job._fields if name not in ("owner", "terms", "amounts")]
_COLUMNS = [*Owner._fields, *Terms._fields, "amounts", *_PLAIN]
_JOBS = sa.select(*(_job[name] for name in _COLUMNS))
_IS_WAITING = _job.state == "waiting"
_HAS_STARTED = _job.state != "waiting"
_BY_ID = Prepared(_JOBS.where(_job.id.in_(KEYS)))
_TOKENS = 65_521
_CHANGED = Prepared(_JOBS.where(sa.or_(_IS_WAITING, _job.state == "running"), _job.number >= sa.bindparam("lowest")))
_TOKEN = _job.number % sa.literal_column(str(_TOKENS), sa.BigInteger)
_SUM_OF_WAITING = Prepared(sa.select(sa.func.count(), sa.func.sum(_TOKEN)).where(_IS_WAITING))
_ENDING = _JOBS.where(_job.ends_at.is_not(None)).order_by(_job.ends_at, _job.id)
_LOWEST = Prepared(sa.select(sa.func.min(_job.priority)).where(_job.preemptible == sa.true(), _job.state == "running"))
_WAITING_IDS = Prepared(sa.select(_job.id).where(_IS_WAITING))
_WITH_BODY = Prepared(_JOBS.add_columns(_job.body).where(_job.id == sa.bindparam("job"), _IS_WAITING))
_DELETE = Prepared(jobs.delete().where(_job.id == sa.bindparam("job")))
_UPDATE = jobs.update().where(_job.id == sa.bindparam("job"))
_CONSUMERS_OF_JOBS = (
    sa.and_(_job.id == allocations.c.consumer_id, claims.c.consumer_uuid == _job.id, claims.c.is_claim, HAS_CONSUMER),
    sa.and_(
        _job.kind == "cluster",
        _groups.project_id == _job.project_id,
        _groups.cluster == _job.name,
        _members.group_uuid == _groups.uuid,
        _members.consumer_uuid == allocations.c.consumer_id,
    ),
)
"""The two ways in which a job leads to allocations."""
_HOLDS_ROOM = sa.or_(*(sa.exists().where(way).correlate(jobs) for way in _CONSUMERS_OF_JOBS))
_OF_CLASS = resource_classes.c.id == allocations.c.resource_class_id
_ROOM = sa.select(_job.id, tables.root_of_provider, providers.c.id, resource_classes.c.name, allocations.c.used).where(
    _HAS_STARTED, _OF_CLASS, providers.c.id == allocations.c.resource_provider_id
)
_PREEMPTIBLE_USAGE = (
    sa.select(_job.project_id, _job.state, tables.name_of_class, sa.func.sum(allocations.c.used))
    .where(_HAS_STARTED, _OF_CLASS, _job.preemptible, _job.project_id.in_(KEYS))
    .group_by(_job.project_id, _job.state, tables.by_class)
)
_ON_PROVIDERS = [Prepared(_ROOM.where(way, providers.c.id.in_(KEYS))) for way in _CONSUMERS_OF_JOBS]
_SELECTIONS = {
    "listed": [_ROOM.where(way, _job.id.in_(KEYS)) for way in _CONSUMERS_OF_JOBS],
    "preemptible": [_ROOM.where(way, _job.preemptible) for way in _CONSUMERS_OF_JOBS],
    "projects": [_ROOM.where(way, _job.project_id.in_(KEYS)) for way in _CONSUMERS_OF_JOBS],
    "reserved": [_ROOM.where(way, _job.reservation.in_(KEYS)) for way in _CONSUMERS_OF_JOBS],
    "usage": [_PREEMPTIBLE_USAGE.where(way) for way in _CONSUMERS_OF_JOBS],
}


def by_id(tx: Transaction, ids: Iterable[str]) -> dict[str, Job]:
    return {job.id: job for job in map(_decoded, tx.rows_in(_BY_ID, ids))}


def number_at(counter: int, token: int) -> int:
    """Returns a job's number from the line's mark. The token tells it from the jobs that a restore has undone."""
    return counter * _TOKENS + token % _TOKENS


def changed_after(tx: Transaction, counter: int) -> list[Job]:
    """Returns the jobs that have joined the line since it had this counter, or have started from it and still run."""
    return list(map(_decoded, tx.rows(_CHANGED, lowest=number_at(counter + 1, 0))))


def are_waiting(tx: Transaction, count: int, sum_of_numbers: int) -> bool:
    """Returns whether the waiting jobs are so many, and have numbers with this sum."""
    [(stored, tokens)] = tx.rows(_SUM_OF_WAITING)
    return (stored, int(tokens or 0) % _TOKENS) == (count, sum_of_numbers % _TOKENS)


def waiting_ids(tx: Transaction) -> set[str]:
    return {one for (one,) in tx.rows(_WAITING_IDS)}


def body_of(tx: Transaction, job_id: str) -> Mapping[str, Any] | None:
    """Returns what a waiting job asked for, or None if it no longer waits."""
    return with_body(tx, job_id)[1] or None


def with_body(tx: Transaction, job_id: str) -> tuple[Job | None, Mapping[str, Any]]:
    """Returns a job, if it waits, and what it asked for."""
    rows = tx.rows(_WITH_BODY, job=job_id)
    return (_decoded(rows[0][:-1]), orjson.loads(rows[0][-1])) if rows else (None, {})


def ending(tx: Transaction) -> Iterator[Running]:
    """Yields the jobs whose end is known, the earliest first. It reads ever larger pages, so it needs a snapshot."""
    offset, size = 0, 8
    while page := list(map(_decoded, tx.rows(_ENDING.limit(size).offset(offset)))):
        yield from _with_room(tx, page)
        offset, size = offset + size, 4 * size


def started(tx: Transaction, project_id: str | None, limit: int, offset: int) -> tuple[list[Running], int]:
    """Returns some jobs that hold room, and how many do. The earliest end comes first, and no end comes last."""
    wanted = [_HAS_STARTED, _HOLDS_ROOM]
    if project_id is not None:
        wanted.append(_job.project_id == project_id)
    ordered = _JOBS.where(*wanted).order_by(_job.ends_at.is_(None), _job.ends_at, _job.id)
    [(total,)] = tx.rows(sa.select(sa.func.count()).select_from(jobs).where(*wanted))
    return _with_room(tx, list(map(_decoded, tx.rows(ordered.limit(limit).offset(offset))))), total


def lowest_preemptible(tx: Transaction) -> int | None:
    """Returns the lowest priority of the running jobs that may be preempted."""
    lowest: int | None = tx.rows(_LOWEST)[0][0]
    return lowest


def preemptible(tx: Transaction) -> list[Running]:
    return _running(tx, (row for one in _SELECTIONS["preemptible"] for row in tx.rows(one)))


def running_on(tx: Transaction, provider_ids: Collection[int]) -> list[Running]:
    """Returns the jobs that hold these providers, each with only what it holds of them."""
    return _running(tx, (row for one in _ON_PROVIDERS for row in tx.rows_in(one, provider_ids)))


def of_projects(tx: Transaction, project_ids: Collection[str]) -> list[Running]:
    return _running(tx, (row for one in _SELECTIONS["projects"] for row in tx.rows_in(one, project_ids)))


def in_reservation(tx: Transaction, uuid: str) -> list[Running]:
    return _running(tx, (row for one in _SELECTIONS["reserved"] for row in tx.rows_in(one, [uuid])))


def end_in_reservation(tx: Transaction, uuid: str, now: int) -> None:
    """Makes the jobs that run in a reservation due."""
    tx.run(jobs.update().where(_job.reservation == uuid, _job.ends_at > now).values(ends_at=now))


def preemptible_usage(tx: Transaction, project_ids: Collection[str]) -> Iterator[tuple[str, str, str, int]]:
    """Yields a project, a state, a class, and what the project's preemptible jobs in that state hold of the class."""
    for statement in _SELECTIONS["usage"]:
        yield from ((*key, int(used)) for *key, used in tx.rows_in(statement, project_ids))  # type: ignore[misc]


def due(tx: Transaction, now: int, count: int) -> list[Job]:
    """Returns some jobs whose duration, grace or lease has ended."""
    over = [_JOBS.where(condition).limit(count) for condition in (_job.ends_at <= now, _job.expires_at == ENDED)]
    return list({job.id: job for statement in over for job in map(_decoded, tx.rows(statement))}.values())


def insert(tx: Transaction, job: Job, body: Mapping[str, Any] | None = None) -> None:
    """Stores a new job. It replaces the row of an earlier one whose work another service has released."""
    tx.run(jobs.delete().where(_job.id == job.id, _HAS_STARTED))
    tx.run(jobs.insert(), **_columns(job), body=body and orjson.dumps(body).decode())
    tx.leased |= job.state == "waiting" or bool(job.ends_at or job.expires_at)
    if job.state == "waiting":
        note(tx, None, job, "queued")


def replace(tx: Transaction, before: Job, after: Job, verb: str) -> None:
    """Writes a job's start, or its preemption."""
    tx.run(_UPDATE, job=before.id, **_columns(after), body=None)
    tx.leased = True
    note(tx, before, after, verb)


def preempt(tx: Transaction, victim: Job, by: str, end: int) -> None:
    """Gives a locked job until `end`, for the job or the reservation with the id `by`."""
    ends_at = min(victim.ends_at or end, end)
    replace(
        tx, victim, victim._replace(state="preempted", ends_at=ends_at, preempted_by=by, expires_at=None), "preempted"
    )


def lock(tx: Transaction, job_id: str) -> Job | None:
    """Locks a job's row against a renewal and a release, and returns the job as it is now."""
    tx.run(_UPDATE.values(ended_at=sa.func.coalesce(_job.ended_at, 0) + 1), job=job_id)
    return by_id(tx, [job_id]).get(job_id)


def delete(tx: Transaction, job_id: str) -> None:
    tx.run_each(_DELETE, [{"job": job_id}])


def note(tx: Transaction, before: Job | None, after: Job | None, verb: str) -> None:
    """Tells the journal of a change to a job."""
    job = before or after
    assert job
    tx.journal.note("job", job.id, before and _state(before), after and _state(after), verb)


def predict(tx: Transaction, owner: Owner, duration: int | None) -> int | None:
    """Returns how many seconds a new job of this user is likely to run."""
    known = sa.select(run_times.c.latest, run_times.c.earlier).where(run_times.c.digest == digest(*owner))
    return predicted_run_time(duration, next(iter(tx.rows(known)), ())) if duration else None


def learn_run_time(tx: Transaction, job: Job, now: int) -> None:
    """Notes how long a job ran, unless it was cut short."""
    if job.terms.duration and job.started_at and job.state == "running":
        key = digest(*job.owner)
        [(earlier,)] = tx.rows(sa.select(run_times.c.latest).where(run_times.c.digest == key)) or [(None,)]
        statement = upsert(tx.dialect, run_times, ("digest",), ("latest", "earlier"))
        tx.run(statement, digest=key, latest=(now - job.started_at) // 1000, earlier=earlier)


def _rooms(rows: Iterable[Row]) -> Mapping[str, Counter[StockKey]]:
    room: defaultdict[str, Counter[StockKey]] = defaultdict(Counter)
    for job_id, root_id, provider_id, name, used in rows:
        room[job_id][root_id, provider_id, name] += used
    return room


def _with_room(tx: Transaction, page: Collection[Job]) -> list[Running]:
    ids = [job.id for job in page]
    room = _rooms(row for one in _SELECTIONS["listed"] for row in tx.rows_in(one, ids))
    return [Running(job, room[job.id]) for job in page if job.id in room]


def _running(tx: Transaction, rows: Iterable[Row]) -> list[Running]:
    room = _rooms(rows)
    return [Running(job, room[job_id]) for job_id, job in sorted(by_id(tx, room).items())]


def _state(job: Job) -> State:
    facts = {**job.owner._asdict(), "kind": job.kind, "state": job.state, **job.terms._asdict()}
    facts |= {"asked": dict(job.amounts), "ends_at": job.ends_at and format_time(job.ends_at)}
    return State(facts, names={job.id: job.name})


def _columns(job: Job) -> dict[str, Any]:
    plain = {name: getattr(job, name) for name in _PLAIN}
    return {**plain, **job.owner._asdict(), **job.terms._asdict(), "amounts": orjson.dumps(job.amounts).decode()}


def _decoded(row: Row) -> Job:
    project_id, user_id, priority, is_preemptible, duration, reservation, amounts, *plain = row
    return Job(
        owner=Owner(project_id, user_id),
        terms=Terms(priority, bool(is_preemptible), duration, reservation),
        amounts=orjson.loads(amounts),
        **dict(zip(_PLAIN, plain, strict=True)),
    )
