"""Statements that nearly every request runs, and which cost more to translate and plan than to execute."""

import contextlib
import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from placement.db.tables import now

MAX_KEYS = 4
"""With more keys than this the work outweighs the overhead, and the plan may depend on their number."""
_KEY_NAMES = [f"keys_{number + 1}" for number in range(MAX_KEYS)]

PREPARED = "placement.prepared"
"""In the `info` of a connection that has a PostgreSQL session to itself: the statements prepared there."""

Bound = tuple[str, tuple[Any, ...]]
"""A statement's text and parameters, as the driver takes them."""


@dataclass(frozen=True, slots=True)
class _Text:
    sql: str
    names: tuple[str, ...]
    """The parameter behind each placeholder, in order."""
    constants: Mapping[str, Any]
    converters: tuple[tuple[int, Callable[[Any], Any]], ...]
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

    def execute(self, connection: sa.Connection, values: Mapping[str, Any]) -> tuple[list[tuple[Any, ...]], int]:
        """The rows, and how many rows matched."""
        text = self._text(connection, values)
        rows, count = run_on_driver(connection, _sql(connection, text), _parameters(text, values))
        return [_converted(row, text.converters) for row in rows] if text.converters else rows, count

    def bound(self, connection: sa.Connection, values: Mapping[str, Any]) -> Bound:
        text = self._text(connection, values)
        return _sql(connection, text), _parameters(text, values)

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
        stamps = {column.name for column in compiled.prefetch}
        constants = {name: expanded.parameters[name] for name in names if name not in stamps and name not in values}
        columns = getattr(self.statement, "selected_columns", ())
        converters = tuple(
            (at, convert)
            for at, column in enumerate(columns)
            if isinstance(column.type, sa.DateTime)
            and (convert := column.type.dialect_impl(dialect).result_processor(dialect, None))
        )
        if dialect.name != "postgresql":
            return _Text(expanded.statement, names, constants, converters, None, None)
        # The statement is in the driver's format style, so it is filled in as the driver would fill it.
        numbered = expanded.statement % tuple(f"${number + 1}" for number in range(len(names)))
        name = f"placement_{hashlib.sha256(numbered.encode()).hexdigest()[:24]}"
        execute = f"EXECUTE {name}({', '.join(['%s'] * len(names))})" if names else f"EXECUTE {name}"
        return _Text(expanded.statement, names, constants, converters, f"PREPARE {name} AS {numbered}", execute)


def run_on_driver(
    connection: sa.Connection, sql: str, parameters: tuple[Any, ...] = ()
) -> tuple[list[tuple[Any, ...]], int]:
    """As `exec_driver_sql`, whose results cost more to set up than a small statement does to run."""
    if not connection.in_transaction():
        connection.begin()
    dialect, driver = connection.dialect, connection.connection
    try:
        # Of several statements, PyMySQL raises a later one's error when the cursor is closed.
        with contextlib.closing(driver.cursor()) as cursor:
            cursor.execute(sql, parameters)
            return list(cursor.fetchall()) if cursor.description else [], cursor.rowcount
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
    given = {**text.constants, **values, **dict(zip(_KEY_NAMES, values.get("keys", ()), strict=False))}
    return tuple([given[name] if name in given else now().isoformat(" ") for name in text.names])


def _sql(connection: sa.Connection, text: _Text) -> str:
    if not (text.prepare and text.execute) or (prepared := connection.info.get(PREPARED)) is None:
        return text.sql
    if text.execute not in prepared:
        connection.exec_driver_sql(text.prepare, execution_options={"no_parameters": True})
        prepared.add(text.execute)
    return text.execute


def _converted(row: Sequence[Any], converters: Sequence[tuple[int, Callable[[Any], Any]]]) -> tuple[Any, ...]:
    fields = list(row)
    for at, convert in converters:
        fields[at] = convert(fields[at])
    return tuple(fields)
