"""Lets a label and a claim tell their record from a later one with the same id, and drops an unused index."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    _add_column("engine_labels", "aggregate_uuid", sa.String(36))
    op.execute(
        "UPDATE engine_labels SET aggregate_uuid = "
        "(SELECT uuid FROM placement_aggregates WHERE placement_aggregates.id = engine_labels.aggregate_id) "
        "WHERE aggregate_uuid IS NULL"
    )
    op.execute("DELETE FROM engine_labels WHERE aggregate_uuid IS NULL")
    _add_column("engine_claims", "created_at", sa.DateTime())
    op.execute(
        "UPDATE engine_claims SET created_at = "
        "(SELECT consumers.created_at FROM consumers WHERE consumers.id = engine_claims.consumer_id) "
        "WHERE created_at IS NULL"
    )
    _drop_index("engine_trees", "engine_trees_unsealed_idx")


def _add_column(table: str, name: str, kind: sa.String | sa.DateTime) -> None:
    if name not in {column["name"] for column in sa.inspect(op.get_bind()).get_columns(table)}:
        op.add_column(table, sa.Column(name, kind))


def _drop_index(table: str, name: str) -> None:
    def is_there() -> bool:
        return name in {index["name"] for index in sa.inspect(op.get_bind()).get_indexes(table)}

    try:
        if is_there():
            op.drop_index(name, table)
    except sa.exc.OperationalError:
        # On MySQL, another migration may have dropped it first.
        if op.get_bind().dialect.name != "mysql" or is_there():
            raise
