"""The tables shared with OpenStack Placement. A database that it made already has them, and is left as it is."""

from typing import Any

import sqlalchemy as sa
from alembic import op

from placement.db.ddl import create_table

revision = "0001"
down_revision = None

SHARED_REVISION = "a082b8bb98d0"


def upgrade() -> None:
    connection = op.get_bind()
    marker = sa.table("alembic_version", sa.column("version_num"))
    if sa.inspect(connection).has_table(marker.name) and connection.execute(sa.select(marker)).first():
        return
    _create_tables()
    # Written last, and by OpenStack Placement's name for this schema, so that it can use the database too.
    create_table(marker.name, sa.Column("version_num", sa.String(32), primary_key=True))
    connection.execute(marker.insert().values(version_num=SHARED_REVISION))


def _stamps() -> list[sa.Column[Any]]:
    return [sa.Column("created_at", sa.DateTime), sa.Column("updated_at", sa.DateTime)]


def _row() -> list[sa.Column[Any]]:
    return [*_stamps(), sa.Column("id", sa.Integer, primary_key=True)]


def _integers(*names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, sa.Integer, nullable=False) for name in names]


def _create_tables() -> None:
    for table, column, length in [
        ("consumer_types", "name", 255),
        ("placement_aggregates", "uuid", 36),
        ("projects", "external_id", 255),
        ("resource_classes", "name", 255),
        ("traits", "name", 255),
        ("users", "external_id", 255),
    ]:
        create_table(
            table,
            *_row(),
            sa.Column(column, sa.String(length), nullable=column == "uuid"),
            sa.UniqueConstraint(column, name=f"uniq_{table}0{column}"),
        )
    create_table(
        "resource_providers",
        *_row(),
        sa.Column("uuid", sa.String(36), nullable=False),
        sa.Column("name", sa.String(200)),
        sa.Column("generation", sa.Integer),
        sa.Column("root_provider_id", sa.Integer, sa.ForeignKey("resource_providers.id")),
        sa.Column("parent_provider_id", sa.Integer, sa.ForeignKey("resource_providers.id")),
        sa.UniqueConstraint("uuid", name="uniq_resource_providers0uuid"),
        sa.UniqueConstraint("name", name="uniq_resource_providers0name"),
        indexes={
            "resource_providers_root_provider_id_idx": ["root_provider_id"],
            "resource_providers_parent_provider_id_idx": ["parent_provider_id"],
        },
    )
    create_table(
        "inventories",
        *_row(),
        *_integers("resource_provider_id", "resource_class_id"),
        *_integers("total", "reserved", "min_unit", "max_unit", "step_size"),
        sa.Column("allocation_ratio", sa.Double, nullable=False),
        sa.UniqueConstraint(
            "resource_provider_id", "resource_class_id", name="uniq_inventories0resource_provider_resource_class"
        ),
        indexes={"inventories_resource_class_id_idx": ["resource_class_id"]},
    )
    create_table(
        "allocations",
        *_row(),
        *_integers("resource_provider_id"),
        sa.Column("consumer_id", sa.String(36), nullable=False),
        *_integers("resource_class_id", "used"),
        indexes={
            "allocations_resource_provider_class_used_idx": ["resource_provider_id", "resource_class_id", "used"],
            "allocations_resource_class_id_idx": ["resource_class_id"],
            "allocations_consumer_id_idx": ["consumer_id"],
        },
    )
    create_table(
        "consumers",
        *_row(),
        sa.Column("uuid", sa.String(36), nullable=False),
        *_integers("project_id", "user_id"),
        sa.Column("generation", sa.Integer, nullable=False, server_default=sa.text("0")),
        sa.Column(
            "consumer_type_id", sa.Integer, sa.ForeignKey("consumer_types.id", name="consumers_consumer_type_id_fkey")
        ),
        sa.UniqueConstraint("uuid", name="uniq_consumers0uuid"),
        indexes={
            "consumers_project_id_uuid_idx": ["project_id", "uuid"],
            "consumers_project_id_user_id_uuid_idx": ["project_id", "user_id", "uuid"],
            "consumers_consumer_type_id_idx": ["consumer_type_id"],
        },
    )
    create_table(
        "resource_provider_aggregates",
        *_stamps(),
        *_integers("resource_provider_id", "aggregate_id"),
        sa.PrimaryKeyConstraint("resource_provider_id", "aggregate_id"),
        indexes={"resource_provider_aggregates_aggregate_id_idx": ["aggregate_id"]},
    )
    create_table(
        "resource_provider_traits",
        *_stamps(),
        sa.Column("trait_id", sa.Integer, sa.ForeignKey("traits.id"), nullable=False),
        sa.Column("resource_provider_id", sa.Integer, sa.ForeignKey("resource_providers.id"), nullable=False),
        sa.PrimaryKeyConstraint("trait_id", "resource_provider_id"),
        indexes={"resource_provider_traits_resource_provider_trait_idx": ["resource_provider_id", "trait_id"]},
    )
