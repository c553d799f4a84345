"""The calls by which a lease reaches its claim or cluster, and how it waits for its turn in the line."""

import contextlib
import logging
import math
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple, cast

from placement.client.documents import Claim, Cluster
from placement.client.errors import ClientError, LeaseLost, NoRoom, NotFound, Unavailable
from placement.client.targets import target

if TYPE_CHECKING:
    from placement.client.transport import Transport

LOG = logging.getLogger(__package__)

Work = Claim | Cluster

GONE = "it expired or was released, or another holder took it over"
_POLL_SECONDS = 1


class Tenure(NamedTuple):
    """One holder's access to a claim or a cluster. `look` and `renew` try once, for at most so many seconds."""

    http: "Transport"
    name: str
    segments: tuple[str, str]
    project_id: str | None
    lease_id: str | None
    ttl: int

    @classmethod
    def of(cls, http: "Transport", work: Work, ttl: int) -> "Tenure":
        if "node_groups" in work:
            name = cast(Cluster, work)["name"]
            return cls(http, f"the cluster {name}", ("clusters", name), work["project_id"], work["lease_id"], ttl)
        return cls(http, work["consumer_uuid"], ("claims", work["consumer_uuid"]), None, work["lease_id"], ttl)

    def look(self, timeout: float) -> Work:
        work: Work = self.http.call_once("GET", target(*self.segments, project_id=self.project_id), None, timeout)
        if work["lease_id"] != self.lease_id:
            raise NotFound(f"Another holder has taken {self.name} over.")
        return work

    def renew(self, timeout: float) -> Work:
        path = target(*self.segments, "renew", project_id=self.project_id)
        return cast(Work, self.http.call_once("POST", path, {"ttl": self.ttl, "lease_id": self.lease_id}, timeout))

    def release(self) -> None:
        self.http.delete(target(*self.segments, project_id=self.project_id, lease_id=self.lease_id))


def wait_for_turn(
    tenure: Tenure, work: Work, timeout: float | None, tell: Callable[[Work], object] | None
) -> tuple[Work, float]:
    """Returns waiting work once it has started, and when its last renewal was sent. Any failure withdraws it."""
    try:
        return _poll(tenure, work, math.inf if timeout is None else timeout, tell or (lambda _: None))
    except NotFound:
        raise LeaseLost(f"The place of {tenure.name} in the line is lost, since {GONE}.") from None
    except BaseException:
        with contextlib.suppress(ClientError):  # Its lease ends it otherwise.
            tenure.release()
        raise


def _poll(tenure: Tenure, work: Work, timeout: float, tell: Callable[[Work], object]) -> tuple[Work, float]:
    interval, told, is_down = tenure.ttl / 3, None, False
    renew_at, until = time.monotonic(), time.monotonic() + timeout
    while True:
        if work["state"] == "waiting" and told != (told := (work["position"], work["reason"])):
            tell(work)
        if work["state"] == "waiting" or is_down:
            if (left := until - time.monotonic()) <= 0:
                detail = f"The job did not start within {timeout:g} seconds, and was withdrawn. {work['reason'] or ''}"
                raise NoRoom(detail.strip(), error={"verdict": "full"})
            time.sleep(min(_POLL_SECONDS, interval, left))
        asked_at = time.monotonic()
        try:
            # Only a renewal tells how long the lease of work that has started will last.
            if work["state"] != "waiting" or asked_at >= renew_at:
                work, renew_at = tenure.renew(interval), asked_at + interval
                if work["state"] != "waiting":
                    return work, asked_at
            else:
                work = tenure.look(interval)
            is_down = False
        except ClientError as error:
            if not isinstance(error, Unavailable) and (error.status or 0) < 500:
                raise
            if not is_down:  # The line outlasts an outage, so the wait does too.
                LOG.warning("Could not read the state of %s, which keeps its place in the line: %s", tenure.name, error)
            is_down = True
