"""Tables that give names their ids: classes, traits, aggregates, projects, users and consumer types."""

from collections.abc import Collection, Iterable
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from placement.db import tables
from placement.db.core.journal import State
from placement.db.core.prepared import Prepared
from placement.db.core.transaction import KEYS, Transaction
from placement.model.events import Noun
from placement.model.names import STANDARD_CLASSES, STANDARD_TRAITS

FIRST_CUSTOM_CLASS_ID = 10_000


class Registry:
    """Values that get a row on first use and keep it."""

    def __init__(self, column: sa.Column[Any]) -> None:
        self._table, self._key = column.table, column.name
        self._by_value = sa.select(column, column.table.c.id).where(column.in_(KEYS))
        self._one = self.id_of("value")

    def id_of(self, parameter: str) -> sa.Select[Any]:
        return sa.select(self._table.c.id).where(self._table.c[self._key] == sa.bindparam(parameter))

    def ensure_one(self, tx: Transaction, value: str) -> int:
        """Equality is the database's, which on an adopted MySQL database ignores case."""
        if not (found := tx.rows(self._one, value=value)):
            tx.run(self._table.insert(), **{self._key: value})
            found = tx.rows(self._one, value=value)
        return int(found[0][0])

    def ensure(self, tx: Transaction, values: Collection[str]) -> dict[str, int]:
        found: dict[str, int] = dict(tx.rows_in(self._by_value, values))
        if missing := sorted(set(values).difference(found)):
            tx.run_each(self._table.insert(), [{self._key: value} for value in missing])
            found |= dict(tx.rows_in(self._by_value, missing))
        return found


class Vocabulary:
    """Classes or traits. Their ids are read each time, since a restore can change even the standard ones."""

    def __init__(self, noun: Noun, table: sa.Table, user: sa.Column[Any], standard: Collection[str]) -> None:
        self._noun, self._table, self._user, self._standard = noun, table, user, standard
        self._pairs = sa.select(table.c.name, table.c.id)
        self._by_name = Prepared(self._pairs.where(table.c.name.in_(KEYS)))
        self._by_id = Prepared(self._pairs.where(table.c.id.in_(KEYS)))
        self._is_used = sa.exists().where(user == table.c.id)

    def ids(self, tx: Transaction, names: Iterable[str]) -> dict[str, int]:
        """Leaves out names that do not exist."""
        wanted = set(names)
        return {name: number for name, number in tx.rows_in(self._by_name, wanted) if name in wanted}

    def names(self, tx: Transaction, ids: Iterable[int]) -> dict[int, str]:
        return {number: name for name, number in tx.rows_in(self._by_id, set(ids))}

    def listing(self, tx: Transaction, used: bool | None = None) -> dict[str, datetime | None]:
        """Every name, or those that are or are not in use, with when each last changed."""
        statement = sa.select(self._table.c.name, tables.modified(self._table)).order_by(self._table.c.id)
        if used is not None:
            statement = statement.where(self._is_used if used else ~self._is_used)
        return dict(tx.rows(statement))

    def modified(self, tx: Transaction, number: int) -> datetime | None:
        [(when,)] = tx.rows(sa.select(tables.modified(self._table)).where(self._table.c.id == number))
        return when  # type: ignore[no-any-return]

    def in_use(self, tx: Transaction, number: int) -> bool:
        return bool(tx.rows(sa.select(self._user).where(self._user == number).limit(1)))

    def add(self, tx: Transaction, names: Collection[str]) -> None:
        self._insert(tx, names)
        for name in names:
            tx.journal.note(self._noun, name, None, State({"name": name}))

    def add_missing_standard(self, tx: Transaction) -> None:
        stored = {name for name, _ in tx.rows(self._pairs)}
        self._insert(tx, sorted(set(self._standard) - stored))

    def rename(self, tx: Transaction, number: int, name: str) -> None:
        self._note_end(tx, number, State({"name": name}))
        tx.run(self._table.update().where(self._table.c.id == number), name=name)

    def delete(self, tx: Transaction, number: int) -> None:
        self._note_end(tx, number, None)
        tx.run(self._table.delete().where(self._table.c.id == number))

    def _note_end(self, tx: Transaction, number: int, after: State | None) -> None:
        for name in self.names(tx, [number]).values():
            tx.journal.note(self._noun, name, State({"name": name}), after)

    def _insert(self, tx: Transaction, names: Iterable[str]) -> None:
        tx.run_each(self._table.insert(), [{"name": name} for name in names])


class _Classes(Vocabulary):
    def _insert(self, tx: Transaction, names: Iterable[str]) -> None:
        """A standard class's id is its place in the standard list; custom ids count up from 10,000."""
        taken = {number for _, number in tx.rows(self._pairs)}
        highest = max(FIRST_CUSTOM_CLASS_ID - 1, *taken, 0)
        rows = []
        for name in names:
            if name in STANDARD_CLASSES and STANDARD_CLASSES.index(name) not in taken:
                rows.append({"id": STANDARD_CLASSES.index(name), "name": name})
            else:
                highest += 1
                rows.append({"id": highest, "name": name})
        tx.run_each(self._table.insert(), rows)


CLASSES: Vocabulary = _Classes(
    "resource_class", tables.resource_classes, tables.inventories.c.resource_class_id, STANDARD_CLASSES
)
TRAITS = Vocabulary("trait", tables.traits, tables.provider_traits.c.trait_id, STANDARD_TRAITS)
AGGREGATES = Registry(tables.aggregates.c.uuid)
PROJECTS = Registry(tables.projects.c.external_id)
USERS = Registry(tables.users.c.external_id)
CONSUMER_TYPES = Registry(tables.consumer_types.c.name)
