"""Claims whose host the service chooses, and their leases."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import webob

from placement.api.extensions import claims_json
from placement.api.extensions.claims_json import CLAIM, CREATE, PREVIEW, RELEASE, RESIZE, claim_view
from placement.api.extensions.constraints_json import stated_in
from placement.api.extensions.jobs_json import RENEW, renewal_in, terms_in, ticket_for
from placement.api.extensions.refusals import recorded
from placement.api.extensions.shared import DRY_RUN, NO_QUERY, authorized_owner, uuid_in
from placement.api.http import validation
from placement.api.http.call import Call
from placement.api.http.insight_json import explanation_view
from placement.api.http.routing import Routes, always
from placement.model.claims import CONSUMER_TYPE, ClaimOrder, ClaimState
from placement.model.constraints import without_nulls
from placement.model.refusals import Subject
from placement.services import consumers
from placement.services.queue import submitting
from placement.services.scheduling import claiming, lookup, resizing
from placement.services.scheduling.refusal import NoCandidate

routes = Routes(extension=True)

_ALL, _ONE = "/claims", "/claims/{uuid}"


@routes.add(
    "POST", _ALL, "claims:create", query=DRY_RUN, body=always(CREATE), answers={201: CLAIM, 202: CLAIM, 200: PREVIEW}
)
def create_claim(call: Call) -> webob.Response:
    """Choose the best host of the whole fleet for a request, and claim it. With `wait`, it may join the line."""
    order, is_dry_run = _order(call), call.parameters.flag("dry_run")
    ticket = ticket_for(call, "claims:create", order.owner, bool(call.body.get("wait")) and not is_dry_run)
    if order.terms.reservation:
        call.reservations.make_ready(order.terms.reservation)
    subject = Subject("claim", order.request, order.owner.project_id)
    with call.sight.errors(), recorded(call, lambda _: subject), _explained():
        if is_dry_run:
            return call.json(
                _preview_view(call, claiming.preview(call.database, call.context, order, ticket)), modified=None
            )
        state, is_new = submitting.claim(call.database, call.context, order, ticket)
    return call.located(
        call.json(
            claim_view(state if is_new else _seen(call, state)), 202 if state.standing else 201 if is_new else 200
        ),
        f"{_ALL}/{state.claim.consumer_uuid}",
    )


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
def _explained() -> Iterator[None]:
    try:
        yield
    except NoCandidate as error:
        error.extra = {**error.extra, "explanation": explanation_view(error.explanation)}
        raise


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


def _order(call: Call) -> ClaimOrder:
    body = without_nulls(call.body)
    return ClaimOrder(
        body["request"],
        stated_in(body),
        authorized_owner(call, "claims:create", body),
        body.get("consumer_type", CONSUMER_TYPE),
        validation.uuid_of(body["consumer_uuid"]) if "consumer_uuid" in body else None,
        int(body["ttl"]) if "ttl" in body else None,
        terms_in(body),
    )
