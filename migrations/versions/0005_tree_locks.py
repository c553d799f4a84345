"""A column to lock a tree by, now that its version follows its content."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    if "lock_token" not in {column["name"] for column in sa.inspect(op.get_bind()).get_columns("engine_trees")}:
        op.add_column("engine_trees", sa.Column("lock_token", sa.BigInteger))
