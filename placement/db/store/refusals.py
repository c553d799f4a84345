"""Stores refusals, with repeats as one entry, and a bounded number of them."""

import bisect
import secrets
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import orjson
import sqlalchemy as sa

from placement.db.core import locks
from placement.db.core.transaction import Transaction, batches
from placement.db.tables import refusals, refused_requests
from placement.model.names import MAX_NAME_LENGTH
from placement.model.refusals import Cause, Occurrence, Refusal, Subject

IDS_PER_ENTRY = 10
"""The table of request ids holds so many times as many rows as that of the entries."""
_MAX_DETAILS_BYTES = 16_000
_MAX_TEXT = 4000
_MAX_OCCURRENCES = 2000
_SUFFIXES = 10**9


class Stored(NamedTuple):
    id: int
    refusal: Refusal


def lock(tx: Transaction) -> None:
    locks.lock_name(tx, "refusals")


def latest_of(tx: Transaction, subjects: Iterable[Subject]) -> dict[Subject, Stored]:
    """Returns the newest entry of each subject that has one. All the subjects that have none cost one statement."""
    by_digest, found = {_digest(one): one for one in subjects}, {}
    for (digest,) in tx.rows(sa.select(refusals.c.digest).where(refusals.c.digest.in_(list(by_digest))).distinct()):
        newest = sa.select(refusals).where(refusals.c.digest == digest).order_by(refusals.c.time.desc()).limit(1)
        found[by_digest[digest]] = _decoded(tx.rows(newest)[0])
    return found


def add(tx: Transaction, refusal: Refusal) -> int:
    """Stores a new entry, and returns its id."""
    number, subject = secrets.randbits(63), refusal.subject
    project_id = subject.project_id[:MAX_NAME_LENGTH]  # Under noauth2 the caller chooses it.
    tx.run(refusals.insert(), id=number, digest=_digest(subject), project_id=project_id, **_columns(refusal))
    return number


def replace(tx: Transaction, number: int, refusal: Refusal) -> None:
    tx.run(refusals.update().where(refusals.c.id == number), **_columns(refusal))


def add_occurrences(tx: Transaction, number: int, occurrences: Sequence[Occurrence]) -> None:
    """Stores the ids that find an entry. A batch may be refused many times, so each row's key gets a random suffix."""
    keyed = [one._replace(request_id=_key(one.request_id, secrets.randbelow(_SUFFIXES))) for one in occurrences]
    tx.run_each(refused_requests.insert(), [{"refusal_id": number, **one._asdict()} for one in keyed])


def drop_old(tx: Transaction, before: int, max_entries: int) -> None:
    """Drops what is older than `before`, and what is beyond the limits.

    The projects with most entries lose their oldest, and so do the entries with most ids. A storm thus pushes out its
    own rows, and not last night's.
    """
    for table in refusals, refused_requests:
        tx.run(table.delete().where(table.c.time <= before))
    for old in _surplus(tx, refusals.c.project_id, max_entries):
        for numbers in batches([number for (number,) in tx.rows(sa.select(refusals.c.id).where(old))]):
            tx.run(refused_requests.delete().where(refused_requests.c.refusal_id.in_(numbers)))
            tx.run(refusals.delete().where(refusals.c.id.in_(numbers)))
    for old in _surplus(tx, refused_requests.c.refusal_id, IDS_PER_ENTRY * max_entries):
        tx.run(refused_requests.delete().where(old))


def _surplus(tx: Transaction, owner: sa.Column[Any], most: int) -> list[sa.ColumnElement[bool]]:
    """Returns conditions for the rows that must go, so that the owner's table has at most so many."""
    time = owner.table.c.time

    def beyond(count: int, *among: sa.ColumnElement[bool]) -> list[sa.ColumnElement[bool]]:
        first_too_many = sa.select(time).where(*among).order_by(time.desc()).offset(count).limit(1)
        return [sa.and_(*among, time <= until) for (until,) in tx.rows(first_too_many)]

    if not (oldest := beyond(most)):
        return []
    counts = tx.rows(sa.select(owner, sa.func.count()).group_by(owner))
    if len(counts) > most:
        return oldest
    share = bisect.bisect(range(1, most + 1), most, key=lambda each: sum(min(each, count) for _, count in counts))
    return [old for key, count in counts if count > share for old in beyond(share, owner == key)]


