"""What the routes for claims accept and answer."""

from collections.abc import Sequence
from typing import Any

from placement.api.extensions import jobs_json
from placement.api.extensions.constraints_json import FIELDS, FRAGMENTS, stated_view
from placement.api.extensions.shared import OWNER, REQUEST, allocations_view
from placement.api.http import answers
from placement.engine.scheduler.scheduler import Choice
from placement.model import attributes, schema
from placement.model.claims import DEFAULT_STRATEGY, ClaimState
from placement.model.names import UUID_PATTERN
from placement.services.scheduling.claiming import Preview

_ASKED = {"request": REQUEST, **FIELDS}
_CONSUMER = {"consumer_uuid": schema.nullable(schema.UUID), **OWNER}
CREATE = schema.record({"request": REQUEST}, {**_ASKED, **_CONSUMER, "consumer_type": schema.NAME, **jobs_json.ASKED})
MAX_BATCH = 1000
BATCH = schema.record({"claims": schema.array(CREATE, maxItems=MAX_BATCH)})
RESIZE = schema.record({"request": REQUEST})
RELEASE = schema.record({}, {"lease_id": schema.UUID})

_HOST = {"root_provider_uuid": schema.UUID, "root_provider_name": schema.TEXT, "preferred": FRAGMENTS}
_CLAIM = {
    **_CONSUMER,
    "consumer_type": schema.nullable(schema.TEXT),
    **_ASKED,
    **_HOST,
    # These are null while it waits, and where the policy hides them.
    "request": schema.seldom_null(REQUEST),
    "root_provider_uuid": schema.seldom_null(schema.UUID),
    "root_provider_name": schema.seldom_null(schema.TEXT),
    "allocations": answers.ALLOCATION_REQUEST["properties"]["allocations"],
    "mappings": {**answers.MAPPINGS, "minProperties": 0},
    "provider_names": schema.keyed(UUID_PATTERN, schema.TEXT),
    "provider_attributes": attributes.BY_PROVIDER,
    **jobs_json.SHOWN,
}
_SCORE = {"score": {"type": "number"}}
CLAIM = schema.record(_CLAIM | {"consumer_uuid": schema.UUID}, title="Claim")
RESULTS = schema.record({"results": schema.array({"anyOf": [CLAIM, answers.ERRORS]})})
PREVIEW = schema.record(
    _CLAIM,
    {**_SCORE, "why": schema.TEXT, "runners_up": schema.array(schema.record(_HOST | _SCORE, title="RunnerUp"))},
    title="ClaimPreview",
)


def claim_view(state: ClaimState) -> dict[str, Any]:
    claim, now = state.claim, state.now
    return {
        "consumer_uuid": claim.consumer_uuid or None,
        **state.owner._asdict(),
        "consumer_type": state.consumer_type,
        "request": claim.request or None,
        **stated_view({"strategy": DEFAULT_STRATEGY, "movable": True, **claim.stated}),
        "root_provider_uuid": now.root_uuid or None,
        "root_provider_name": state.provider_names.get(now.root_uuid, "") if now.root_uuid else None,
        "allocations": allocations_view(now.allocations),
        "mappings": now.mappings,
        "provider_names": state.provider_names,
        "provider_attributes": state.provider_attributes,
        "preferred": now.preferred,
        **jobs_json.job_view(state.job, state.standing, claim.expires_at, claim.lease_id),
    }


def unranked_view(state: ClaimState, why: str) -> dict[str, Any]:
    return claim_view(state) | {"why": why, "runners_up": []}


def preview_view(preview: Preview) -> dict[str, Any]:
    view = claim_view(preview.state)
    winner, *others = (_host_view(one, view["prefer"]) for one in preview.choices)
    return view | {"score": winner["score"], "why": _why(preview.choices[0], view["prefer"]), "runners_up": others}


def _host_view(choice: Choice, prefer: Sequence[str]) -> dict[str, Any]:
    return {
        "root_provider_uuid": choice.binding.host.root.uuid,
        "root_provider_name": choice.binding.host.root.name,
        "score": round(choice.score.shown(choice.cost), 10),
        "preferred": [prefer[number] for number in choice.binding.preferred],
    }


def _why(winner: Choice, prefer: Sequence[str]) -> str:
    met = " and ".join(prefer[number] for number in winner.binding.preferred)
    opening = "No host with room meets a preference. " if prefer and not met else ""
    return f"{opening}Of the hosts with room{met and ' that meet '}{met}, {winner.score.in_words(winner.cost)}."
