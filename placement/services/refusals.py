"""Records refusals from a thread, after their answers have gone, at a bounded cost."""

import logging
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import cachetools

from placement.db.core.transaction import Transaction
from placement.db.database import Database
from placement.db.store import refusals
from placement.model.errors import PlacementError, Unavailable
from placement.model.refusals import Cause, Occurrence, Refusal, Subject

LOG = logging.getLogger(__name__)

_PAUSE_SECONDS = 0.5
"""Between two writes of one worker."""
_MAX_WAITING, _MAX_WAITING_OF_PROJECT = 400, 100
_IDS_PER_WRITE = 50
"""Of one entry's repeats. The others are only counted."""
_SAME_CAUSE_MILLISECONDS, _REPEAT_MILLISECONDS = 600_000, 3_600_000
_PROJECTS = 1024
_KEPT_FOR_OTHER_SUBJECTS, _KEPT_FOR_OTHER_PROJECTS = 1.0, 0.5
"""Seconds of the time for explanations, which a subject or a project may not use if it has just had an explanation."""


class RefusalSettings(NamedTuple):
    max_entries: int = 20_000
    keep_seconds: int = 30 * 24 * 3600


class _TokenBucket:
    def __init__(self, size: float, per_second: float) -> None:
        self._size, self._per_second = size, per_second
        self._tokens, self._at = size, time.monotonic()

    def has_tokens(self, reserve: float = 0) -> bool:
        now = time.monotonic()
        self._tokens, self._at = min(self._size, self._tokens + (now - self._at) * self._per_second), now
        return self._tokens > reserve

    def take(self, tokens: float) -> None:
        self._tokens -= tokens


@dataclass
class _Repeats:
    """The refusals of one subject on one state of the fleet that wait to be written."""

    explain: Callable[[], Cause]
    first_time: int
    count: int = 0
    occurrences: deque[Occurrence] = field(default_factory=lambda: deque(maxlen=_IDS_PER_WRITE))
    cause: Cause = field(default_factory=Cause)


