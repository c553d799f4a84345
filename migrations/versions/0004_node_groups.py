"""Node groups and their members."""

import sqlalchemy as sa
from sqlalchemy.dialects import mysql

from placement.db.ddl import create_table

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    long_text = sa.Text().with_variant(mysql.MEDIUMTEXT(), "mysql", "mariadb")
    create_table(
        "engine_node_groups",
        sa.Column("uuid", sa.String(36), primary_key=True),
        sa.Column("generation", sa.Integer, nullable=False),
        sa.Column("name", sa.String(200), nullable=False),
        sa.Column("cluster", sa.String(200), nullable=False),
        sa.Column("description", sa.String(1000), nullable=False),
        sa.Column("project_id", sa.String(255), nullable=False),
        sa.Column("user_id", sa.String(255), nullable=False),
        sa.Column("node_count", sa.Integer, nullable=False),
        sa.Column("request", long_text, nullable=False),
        sa.Column("spread", long_text, nullable=False),
        sa.Column("replication_factor", sa.Integer, nullable=False),
        sa.Column("allow_shrink", sa.Boolean, nullable=False),
        sa.Column("strategy", sa.String(16), nullable=False),
        sa.Column("domains", long_text, nullable=False),
        sa.UniqueConstraint("project_id", "cluster", "name", name="uniq_engine_node_groups0name"),
    )
    create_table(
        "engine_node_group_members",
        sa.Column("group_uuid", sa.String(36), primary_key=True),
        sa.Column("position", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("consumer_uuid", sa.String(36), nullable=False),
        sa.Column("root_uuid", sa.String(36), nullable=False),
        sa.Column("planned", long_text, nullable=False),
    )
