"""Statements that nearly every request runs, and which cost more to translate and plan than to execute."""

import hashlib
import itertools
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from placement.db.tables import now

MAX_KEYS = 4
"""With more keys than this the work outweighs the overhead, and the plan may depend on their number."""

PREPARED = "placement.prepared"
"""In the `info` of a connection that has a PostgreSQL session to itself: the statements prepared there."""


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

    def __init__(self, statement: sa.Select[*tuple[Any, ...]] | sa.CompoundSelect[Any] | sa.Insert | sa.Update | sa.Delete) -> None:
        self.statement = statement
        self._texts: dict[tuple[object, ...], _Text] = {}

    def execute(self, connection: sa.Connection, values: Mapping[str, Any]) -> tuple[list[tuple[Any, ...]], int]:
        """The rows, and how many rows matched."""
        keys = values.get("keys", ())
        variant = type(connection.dialect), len(keys), *values
        if (text := self._texts.get(variant)) is None:
            text = self._texts[variant] = self._compile(connection.dialect, values)
        given = {**text.constants, **values, **{f"keys_{number}": key for number, key in enumerate(keys, 1)}}
        parameters = tuple([given[name] if name in given else now().isoformat(" ") for name in text.names])
        result = _run(connection, text, parameters)
        if not result.returns_rows:
            return [], result.rowcount
        rows = list(result.cursor.fetchall())
        result.close()
        return [_converted(row, text.converters) for row in rows] if text.converters else rows, len(rows)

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
        numbers = itertools.count(1)
        numbered = re.sub("%s", lambda _: f"${next(numbers)}", expanded.statement).replace("%%", "%")
        name = f"placement_{hashlib.sha256(numbered.encode()).hexdigest()[:24]}"
        execute = f"EXECUTE {name}({', '.join(['%s'] * len(names))})" if names else f"EXECUTE {name}"
        return _Text(expanded.statement, names, constants, converters, f"PREPARE {name} AS {numbered}", execute)


def _run(connection: sa.Connection, text: _Text, parameters: tuple[Any, ...]) -> sa.CursorResult[Any]:
    if not (text.prepare and text.execute) or (prepared := connection.info.get(PREPARED)) is None:
        return connection.exec_driver_sql(text.sql, parameters)
    if text.execute not in prepared:
        connection.exec_driver_sql(text.prepare, execution_options={"no_parameters": True})
        prepared.add(text.execute)
    return connection.exec_driver_sql(text.execute, parameters)


def _converted(row: Sequence[Any], converters: Sequence[tuple[int, Callable[[Any], Any]]]) -> tuple[Any, ...]:
    fields = list(row)
    for at, convert in converters:
        fields[at] = convert(fields[at])
    return tuple(fields)
