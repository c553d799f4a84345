"""Tree versions, stocks and named locks. No foreign keys: they would stop OpenStack Placement's deletes."""

import sqlalchemy as sa

from placement.db.ddl import create_table

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    create_table(
        "engine_trees",
        sa.Column("root_id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("version", sa.BigInteger, nullable=False),
        sa.Column("structure_version", sa.BigInteger, nullable=False),
    )
    create_table(
        "engine_stocks",
        *(sa.Column(name, sa.Integer, primary_key=True) for name in ("class_id", "root_id", "provider_id")),
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in ("capacity", "used")),
        *(sa.Column(name, sa.Integer, nullable=False) for name in ("min_unit", "max_unit", "step_size", "room")),
        indexes={"engine_stocks_root_id_provider_id_idx": ["root_id", "provider_id"]},
        sqlite_with_rowid=False,
    )
    create_table(
        "engine_locks",
        sa.Column("name", sa.String(64), primary_key=True),
        sa.Column("version", sa.BigInteger, nullable=False),
    )
