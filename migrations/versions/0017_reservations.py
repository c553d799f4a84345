"""Reservations, and the jobs that run in them."""

import sqlalchemy as sa
from alembic import op

from placement.db.ddl import create_table

revision = "0017"
down_revision = "0016"


def upgrade() -> None:
    long_text = sa.Text(2**24).with_variant(sa.Text(), "postgresql", "sqlite")
    create_table(
        "engine_reservations",
        sa.Column("uuid", sa.String(36), primary_key=True),
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in ("starts_at", "ends_at", "token")),
        *(sa.Column(name, long_text, nullable=False) for name in ("details", "slots")),
        indexes={"engine_reservations_ends_at_idx": ["ends_at"]},
    )
    inspector = sa.inspect(op.get_bind())
    if "reservation" not in {one["name"] for one in inspector.get_columns("engine_jobs")}:
        op.add_column("engine_jobs", sa.Column("reservation", sa.String(36)))
    if "engine_jobs_reservation_idx" not in {one["name"] for one in inspector.get_indexes("engine_jobs")}:
        op.create_index("engine_jobs_reservation_idx", "engine_jobs", ["reservation"])
