"""placement-manage: looks after the database."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from oslo_config import cfg

from placement import config
from placement.cli import admin
from placement.cli.output import terminal
from placement.db.database import Database
from placement.db.repair import backup
from placement.db.schema import revisions
from placement.services import checking, schema

_MORE_MAY_REMAIN, _DAMAGED, _BAD_MAX_COUNT = 1, 3, 127
_CASES_SHOWN = 20


def _sync(database: Database, conf: cfg.ConfigOpts) -> int:
    if findings := schema.sync(database):
        terminal.note("The database is synced, but holds damage; placement-manage db check lists it.")
    for finding in findings:
        terminal.note(f"  {finding}")
    return 0


def _version(database: Database, conf: cfg.ConfigOpts) -> int:
    table = revisions.VERSION_TABLE if conf.command.engine else revisions.SHARED_VERSION_TABLE
    terminal.say(str(database.read(revisions.recorded, table)))
    return 0


def _stamp(database: Database, conf: cfg.ConfigOpts) -> int:
    database.write(revisions.stamp, conf.command.revision)
    return 0


def _backup(database: Database, conf: cfg.ConfigOpts) -> int:
    backup.copy(database.writer.url, conf.command.target)
    return 0


def _check(database: Database, conf: cfg.ConfigOpts) -> int:
    database.read(revisions.require_current)
    kinds = [*checking.shared_damage(config.settings(conf).default_owner), checking.DRIFT, checking.MISCOUNTED]
    if conf.command.repair:
        for kind in kinds:
            if count := checking.repair(database, kind):
                terminal.say(f"{kind.title}: {count} repaired.")
    findings = checking.check(database, [*kinds, checking.OVER_FULL])
    for finding in findings:
        terminal.say(str(finding))
        shown = finding.cases if conf.command.every_case else finding.cases[:_CASES_SHOWN]
        for case in shown:
            terminal.say(f"  {case}")
        if more := len(finding.cases) - len(shown):
            terminal.say(f"  and {more} more, which --all lists")
    if any(finding.kind is not checking.OVER_FULL for finding in findings):
        return _DAMAGED
    terminal.say("No damage found.")
    return 0


def _migrate_data(database: Database, conf: cfg.ConfigOpts) -> int:
    most = conf.command.max_count
    if most is not None and not (most.isdecimal() and int(most)):
        terminal.note("placement-manage: --max-count must be a positive whole number.")
        return _BAD_MAX_COUNT
    database.read(revisions.require_current)
    migrations = {
        "set_root_provider_ids": checking.NULL_ROOTS,
        "create_incomplete_consumers": checking.unrecorded_consumers(config.settings(conf).default_owner),
    }
    rows, done = [], 0
    for name, kind in migrations.items():
        found = len(database.read(kind.find))
        completed = checking.repair(database, kind, max(int(most) - done, 0) if most else None)
        rows.append((name, found, completed))
        done += completed
    terminal.table(["Migration", "Total Found", "Completed"], rows)
    return _MORE_MAY_REMAIN if most and done else 0


def _add_commands(subparsers: Any) -> None:
    commands = subparsers.add_parser("db", help="Look after the database.").add_subparsers(
        required=True, metavar="COMMAND"
    )

    def add(name: str, run: object, text: str) -> Any:
        parser = commands.add_parser(name, help=text, description=text)
        parser.set_defaults(run=run)
        return parser

    add("sync", _sync, "Create, adopt or upgrade the database, and bring its derived data up to date.")
    version = add("version", _version, "Print the revision of the tables shared with OpenStack Placement.")
    version.add_argument(
        "--engine", action="store_true", help="print the revision of placement-engine's own tables instead"
    )
    stamp = add("stamp", _stamp, "Record a revision without changing any table.")
    stamp.add_argument("revision", metavar="VERSION", help="head, base, or a revision of either project")
    check = add("check", _check, f"Report damage and drifted derived data. Exits with {_DAMAGED} if any is left.")
    check.add_argument("--repair", action="store_true", help="first repair what is safe to repair")
    check.add_argument("--all", dest="every_case", action="store_true", help="list every case")
    copy = add("backup", _backup, "Copy an SQLite database consistently, while it is in use.")
    copy.add_argument("target", metavar="FILE", type=Path, help="the copy, which must not exist yet")
    migrate = add("online_data_migrations", _migrate_data, "Fill in missing roots and consumers.")
    migrate.add_argument(
        "--max-count", metavar="N", help="stop after N records, and exit with 1 if any record was changed"
    )


def main(argv: Sequence[str] | None = None) -> int:
    return admin.run("placement-manage", _add_commands, argv, on_error=1)
