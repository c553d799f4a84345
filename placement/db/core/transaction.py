"""One open transaction, and the few ways in which statements run in it."""

import functools
import importlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar

import sqlalchemy as sa

from placement.db.core.backend import Backend
from placement.db.core.cache import Memory
from placement.db.core.failures import Failure, classify
from placement.db.core.journal import Journal
from placement.db.core.prepared import MAX_KEYS, Bound, Outcome, Prepared, run_on_driver

Item = TypeVar("Item")
Arguments = ParamSpec("Arguments")
Row = tuple[Any, ...]
Statement = sa.Executable | Prepared

KEYS: sa.BindParameter[Any] = sa.bindparam("keys", expanding=True)
"""Stands for the list in `column.in_(KEYS)`, in statements run by `rows_in` and `run_in`."""

_KEYS_PER_STATEMENT = 2000
_MAX_HELD_BACK, _MAX_PER_TRIP = 32, 128
_MAX_HELD_TEXT = 2**14
_COMMIT, _ROLLBACK = Bound("COMMIT"), Bound("ROLLBACK")
MANY_KEYS = 10_000
"""With more, reading a whole table is quicker than asking for them."""


class Retry(Exception):
    """Something moved before it could be locked. The whole transaction is run again."""


class LostCommit(Exception):
    """The database was lost during a commit. The write may have been committed, so it must not be run again."""

    def __init__(self, error: sa.exc.DBAPIError) -> None:
        self.error = error


