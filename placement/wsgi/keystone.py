"""Puts keystonemiddleware in front of the application. Importing this needs the `keystone` extra."""

import logging
from typing import Any
from wsgiref.types import WSGIApplication

import webob
import webob.exc
from keystoneauth1.exceptions import ClientException
from keystonemiddleware import auth_token
from oslo_config import cfg

from placement.api.http import faults
from placement.api.telemetry.observation import REQUEST_ID
from placement.model.errors import PlacementError, Unauthorized, Unavailable

LOG = logging.getLogger(__name__)
_ANSWER_SECONDS = 10


class _Middleware(auth_token.AuthProtocol):  # type: ignore[misc]
    def process_request(self, request: webob.Request) -> Any:
        """Refusals take the API's format, and however Keystone fails it is a 503."""
        refusal: PlacementError
        try:
            return super().process_request(request)
        except webob.exc.HTTPUnauthorized:
            refusal = Unauthorized("The request you have made requires authentication.")
        except (webob.exc.HTTPServiceUnavailable, ClientException) as error:
            LOG.error("Keystone cannot check tokens: %s", error)
            refusal = Unavailable("Keystone is unavailable, so the token cannot be checked.")
        response = faults.render(request, refusal, request.environ.get(REQUEST_ID, ""), with_code=True)
        return self.process_response(response)  # which adds WWW-Authenticate


def guard(application: WSGIApplication, conf: cfg.ConfigOpts) -> WSGIApplication:
    for group, options in auth_token.list_opts():
        conf.register_opts([option for option in options if option.dest == "http_connect_timeout"], group)
    # By default it would wait for ever.
    conf.set_default("http_connect_timeout", _ANSWER_SECONDS, "keystone_authtoken")
    guarded: WSGIApplication = _Middleware(application, {"oslo_config_config": conf})
    return guarded
