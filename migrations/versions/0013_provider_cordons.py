"""A cordon names any provider, and no longer only a root."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    present = {one["name"] for one in sa.inspect(op.get_bind()).get_columns("engine_cordons")}
    for old, new, kind in ("root_id", "provider_id", sa.Integer()), ("root_uuid", "provider_uuid", sa.String(36)):
        if old in present:
            op.alter_column("engine_cordons", old, new_column_name=new, existing_type=kind, existing_nullable=False)
