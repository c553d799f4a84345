"""The WSGI application: identify, negotiate, route, authorize, validate, and hand over."""

import functools
from collections.abc import Callable, Iterable
from typing import Any
from wsgiref.types import StartResponse, WSGIEnvironment

import webob

from placement.api.access.auth import Authenticator, Identity
from placement.api.access.policy import Policy, lacks_quota
from placement.api.http import dry_run, faults, validation
from placement.api.http.call import Call
from placement.api.http.routing import JSON, Heavy, Route, Router
from placement.api.telemetry.observation import REQUEST_ID, ROUTE
from placement.config import Settings
from placement.db.core.journal import acting
from placement.db.database import Database
from placement.model import errors
from placement.model.events import Actor
from placement.model.names import canonical_uuid, check_text
from placement.query import versions
from placement.query.checking import SchemaAt, check_parameters
from placement.query.parameters import Parameters
from placement.query.versions import Since
from placement.services import providers
from placement.services.context import Context
from placement.services.monitoring.monitor import Monitor
from placement.services.queue.advancing import LineKeeper
from placement.services.refusals import RefusalLog
from placement.services.reservations.keeping import ReservationKeeper
from placement.services.scheduling.batching import Arrivals

_NOT_FOUND = "(The resource could not be found.)"

IDENTITY = "placement.identity"
"""In the WSGI environment of a background process alone: the caller, whom the worker has identified."""
Background = Callable[[Heavy, Call], webob.Response]


class Application:
    def __init__(
        self,
        routes: Iterable[Route],
        database: Database,
        settings: Settings,
        policy: Policy,
        identify: Authenticator,
        background: Background | None = None,
    ) -> None:
        """Without `background`, heavy routes are answered like any other."""
        self._background = background
        self.database, self._settings, self._policy, self._identify = database, settings, policy, identify
        self._router = Router(routes)
        self._context = Context(settings.limits.max_query_groups, settings.search.budget, settings.preemption_grace)
        self.line_keeper = LineKeeper(database, self._context)
        self._context.advance_line = self.line_keeper.advance
        self.reservations = ReservationKeeper(database, self._context)
        self._arrivals = Arrivals(database, self._context)
        self._monitor = Monitor(settings.metrics, self._context)
        self._refusals = RefusalLog(database, settings.refusals)

    def serve_jobs(self) -> None:
        """Does one turn of the work that time and released room bring: for the reservations, and then for the line."""
        self.reservations.tick()
        self.line_keeper.tick()

    def is_public(self, environ: WSGIEnvironment) -> bool:
        by_method, _ = self._router.match(environ.get("PATH_INFO") or "/")
        return _is_public(by_method.values())

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        request = webob.Request(environ)
        call = Call(
            request,
            self.database,
            self._settings,
            self._policy,
            self._context,
            self._monitor,
            self._refusals,
            self.reservations,
            self._arrivals,
        )
        by_method, arguments = self._router.match(environ.get("PATH_INFO") or "/")
        route = environ[ROUTE] = by_method.get(request.method)
        headers = []
        try:
            if not _is_public(by_method.values()):
                call.identity = self._identify(environ)
                if call.identity is None:
                    raise errors.Unauthorized("The request needs a valid token in X-Auth-Token.")
            call.version = versions.negotiate(environ.get("HTTP_OPENSTACK_API_VERSION", ""))
            headers += [(versions.HEADER, f"{versions.SERVICE} 1.{call.version}"), ("Vary", versions.HEADER)]
            _check_framing(environ)
            if not by_method:
                raise errors.NotFound(f"There is no route at this path. {_NOT_FOUND}")
            if route is None:
                headers.append(("Allow", ", ".join(by_method)))
                raise _method_not_allowed(request, f"This path takes {', '.join(by_method)}.")
            if call.version < route.since:
                path_exists = route.since > min(other.since for other in by_method.values())
                cause = f"This route needs the header OpenStack-API-Version: placement 1.{route.since}, or later."
                raise _method_not_allowed(request, cause) if path_exists else errors.NotFound(f"{cause} {_NOT_FOUND}")
            response = _handle(call, route, arguments, self._background)
        except Exception as error:
            fault = faults.noted(error, environ)
            with_code = call.version >= Since.ERROR_CODES or any(other.extension for other in by_method.values())
            response = faults.render(request, fault, environ.get(REQUEST_ID, ""), with_code)
        response.headerlist.extend(headers)
        return response(environ, start_response)


