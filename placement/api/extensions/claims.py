"""Claims whose host the service chooses, and their leases."""

import contextlib
import functools
from collections.abc import Iterator, Mapping
from typing import Any

import webob

from placement.api.extensions import claims_json
from placement.api.extensions.claims_json import (
    BATCH,
    CLAIM,
    CREATE,
    MAX_BATCH,
    PREVIEW,
    RELEASE,
    RESIZE,
    RESULTS,
    claim_view,
)
from placement.api.extensions.constraints_json import stated_in
from placement.api.extensions.jobs_json import RENEW, renewal_in, terms_in, ticket_for
from placement.api.extensions.refusals import recorded
from placement.api.extensions.shared import DRY_RUN, NO_QUERY, authorized_owner, uuid_in
from placement.api.http import faults, validation
from placement.api.http.call import Call
from placement.api.http.insight_json import explanation_view
from placement.api.http.routing import JSON, Routes, always
from placement.api.telemetry.observation import REQUEST_ID
from placement.db.core.journal import current_actor
from placement.model import schema
from placement.model.claims import CONSUMER_TYPE, ClaimOrder, ClaimState
from placement.model.constraints import without_nulls
from placement.model.errors import PastLimit, PlacementError, Unavailable
from placement.model.refusals import Subject
from placement.services import consumers
from placement.services.queue import submitting
from placement.services.scheduling import batching, claiming, lookup, resizing
from placement.services.scheduling.proposal import Request
from placement.services.scheduling.refusal import NoCandidate

routes = Routes(extension=True)

_ALL, _ONE = "/claims", "/claims/{uuid}"
_RULE = "claims:create"
_CREATE = always(CREATE)
_ENVELOPE = always(schema.record({"claims": {"type": "array"}}))


@routes.add("POST", _ALL, _RULE, query=DRY_RUN, body=_CREATE, answers={201: CLAIM, 202: CLAIM, 200: PREVIEW})
def create_claim(call: Call) -> webob.Response:
    """Choose the best host of the whole fleet for a request, and claim it. With `wait`, it may join the line."""
    is_dry_run = bool(call.parameters.flag("dry_run"))
    request = _request(call, call.body, is_dry_run)
    if is_dry_run:
        with _placing(call, request.order):
            preview = claiming.preview(call.database, call.context, request.order, request.ticket)
            return call.json(_preview_view(call, preview), modified=None)
    state, is_new = call.arrivals.claim(request, functools.partial(_claim_alone, call))
    return call.located(
        call.json(_granted_view(call, state, is_new), 202 if state.standing else 201 if is_new else 200),
        f"{_ALL}/{state.claim.consumer_uuid}",
    )


@routes.add(
    "POST", f"{_ALL}/batch", _RULE, query=NO_QUERY, body=always(BATCH), reads_body=(JSON,), answers={200: RESULTS}
)
def create_claims(call: Call) -> webob.Response:
    """Make up to 1,000 claims as if they were sent one after another. Each result is a claim or its errors."""
    asked = [_request_or_error(call, body) for body in _bodies(call)]
    requests = [one for one in asked if isinstance(one, Request)]
    outcomes = iter(batching.claim_each(call.database, call.context, requests, functools.partial(_claim_alone, call)))
    return call.json({"results": [_result(call, next(outcomes) if isinstance(one, Request) else one) for one in asked]})


@routes.add("GET", _ONE, "claims:show", query=NO_QUERY, answers={200: CLAIM})
def show_claim(call: Call, uuid: str) -> webob.Response:
    """Show a claim, where it is now."""
    state = call.database.read(lookup.show, call.context, uuid, call.sight.owners("claims:show"))
    return call.json(claim_view(_seen(call, state)))


@routes.add(
    "POST", f"{_ONE}/renew", "claims:renew", query=NO_QUERY, body=always(RENEW), answers={200: CLAIM}, urgent=True
)
def renew_claim(call: Call, uuid: str) -> webob.Response:
    """Make a claim's lease end so many seconds from now."""
    visible, renewal = call.sight.owners("claims:renew"), renewal_in(call.body)
    return call.json(claim_view(_seen(call, call.database.write(lookup.renew, call.context, uuid, visible, renewal))))


