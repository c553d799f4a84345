"""Constraints for any consumer, the keys that they share, and the wider labels of a cluster's domain."""

import sqlalchemy as sa
from alembic import op

from placement.db.ddl import create_table

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    create_table(
        "engine_constraint_keys",
        sa.Column("consumer_uuid", sa.String(36), primary_key=True),
        sa.Column("field", sa.String(32), primary_key=True),
        sa.Column("digest", sa.BigInteger, nullable=False),
        indexes={"engine_constraint_keys_digest_idx": ["digest"]},
    )
    if "within_outer" not in _columns("engine_node_groups"):
        op.add_column("engine_node_groups", sa.Column("within_outer", sa.Text))
    if "is_claim" not in _columns("engine_claims"):
        op.add_column("engine_claims", sa.Column("is_claim", sa.Boolean, nullable=False, server_default=sa.true()))
    if "apart" in _columns("engine_claims"):
        _move_apart_keys()


def _move_apart_keys() -> None:
    op.execute(
        "INSERT INTO engine_constraint_keys (consumer_uuid, field, digest) "
        "SELECT consumer_uuid, 'apart', apart FROM engine_claims WHERE apart IS NOT NULL "
        "AND consumer_uuid NOT IN (SELECT consumer_uuid FROM engine_constraint_keys)"
    )
    if "engine_claims_apart_idx" in {one["name"] for one in sa.inspect(op.get_bind()).get_indexes("engine_claims")}:
        op.drop_index("engine_claims_apart_idx", "engine_claims")
    with op.batch_alter_table("engine_claims") as table:
        table.drop_column("apart")


def _columns(table: str) -> set[str]:
    return {column["name"] for column in sa.inspect(op.get_bind()).get_columns(table)}
