"""An index that shows at once whether a worker of schema 0004 has written. Where it can, it holds only those trees."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    name, unsealed = "engine_trees_unsealed_idx", sa.text("version >= 0")
    if name not in {one["name"] for one in sa.inspect(op.get_bind()).get_indexes("engine_trees")}:
        op.create_index(name, "engine_trees", ["version"], sqlite_where=unsealed, postgresql_where=unsealed)
