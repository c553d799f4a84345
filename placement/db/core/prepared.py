"""Statements that nearly every request runs, and which cost more to translate and plan than to execute."""

import contextlib
import hashlib
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import sqlalchemy as sa

from placement.db.tables import now

MAX_KEYS = 10
"""With more keys than this the work outweighs the overhead, and the plan may depend on their number."""
_KEY_NAMES = [f"keys_{number + 1}" for number in range(MAX_KEYS)]

PREPARED = "placement.prepared"
"""In the `info` of a connection that has a PostgreSQL session to itself: the statements prepared there."""

_Converters = tuple[tuple[int, Callable[[Any], Any]], ...]
Outcome = tuple[list[tuple[Any, ...]], int]
"""The rows, and how many rows matched."""


class Bound(NamedTuple):
    """A statement's text and parameters, as the driver takes them."""

    sql: str
    parameters: tuple[Any, ...] = ()
    converters: _Converters = ()
    """For the columns whose values the driver returns as text."""


@dataclass(frozen=True, slots=True)
class _Text:
    sql: str
    names: tuple[str, ...]
    """The parameter behind each placeholder, in order."""
    constants: Mapping[str, Any]
    stamps: tuple[str, ...]
    """The parameters that take the present time."""
    converters: _Converters
    prepare: str | None
    execute: str | None


class Prepared:
    """A Core statement that is compiled to text once per database, and on PostgreSQL planned once per connection.

    Its parameters are integers, text or None, and perhaps the list `keys`.
    """

    def __init__(
        self, statement: sa.Select[*tuple[Any, ...]] | sa.CompoundSelect[Any] | sa.Insert | sa.Update | sa.Delete
    ) -> None:
        self.statement = statement
        self._texts: dict[tuple[object, ...], _Text] = {}

    def bound(self, connection: sa.Connection, values: Mapping[str, Any]) -> Bound:
        text = self._text(connection, values)
        return Bound(_sql(connection, text), _parameters(text, values), text.converters)

    def _text(self, connection: sa.Connection, values: Mapping[str, Any]) -> _Text:
        variant = type(connection.dialect), len(values.get("keys", ())), *values
        if (text := self._texts.get(variant)) is None:
            text = self._texts[variant] = self._compile(connection.dialect, values)
        return text

    def _compile(self, dialect: sa.Dialect, values: Mapping[str, Any]) -> _Text:
        positional = type(dialect)(paramstyle="qmark" if dialect.name == "sqlite" else "format")  # type: ignore[call-arg]
        compiled = self.statement.compile(dialect=positional, column_keys=list(values))
        expanded = compiled.construct_expanded_state(dict(values))
        names = tuple(expanded.positiontup or ())
        stamps = tuple(column.name for column in compiled.prefetch if column.name not in values)
        constants = {name: expanded.parameters[name] for name in names if name not in stamps and name not in values}
        columns = getattr(self.statement, "selected_columns", ())
        converters = tuple(
            (at, convert)
            for at, column in enumerate(columns)
            if isinstance(column.type, sa.DateTime)
            and (convert := column.type.dialect_impl(dialect).result_processor(dialect, None))
        )
        if dialect.name != "postgresql":
            return _Text(expanded.statement, names, constants, stamps, converters, None, None)
        # The statement is in the driver's format style, so it is filled in as the driver would fill it.
        numbered = expanded.statement % tuple(f"${number + 1}" for number in range(len(names)))
        name = f"placement_{hashlib.sha256(numbered.encode()).hexdigest()[:24]}"
        execute = f"EXECUTE {name}({', '.join(['%s'] * len(names))})" if names else f"EXECUTE {name}"
        return _Text(expanded.statement, names, constants, stamps, converters, f"PREPARE {name} AS {numbered}", execute)


def run_on_driver(connection: sa.Connection, statements: Sequence[Bound]) -> Outcome:
    """Sends statements in one round trip, and returns the outcome of the last. The first that fails ends the trip.

    It does the work of `exec_driver_sql`, whose results cost more to set up than a small statement does to run.
    """
    dialect, driver = connection.dialect, connection.connection
    sql, parameters, converters = statements[-1]
    if is_joined := len(statements) > 1:
        sql = "; ".join([one.sql for one in statements])
        parameters = tuple(itertools.chain.from_iterable([one.parameters for one in statements]))
    try:
        with contextlib.closing(driver.cursor()) as cursor:
            cursor.execute(sql, parameters)
            while is_joined and dialect.driver != "psycopg2" and cursor.nextset():  # which keeps only the last result
                pass
            rows = cursor.fetchall() if cursor.description else ()
            return [_converted(row, converters) for row in rows] if converters else list(rows), cursor.rowcount
    except dialect.loaded_dbapi.Error as error:
        if is_lost := dialect.is_disconnect(error, driver, None):
            connection.invalidate(error)
        raise sa.exc.DBAPIError.instance(
            sql, None, error, dialect.loaded_dbapi.Error, connection_invalidated=is_lost, dialect=dialect
        ) from error
    except BaseException:
        connection.invalidate()  # it may have stopped in the middle of an answer
        raise


def _parameters(text: _Text, values: Mapping[str, Any]) -> tuple[Any, ...]:
    given = {**text.constants, **values}
    if "keys" in values:
        given.update(zip(_KEY_NAMES, values["keys"], strict=False))
    if text.stamps:
        given.update(dict.fromkeys(text.stamps, now().isoformat(" ")))
    return tuple(map(given.__getitem__, text.names))


def _sql(connection: sa.Connection, text: _Text) -> str:
    if not (text.prepare and text.execute) or (prepared := connection.info.get(PREPARED)) is None:
        return text.sql
    if text.execute not in prepared:
        connection.exec_driver_sql(text.prepare, execution_options={"no_parameters": True})
        prepared.add(text.execute)
    return text.execute


def _converted(row: Sequence[Any], converters: _Converters) -> tuple[Any, ...]:
    fields = list(row)
    for at, convert in converters:
        fields[at] = convert(fields[at])
    return tuple(fields)
