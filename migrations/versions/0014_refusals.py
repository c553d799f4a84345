"""Refused requests, and the request ids that find them."""

import sqlalchemy as sa

from placement.db.ddl import create_table

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    create_table(
        "engine_refusals",
        sa.Column("id", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("digest", sa.BigInteger, nullable=False),
        sa.Column("project_id", sa.String(255), nullable=False),
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in ("first_time", "time", "count")),
        sa.Column("details", sa.Text, nullable=False),
        sa.Column("request_id", sa.String(64), nullable=False),
        sa.Column("global_request_id", sa.String(128)),
        indexes={
            "engine_refusals_digest_idx": ["digest"],
            "engine_refusals_project_idx": ["project_id", "time"],
            "engine_refusals_time_idx": ["time"],
        },
    )
    create_table(
        "engine_refused_requests",
        sa.Column("request_id", sa.String(64), primary_key=True),
        sa.Column("global_request_id", sa.String(128)),
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in ("refusal_id", "time")),
        indexes={
            "engine_refused_requests_global_idx": ["global_request_id"],
            "engine_refused_requests_refusal_idx": ["refusal_id"],
            "engine_refused_requests_time_idx": ["time"],
        },
    )
