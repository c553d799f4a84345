"""The columns that statements use. Indexes and constraints are in the migrations."""

import functools
import time
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

metadata = sa.MetaData()


def now() -> datetime:
    return _at(int(time.time()))


@functools.lru_cache(1)
def _at(second: int) -> datetime:
    return datetime.fromtimestamp(second, UTC).replace(tzinfo=None)


def _shared(name: str, *columns: sa.Column[Any]) -> sa.Table:
    """One of OpenStack Placement's tables, which are the truth."""
    stamps = sa.Column("created_at", sa.DateTime, default=now), sa.Column("updated_at", sa.DateTime, onupdate=now)
    return sa.Table(name, metadata, *stamps, *columns)


def _id() -> sa.Column[Any]:
    return sa.Column("id", sa.Integer, primary_key=True)


def _integers(*names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, sa.Integer) for name in names]


def modified(table: sa.FromClause) -> sa.ColumnElement[datetime]:
    return sa.func.coalesce(table.c.updated_at, table.c.created_at)


def lacks(table: sa.Table, reference: sa.Column[Any]) -> sa.ColumnElement[bool]:
    """No row of `table` has the id that `reference` holds."""
    return ~sa.exists().where(table.c.id == reference).correlate(reference.table)


providers = _shared(
    "resource_providers",
    _id(),
    sa.Column("uuid", sa.String(36)),
    sa.Column("name", sa.String(200)),
    *_integers("generation", "root_provider_id", "parent_provider_id"),
)
inventories = _shared(
    "inventories",
    _id(),
    *_integers("resource_provider_id", "resource_class_id", "total", "reserved", "min_unit", "max_unit", "step_size"),
    sa.Column("allocation_ratio", sa.Float),
)
allocations = _shared(
    "allocations",
    _id(),
    sa.Column("consumer_id", sa.String(36)),
    *_integers("resource_provider_id", "resource_class_id", "used"),
)
consumers = _shared(
    "consumers",
    _id(),
    sa.Column("uuid", sa.String(36)),
    *_integers("project_id", "user_id", "generation", "consumer_type_id"),
)
resource_classes = _shared("resource_classes", _id(), sa.Column("name", sa.String(255)))
traits = _shared("traits", _id(), sa.Column("name", sa.String(255)))
consumer_types = _shared("consumer_types", _id(), sa.Column("name", sa.String(255)))
projects = _shared("projects", _id(), sa.Column("external_id", sa.String(255)))
users = _shared("users", _id(), sa.Column("external_id", sa.String(255)))
aggregates = _shared("placement_aggregates", _id(), sa.Column("uuid", sa.String(36)))
provider_traits = _shared("resource_provider_traits", *_integers("resource_provider_id", "trait_id"))
provider_aggregates = _shared("resource_provider_aggregates", *_integers("resource_provider_id", "aggregate_id"))

