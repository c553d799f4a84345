"""Runs a function as one transaction, again from the start if it loses a race."""

import itertools
import logging
import random
import threading
import time
from collections import Counter
from collections.abc import Callable
from typing import Concatenate, ParamSpec, TypeVar

import sqlalchemy as sa

from placement.db.core import mysql
from placement.db.core.cache import Memory
from placement.db.core.connections import DatabaseSettings, open_backend
from placement.db.core.failures import Failure, classify
from placement.db.core.transaction import LostCommit, Retry, Transaction
from placement.db.history import recording
from placement.db.index import holding, sealing
from placement.model.errors import Conflict, InDoubt, Invalid, NoSchema, PlacementError, Unavailable

LOG = logging.getLogger(__name__)
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_MAX_DUPLICATES = 20
"""A duplicate key means that another writer got there first, which the next attempt sees. This many cannot."""
_SILENCE_SECONDS = 2
"""Once a database has been silent, requests are refused for this long instead of queueing up behind it."""
_IN_DOUBT = (
    "The connection to the database was lost during the commit. Read the data to see whether the write succeeded."
)
_LASTING = {
    Failure.DISK_FULL: "The database's disk is full, so nothing was written.",
    Failure.STATEMENT_BINLOG: mysql.STATEMENT_BINLOG,
}


class Database:
    def __init__(self, settings: DatabaseSettings, prepare: Callable[[], None] | None = None) -> None:
        """`prepare` is called before each transaction until it has once returned."""
        self._prepare = prepare
        self.upkeep: Callable[[], None] | None = None
        """Called before each transaction, its own too."""
        self.write_upkeep: Callable[[], None] | None = None
        """The same, for writes alone."""
        self.on_lease: Callable[[], None] | None = None
        """Called after a write that has begun or renewed a lease."""
        self.on_close: Callable[[], None] | None = None
        self._silent_until = 0.0
        self.memory = Memory(settings.cached_providers)
        self.counts: Counter[str] = Counter()
        """What this process has done, for its metrics."""
        self.on_count: Callable[[], None] | None = None
        self._counting = threading.Lock()
        self._answer_seconds = settings.answer_seconds
        self._retry_seconds = settings.retry_seconds
        self._backends = {writes: open_backend(settings, writes) for writes in (False, True)}
        self.writer = self._backends[True].engine

    def read(
        self,
        work: Callable[Concatenate[Transaction, Arguments], Result],
        /,
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Result:
        """Runs `work` on one snapshot."""
        return self._until_done(lambda tx: work(tx, *args, **kwargs), writes=False)

    def write(
        self,
        work: Callable[Concatenate[Transaction, Arguments], Result],
        /,
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Result:
        """Commits all that `work` does, or nothing if it raises. It may be called more than once."""
        return self._until_done(lambda tx: work(tx, *args, **kwargs), writes=True)

    def prepare(self) -> None:
        if prepare := self._prepare:
            prepare()
            self._prepare = None

    def get_ready(self) -> None:
        """Does what goes before any transaction. Raises `Unavailable` if the database cannot serve."""
        try:
            self.prepare()
        except Invalid as error:  # which is not the client's fault
            raise Unavailable(error.detail) from None
        if self.upkeep:
            self.upkeep()

    def count(self, name: str, more: int = 1) -> None:
        with self._counting:
            self.counts[name] += more
        if self.on_count:
            self.on_count()

    def close(self) -> None:
        """Closes idle connections. New ones are opened as needed."""
        if self.on_close:
            self.on_close()
        self._disconnect()

    def _disconnect(self) -> None:
        for backend in self._backends.values():
            backend.engine.dispose()

    def _until_done(self, work: Callable[[Transaction], Result], writes: bool) -> Result:
        self.get_ready()
        if writes and self.write_upkeep:
            self.write_upkeep()
        deadline = time.monotonic() + self._retry_seconds
        failures: Counter[Failure | None] = Counter()
        for attempt in itertools.count():
            started = time.monotonic()
            if started < self._silent_until:
                raise Unavailable("The database is unavailable.")
            try:
                return self._attempt(work, writes)
            except Retry:
                pass
            except LostCommit as lost:
                raise _logged(_IN_DOUBT, lost.error, InDoubt) from None
            except sa.exc.TimeoutError:
                raise Unavailable("All database connections are busy.") from None
            except sa.exc.DBAPIError as error:
                failure = classify(error)
                failures[failure] += 1
                if failure is None:
                    raise
                if refusal := self._refusal(error, failure, failures[failure], time.monotonic() - started):
                    raise refusal from None
            if time.monotonic() > deadline:
                break
            self.count("retries")
            time.sleep(random.uniform(0, min(0.001 * 2 ** min(attempt, 10), 0.1)))
        raise Unavailable(
            f"The request kept conflicting with other database transactions for {self._retry_seconds:g} "
            "seconds. Try again."
        )

    def _attempt(self, work: Callable[[Transaction], Result], writes: bool) -> Result:
        backend = self._backends[writes]
        with backend.engine.connect() as connection:
            tx = Transaction(connection, backend, self.memory)
            try:
                result = work(tx)
                if writes:
                    holding.settle(tx)
                    recording.record(tx)
                    sealing.seal(tx)
                    tx.commit()
            finally:
                tx.close()
        if tx.leased and self.on_lease:
            self.on_lease()
        return result

    def _refusal(self, error: sa.exc.DBAPIError, failure: Failure, times: int, seconds: float) -> PlacementError | None:
        """What to tell the client, or None to try again."""
        if failure is Failure.BAD_TEXT:
            return Invalid("The request has a character that this database's character set cannot hold.")
        if failure is Failure.NO_SCHEMA:
            return NoSchema("The database lacks this release's tables: run placement-manage db sync.")
        if failure is Failure.DUPLICATE and times > _MAX_DUPLICATES:
            return Conflict("The database holds a value that it treats as equal to one in the request.")
        if failure in _LASTING:
            return _logged(_LASTING[failure], error)
        if failure is Failure.DOWN:
            self._disconnect()  # idle connections may lead to a server that has been demoted
            if silent := 0 < self._answer_seconds <= seconds:
                self._silent_until = time.monotonic() + _SILENCE_SECONDS
            if times > 1 or not error.connection_invalidated or silent:
                return _logged("The database is unavailable.", error)
        return None


def _logged(detail: str, error: sa.exc.DBAPIError, kind: type[Unavailable] = Unavailable) -> Unavailable:
    """The driver's words may name hosts and files, so they go to the log and not to the client."""
    LOG.error("%s The driver said: %s", detail, " ".join(str(error.orig).split()))
    return kind(detail)