def newest(tx: Transaction, limit: int, since: int, until: int | None, project_id: str | None) -> list[Refusal]:
    wanted = _filtered(sa.select(refusals), refusals.c.time, since, until, project_id)
    return [_decoded(row).refusal for row in tx.rows(wanted.limit(limit))]


def of_request(
    tx: Transaction, request_id: str, limit: int, since: int, until: int | None, project_id: str | None
) -> list[Refusal]:
    """Returns the entries that have this id, ours or the caller's. Each shows the occurrence that had the id."""
    own = refused_requests.c
    # The range uses the index, but some collations ignore punctuation and would let other ids into it.
    is_ours = sa.and_(
        own.request_id.between(request_id, _key(request_id, _SUFFIXES - 1)),
        sa.or_(own.request_id == request_id, own.request_id.startswith(f"{request_id}/", autoescape=True)),
    )
    joined = sa.select(refusals, own.time, own.request_id, own.global_request_id).where(
        own.refusal_id == refusals.c.id, sa.or_(is_ours, own.global_request_id == request_id)
    )
    found: dict[int, Refusal] = {}
    for row in tx.rows(_filtered(joined, own.time, since, until, project_id).limit(_MAX_OCCURRENCES)):
        number, refusal = _decoded(row[:-3])
        time, key, callers_id = row[-3:]
        found.setdefault(number, refusal._replace(latest=Occurrence(time, key.partition("/")[0], callers_id)))
    return list(found.values())[:limit]


def _filtered(
    statement: sa.Select[Any], time: sa.Column[int], since: int, until: int | None, project_id: str | None
) -> sa.Select[Any]:
    statement = statement.where(time >= since).order_by(time.desc(), refusals.c.id)
    statement = statement if until is None else statement.where(time < until)
    return statement if project_id is None else statement.where(refusals.c.project_id == project_id)


def _key(request_id: str, suffix: int) -> str:
    return f"{request_id}/{suffix:09}"


def _digest(subject: Subject) -> int:
    return locks.digest(*map(str, subject))


def _columns(refusal: Refusal) -> dict[str, Any]:
    """Returns the columns that a repeat changes. Texts are cut, and an explanation loses its longest parts, to fit."""
    subject, (verdict, detail, explanation) = refusal.subject, refusal.cause
    details = {
        "kind": subject.kind,
        "request": _cut(subject.request),
        "name": subject.name,
        "verdict": verdict,
        "detail": detail and _cut(detail),
        "explanation": explanation and dict(explanation),
    }
    kept: dict[str, Any] = details["explanation"] or {}  # type: ignore[assignment]
    for part in "suggestions", "constraints", "nearest", "notes", "conflict":
        if kept and len(orjson.dumps(details)) > _MAX_DETAILS_BYTES:
            kept |= {part: [], "truncated": True}
    text = orjson.dumps(details).decode()
    return {"details": text, "first_time": refusal.first_time, "count": refusal.repeats, **refusal.latest._asdict()}


def _cut(text: str) -> str:
    return text if len(text) <= _MAX_TEXT else f"{text[:_MAX_TEXT]}…"


def _decoded(row: Sequence[Any]) -> Stored:
    number, _, project_id, first_time, time, count, text, request_id, global_request_id = row
    details = orjson.loads(text)
    subject = Subject(details["kind"], details["request"], project_id, details["name"])
    cause = Cause(*(details[field] for field in Cause._fields))
    return Stored(number, Refusal(subject, cause, Occurrence(time, request_id, global_request_id), first_time, count))
