"""Claims whose host the service chooses, and their leases."""

import webob

from placement.api.extensions import claims_json
from placement.api.extensions.claims_json import CLAIM, CREATE, PREVIEW, RENEW, claim_view
from placement.api.extensions.insight_json import explanation_view
from placement.api.extensions.shared import DRY_RUN, NO_QUERY, authorized_owner, visible
from placement.api.http import validation
from placement.api.http.call import Call
from placement.api.http.routing import Routes, always
from placement.model.claims import CONSUMER_TYPE, Apart, Wish
from placement.services.scheduling import claiming, lookup
from placement.services.scheduling.deciding import NoCandidate

routes = Routes(extension=True)

_ALL, _ONE = "/claims", "/claims/{uuid}"


@routes.add("POST", _ALL, "claims:create", query=DRY_RUN, body=always(CREATE), answers={201: CLAIM, 200: PREVIEW})
def create_claim(call: Call) -> webob.Response:
    """Choose the best host of the whole fleet for a request, and claim it."""
    order = _order(call)
    try:
        if call.parameters.flag("dry_run"):
            preview = claiming.preview(call.database, call.context, order)
            return call.json(claims_json.preview_view(preview), modified=None)
        state, is_new = claiming.claim(call.database, call.context, order)
    except NoCandidate as error:
        error.extra = {"explanation": explanation_view(error.explanation)}
        raise
    return call.located(call.json(claim_view(state), 201 if is_new else 200), f"{_ALL}/{state.claim.consumer_uuid}")


@routes.add("GET", _ONE, "claims:show", query=NO_QUERY, answers={200: CLAIM})
def show_claim(call: Call, uuid: str) -> webob.Response:
    """Show a claim, where it is now."""
    return call.json(claim_view(call.database.read(lookup.show, call.context, uuid, visible(call, "claims:show"))))


@routes.add("POST", f"{_ONE}/renew", "claims:renew", query=NO_QUERY, body=always(RENEW), answers={200: CLAIM})
def renew_claim(call: Call, uuid: str) -> webob.Response:
    """Make a claim's lease end so many seconds from now."""
    state = call.database.write(lookup.renew, call.context, uuid, visible(call, "claims:renew"), int(call.body["ttl"]))
    return call.json(claim_view(state))


@routes.add("DELETE", _ONE, "claims:delete", query=NO_QUERY, produces=None, answers={204: None})
def delete_claim(call: Call, uuid: str) -> webob.Response:
    """Release a claim."""
    call.database.write(lookup.release, uuid, visible(call, "claims:delete"))
    return call.empty()


def _order(call: Call) -> claiming.Order:
    body = {name: value for name, value in call.body.items() if value is not None}
    wish = Wish(
        body["request"], prefer=tuple(body.get("prefer", ())), apart=body.get("apart") and Apart(**body["apart"])
    )
    return claiming.Order(
        wish._replace(strategy=body.get("strategy", wish.strategy)),
        authorized_owner(call, "claims:create", body),
        body.get("consumer_type", CONSUMER_TYPE),
        validation.uuid_of(body["consumer_uuid"]) if "consumer_uuid" in body else None,
        int(body["ttl"]) if "ttl" in body else None,
    )
