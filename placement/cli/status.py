"""placement-status: says whether this release can take over the database. It runs before or after db sync."""

import enum
import json
from collections.abc import Iterator, Sequence
from typing import Any

from oslo_config import cfg

from placement.cli import admin
from placement.cli.output import terminal
from placement.db.database import Database
from placement.db.schema import revisions
from placement.db.store import health
from placement.model.errors import Invalid
from placement.services import checking

_TITLE = "Upgrade Check Results"
_COULD_NOT_CHECK = 255


class Result(enum.IntEnum):
    """The worst is the exit code, as in every OpenStack project."""

    SUCCESS = 0
    WARNING = 1
    FAILURE = 2


_CHECKS = [
    ("Missing Root Provider IDs", [checking.NULL_ROOTS], Result.FAILURE),
    ("Incomplete Consumers", [checking.UNRECORDED_CONSUMERS], Result.WARNING),
    ("Provider Trees", [checking.WRONG_ROOTS, checking.CYCLES], Result.WARNING),
]


def _results(database: Database) -> Iterator[tuple[str, Result, str | None]]:
    try:
        database.read(revisions.require_upgradable)
    except Invalid as error:
        yield "Database Schema", Result.FAILURE, error.detail
        return
    yield "Database Schema", Result.SUCCESS, None
    for name, kinds, result in _CHECKS:
        findings = checking.check(database, kinds)
        yield name, result if findings else Result.SUCCESS, " ".join(map(str, findings)) or None
    wrong = " ".join(database.read(health.misconfigurations))
    yield "Database Settings", Result.FAILURE if wrong else Result.SUCCESS, wrong or None


def _check(database: Database, conf: cfg.ConfigOpts) -> int:
    results = list(_results(database))
    if conf.command.json:
        checks = [{"check": name, "result": result, "details": details} for name, result, details in results]
        terminal.write(json.dumps({"name": _TITLE, "checks": checks}) + "\n")
    else:
        terminal.say(_TITLE)
        for name, result, details in results:
            for line in "", f"Check: {name}", f"Result: {result.name.title()}", f"Details: {details}":
                terminal.say(line)
    return max(result for _, result, _ in results)


def _add_commands(subparsers: Any) -> None:
    upgrade = subparsers.add_parser("upgrade", help="Prepare for an upgrade.")
    check = upgrade.add_subparsers(required=True, metavar="COMMAND").add_parser(
        "check", help="Exits with 0 if all is well, 1 on a warning, 2 on a failure and 255 if it cannot check."
    )
    check.add_argument("--json", action="store_true", help="print JSON")
    check.set_defaults(run=_check)


def main(argv: Sequence[str] | None = None) -> int:
    return admin.run("placement-status", _add_commands, argv, on_error=_COULD_NOT_CHECK)
