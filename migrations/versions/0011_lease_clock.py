"""Each lease's length and holder, each claim's project, and the heartbeat that shows when leases could be renewed."""

import json
from datetime import UTC

import sqlalchemy as sa
from alembic import op

from placement.db.ddl import create_table

revision = "0011"
down_revision = "0010"

_LONGEST_GUESS = 3_600_000


def upgrade() -> None:
    create_table(
        "engine_heartbeat",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("beat_at", sa.BigInteger, nullable=False),
        sa.Column("ended_until", sa.BigInteger, nullable=False),
    )
    present = {one["name"] for one in sa.inspect(op.get_bind()).get_columns("engine_claims")}
    for name, kind in ("ttl", sa.BigInteger()), ("lease_id", sa.String(36)), ("ended_at", sa.BigInteger()):
        if name not in present:
            op.add_column("engine_claims", sa.Column(name, kind))
    _guess_lengths()
    _note_projects()


def _note_projects() -> None:
    """The project that made a claim was not stored. The present one is taken for it, so that a later handover shows."""
    claims = sa.table("engine_claims", *map(sa.column, ["consumer_uuid", "details"]))
    consumers = sa.table("consumers", *map(sa.column, ["uuid", "project_id"]))
    projects = sa.table("projects", *map(sa.column, ["id", "external_id"]))
    owned = sa.select(claims.c.consumer_uuid, claims.c.details, projects.c.external_id).where(
        consumers.c.uuid == claims.c.consumer_uuid, projects.c.id == consumers.c.project_id
    )
    rows = [
        {"uuid": uuid, "text": json.dumps({"project_id": project_id} | json.loads(details))}
        for uuid, details, project_id in op.get_bind().execute(owned).all()
    ]
    if rows:
        update = claims.update().where(claims.c.consumer_uuid == sa.bindparam("uuid"))
        op.get_bind().execute(update.values(details=sa.bindparam("text")), rows)


def _guess_lengths() -> None:
    """A lease's length was not stored. It is at most the time from the claim to the lease's end."""
    claims = sa.table("engine_claims", *map(sa.column, ["consumer_uuid", "expires_at", "ttl"]))
    consumers = sa.table("consumers", sa.column("uuid"), sa.column("created_at", sa.DateTime))
    leased = (
        sa.select(claims.c.consumer_uuid, claims.c.expires_at, consumers.c.created_at)
        .outerjoin_from(claims, consumers, consumers.c.uuid == claims.c.consumer_uuid)
        .where(claims.c.expires_at.is_not(None), claims.c.ttl.is_(None))
    )
    rows = []
    for uuid, expires_at, created_at in op.get_bind().execute(leased).all():
        began = int(1000 * created_at.replace(tzinfo=UTC).timestamp()) if created_at else 0
        rows.append({"uuid": uuid, "length": min(max(expires_at - began, 1000), _LONGEST_GUESS)})
    if rows:
        update = claims.update().where(claims.c.consumer_uuid == sa.bindparam("uuid"))
        op.get_bind().execute(update.values(ttl=sa.bindparam("length")), rows)
