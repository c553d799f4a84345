"""Every way in which a request is refused. The status and the default code live on the class."""

from collections.abc import Mapping
from typing import Any


class PlacementError(Exception):
    """`detail` is one line that names the cause; `extra` adds fields for programs to the error object."""

    status = 500
    code = "placement.undefined_code"
    frame = "{}"
    """Fixed text that the API puts around `detail`. Nothing else can give it a second line."""

    def __init__(self, detail: str, code: str | None = None, extra: Mapping[str, Any] | None = None) -> None:
        super().__init__(detail)
        self.detail = detail
        self.code = code or self.code
        self.extra = extra or {}


class Invalid(PlacementError):
    status = 400


class BadQueryValue(Invalid):
    code = "placement.query.bad_value"


class PastLimit(Invalid):
    code = "placement.limit_exceeded"


class Unauthorized(PlacementError):
    status = 401


class Forbidden(PlacementError):
    status = 403


class NotFound(PlacementError):
    status = 404


class MethodNotAllowed(PlacementError):
    status = 405


class NotAcceptable(PlacementError):
    status = 406


class ClientLeft(PlacementError):
    """Only the log sees it."""

    status = 408


class Conflict(PlacementError):
    status = 409


class StaleGeneration(Conflict):
    """Clients read again and retry on this code, so nothing but a generation conflict may carry it."""

    code = "placement.concurrent_update"


class DuplicateName(Conflict):
    code = "placement.duplicate_name"


class InventoryInUse(Conflict):
    code = "placement.inventory.inuse"


class InventoryRemovalRefused(InventoryInUse):
    """On Placement's own routes, where Nova's tests assert the whole text. The cause stays on the last line."""

    frame = "There was a conflict when trying to complete your request.\n\n update conflict: {}  "


class NoRoom(Conflict):
    """A claim does not fit."""


class TooLarge(PastLimit):
    status = 413


class UnsupportedMediaType(PlacementError):
    status = 415


class TooComplex(PlacementError):
    """The search gave up, which is not the same as finding that nothing fits."""

    status = 422
    code = "placement.query.too_complex"


class Unavailable(PlacementError):
    status = 503
    code = "placement.unavailable"


class InDoubt(Unavailable):
    """The database was lost during a commit, so the write may have held."""


class NoSchema(Unavailable):
    pass
