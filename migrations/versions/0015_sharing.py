"""Quotas, the jobs that wait or run under terms, and the room that is held for them."""

import sqlalchemy as sa
from alembic import op

from placement.db.ddl import create_table

revision = "0015"
down_revision = "0014"


def upgrade() -> None:
    create_table(
        "engine_quotas",
        sa.Column("project_id", sa.String(255), primary_key=True),
        sa.Column("details", sa.Text, nullable=False),
    )
    create_table(
        "engine_jobs",
        sa.Column("id", sa.String(36), primary_key=True),
        *(sa.Column(name, sa.String(16), nullable=False) for name in ("kind", "state")),
        *(sa.Column(name, sa.String(255), nullable=False) for name in ("name", "project_id", "user_id")),
        sa.Column("priority", sa.Integer, nullable=False),
        sa.Column("preemptible", sa.Boolean, nullable=False),
        sa.Column("amounts", sa.Text, nullable=False),
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in ("number", "shape", "submitted_at")),
        *(sa.Column(name, sa.BigInteger) for name in ("duration", "predicted", "started_at", "ends_at")),
        *(sa.Column(name, sa.BigInteger) for name in ("ttl", "expires_at", "ended_at")),
        *(sa.Column(name, sa.String(36)) for name in ("lease_id", "preempted_by")),
        sa.Column("body", sa.Text(2**24).with_variant(sa.Text(), "postgresql", "sqlite")),
        indexes={
            "engine_jobs_state_idx": ["state", "number"],
            "engine_jobs_preemptible_idx": ["preemptible", "state", "priority"],
            "engine_jobs_project_idx": ["project_id"],
            "engine_jobs_ends_at_idx": ["ends_at"],
            "engine_jobs_expires_at_idx": ["expires_at"],
        },
    )
    create_table(
        "engine_run_times",
        sa.Column("digest", sa.BigInteger, primary_key=True, autoincrement=False),
        *(sa.Column(name, sa.BigInteger) for name in ("latest", "earlier")),
    )
    create_table(
        "engine_holds",
        sa.Column("holder", sa.String(36), primary_key=True),
        sa.Column("kind", sa.String(16), nullable=False),
        sa.Column("priority", sa.Integer, nullable=False),
        *(sa.Column(name, sa.BigInteger) for name in ("starts_at", "ends_at")),
    )
    create_table(
        "engine_held_room",
        *(sa.Column(name, sa.String(36), primary_key=True) for name in ("holder", "provider_uuid")),
        sa.Column("resource_class", sa.String(255), primary_key=True),
        sa.Column("amount", sa.BigInteger, nullable=False),
        indexes={"engine_held_room_provider_idx": ["provider_uuid"]},
    )
    if "held" not in {one["name"] for one in sa.inspect(op.get_bind()).get_columns("engine_stocks")}:
        op.add_column("engine_stocks", sa.Column("held", sa.BigInteger))