def _is_public(routes: Iterable[Route]) -> bool:
    return {route.rule for route in routes} == {None}


def _method_not_allowed(request: webob.Request, cause: str) -> errors.MethodNotAllowed:
    return errors.MethodNotAllowed(f"{cause} (The method {request.method} is not allowed for this resource.)")


def _check_framing(environ: WSGIEnvironment) -> None:
    length = environ.get("CONTENT_LENGTH") or "0"
    if not length.isdecimal():
        raise errors.Invalid("content-length header must be an integer")
    if length.strip("0") and not environ.get("CONTENT_TYPE"):
        raise errors.Invalid("The request has a body but does not say its type. (content-type header required)")


def _handle(call: Call, route: Route, arguments: dict[str, str], background: Background | None) -> webob.Response:
    request, limits = call.request, call.settings.limits
    if route.produces == JSON and request.environ.get("HTTP_ACCEPT", JSON) != JSON:
        _check_accept(request)
    query_string = request.environ.get("QUERY_STRING", "")
    if len(query_string) > limits.max_query_bytes:
        raise errors.PastLimit(f"The query string is longer than {limits.max_query_bytes} bytes (max_query_bytes).")
    if route.query:
        call.parameters = Parameters.parse(_text(query_string))
    if route.rule:
        call.identity = _with_quota(call, route.rule)
        call.authorize(route.rule, route.target(call) if route.target else None)
    if query_string:
        dry_run.refuse_if_unsupported(route, call.version, query_string)
    if route.query:
        check_parameters(call.parameters, route.query, call.version)
    for name, value in arguments.items():
        arguments[name] = (name.endswith("uuid") and canonical_uuid(value)) or _text(value)
    answer = functools.partial(_run_handler, call, route, arguments)
    if route.heavy and background:
        answer = functools.partial(background, route.heavy, call)
    return route.in_worker(call, answer) if route.in_worker and IDENTITY not in request.environ else answer()


def _with_quota(call: Call, rule: str) -> Identity | None:
    """Returns the caller, marked if the rule admits it only for its project's quota. Refuses it if there is none."""
    who, policy = call.identity, call.policy
    if not who or policy.allows(rule, who) or not policy.allows(rule, member := who._replace(has_quota=True)):
        return who
    if who.project_id not in call.database.read(call.context.line.read).quotas:
        raise lacks_quota(rule, who)
    return member


def _run_handler(call: Call, route: Route, arguments: dict[str, str]) -> webob.Response:
    if route.body and not route.reads_body:
        call.body = _body(call, route, route.body, arguments)
    with (
        acting(Actor(call.identity and call.identity.user_id, call.request.environ.get(REQUEST_ID))),
        call.sight.hints(),
    ):
        return route.handler(call, **arguments)


def _body(call: Call, route: Route, schema_at: SchemaAt, arguments: dict[str, str]) -> Any:
    try:
        return validation.json_body(call.request, call.settings.limits, schema_at, call.version)
    except errors.Invalid:
        if route.path.startswith("/resource_providers/"):
            call.database.read(providers.get, arguments["uuid"])  # a 404 outranks a bad body
        raise


def _check_accept(request: webob.Request) -> None:
    if not request.accept.acceptable_offers([JSON]):
        raise errors.NotAcceptable("Only application/json is provided")


def _text(wsgi_string: str) -> str:
    try:
        return check_text(wsgi_string.encode("latin-1").decode())
    except UnicodeError as error:
        raise errors.Invalid(f"The URL is not UTF-8: {error}") from None
