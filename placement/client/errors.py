"""Every way in which a call fails, by what the caller can do about it."""

from collections.abc import Mapping
from typing import Any, Literal

from placement.client.documents import Explanation


class ClientError(Exception):
    """`detail` is one line that names the cause.

    `status` and `error` are the server's HTTP status and its whole error object: None and empty if it sent no refusal.
    """

    def __init__(self, detail: str, status: int | None = None, error: Mapping[str, Any] | None = None) -> None:
        super().__init__(detail)
        self.detail = detail
        self.status = status
        self.error = error or {}

    def __str__(self) -> str:
        return f"{self.detail} (HTTP {self.status})" if self.status else self.detail

    @property
    def code(self) -> str | None:
        """Such as `placement.concurrent_update`."""
        return self.error.get("code")


class Invalid(ClientError):
    """The call or the client's settings are wrong, and would be again."""


class Denied(ClientError):
    """There is no valid token, or policy forbids the call."""


class NotFound(ClientError):
    """There is no such thing, or none that the caller may see."""


class CursorExpired(ClientError):
    """Events after the cursor are gone, so a follower must read the present state again."""


class Conflict(ClientError):
    """A name or UUID is taken, a generation is stale, something is in use, or a move would break a constraint."""


class _Refused(ClientError):
    @property
    def earliest_start(self) -> str | None:
        """Of a reservation: the first later time at which a window as long could be had, if one is known."""
        return self.error.get("earliest_start")


class OverQuota(Conflict, _Refused):
    """The project's quota does not admit the request."""

    @property
    def verdict(self) -> Literal["full", "impossible"] | None:
        """Says whether the project's releases could make the quota admit it (`full`) or not."""
        return self.error.get("verdict")


class NoRoom(_Refused):
    """The request does not fit now."""

    @property
    def verdict(self) -> Literal["full", "impossible"] | None:
        """Says whether releases could make a claim, group or cluster fit (`full`) or not. A move has no verdict."""
        return self.error.get("verdict")

    @property
    def explanation(self) -> Explanation | None:
        """Of a claim. A node group has one for each domain, in `error`."""
        return self.error.get("explanation")


class TooComplex(ClientError):
    """The search gave up, which is not the same as finding that nothing fits."""


class Unavailable(ClientError):
    """No answer came in time, or the service cannot serve now. A write may have been made."""


class LeaseLost(ClientError):
    """The room may have gone to another consumer."""


class Preempted(LeaseLost):
    """Other work has preempted the lease's claim or cluster."""


_BY_CODE: Mapping[str, type[ClientError]] = {"no_room": NoRoom, "over_quota": OverQuota}
_BY_STATUS: Mapping[int, type[ClientError]] = {
    **dict.fromkeys([400, 413, 414, 415], Invalid),
    **dict.fromkeys([401, 403], Denied),
    404: NotFound,
    409: Conflict,
    410: CursorExpired,
    422: TooComplex,
    **dict.fromkeys([408, 429, 502, 503, 504], Unavailable),
}


def kind_of(status: int) -> type[ClientError]:
    return _BY_STATUS.get(status, ClientError)


def refusal(status: int, error: Mapping[str, Any]) -> ClientError:
    lines = (line.strip() for line in str(error.get("detail", "")).splitlines())
    kind = _BY_CODE.get(str(error.get("code")).rpartition(".")[2]) or kind_of(status)
    return kind(" ".join(filter(None, lines)), status, error)