@routes.add("POST", f"{_ONE}/resize", "claims:resize", query=NO_QUERY, body=always(RESIZE), answers={200: CLAIM})
def resize_claim(call: Call, uuid: str) -> webob.Response:
    """Give a claim another request on its host, keeping the providers that it has."""
    visible, ticket = call.sight.owners("claims:resize"), functools.partial(ticket_for, call, "claims:resize")
    with call.sight.errors():
        state = resizing.resize(call.database, call.context, uuid, call.body["request"], visible, ticket)
    return call.json(claim_view(state))


@routes.add("DELETE", _ONE, "claims:delete", query=always(RELEASE), produces=None, answers={204: None})
def delete_claim(call: Call, uuid: str) -> webob.Response:
    """Release a claim, or withdraw it from the line."""
    call.database.write(lookup.release, uuid, call.sight.owners("claims:delete"), uuid_in(call.parameters, "lease_id"))
    return call.empty()


@contextlib.contextmanager
def _placing(call: Call, order: ClaimOrder) -> Iterator[None]:
    """Readies a claim's reservation. A refusal that is raised inside gets its explanation, and is recorded."""
    if order.terms.reservation:
        call.reservations.make_ready(order.terms.reservation)
    with call.sight.errors(), recorded(call, lambda _: Subject("claim", order.request, order.owner.project_id)):
        try:
            yield
        except NoCandidate as error:
            error.extra = {**error.extra, "explanation": explanation_view(error.explanation)}
            raise


def _claim_alone(call: Call, request: Request) -> batching.Granted:
    with _placing(call, request.order):
        return submitting.claim(call.database, call.context, request.order, request.ticket)


def _bodies(call: Call) -> list[Any]:
    """Returns the bodies of a batch. They are not checked yet, since a bad one must not fail the others."""
    document = validation.json_document(call.request, call.settings.limits)
    validation.check_part(document, _ENVELOPE, call.version)
    if len(bodies := list(document["claims"])) > MAX_BATCH:
        raise PastLimit(f"The batch has {len(bodies)} claims; the limit is {MAX_BATCH}. Nothing was claimed.")
    return bodies


def _request_or_error(call: Call, body: Any) -> Request | PlacementError:
    try:
        validation.check_part(body, _CREATE, call.version)
        return _request(call, body)
    except PlacementError as error:
        return error


def _result(call: Call, outcome: batching.Granted | Exception) -> dict[str, Any]:
    if not isinstance(outcome, Exception):
        try:
            return _granted_view(call, *outcome)
        except Unavailable as error:
            outcome = error
    environ = call.request.environ
    return {"errors": [faults.error_object(faults.noted(outcome, environ), environ.get(REQUEST_ID, ""))]}


def _granted_view(call: Call, state: ClaimState, is_new: bool) -> dict[str, Any]:
    return claim_view(state if is_new else _seen(call, state))


def _seen(call: Call, state: ClaimState) -> ClaimState:
    """Returns a stored claim as the caller sees it. Its consumer may have been handed to another project."""
    if state.standing or call.sight.all_owners("claims:show") or not call.database.read(consumers.is_inherited, state):
        return state
    return call.sight.inherited_claim(state)


def _preview_view(call: Call, preview: claiming.Preview) -> dict[str, Any]:
    if not preview.choices:
        return claims_json.unranked_view(_seen(call, preview.state), "The claim exists already.")
    if not call.sight.providers:
        return claims_json.unranked_view(call.sight.unplaced_claim(preview.state), "A host has room.")
    return claims_json.preview_view(preview)


def _request(call: Call, given: Mapping[str, Any], is_dry_run: bool = False) -> Request:
    body = without_nulls(given)
    order = ClaimOrder(
        body["request"],
        stated_in(body),
        authorized_owner(call, _RULE, body),
        body.get("consumer_type", CONSUMER_TYPE),
        validation.uuid_of(body["consumer_uuid"]) if "consumer_uuid" in body else None,
        int(body["ttl"]) if "ttl" in body else None,
        terms_in(body),
    )
    ticket = ticket_for(call, _RULE, order.owner, bool(body.get("wait")) and not is_dry_run)
    return Request(order, ticket, current_actor())
