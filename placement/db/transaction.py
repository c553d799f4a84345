"""One open transaction, and the few ways in which statements run in it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import sqlalchemy as sa

from placement.db.cache import Memory

Item = TypeVar("Item")
Row = tuple[Any, ...]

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

    def rows(self, statement: sa.Executable, **values: Any) -> Sequence[Row]:
        return list(map(tuple, self.connection.execute(statement, values)))

    def rows_in(self, statement: sa.Executable, keys: Iterable[Any], **values: Any) -> list[Row]:
        return [row for some in batches(list(keys)) for row in self.rows(statement, keys=some, **values)]

    def run(self, statement: sa.Executable, **values: Any) -> int:
        """Returns how many rows matched."""
        return self.connection.execute(statement, values).rowcount

    def run_in(self, statement: sa.Executable, keys: Iterable[Any], **values: Any) -> int:
        return sum(self.run(statement, keys=some, **values) for some in batches(list(keys)))

    def run_each(self, statement: sa.Executable, rows: Sequence[Mapping[str, Any]]) -> None:
        if rows:
            self.connection.execute(statement, rows)


def batches(items: Sequence[Item], size: int = _KEYS_PER_STATEMENT) -> Iterator[Sequence[Item]]:
    return (items[start : start + size] for start in range(0, len(items), size))
