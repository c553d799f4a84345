"""One request as a handler sees it, and the answers that it can give."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote
from wsgiref.handlers import format_date_time

import orjson
import webob

from placement.api.access.auth import Identity
from placement.api.access.policy import Policy
from placement.api.access.sight import Sight
from placement.config import Settings
from placement.db.database import Database
from placement.model.records import Owner
from placement.query.parameters import Parameters
from placement.query.versions import Since
from placement.services.context import Context
from placement.services.monitoring.monitor import Monitor
from placement.services.refusals import RefusalLog
from placement.services.reservations.keeping import ReservationKeeper
from placement.services.scheduling.batching import Arrivals


@dataclass(slots=True)
class Call:
    request: webob.Request
    database: Database
    settings: Settings
    policy: Policy
    context: Context
    monitor: Monitor
    refusals: RefusalLog
    reservations: ReservationKeeper
    arrivals: Arrivals
    identity: Identity | None = None
    version: int = Since.START
    """The minor version. Compare it with a feature: `call.version >= Since.MAPPINGS`."""
    parameters: Parameters = field(default_factory=Parameters)
    body: Any = None

    @property
    def sight(self) -> Sight:
        return Sight(self.policy, self.identity)

    @property
    def owner(self) -> Owner:
        """The caller's project and user."""
        who = self.identity
        return Owner(who.project_id, who.user_id) if who and who.project_id else self.settings.default_owner

    def link(self, path: str) -> str:
        """A path of ours, under the prefix that the service is mounted at."""
        return quote(self.request.environ.get("SCRIPT_NAME", ""), encoding="latin-1") + path

    def json(self, value: Any, status: int = 200, modified: Iterable[datetime | None] | None = ()) -> webob.Response:
        """`modified` holds when each thing shown last changed: empty for now, None for no cache headers."""
        text = orjson.dumps(value)
        return self.encoded([text], len(text), status, modified)

    def encoded(
        self,
        chunks: Iterable[bytes],
        length: int | None,
        status: int = 200,
        modified: Iterable[datetime | None] | None = (),
    ) -> webob.Response:
        headers = [("Content-Type", "application/json")] + ([] if length is None else [("Content-Length", str(length))])
        return webob.Response(status=status, headerlist=headers + self._cache_headers(modified), app_iter=chunks)

    def empty(self, status: int = 204, modified: Iterable[datetime | None] | None = None) -> webob.Response:
        headers = [] if status == 204 else [("Content-Length", "0")]
        return webob.Response(status=status, headerlist=headers + self._cache_headers(modified), app_iter=[])

    def located(self, response: webob.Response, path: str) -> webob.Response:
        response.location = self.request.host_url + self.link(path)
        return response

    def authorize(self, rule: str, target: Mapping[str, Any] | None = None) -> None:
        self.policy.require(rule, self.identity, target)

    def _cache_headers(self, modified: Iterable[datetime | None] | None) -> list[tuple[str, str]]:
        if modified is None or self.version < Since.CACHE_HEADERS:
            return []
        latest = max(filter(None, modified), default=None)
        when = latest.replace(tzinfo=UTC) if latest else datetime.now(UTC)
        return [("Cache-Control", "no-cache"), ("Last-Modified", format_date_time(when.timestamp()))]
