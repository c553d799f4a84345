"""Tells the refusal log of the requests that found no room."""

import functools
import time
from collections.abc import Callable

from placement.api.http.call import Call
from placement.api.telemetry.observation import AFTERWARDS, REQUEST_ID, callers_request_id
from placement.model.refusals import Cause, Occurrence, Subject


def note_refusal(call: Call, subject: Subject, explain: Callable[[], Cause]) -> None:
    """Has the refusal recorded once its answer has been sent."""
    environ = call.request.environ
    occurrence = Occurrence(time.time_ns() // 10**6, environ[REQUEST_ID], callers_request_id(environ))
    environ.setdefault(AFTERWARDS, []).append(functools.partial(call.refusals.note, subject, occurrence, explain))
