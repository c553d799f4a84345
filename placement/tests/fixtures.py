"""A real database for one test."""

import contextlib
from pathlib import Path

import fixtures
from oslo_config.fixture import Config

from placement import config
from placement.db import database
from placement.services import schema


class Database(fixtures.Fixture):
    """Syncs the database of `conf_fixture`. With `set_config` that is a new SQLite file, removed at clean-up."""

    def __init__(self, conf_fixture: Config, set_config: bool = True) -> None:
        super().__init__()
        self.conf_fixture, self.set_config = conf_fixture, set_config

    def _setUp(self) -> None:
        if self.set_config:
            path = Path(self.useFixture(fixtures.TempDir()).path, "placement.db")
            self.conf_fixture.config(
                group="placement_database", connection=f"sqlite:///{path}", sqlite_synchronous=False
            )
        with contextlib.closing(database.Database(config.database_settings(self.conf_fixture.conf))) as opened:
            schema.sync(opened)
