"""Sends requests, sends again those that are safe to repeat, and turns failures into errors."""

import json
import random
import time
from collections.abc import Mapping
from http import HTTPStatus
from http.cookiejar import DefaultCookiePolicy
from typing import Any

import requests
from urllib3 import Retry
from urllib3.exceptions import HTTPError, InvalidHeader

from placement.client.endpoint import Endpoint, host_of, is_loopback
from placement.client.errors import ClientError, Invalid, NotFound, Unavailable, refusal
from placement.client.http import HEADERS

_CONNECT_SECONDS = 10
_FIRST_PAUSE = 0.25
_LONGEST_PAUSE = 30


class Transport:
    """Threads may share one: a request changes nothing here but the pool of connections, which has a lock."""

    def __init__(self, endpoint: Endpoint, timeout: float, retries: int) -> None:
        host = host_of(endpoint.url)
        self.url = endpoint.url.rstrip("/")
        self._endpoint = endpoint
        self._timeout = timeout
        self._retries = retries
        self._proxies = {"no_proxy": host} if is_loopback(host) else {}
        self._session = requests.Session()
        # The jar is the part of a session that threads cannot share.
        self._session.cookies.set_policy(DefaultCookiePolicy(allowed_domains=[]))

    def close(self) -> None:
        self._session.close()

    def call(self, method: str, target: str, body: object = None, *, repeatable: bool) -> Any:
        """The answer's JSON."""
        return self.json_of(self.send(method, target, body, repeatable=repeatable))

    def get(self, target: str) -> Any:
        return self.call("GET", target, repeatable=True)

    def delete(self, target: str) -> None:
        self.send("DELETE", target, repeatable=True)

    def json_of(self, response: requests.Response) -> Any:
        try:
            return response.json()
        except ValueError:
            raise Unavailable(f"{self.url} did not answer with JSON.") from None

    def send(self, method: str, target: str, body: object = None, *, repeatable: bool) -> requests.Response:
        """`target` is a path with its query. A body that is text is sent as YAML, and any other as JSON."""
        retry = 0
        while True:
            response = None
            try:
                response = self._exchange(method, target, body, self._timeout)
                return _accepted(response)
            except NotFound:
                if retry and method == "DELETE" and response is not None:
                    return response  # the attempt whose answer was lost deleted it
                raise
            except Unavailable as error:
                # The server may still be at work on it, and would take as long again.
                if isinstance(error.__cause__, requests.ReadTimeout):
                    raise
                asked = _retry_after(response)
                if not repeatable or retry >= self._retries or asked > _LONGEST_PAUSE:
                    raise
            time.sleep(max(asked, _backoff(retry)))
            retry += 1

    def call_once(self, method: str, target: str, body: object, timeout: float) -> Any:
        """For a caller that has a deadline, and so retries by itself."""
        return self.json_of(_accepted(self._exchange(method, target, body, min(timeout, self._timeout))))

    def _exchange(self, method: str, target: str, body: object, timeout: float) -> requests.Response:
        response = self._request(method, target, body, timeout)
        # A token can be revoked before it expires. The refused request did nothing, so any may be sent again.
        if response.status_code == HTTPStatus.UNAUTHORIZED and self._endpoint.tokens.discard():
            return self._request(method, target, body, timeout)
        return response

    def _request(self, method: str, target: str, body: object, timeout: float) -> requests.Response:
        data, media_type = _encoded(body)
        optional = {"X-Auth-Token": self._endpoint.tokens.current(), "Content-Type": media_type}
        try:
            return self._session.request(
                method,
                self.url + target,
                data=data,
                headers=HEADERS | {name: value for name, value in optional.items() if value},
                proxies=dict(self._proxies),
                verify=self._endpoint.verify,
                cert=self._endpoint.cert,
                timeout=(min(timeout, _CONNECT_SECONDS), timeout),
                # A redirect would carry the token to another host.
                allow_redirects=False,
            )
        except requests.RequestException as error:
            raise Unavailable(f"No answer from {self.url}: {_root_cause(error)}.") from error
        except OSError as error:  # a certificate's file is missing
            raise Invalid(str(error)) from None


def _encoded(body: object) -> tuple[bytes | None, str | None]:
    if body is None:
        return None, None
    try:
        if isinstance(body, str):
            return body.encode(), "application/yaml"
        return json.dumps(body, allow_nan=False).encode(), "application/json"
    except (TypeError, ValueError) as error:
        raise Invalid(f"The body cannot be sent: {error}.") from None


def _accepted(response: requests.Response) -> requests.Response:
    if response.status_code >= HTTPStatus.MULTIPLE_CHOICES:
        raise _refusal_in(response)
    return response


def _refusal_in(response: requests.Response) -> ClientError:
    """Proxies and Keystone's middleware answer in formats of their own."""
    error: Mapping[str, Any]
    try:
        error = dict(response.json()["errors"][0])
    except (ValueError, LookupError, TypeError):
        moved = f" to {response.headers['Location']}" if response.is_redirect else ""
        error = {"status": response.status_code, "detail": f"{response.url} answered {response.reason}{moved}."}
    return refusal(response.status_code, error)


def _retry_after(response: requests.Response | None) -> float:
    """The seconds that the answer asks to wait, as a number or a date."""
    try:
        return 0 if response is None else Retry().parse_retry_after(response.headers.get("Retry-After", "0"))
    except (InvalidHeader, ValueError, OverflowError):
        return 0


def _backoff(retry: int) -> float:
    """Jittered, so that clients that failed together do not come back together."""
    return min(_FIRST_PAUSE * 2.0 ** min(retry, 16), _LONGEST_PAUSE) * random.uniform(0.5, 1)


def _root_cause(error: BaseException) -> str:
    """Stops at the system's own error: what lies behind that is whatever the caller was handling."""
    while isinstance(error, requests.RequestException | HTTPError) and (cause := error.__cause__ or error.__context__):
        error = cause
    return getattr(error, "strerror", None) or str(error)
