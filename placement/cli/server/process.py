"""Configures the service, and runs it under gunicorn."""

import contextlib
import socket
from collections.abc import Sequence
from pathlib import Path
from wsgiref.types import WSGIApplication

import gunicorn.app.base
from oslo_config import cfg

from placement import config
from placement.cli.output import terminal
from placement.cli.server import demo as sample
from placement.cli.server import worker
from placement.db.database import Database
from placement.model.errors import Invalid
from placement.wsgi import wiring

_REQUEST_SECONDS = 300
_CONFIG_FILE = "placement.conf"


class _Gunicorn(gunicorn.app.base.BaseApplication):  # type: ignore[misc]
    def __init__(self, application: WSGIApplication, limits: config.Limits, options: dict[str, object]) -> None:
        self._application, self.limits, self._options = application, limits, options
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._options.items():
            if name in self.cfg.settings:
                self.cfg.set(name, value)

    def load(self) -> WSGIApplication:
        return self._application


def configure(sources: Sequence[str], database_url: str | None, demo: bool) -> cfg.ConfigOpts:
    """`sources` are oslo.config's own arguments."""
    conf = config.new_config()
    if demo and sources:
        raise Invalid("--demo writes sample data, so it takes no --config-file or --config-dir.")
    if demo:
        conf([], project="placement", default_config_files=[], default_config_dirs=[], use_env=False)
        for name, value in sample.METRICS_OPTIONS.items():
            conf.set_default(name, value, "metrics")
    else:
        config.load(sources, conf)
    if not conf.config_file and not conf.config_dirs:
        if not demo and Path(_CONFIG_FILE).exists():  # Its database may be the default one, and noauth2 would open it.
            raise Invalid(
                f"This folder has a {_CONFIG_FILE}, which is not read by default. Give --config-file {_CONFIG_FILE}."
            )
        conf.set_default("auth_strategy", "noauth2", "api")
        conf.set_default("connection", f"sqlite:///placement{'-demo' if demo else ''}.db", "placement_database")
        conf.set_default("sync_on_startup", True, "placement_database")
    if database_url:
        conf.set_override("connection", database_url, "placement_database")
    return conf


def serve(conf: cfg.ConfigOpts, listener: socket.socket, workers: int, demo: bool) -> None:
    application = wiring.start(conf)
    if demo:
        with contextlib.closing(Database(config.database_settings(conf))) as database:
            database.write(sample.seed)
    host, port = listener.getsockname()[:2]
    url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    terminal.note(f"Serving on {url}")
    if demo:
        sample.introduce(url)
    elif conf.api.auth_strategy == "noauth2":
        terminal.warn("tokens are not checked (noauth2), so every client can act as an administrator.")
    options = {
        "bind": f"fd://{listener.detach()}",
        "workers": workers,
        "worker_class": worker.Worker,
        "timeout": _REQUEST_SECONDS,
        "graceful_timeout": _REQUEST_SECONDS,
        "control_socket_disable": True,
        "loglevel": "warning",
    }
    _Gunicorn(application, config.settings(conf).limits, options).run()
