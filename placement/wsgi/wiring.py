"""Builds the application and its middleware from a configuration."""

import contextlib
import logging
import os
from collections.abc import Callable, Iterable
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from oslo_config import cfg
from oslo_middleware import http_proxy_to_wsgi

from placement import config
from placement.api.access import auth
from placement.api.access.policy import Policy
from placement.api.http.application import Application
from placement.api.routes import ROUTES, policy_rules
from placement.api.telemetry.metrics import Recorder
from placement.api.telemetry.observation import observed
from placement.api.telemetry.request_log import log_request
from placement.db.database import Database
from placement.model.errors import Invalid, Unavailable
from placement.services import history, schema
from placement.services.scheduling import leases
from placement.wsgi import cors
from placement.wsgi.after_answer import discard_refused_body, work_afterwards
from placement.wsgi.bearer import bearer_for_metrics
from placement.wsgi.collector import pausing_the_collector
from placement.wsgi.ignored_options import log_ignored_options

LOG = logging.getLogger(__name__)


def start(conf: cfg.ConfigOpts) -> WSGIApplication:
    """Makes this process a server: logging, the database, and the application."""
    config.set_up_logging(conf)
    database = Database(config.database_settings(conf), _preparation(conf))
    application = build(conf, database)
    log_ignored_options(conf)
    try:
        database.get_ready()
    except (Invalid, Unavailable) as error:
        if isinstance(error, Invalid) and conf.placement_database.sync_on_startup:
            raise
        LOG.warning("Requests will get 503 for now: %s", error)
    os.register_at_fork(before=database.close)
    return pausing_the_collector(application)


def _preparation(conf: cfg.ConfigOpts) -> Callable[[], None]:
    """If the database is down or unsynced at the start, requests try this again."""
    database = Database(config.database_settings(conf))

    def prepare() -> None:
        with contextlib.closing(database):
            if conf.placement_database.sync_on_startup:
                for finding in schema.sync(database):
                    LOG.warning("The database holds damage. %s", finding)
            else:
                schema.get_ready(database)

    return prepare


def build(conf: cfg.ConfigOpts, database: Database) -> WSGIApplication:
    database.upkeep = leases.Expiry(database)
    database.write_upkeep = history.Upkeep(database, conf.events.keep_seconds)
    core = Application(ROUTES, database, config.settings(conf), Policy(conf, policy_rules()), _authenticator(conf))
    application: Any = _behind_keystone(core, conf) if conf.api.auth_strategy == "keystone" else core
    application = bearer_for_metrics(application)
    if conf.cors.allowed_origin:
        application = cors.admit_origins(application, conf)
    if conf.oslo_middleware.enable_proxy_headers_parsing:
        application = http_proxy_to_wsgi.HTTPProxyToWSGI(application, conf)
    return observed(application, [log_request, Recorder(database), discard_refused_body, work_afterwards])


def configured_policy() -> Policy:
    """For oslo.policy's tools."""
    return Policy(config.load(), policy_rules())


def _authenticator(conf: cfg.ConfigOpts) -> auth.Authenticator:
    if conf.api.auth_strategy != "static":
        return auth.noauth if conf.api.auth_strategy == "noauth2" else auth.keystone
    if not conf.api.static_tokens_file:
        raise Invalid("auth_strategy = static needs [api] static_tokens_file.")
    return auth.static(conf.find_file(conf.api.static_tokens_file) or conf.api.static_tokens_file)


def _behind_keystone(core: Application, conf: cfg.ConfigOpts) -> WSGIApplication:
    try:
        from placement.wsgi import keystone
    except ImportError:
        raise Invalid(
            "auth_strategy = keystone needs keystonemiddleware: install placement-engine[keystone]."
        ) from None
    guarded = keystone.guard(core, conf)

    def application(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        return (core if core.is_public(environ) else guarded)(environ, start_response)

    return application
