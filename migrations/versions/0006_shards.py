"""Counters by which a worker learns what changed. `db sync` fills them, and stamps the trees."""

import sqlalchemy as sa
from alembic import op

from placement.db.ddl import create_table

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    create_table(
        "engine_shards",
        sa.Column("shard", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("counter", sa.BigInteger, nullable=False),
        sa.Column("checksum", sa.BigInteger, nullable=False),
    )
    if "stamp" not in {column["name"] for column in sa.inspect(op.get_bind()).get_columns("engine_trees")}:
        op.add_column("engine_trees", sa.Column("stamp", sa.BigInteger))
    if "engine_trees_stamp_idx" not in {one["name"] for one in sa.inspect(op.get_bind()).get_indexes("engine_trees")}:
        op.create_index("engine_trees_stamp_idx", "engine_trees", ["stamp"])
