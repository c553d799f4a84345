"""Builds the application and its middleware from a configuration."""

import contextlib
import logging
import operator
import os
from collections.abc import Callable, Iterable
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from oslo_config import cfg

from placement import config
from placement.api.access import auth
from placement.api.access.policy import Policy
from placement.api.http.application import IDENTITY, Application
from placement.api.routes import ROUTES, policy_rules
from placement.api.telemetry.metrics import Recorder
from placement.api.telemetry.observation import Observer, observed
from placement.api.telemetry.request_log import log_request
from placement.db.database import Database
from placement.model.errors import Invalid, Unavailable
from placement.services import history, schema
from placement.services.scheduling.leases import LeaseKeeper
from placement.services.scheduling.traffic import Traffic
from placement.services.upkeep import Upkeep
from placement.wsgi import frugality
from placement.wsgi.after_answer import discard_refused_body, work_afterwards
from placement.wsgi.background import Background
from placement.wsgi.bearer import bearer_for_metrics
from placement.wsgi.collector import pausing_the_collector
from placement.wsgi.ignored_options import log_ignored_options
from placement.wsgi.traffic import noting_answers, noting_arrivals

LOG = logging.getLogger(__name__)


class Service:
    """A worker's WSGI application, and the thread that keeps its leases."""

    def __init__(self, conf: cfg.ConfigOpts, database: Database, background: Background | None = None) -> None:
        self.traffic = Traffic()
        policy = Policy(conf, policy_rules())
        core = Application(ROUTES, database, config.settings(conf), policy, _authenticator(conf), background)
        self.leases = LeaseKeeper(database, self.traffic, core.serve_jobs)
        database.upkeep = Upkeep(database, self.leases.start, core.reservations.end_due)
        database.write_upkeep = history.Upkeep(database, conf.events.keep_seconds)
        database.on_lease, database.on_close = self.leases.start, self.leases.stop
        application: Any = _behind_keystone(core, conf) if conf.api.auth_strategy == "keystone" else core
        application = bearer_for_metrics(application)
        if "cors" in conf:  # see `config.new_config`
            application = _behind_middleware(application, conf)
        observers: list[Observer] = [log_request, Recorder(database), discard_refused_body, work_afterwards]
        self.application = observed(
            noting_arrivals(application, self.traffic), [*observers, noting_answers(self.traffic)]
        )

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        return self.application(environ, start_response)


def start(conf: cfg.ConfigOpts) -> Service:
    """Makes this process a server: logging, the database, and the application."""
    config.set_up_logging(conf)
    frugality.load_policy_plugins_on_use()
    database = Database(config.database_settings(conf), _preparation(conf))
    service = Service(conf, database, Background(config.copy_of(conf)))
    service.application = pausing_the_collector(service.application)
    log_ignored_options(conf)
    try:
        database.prepare()
    except (Invalid, Unavailable) as error:
        if isinstance(error, Invalid) and conf.placement_database.sync_on_startup:
            raise
        LOG.warning("Requests will get 503 for now: %s", error)
    frugality.tune_the_allocator()
    # A process that forks workers serves nothing itself, so it must not say that leases can be renewed.
    os.register_at_fork(before=database.close, after_in_child=service.leases.start)
    service.leases.start()
    return service


def build(conf: cfg.ConfigOpts, database: Database) -> Service:
    """Returns the application for tests, which leaves the process as it is and starts no other."""
    return Service(conf, database)


def build_background(conf: cfg.ConfigOpts) -> WSGIApplication:
    """Returns the application of a background process."""
    database, policy = Database(config.database_settings(conf)), Policy(conf, policy_rules())
    core = Application(ROUTES, database, config.settings(conf), policy, operator.itemgetter(IDENTITY))
    return pausing_the_collector(core)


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


def configured_policy() -> Policy:
    """For oslo.policy's tools."""
    return Policy(config.load(), policy_rules())


def _authenticator(conf: cfg.ConfigOpts) -> auth.Authenticator:
    if conf.api.auth_strategy != "static":
        return auth.noauth if conf.api.auth_strategy == "noauth2" else auth.keystone
    if not conf.api.static_tokens_file:
        raise Invalid("auth_strategy = static needs [api] static_tokens_file.")
    return auth.static(conf.find_file(conf.api.static_tokens_file) or conf.api.static_tokens_file)


def _behind_middleware(application: Any, conf: cfg.ConfigOpts) -> Any:
    from oslo_middleware import http_proxy_to_wsgi

    from placement.wsgi import cors

    if conf.cors.allowed_origin:
        application = cors.admit_origins(application, conf)
    if conf.oslo_middleware.enable_proxy_headers_parsing:
        application = http_proxy_to_wsgi.HTTPProxyToWSGI(application, conf)
    return application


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
