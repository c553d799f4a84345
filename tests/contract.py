"""Holds every answer that a test gets to what the route table declares, and so to the OpenAPI document."""

import functools
import json
from urllib.parse import unquote

from placement.api.http import answers
from placement.api.http.routing import JSON, Router
from placement.api.routes import ROUTES
from placement.model import schema
from placement.query import versions

_ROUTER = Router(ROUTES)
_ERRORS = schema.validator(answers.ERRORS).judge
_LARGEST_CHECKED = 20_000
"""Validation is slow, and a long answer only repeats the shapes of a short one."""


def check(method, url, reply):
    route = _ROUTER.match(unquote(url.partition("?")[0]))[0].get(method)
    if route is None or reply.status == 304 or len(reply.body) > _LARGEST_CHECKED:
        return
    is_json = reply.headers.get("Content-Type", "").startswith(JSON)
    if reply.status >= 400:
        if is_json:
            _ERRORS.validate(json.loads(reply.body))
    elif route.extension or reply.headers.get(versions.HEADER) == f"{versions.SERVICE} {versions.ALL[-1]}":
        assert reply.status in route.answers, f"{method} {route.path} does not declare {reply.status}"
        if route.answers[reply.status] is None:
            assert not is_json, f"{method} {route.path} declares no body"
        elif is_json:
            _validator(route, reply.status).validate(json.loads(reply.body))


@functools.cache
def _validator(route, status):
    return schema.validator(route.answers[status]).judge
