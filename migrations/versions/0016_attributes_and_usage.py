"""Providers' attributes, and the ledger of usage."""

import sqlalchemy as sa

from placement.db.ddl import create_table

revision = "0016"
down_revision = "0015"


def upgrade() -> None:
    create_table(
        "engine_attributes",
        sa.Column("provider_id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("provider_uuid", sa.String(36), nullable=False),
        sa.Column("content", sa.Text, nullable=False),
    )
    create_table(
        "engine_usage_changes",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        *(sa.Column(name, sa.String(255), nullable=False) for name in ("project_id", "resource_class")),
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in ("time", "amount", "lateness")),
        indexes={"engine_usage_changes_time_idx": ["time"], "engine_usage_changes_project_idx": ["project_id"]},
    )
    create_table(
        "engine_usage_marks",
        sa.Column("kind", sa.String(16), primary_key=True),
        sa.Column("time", sa.BigInteger, primary_key=True, autoincrement=False),
    )
