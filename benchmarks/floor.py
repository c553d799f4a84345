"""A WSGI application that does nothing: `/N` answers N bytes that it already has."""

import functools
from collections.abc import Iterable
from wsgiref.types import StartResponse, WSGIEnvironment

_body = functools.lru_cache(1)(bytes)


def application(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
    body = _body(int(environ["PATH_INFO"][1:] or 0))
    start_response("200 OK", [("Content-Length", str(len(body)))])
    return [body]
