"""Schema changes that are safe to repeat, since MySQL cannot roll an interrupted migration back.

Released migrations call this, so what it creates must not change.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa
from alembic import op


def create_table(name: str, *parts: Any, indexes: Mapping[str, Sequence[str]] | None = None, **options: Any) -> None:
    """Creates whatever is missing of a table and its indexes. Its text holds any character and compares exactly."""
    mariadb = getattr(op.get_bind().dialect, "is_mariadb", False)
    collation = "utf8mb4_nopad_bin" if mariadb else "utf8mb4_0900_bin"
    for dialect in "mysql", "mariadb":
        options |= {f"{dialect}_engine": "InnoDB", f"{dialect}_charset": "utf8mb4", f"{dialect}_collate": collation}
    op.create_table(name, *parts, if_not_exists=True, **options)
    present = {index["name"] for index in sa.inspect(op.get_bind()).get_indexes(name)}
    # If an early migration is run again, a later one may have dropped a column that it indexes.
    existing = {column["name"] for column in sa.inspect(op.get_bind()).get_columns(name)}
    for index, columns in (indexes or {}).items():
        if index not in present and existing.issuperset(columns):
            op.create_index(index, name, list(columns))
