"""Labels: `key=value` names for aggregates."""

import sqlalchemy as sa

from placement.db.ddl import create_table

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    create_table(
        "engine_labels",
        sa.Column("aggregate_id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("label_key", sa.String(63), nullable=False),
        sa.Column("label_value", sa.String(120), nullable=False),
        sa.UniqueConstraint("label_key", "label_value", name="uniq_engine_labels0label"),
    )
