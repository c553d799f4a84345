"""Finds providers and consumers by a part of a name or the start of a UUID."""

from typing import Literal

import sqlalchemy as sa

from placement.db.core.transaction import Transaction
from placement.db.store.consumers import CONSUMERS
from placement.db.tables import allocations, consumers, projects, providers
from placement.model.records import Consumer


def provider_ids(
    tx: Transaction, level: Literal["roots", "children"], name_part: str, uuid_start: str | None, limit: int
) -> list[int]:
    """The shortest names first, so that a whole name comes before the names that contain it."""
    name: sa.ColumnElement[str] = providers.c.name
    parent = providers.c.parent_provider_id
    if tx.dialect == "mysql":  # an adopted column may be unable to hold the text, and then refuses to be compared
        from sqlalchemy.dialects import mysql

        name = sa.cast(name, mysql.CHAR(charset="utf8mb4"))
    matches = name.icontains(name_part, autoescape=True)
    if uuid_start:
        matches |= providers.c.uuid.startswith(uuid_start, autoescape=True)
    statement = sa.select(providers.c.id).where(matches, parent.is_(None) if level == "roots" else parent.is_not(None))
    return [found for (found,) in tx.rows(statement.order_by(sa.func.char_length(name), name).limit(limit))]


def consumers_from(tx: Transaction, uuid_start: str, project_id: str | None, limit: int) -> list[Consumer]:
    """One that holds nothing does not exist."""
    statement = CONSUMERS.where(
        consumers.c.uuid.startswith(uuid_start, autoescape=True),
        sa.exists().where(allocations.c.consumer_id == consumers.c.uuid),
    )
    if project_id is not None:
        statement = statement.where(projects.c.external_id == project_id)
    return list(map(Consumer._make, tx.rows(statement.order_by(consumers.c.uuid).limit(limit))))
