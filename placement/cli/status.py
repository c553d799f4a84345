"""placement-status: says whether this release can take over the database. It runs before or after db sync."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from oslo_config import cfg
from oslo_upgradecheck import upgradecheck
from oslo_upgradecheck.upgradecheck import Code, Result

from placement.cli import admin
from placement.cli.output import terminal
from placement.db.database import Database
from placement.db.schema import revisions
from placement.db.store import health
from placement.model.errors import Invalid
from placement.services import checking

_COULD_NOT_CHECK = 255
_CHECKS = [
    ("Missing Root Provider IDs", [checking.NULL_ROOTS], Code.FAILURE),
    ("Incomplete Consumers", [checking.UNRECORDED_CONSUMERS], Code.WARNING),
    ("Provider Trees", [checking.WRONG_ROOTS, checking.CYCLES], Code.WARNING),
]


def _results(database: Database) -> Iterator[tuple[str, Result]]:
    try:
        database.read(revisions.require_upgradable)
    except Invalid as error:
        yield "Database Schema", Result(Code.FAILURE, error.detail)
        return
    yield "Database Schema", Result(Code.SUCCESS)
    for name, kinds, code in _CHECKS:
        yield name, _result(code, checking.check(database, kinds))
    yield "Database Settings", _result(Code.FAILURE, database.read(health.misconfigurations))


def _result(code: Code, findings: Iterable[object]) -> Result:
    details = " ".join(map(str, findings))
    return Result(code, details) if details else Result(Code.SUCCESS)


class _UpgradeChecks(upgradecheck.UpgradeCommands):
    """Takes finished results, since the first decides whether the other checks can run."""

    def __init__(self, results: Iterable[tuple[str, Result]]) -> None:
        self._upgrade_checks = tuple((name, lambda _, result=result: result) for name, result in results)

    def _get_details(self, upgrade_check_result: Result) -> str | None:
        """Wrapped only on a terminal: wrapping splits the UUIDs and phrases that a program looks for."""
        if upgrade_check_result.details is None:
            return None
        details = terminal.printable_on(sys.stdout, upgrade_check_result.details)
        return super()._get_details(Result(upgrade_check_result.code, details)) if sys.stdout.isatty() else details


def _check(database: Database, conf: cfg.ConfigOpts) -> int:
    checks = _UpgradeChecks(_results(database))
    # The library looks for --json in this variable of its own, and nowhere else.
    previous, upgradecheck.CONF = upgradecheck.CONF, conf
    try:
        return checks.check()
    finally:
        upgradecheck.CONF = previous


def _add_commands(subparsers: Any) -> None:
    upgrade = subparsers.add_parser("upgrade", help="Prepare for an upgrade.")
    check = upgrade.add_subparsers(required=True, metavar="COMMAND").add_parser(
        "check", help="Exits with 0 if all is well, 1 on a warning, 2 on a failure and 255 if it cannot check."
    )
    check.add_argument("--json", action="store_true", help="print JSON")
    check.set_defaults(run=_check)


def main(argv: Sequence[str] | None = None) -> int:
    return admin.run("placement-status", _add_commands, argv, on_error=_COULD_NOT_CHECK)