class RefusalLog:
    """A worker's recorder. Explanations get 3% of a core, and each project a new entry every ten seconds.

    Both may be exceeded in a burst. What goes beyond them is recorded without its explanation, or only counted.
    """

    def __init__(self, database: Database, settings: RefusalSettings) -> None:
        self._database, self._settings = database, settings
        self._lock, self._writing = threading.Lock(), threading.Lock()
        self._waiting: dict[Subject, _Repeats] = {}
        self._thread: threading.Thread | None = None
        self._seconds, self._pruning = _TokenBucket(2, 0.03), _TokenBucket(1, 1 / 30)
        self._entries: cachetools.LRUCache[str, _TokenBucket] = cachetools.LRUCache(_PROJECTS)
        self._lately: cachetools.TTLCache[Subject | str, bool] = cachetools.TTLCache(_PROJECTS, 60)
        """The subjects and projects that have just had an explanation."""

    def note(self, subject: Subject, occurrence: Occurrence, explain: Callable[[], Cause]) -> None:
        """Queues a refusal. `explain` is called later, if at all, so it must hold on to the fleet as it is now."""
        if not self._settings.max_entries:
            return
        with self._lock:
            if subject not in self._waiting:
                if self._is_full(subject.project_id):
                    self._database.count("unrecorded_refusals")
                    return
                self._waiting[subject] = _Repeats(explain, occurrence.time)
            repeats = self._waiting[subject]
            repeats.count += 1
            repeats.occurrences.append(occurrence)
            if not (self._thread and self._thread.is_alive()):
                self._thread = threading.Thread(target=self._run, name="placement-refusals", daemon=True)
                self._thread.start()

    def flush(self) -> None:
        """Writes the refusals that wait in this worker."""
        with self._writing:
            with self._lock:
                waiting, self._waiting = self._waiting, {}
            if not waiting:
                return
            explained: Counter[str] = Counter()
            # The subjects that may get no entry need no explanation. Of the others, new ones go first.
            for subject in sorted(waiting, key=self._lately.__contains__):
                if self._entries_of(subject.project_id).has_tokens(reserve=explained[subject.project_id]):
                    waiting[subject].cause = self._explained(subject, waiting[subject])
                    explained[subject.project_id] += 1
            try:
                added, unrecorded = self._database.write(self._write, waiting, self._pruning.has_tokens())
            except Unavailable:
                added, unrecorded = [], sum(one.count for one in waiting.values())
            for project_id in added:
                self._entries_of(project_id).take(1)
            self._pruning.take(self._pruning.has_tokens())
            self._database.count("unrecorded_refusals", unrecorded)

    def _run(self) -> None:
        while True:
            try:
                self.flush()
            except Exception:  # no request is left to answer for it
                LOG.exception("Refusals could not be recorded.")
            time.sleep(_PAUSE_SECONDS)
            with self._lock:
                if not self._waiting:
                    self._thread = None
                    return

    def _is_full(self, project_id: str) -> bool:
        if len(self._waiting) < _MAX_WAITING_OF_PROJECT:
            return False
        own = sum([one.project_id == project_id for one in self._waiting])
        return len(self._waiting) >= _MAX_WAITING or own >= _MAX_WAITING_OF_PROJECT

    def _explained(self, subject: Subject, repeats: _Repeats) -> Cause:
        reserves: dict[Subject | str, float] = {
            subject: _KEPT_FOR_OTHER_SUBJECTS,
            subject.project_id: _KEPT_FOR_OTHER_PROJECTS,
        }
        if not self._seconds.has_tokens(sum(seconds for key, seconds in reserves.items() if key in self._lately)):
            return Cause()
        self._lately.update(dict.fromkeys(reserves, True))
        started = time.thread_time()
        try:
            return repeats.explain()
        except PlacementError as error:
            return Cause(detail=error.detail)
        finally:
            self._seconds.take(time.thread_time() - started)

    def _entries_of(self, project_id: str) -> _TokenBucket:
        return self._entries.setdefault(project_id, _TokenBucket(_MAX_WAITING_OF_PROJECT, 0.1))

    def _write(self, tx: Transaction, waiting: Mapping[Subject, _Repeats], prune: bool) -> tuple[list[str], int]:
        """Returns the project of each new entry, and how many refusals were left out."""
        refusals.lock(tx)
        added: list[str] = []
        latest, unrecorded, now = refusals.latest_of(tx, waiting), 0, 0
        for subject, repeats in waiting.items():
            new = Refusal(subject, repeats.cause, repeats.occurrences[-1], repeats.first_time, repeats.count)
            known, now = latest.get(subject), max(now, new.latest.time)
            may_add = self._entries_of(subject.project_id).has_tokens(reserve=added.count(subject.project_id))
            if known and _is_repeat(known.refusal, new, loosely=not may_add):
                refusals.replace(tx, number := known.id, _merged(known.refusal, new))
            elif may_add:
                number = refusals.add(tx, new)
                added.append(subject.project_id)
            else:
                unrecorded += repeats.count
                continue
            refusals.add_occurrences(tx, number, repeats.occurrences)
        if prune:
            refusals.drop_old(tx, now - 1000 * self._settings.keep_seconds, self._settings.max_entries)
        return added, unrecorded


class Selection(NamedTuple):
    limit: int
    since: int
    until: int | None
    project_id: str | None


def find(tx: Transaction, selection: Selection, request_id: str | None) -> Sequence[Refusal]:
    """Returns refusals, newest first."""
    return refusals.of_request(tx, request_id, *selection) if request_id else refusals.newest(tx, *selection)


def _is_repeat(old: Refusal, new: Refusal, loosely: bool) -> bool:
    """Returns whether one entry can stand for both. An explanation stands for later ones only while it stays true."""
    if new.first_time - old.latest.time > _REPEAT_MILLISECONDS:
        return False
    if loosely or not (old.cause.verdict and new.cause.verdict) or old.cause == new.cause:
        return True
    old_cause, new_cause = ((one.verdict, (one.explanation or {}).get("conflict")) for one in (old.cause, new.cause))
    return old_cause == new_cause and new.first_time - old.first_time < _SAME_CAUSE_MILLISECONDS


def _merged(old: Refusal, new: Refusal) -> Refusal:
    latest = max(old.latest, new.latest, key=lambda one: one.time)
    cause = old.cause if old.cause.verdict else new.cause
    return Refusal(old.subject, cause, latest, min(old.first_time, new.first_time), old.repeats + new.repeats)
