"""What a route declares. Dispatch, policy and the API description are all read from these declarations."""

import enum
import functools
import inspect
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypedDict, Unpack

import webob

from placement.api.http.call import Call
from placement.model.schema import Schema
from placement.query.checking import SchemaAt
from placement.query.versions import Since

Handler = Callable[..., webob.Response]
"""Takes the `Call`, and the path's parameters by name."""
InWorker = Callable[[Call, Callable[[], webob.Response]], webob.Response]
JSON = "application/json"


class Heavy(enum.Enum):
    """The kinds of read whose cost grows with the fleet. Each waits only for its own kind, and delays no other."""

    PLAN = "plans"
    REPORT = "explanations, counts, exports and scrapes"


@dataclass(frozen=True, eq=False)
class Route:
    method: str
    path: str
    handler: Handler
    rule: str | None
    """The policy rule, less its `placement:` prefix. None makes the route public."""
    extension: bool = False
    """A route of our own: the same at every microversion, and its errors always have codes."""
    since: int = Since.START
    query: SchemaAt | None = None
    body: SchemaAt | None = None
    """Checked before the handler runs, and given to it as `call.body`."""
    reads_body: tuple[str, ...] = ()
    """The media types of a body that the handler reads and checks itself, which `body` then only describes."""
    target: Callable[[Call], Mapping[str, Any]] | None = None
    """What the policy rule is applied to; by default the caller's own project and user."""
    produces: str | None = JSON
    """None when the answer is not JSON or has no body, so that `Accept` does not matter."""
    answers: Mapping[int, Schema | None] = field(default_factory=dict)
    """The successful statuses at the latest version, with their bodies."""
    heavy: Heavy | None = None
    """A background process runs the handler, and is stopped if the client leaves. The handler must change nothing."""
    in_worker: InWorker | None = None
    """For a heavy route: runs in the worker, and is given a function that gets the background process's answer."""
    outlasts_client: bool = False
    """For a heavy route: once begun, it is finished even if the client leaves, because the next one builds on it."""
    urgent: bool = False
    """`placement serve` keeps threads for such routes, so that they never wait behind others."""

    @property
    def summary(self) -> str:
        return (inspect.getdoc(self.handler) or "").partition("\n")[0]


class _Options(TypedDict, total=False):
    since: int
    query: SchemaAt
    body: SchemaAt
    reads_body: tuple[str, ...]
    target: Callable[[Call], Mapping[str, Any]]
    produces: str | None
    answers: Mapping[int, Schema | None]
    heavy: Heavy
    in_worker: InWorker
    outlasts_client: bool
    urgent: bool


class Routes(list[Route]):
    """One module's routes. A handler's docstring describes its route."""

    def __init__(self, *, extension: bool = False, since: int = Since.START) -> None:
        super().__init__()
        self._extension, self._since = extension, since

    def add(
        self, method: str, path: str, rule: str | None, **options: Unpack[_Options]
    ) -> Callable[[Handler], Handler]:
        def register(handler: Handler) -> Handler:
            options.setdefault("since", self._since)
            self.append(Route(method, path, handler, rule, self._extension, **options))
            return handler

        return register


def always(schema: Schema) -> SchemaAt:
    return lambda _: schema


class Router:
    def __init__(self, routes: Iterable[Route]) -> None:
        self._by_path: dict[str, dict[str, Route]] = {}
        for route in routes:
            self._by_path.setdefault(route.path, {})[route.method] = route

    def match(self, path: str) -> tuple[Mapping[str, Route], dict[str, str]]:
        """The path's routes by method, and its parameters."""
        if "{" not in path and path in self._by_path:
            return self._by_path[path], {}
        for template, by_method in self._by_path.items():
            if found := _pattern(template).fullmatch(path):
                return by_method, found.groupdict()
        return {}, {}


@functools.cache
def _pattern(template: str) -> re.Pattern[str]:
    return re.compile(re.sub(r"\\{(\w+)\\}", r"(?P<\1>[^/]+)", re.escape(template)))
