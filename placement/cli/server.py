"""The process behind `placement serve`."""

import contextlib
import socket
from collections.abc import Sequence
from wsgiref.types import WSGIApplication

import gunicorn.app.base
from oslo_config import cfg

from placement import config
from placement.cli import demo as sample
from placement.cli import terminal
from placement.db.database import Database
from placement.model.errors import Invalid
from placement.wsgi import wiring

_REQUEST_SECONDS = 300


class _Gunicorn(gunicorn.app.base.BaseApplication):  # type: ignore[misc]
    def __init__(self, application: WSGIApplication, options: dict[str, object]) -> None:
        self._application, self._options = application, options
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._options.items():
            if name in self.cfg.settings:
                self.cfg.set(name, value)

    def load(self) -> WSGIApplication:
        return self._application


def configure(files: Sequence[str], database_url: str | None, demo: bool) -> cfg.ConfigOpts:
    conf = config.new_config()
    if demo and files:
        raise Invalid("--demo writes sample data, so it takes no --config-file.")
    if demo:
        conf([], project="placement", default_config_files=[], default_config_dirs=[], use_env=False)
    else:
        config.load([f"--config-file={path}" for path in files], conf)
    if not conf.config_file and not conf.config_dirs:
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
    options = {
        "bind": f"fd://{listener.detach()}",
        "workers": workers,
        # With threads, a browser's idle connection does not hold up everyone else.
        "threads": 4,
        "timeout": _REQUEST_SECONDS,
        "graceful_timeout": _REQUEST_SECONDS,
        # gunicorn allows 8,190 bytes or any length; max_query_bytes is the limit that counts.
        "limit_request_line": 0,
        "control_socket_disable": True,
        "loglevel": "warning",
    }
    _Gunicorn(application, options).run()
