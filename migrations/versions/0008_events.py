"""History: events, the keys that find them, and how far they have been dropped."""

import sqlalchemy as sa
from sqlalchemy.dialects import mysql

from placement.db.ddl import create_table

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    create_table(
        "engine_events",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("position", sa.BigInteger),
        sa.Column("time", sa.BigInteger, nullable=False),
        sa.Column("user_id", sa.Text),
        sa.Column("request_id", sa.String(64)),
        sa.Column("size", sa.Integer, nullable=False),
        sa.Column("changes", sa.Text().with_variant(mysql.LONGTEXT(), "mysql", "mariadb"), nullable=False),
        indexes={"engine_events_position_idx": ["position", "id"]},
    )
    create_table(
        "engine_event_keys",
        sa.Column("digest", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("position", sa.BigInteger, primary_key=True, autoincrement=False),
        indexes={"engine_event_keys_position_idx": ["position"]},
    )
    create_table(
        "engine_event_horizon",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("position", sa.BigInteger, nullable=False),
    )
