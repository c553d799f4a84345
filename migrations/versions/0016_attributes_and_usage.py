"""Providers' attributes."""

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
