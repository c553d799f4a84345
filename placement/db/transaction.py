"""One open transaction, and the few ways in which statements run in it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import sqlalchemy as sa

from placement.db.cache import Memory
from placement.db.prepared import MAX_KEYS, Prepared, SessionSwapped

Item = TypeVar("Item")
Row = tuple[Any, ...]
Statement = sa.Executable | Prepared

KEYS: sa.BindParameter[Any] = sa.bindparam("keys", expanding=True)
"""Stands for the list in `column.in_(KEYS)`, in statements run by `rows_in` and `run_in`."""

_KEYS_PER_STATEMENT = 2000


class Retry(Exception):
    """Something moved before it could be locked. The whole transaction is run again."""


@dataclass(slots=True)
class Transaction:
    """A reading transaction sees one snapshot. A writing one sees the latest commits, so it locks before it reads."""

    connection: sa.Connection
    memory: Memory
    writes: bool
    locked_roots: set[int] = field(default_factory=set)

    @property
    def dialect(self) -> str:
        return self.connection.dialect.name

    def rows(self, statement: Statement, **values: Any) -> Sequence[Row]:
        if isinstance(statement, Prepared):
            if len(values.get("keys", ())) <= MAX_KEYS:
                return self._prepared(statement, values)[0]
            statement = statement.statement
        return list(map(tuple, self.connection.execute(statement, values).all()))

    def rows_in(self, statement: Statement, keys: Iterable[Any], **values: Any) -> list[Row]:
        return [row for some in batches(list(keys)) for row in self.rows(statement, keys=some, **values)]

    def run(self, statement: Statement, **values: Any) -> int:
        """Returns how many rows matched."""
        if isinstance(statement, Prepared):
            if len(values.get("keys", ())) <= MAX_KEYS:
                return self._prepared(statement, values)[1]
            statement = statement.statement
        return self.connection.execute(statement, values).rowcount

    def run_in(self, statement: Statement, keys: Iterable[Any], **values: Any) -> int:
        return sum(self.run(statement, keys=some, **values) for some in batches(list(keys)))

    def run_each(self, statement: Statement, rows: Sequence[Mapping[str, Any]]) -> None:
        if len(rows) == 1:
            self.run(statement, **rows[0])
        elif rows:
            self.connection.execute(statement.statement if isinstance(statement, Prepared) else statement, rows)

    def _prepared(self, statement: Prepared, values: Mapping[str, Any]) -> tuple[list[Row], int]:
        try:
            return statement.execute(self.connection, values)
        except SessionSwapped:
            raise Retry from None


def batches(items: Sequence[Item], size: int = _KEYS_PER_STATEMENT) -> Iterator[Sequence[Item]]:
    return (items[start : start + size] for start in range(0, len(items), size))
