"""placement-manage: looks after the database."""

import argparse
import sys
from collections.abc import Sequence
from typing import Any

from oslo_config import cfg

from placement import config
from placement.db import migrate
from placement.db.database import Database
from placement.model.errors import PlacementError
from placement.services import schema


def _sync(database: Database, conf: cfg.ConfigOpts) -> int:
    schema.sync(database)
    return 0


def _version(database: Database, conf: cfg.ConfigOpts) -> int:
    print(database.read(migrate.recorded))
    return 0


def _add_commands(subparsers: Any) -> None:
    db: argparse.ArgumentParser = subparsers.add_parser("db", help="Look after the database.")
    commands = db.add_subparsers(required=True, metavar="COMMAND")
    commands.add_parser("sync", help="Create, adopt or upgrade the database.").set_defaults(run=_sync)
    commands.add_parser("version", help="Print the schema's version.").set_defaults(run=_version)


def main(argv: Sequence[str] | None = None) -> int:
    conf = config.new_config()
    conf.register_cli_opt(cfg.SubCommandOpt("command", handler=_add_commands))
    try:
        config.load(sys.argv[1:] if argv is None else argv, conf)
        return int(conf.command.run(Database(config.database_settings(conf)), conf))
    except PlacementError as error:
        print(f"placement-manage: {error.detail}", file=sys.stderr)
        return 1
