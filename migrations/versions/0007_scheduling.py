"""Claims with their leases, what `fit` learns, cordons, and the domain that a cluster's groups stay in."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import mysql

from placement.db.ddl import create_table

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    create_table(
        "engine_claims",
        sa.Column("consumer_uuid", sa.String(36), primary_key=True),
        sa.Column("consumer_id", sa.Integer, nullable=False),
        sa.Column("apart", sa.BigInteger),
        sa.Column("expires_at", sa.BigInteger),
        sa.Column("details", sa.Text().with_variant(mysql.MEDIUMTEXT(), "mysql", "mariadb"), nullable=False),
        indexes={"engine_claims_apart_idx": ["apart"], "engine_claims_expires_at_idx": ["expires_at"]},
    )
    create_table(
        "engine_recent_requests",
        sa.Column("slot", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("request", sa.String(2000), nullable=False),
    )
    create_table(
        "engine_cordons",
        sa.Column("root_id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("root_uuid", sa.String(36), nullable=False),
        sa.Column("reason", sa.String(1000), nullable=False),
        sa.Column("user_id", sa.String(255), nullable=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
    )
    if "within_label" not in {one["name"] for one in sa.inspect(op.get_bind()).get_columns("engine_node_groups")}:
        op.add_column("engine_node_groups", sa.Column("within_label", sa.String(200)))
    index = "engine_node_group_members_consumer_idx"
    if index not in {one["name"] for one in sa.inspect(op.get_bind()).get_indexes("engine_node_group_members")}:
        op.create_index(index, "engine_node_group_members", ["consumer_uuid"])