class Read(Protocol):
    """Runs a reading function: in a transaction of its own, or in one that is open."""

    def __call__(
        self,
        work: "Callable[Concatenate[Transaction, Arguments], Item]",
        /,
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Item: ...


@dataclass(slots=True)
class Transaction:
    """A reading transaction sees one snapshot. A writing one sees the latest commits, so it locks before it reads.

    Statements whose results nobody needs are held back, and share a round trip with the next one or with the commit.
    """

    _connection: sa.Connection
    backend: Backend
    memory: Memory
    locked_roots: set[int] = field(default_factory=set)
    rewritten_roots: set[int] = field(default_factory=set)
    """The trees whose versions must be worked out anew before the commit, and those that are gone."""
    version_shifts: Counter[int] = field(default_factory=Counter)
    """By root id, what changes of usage add to a tree's version."""
    placements: Counter[int] = field(default_factory=Counter)
    """By root id, how many consumers have been given allocations on a tree."""
    held_roots: set[int] = field(default_factory=set)
    """The trees on which the held room must be worked out anew before the commit."""
    overbooked: dict[tuple[int, int, str], int] = field(default_factory=dict)
    """For the reserved stocks on which work changes places, by how much each was overbooked before this write."""
    line_mark: tuple[int, int] | None = None
    """The counter of the line and the quotas, and its token, as this transaction last read them."""
    relabelled: bool = False
    """Whether a label has changed. Such a write holds the catalog's lock."""
    leased: bool = False
    """Whether it has begun something that the lease thread must look after."""
    journal: Journal = field(default_factory=Journal)
    _unsent: list[Bound] = field(default_factory=list)
    _is_open: bool = False
    """Whether the database has been sent anything, and no end yet."""

    def __post_init__(self) -> None:
        self._unsent += map(Bound, self.backend.opening(self._connection))

    @property
    def dialect(self) -> str:
        return self.backend.dialect

    @property
    def connection(self) -> sa.Connection:
        """The connection, for statements that go through SQLAlchemy. All that was held back has been sent."""
        self._flush()
        self._is_open = True
        return self._connection

    def read(
        self,
        work: "Callable[Concatenate[Transaction, Arguments], Item]",
        /,
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Item:
        return work(self, *args, **kwargs)

    def expect_pause(self, seconds: float) -> None:
        """For a write that computes for long between two statements, which the database would take for an orphan."""
        if seconds > self.backend.timeouts.idle:
            self.backend.allow_pause(self.connection, int(seconds))

    def rows(self, statement: Statement, **values: Any) -> Sequence[Row]:
        return self._execute(statement, values)[0]

    def rows_in(self, statement: Statement, keys: Iterable[Any], **values: Any) -> list[Row]:
        return [row for some in batches(list(keys)) for row in self.rows(statement, keys=some, **values)]

    def run(self, statement: Statement, **values: Any) -> int:
        """Returns how many rows matched."""
        return self._execute(statement, values)[1]

    def run_in(self, statement: Statement, keys: Iterable[Any], **values: Any) -> int:
        return sum(self.run(statement, keys=some, **values) for some in batches(list(keys)))

    def send_in(self, statement: Prepared, keys: Sequence[Any]) -> None:
        """As `run_in`, and held back as `run_each` is."""
        if 0 < len(keys) <= MAX_KEYS:
            self.run_each(statement, [{"keys": keys}])
        else:
            self.run_in(statement, keys)

    def run_each(self, statement: Statement, rows: Sequence[Mapping[str, Any]]) -> None:
        """Runs a statement for each row of values. A few prepared ones are held back."""
        if isinstance(statement, Prepared) and len(rows) <= _MAX_HELD_BACK and all(map(_is_small, rows)):
            if len(self._unsent) + len(rows) > _MAX_PER_TRIP:
                self._flush()
            self._unsent += [statement.bound(self._connection, values) for values in rows]
            return
        for some in batches(rows):
            self.connection.execute(statement.statement if isinstance(statement, Prepared) else statement, some)

    def commit(self) -> None:
        """Sends all that was held back, and the commit. Raises `LostCommit` if the database is lost meanwhile."""
        if not (self._is_open and self.backend.joins_statements):
            self._flush()  # Whatever fails before the commit is sent can be tried again.
        try:
            self._send(_COMMIT)
        except sa.exc.DBAPIError as error:
            if classify(error) is Failure.DOWN:
                raise LostCommit(error) from None
            raise
        self._is_open = False

    def close(self) -> None:
        """Rolls back whatever has not been committed. A connection on which that fails is not used again."""
        if self._is_open and not self._connection.invalidated:
            try:
                run_on_driver(self._connection, [_ROLLBACK])
            except sa.exc.DBAPIError:
                self._connection.invalidate()

    def _flush(self) -> None:
        if self._unsent:
            self._send(self._unsent.pop())

    def _send(self, last: Bound) -> Outcome:
        statements, self._unsent, self._is_open = [*self._unsent, last], [], True
        if self.backend.joins_statements:
            return run_on_driver(self._connection, statements)
        return [run_on_driver(self._connection, [one]) for one in statements][-1]

    def _execute(self, statement: Statement, values: Mapping[str, Any]) -> Outcome:
        if isinstance(statement, Prepared):
            if len(values.get("keys", ())) <= MAX_KEYS:
                return self._send(statement.bound(self._connection, values))
            statement = statement.statement
        result = self.connection.execute(statement, values)
        return (list(map(tuple, result.all())), 0) if result.returns_rows else ([], result.rowcount)


def _is_small(values: Mapping[str, Any]) -> bool:
    """So that statements that are joined stay far below what MySQL takes in one packet."""
    return all(len(value) < _MAX_HELD_TEXT for value in values.values() if isinstance(value, str))


@functools.cache
def upsert(dialect: str, table: sa.Table, key: tuple[str, ...], changed: tuple[str, ...]) -> Prepared:
    """Drivers send many inserts as one statement, and updates one by one."""
    insert = importlib.import_module(f"sqlalchemy.dialects.{dialect}").insert(table)  # the others take 3 MB
    if dialect == "mysql":
        return Prepared(insert.on_duplicate_key_update({name: insert.inserted[name] for name in changed}))
    return Prepared(
        insert.on_conflict_do_update(index_elements=key, set_={name: insert.excluded[name] for name in changed})
    )


def batches(items: Sequence[Item], size: int = _KEYS_PER_STATEMENT) -> Iterator[Sequence[Item]]:
    return (items[start : start + size] for start in range(0, len(items), size))