trees = sa.Table(
    "engine_trees",
    metadata,
    sa.Column("root_id", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("version", sa.BigInteger),
    sa.Column("structure_version", sa.BigInteger),
    sa.Column("lock_token", sa.BigInteger),
    sa.Column("stamp", sa.BigInteger),
)
"""Derived. `version` is a digest of the whole tree, and `structure_version` of all but its stocks."""

shards = sa.Table(
    "engine_shards",
    metadata,
    sa.Column("shard", sa.Integer, primary_key=True, autoincrement=False),
    *(sa.Column(name, sa.BigInteger) for name in ("counter", "checksum")),
)
"""Derived: what changed, as `index/shards.py` describes."""

stocks = sa.Table(
    "engine_stocks",
    metadata,
    *_integers("class_id", "root_id", "provider_id"),
    sa.Column("capacity", sa.BigInteger),
    sa.Column("used", sa.BigInteger),
    *_integers("min_unit", "max_unit", "step_size", "room"),
    sa.Column("held", sa.BigInteger),
)
"""Derived: each inventory as a `Stock`, so that no query sums allocations or does float arithmetic.

`held` is the part of `used` that is only held for later work. It is null unless some hold names the stock.
"""

locks = sa.Table(
    "engine_locks", metadata, sa.Column("name", sa.String(64), primary_key=True), sa.Column("version", sa.BigInteger)
)

labels = sa.Table(
    "engine_labels",
    metadata,
    sa.Column("aggregate_id", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("label_key", sa.String(63)),
    sa.Column("label_value", sa.String(120)),
    sa.Column("aggregate_uuid", sa.String(36)),
)

is_label_of_aggregate = sa.and_(labels.c.aggregate_id == aggregates.c.id, labels.c.aggregate_uuid == aggregates.c.uuid)
"""The id alone is not enough: after a restore, another aggregate can have it."""

node_groups = sa.Table(
    "engine_node_groups",
    metadata,
    *(sa.Column(name, sa.String) for name in ("uuid", "name", "cluster", "description", "project_id", "user_id")),
    *_integers("generation", "node_count", "replication_factor"),
    *(sa.Column(name, sa.String) for name in ("request", "spread", "strategy", "domains")),
    sa.Column("allow_shrink", sa.Boolean),
    *(sa.Column(name, sa.String) for name in ("within_label", "within_outer")),
)
"""`spread` and `domains` are JSON. `within_label` is `key=value`, and `within_outer` the looser labels, with commas."""

node_group_members = sa.Table(
    "engine_node_group_members",
    metadata,
    *(sa.Column(name, sa.String) for name in ("group_uuid", "consumer_uuid", "root_uuid", "planned")),
    *_integers("position"),
)
"""Where each member was put, with its allocations and mappings as JSON. Where it is now, only the allocations say."""

claims = sa.Table(
    "engine_claims",
    metadata,
    *(sa.Column(name, sa.String) for name in ("consumer_uuid", "details", "lease_id")),
    *_integers("consumer_id"),
    *(sa.Column(name, sa.BigInteger) for name in ("ttl", "expires_at", "ended_at")),
    sa.Column("is_claim", sa.Boolean),
    sa.Column("created_at", sa.DateTime, default=now),
)
"""`details` is JSON, and times are in milliseconds. A row that is no claim has constraints or marks a migration."""

constraint_keys = sa.Table(
    "engine_constraint_keys",
    metadata,
    *(sa.Column(name, sa.String) for name in ("consumer_uuid", "field")),
    sa.Column("digest", sa.BigInteger),
)
"""Finds the consumers that share a key, such as that of `apart`. `digest` is of the project and the key."""

heartbeat = sa.Table(
    "engine_heartbeat",
    metadata,
    *_integers("id"),
    *(sa.Column(name, sa.BigInteger) for name in ("beat_at", "ended_until")),
)
"""One row: when a worker last could have renewed a lease, and up to which `expires_at` it ended leases then."""

recent_requests = sa.Table("engine_recent_requests", metadata, *_integers("slot"), sa.Column("request", sa.String))

cordons = sa.Table(
    "engine_cordons",
    metadata,
    *_integers("provider_id"),
    *(sa.Column(name, sa.String) for name in ("provider_uuid", "reason", "user_id")),
    sa.Column("created_at", sa.BigInteger),
)

is_cordon_of_provider = sa.and_(cordons.c.provider_id == providers.c.id, cordons.c.provider_uuid == providers.c.uuid)

attributes = sa.Table(
    "engine_attributes",
    metadata,
    *_integers("provider_id"),
    *(sa.Column(name, sa.String) for name in ("provider_uuid", "content")),
)
"""`content` is JSON. A provider without attributes has no row."""

are_attributes_of_provider = sa.and_(
    attributes.c.provider_id == providers.c.id, attributes.c.provider_uuid == providers.c.uuid
)

events = sa.Table(
    "engine_events",
    metadata,
    sa.Column("id", sa.BigInteger, primary_key=True),
    *(sa.Column(name, sa.BigInteger) for name in ("position", "time")),
    *(sa.Column(name, sa.String) for name in ("user_id", "request_id", "changes")),
    *_integers("size"),
)
"""`changes` is a JSON list of `size` events, as `history/` describes."""

event_keys = sa.Table("engine_event_keys", metadata, *(sa.Column(one, sa.BigInteger) for one in ("digest", "position")))
event_horizon = sa.Table("engine_event_horizon", metadata, *_integers("id"), sa.Column("position", sa.BigInteger))

usage_changes = sa.Table(
    "engine_usage_changes",
    metadata,
    sa.Column("id", sa.BigInteger, primary_key=True),
    *(sa.Column(name, sa.String) for name in ("project_id", "resource_class")),
    *(sa.Column(name, sa.BigInteger) for name in ("time", "amount", "lateness")),
)
"""In a merged row, `lateness` is the sum of each change's amount times the milliseconds that it came after `time`."""

usage_marks = sa.Table("engine_usage_marks", metadata, sa.Column("kind", sa.String), sa.Column("time", sa.BigInteger))

refusals = sa.Table(
    "engine_refusals",
    metadata,
    *(sa.Column(name, sa.BigInteger) for name in ("id", "digest")),
    sa.Column("project_id", sa.String),
    *(sa.Column(name, sa.BigInteger) for name in ("first_time", "time", "count")),
    *(sa.Column(name, sa.String) for name in ("details", "request_id", "global_request_id")),
)
"""`digest` is of what was refused, and `details` is JSON. The request ids are those of the latest repeat."""

refused_requests = sa.Table(
    "engine_refused_requests",
    metadata,
    *(sa.Column(name, sa.String) for name in ("request_id", "global_request_id")),
    *(sa.Column(name, sa.BigInteger) for name in ("refusal_id", "time")),
)

quotas = sa.Table("engine_quotas", metadata, *(sa.Column(name, sa.String) for name in ("project_id", "details")))

jobs = sa.Table(
    "engine_jobs",
    metadata,
    *(sa.Column(name, sa.String) for name in ("id", "kind", "state", "name", "project_id", "user_id")),
    *_integers("priority"),
    sa.Column("preemptible", sa.Boolean),
    *(sa.Column(name, sa.BigInteger) for name in ("number", "shape", "duration", "predicted", "ttl")),
    *(sa.Column(name, sa.BigInteger) for name in ("submitted_at", "started_at", "ends_at", "expires_at", "ended_at")),
    *(sa.Column(name, sa.String) for name in ("lease_id", "preempted_by", "reservation", "amounts", "body")),
)
"""`amounts` is JSON, and so is `body`, which only a waiting job has. The lease's columns are those of `claims`."""

run_times = sa.Table(
    "engine_run_times", metadata, *(sa.Column(name, sa.BigInteger) for name in ("digest", "latest", "earlier"))
)
"""The seconds that each user's last two jobs ran."""

holds = sa.Table(
    "engine_holds",
    metadata,
    *(sa.Column(name, sa.String) for name in ("holder", "kind")),
    *_integers("priority"),
    *(sa.Column(name, sa.BigInteger) for name in ("starts_at", "ends_at")),
)

held_room = sa.Table(
    "engine_held_room",
    metadata,
    *(sa.Column(name, sa.String) for name in ("holder", "provider_uuid", "resource_class")),
    sa.Column("amount", sa.BigInteger),
)

reservations = sa.Table(
    "engine_reservations",
    metadata,
    *(sa.Column(name, sa.String) for name in ("uuid", "details", "slots")),
    *(sa.Column(name, sa.BigInteger) for name in ("starts_at", "ends_at", "token")),
)
"""`details` and `slots` are JSON. `token` is random, and changes with the row."""

by_class = allocations.c.resource_class_id + sa.literal_column("0")
"""Groups allocations by their class, whose name is then `name_of_class`.

No index has this order. Grouped by the name, SQLite would read the allocations once for each class, to spare a sort.
"""
name_of_class = sa.func.max(resource_classes.c.name)
root_of_provider = sa.func.coalesce(providers.c.root_provider_id, providers.c.id)
