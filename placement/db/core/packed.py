"""Lists packed into one column of text. Drivers spend their time per row, and equal texts are unpacked once."""

import functools
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa


def packed(columns: Sequence[sa.ColumnElement[Any]], *conditions: sa.ColumnElement[bool]) -> sa.ScalarSelect[str]:
    """The matching rows as `a:b,a:b`."""
    colon = sa.literal_column("':'", sa.String)
    texts = [column if isinstance(column.type, sa.String) else sa.cast(column, sa.String) for column in columns]
    item = functools.reduce(lambda left, right: left + colon + right, texts)
    return sa.select(sa.func.aggregate_strings(item, ",")).where(*conditions).scalar_subquery()


def items(text: str | None) -> list[str]:
    return text.split(",") if text else []
