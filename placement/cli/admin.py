"""What placement-manage and placement-status share: they read placement.conf and work on the database itself."""

import contextlib
import dataclasses
import sys
from collections.abc import Callable, Sequence
from typing import Any

from oslo_config import cfg

from placement import config
from placement.cli.output import terminal
from placement.db.database import Database
from placement.model.errors import PlacementError


def run(program: str, add_commands: Callable[[Any], None], argv: Sequence[str] | None, on_error: int) -> int:
    conf = config.new_config()
    conf.register_cli_opt(cfg.SubCommandOpt("command", title="commands", handler=add_commands))
    try:
        config.load(sys.argv[1:] if argv is None else argv, conf)
        # No client is waiting, and a schema change or a scan may take long.
        settings = dataclasses.replace(config.database_settings(conf), answer_seconds=0)
        with contextlib.closing(Database(settings)) as database:
            return int(conf.command.run(database, conf))
    except PlacementError as error:
        terminal.note(f"{program}: {error.detail}")
        return on_error
    except KeyboardInterrupt:
        terminal.note(f"{program}: interrupted. It is safe to run again.")
        return 130
