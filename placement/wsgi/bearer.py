"""Takes a scraper's token from `Authorization: Bearer`: Prometheus before 2.55 cannot send X-Auth-Token."""

from collections.abc import Iterable
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment


def bearer_for_metrics(application: WSGIApplication) -> WSGIApplication:
    def with_token(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if environ.get("PATH_INFO") == "/metrics":
            scheme, _, token = environ.get("HTTP_AUTHORIZATION", "").partition(" ")
            if scheme.lower() == "bearer" and token.strip():
                environ.setdefault("HTTP_X_AUTH_TOKEN", token.strip())
        return application(environ, start_response)

    return with_token
