"""Which schema a database has. Our revisions are recorded apart from OpenStack Placement's."""

import functools
from importlib import resources

import sqlalchemy as sa

from placement.db.core.prepared import Prepared
from placement.db.core.transaction import Transaction
from placement.model.errors import Invalid, NoSchema

VERSION_TABLE = "engine_alembic_version"
SHARED_VERSION_TABLE = "alembic_version"
SHARED_REVISION = "a082b8bb98d0"
"""OpenStack Placement's name for the layout of the shared tables."""
OLDER_SHARED_REVISIONS = ("b4ed3a175331", "611cd6dffd7b", "b5c396305c25", "422ece571366")


@functools.cache
def ours() -> list[str]:
    """Oldest first. Read from the files' names, since Alembic is large and a worker seldom needs it."""
    files = resources.files("placement_migrations.versions").iterdir()
    return sorted(file.name[:4] for file in files if file.name[:4].isdecimal())


def version_table(name: str) -> sa.Table:
    return sa.Table(name, sa.MetaData(), sa.Column("version_num", sa.String(32), primary_key=True))


_OWN_REVISION = Prepared(sa.select(sa.func.max(version_table(VERSION_TABLE).c.version_num)))


def has_table(tx: Transaction, name: str) -> bool:
    return sa.inspect(tx.connection).has_table(name)


def all_recorded(tx: Transaction, table: str = VERSION_TABLE) -> list[str]:
    """Migrations that race on MySQL can leave several, of which the last is true."""
    return sorted(row[0] for row in tx.rows(version_table(table).select())) if has_table(tx, table) else []


def recorded(tx: Transaction, table: str = VERSION_TABLE) -> str | None:
    return max(all_recorded(tx, table), default=None)


def require_current(tx: Transaction) -> None:
    """Raises `Invalid`, and says what to do, unless the database has exactly this release's schema."""
    if (found := recorded(tx)) != ours()[-1]:
        require_upgradable(tx)
        raise Invalid(_mismatch(found))


def require_same(tx: Transaction) -> None:
    """Raises `NoSchema` if the database's schema is not this release's. It costs one small statement."""
    [(found,)] = tx.rows(_OWN_REVISION)
    if found != ours()[-1]:
        raise NoSchema(_mismatch(found))


def _mismatch(found: str | None) -> str:
    if found is None:
        return "The database lacks placement-engine's tables: run placement-manage db sync."
    if found in ours():
        return f"The database is at revision {found}, not {ours()[-1]}: run placement-manage db sync."
    return (
        f"A later release of placement-engine upgraded this database to revision {found}, and this release knows only "
        f"{ours()[-1]}: install the later release here, and restart its workers."
    )


def require_upgradable(tx: Transaction) -> None:
    # Read in the reverse of the order in which a concurrent migration writes.
    own, shared = recorded(tx), recorded(tx, SHARED_VERSION_TABLE)
    has_providers = has_table(tx, "resource_providers")
    if shared in OLDER_SHARED_REVISIONS:
        raise Invalid(
            f"The database has an older schema of OpenStack Placement ({shared}). Run `placement-manage db sync` "
            f"from OpenStack Placement 16.0.0 to bring it to {SHARED_REVISION}, then from placement-engine."
        )
    if shared not in (None, SHARED_REVISION):
        raise Invalid(
            f"The database has a schema that this release does not know ({shared}); it knows {SHARED_REVISION}. "
            "Check that the connection names a Placement database, or upgrade placement-engine."
        )
    if own not in (None, *ours()):
        raise Invalid(_mismatch(own))
    if shared and not has_providers:
        raise Invalid(
            "The database is stamped with a version but lacks Placement's tables. "
            "Restore them, or start afresh with `placement-manage db stamp base`."
        )
    if shared is None and has_providers and (own or not has_table(tx, VERSION_TABLE)):
        raise Invalid(
            "The database has Placement's tables but no record of their version. "
            "Record it with `placement-manage db stamp VERSION`, then run `placement-manage db sync`."
        )


def stamp(tx: Transaction, version: str) -> None:
    """`head`, `base` and abbreviations mean what they do to OpenStack Placement."""
    shared = (*OLDER_SHARED_REVISIONS, SHARED_REVISION)
    wanted = SHARED_REVISION if version in ("head", "heads") else version
    matches = [wanted] if wanted in ours() else [revision for revision in shared if revision.startswith(wanted)]
    if len(matches) != 1 and version != "base":
        raise Invalid(
            f"{version!r} names no single revision. Give head, base, or one of {', '.join([*shared, *ours()])}."
        )
    table = version_table(VERSION_TABLE if wanted in ours() else SHARED_VERSION_TABLE)
    table.create(tx.connection, checkfirst=True)
    tx.run(table.delete())
    tx.run_each(table.insert(), [{"version_num": revision} for revision in matches])
