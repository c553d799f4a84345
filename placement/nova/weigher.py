"""Makes Nova's scheduler choose the host, and the devices in it, that `POST /claims` would.

This module runs inside nova-scheduler, so it imports nothing else of this project.
"""

import logging
import threading
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from http import HTTPStatus
from typing import Any

from nova.scheduler import weights
from nova.scheduler.client import report

LOG = logging.getLogger(__name__)

TIMEOUT_SECONDS = 2.0
PAUSE_SECONDS = 30.0
"""After a failure, no ranking is asked for during this time."""

_MULTIPLIER = 1000.0
"""Nova's weighers of free room count 1 each. Those that avoid failed builds and other cells count 1,000,000."""
_TIE_BREAK = 1e-6
"""Scales the weights for a soft server group, so that one member more or less on a host outweighs them."""
_MAX_HOSTS = 10_000
"""The most that one `POST /rankings` takes."""


class Weigher(weights.BaseHostWeigher):  # type: ignore[misc]
    """Weighs hosts by one `POST /rankings`. Without an answer, all hosts weigh the same."""

    # With fixed bounds, Nova does not stretch the small weights of a tie-break.
    minval, maxval = 0.0, 1.0

    def __init__(self) -> None:
        self._paused_until = 0.0

    def weight_multiplier(self, host_state: Any) -> float:
        return _MULTIPLIER

    def weigh_objects(self, weighed_obj_list: Sequence[Any], weight_properties: Any) -> list[float]:
        hosts = {one.obj.uuid: one.obj for one in weighed_obj_list if one.obj.allocation_candidates}
        ranked = self._ranked(hosts, weight_properties) if hosts and time.monotonic() >= self._paused_until else []
        group = weight_properties.instance_group
        scale = _TIE_BREAK if group and group.policy in ("soft-affinity", "soft-anti-affinity") else 1.0
        by_uuid = {uuid: scale / rank for rank, uuid in enumerate(ranked, 1)}
        return [by_uuid.get(one.obj.uuid, 0.0) for one in weighed_obj_list]

    def _weigh_object(self, host_state: Any, weight_properties: Any) -> float:
        """Returns no preference. Nova requires this method, but only calls `weigh_objects`."""
        return 0.0

    def _ranked(self, hosts: Mapping[str, Any], request_spec: Any) -> list[str]:
        """Returns the hosts that have room, best first, and puts the best host's best candidate first."""
        # The request that is split most finely also fits the hosts that hold its parts together.
        finest = max((one["allocations"] for host in hosts.values() for one in host.allocation_candidates), key=len)
        body = {"hosts": list(hosts)[:_MAX_HOSTS], "allocations": finest}
        try:
            response = _post("/rankings", body, request_spec.obj_context)
            if response.status_code == HTTPStatus.BAD_REQUEST:  # The next request may well be in order.
                LOG.warning("Placement cannot rank the hosts for this request: %s", response.text)
                return []
            response.raise_for_status()
            answer = response.json()
            ranked: list[str] = answer["hosts"]
            if answer["allocations"]:
                # Nova claims the first candidate. For a second server, the first of the original order is out of date.
                hosts[ranked[0]].allocation_candidates.sort(key=lambda one: one["allocations"] != answer["allocations"])
        except Exception as error:  # No fault of a weigher may fail a boot.
            self._paused_until = time.monotonic() + PAUSE_SECONDS
            LOG.warning(
                "Placement gave no ranking (%r). All hosts weigh the same for %d seconds.", error, PAUSE_SECONDS
            )
            return []
        return ranked


def _post(path: str, body: Mapping[str, Any], context: Any) -> Any:
    """Returns the response from Nova's own Placement client. That client takes no time-out, so a thread calls it."""
    response: Future[Any] = Future()

    def call() -> None:
        try:
            client = report.report_client_singleton()
            response.set_result(client.post(path, body, global_request_id=context and context.global_id))
        except Exception as error:
            response.set_exception(error)

    threading.Thread(target=call, name="placement-weigher", daemon=True).start()
    return response.result(TIMEOUT_SECONDS)
