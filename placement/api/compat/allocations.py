"""Claims, and the allocations that they leave."""

from collections.abc import Mapping
from typing import Any

import webob

from placement.api.compat.inventories import GENERATION
from placement.api.compat.providers import PROVIDER
from placement.api.http import answers
from placement.api.http.call import Call
from placement.api.http.routing import Routes
from placement.api.http.validation import by_uuid
from placement.model import schema
from placement.model.errors import Invalid
from placement.model.names import NAME_PATTERN, UNTYPED, UUID_PATTERN, canonical_uuid
from placement.model.records import Claim, Owner
from placement.query.versions import Since
from placement.services import allocations, usage

routes = Routes()
_CONSUMER = "/allocations/{consumer_uuid}"
_RESOURCES = schema.keyed(NAME_PATTERN, {"type": "integer", "minimum": 1}, at_least=1)


def _claim_schema(version: int, in_batch: bool = False) -> schema.Schema:
    if version >= Since.ALLOCATIONS_BY_PROVIDER:
        may_be_empty = in_batch or version >= Since.CONSUMER_GENERATION
        entry = schema.record({"resources": _RESOURCES}, {"generation": schema.INTEGER})
        allocations = schema.keyed(UUID_PATTERN, entry, at_least=0 if may_be_empty else 1)
    else:
        entry = schema.record({"resource_provider": schema.record({"uuid": schema.UUID}), "resources": _RESOURCES})
        allocations = schema.array(entry, minItems=1)
    required, optional = {"allocations": allocations}, {}
    if version >= Since.CLAIM_OWNER:
        required |= {"project_id": schema.EXTERNAL_ID, "user_id": schema.EXTERNAL_ID}
    if version >= Since.CONSUMER_GENERATION:
        required["consumer_generation"] = schema.nullable(schema.INTEGER)
    if version >= Since.MAPPINGS:
        optional["mappings"] = answers.MAPPINGS
    if version >= Since.CONSUMER_TYPES:
        # What is read can be written back, also for a consumer that has no type.
        required["consumer_type"] = {"if": {"const": UNTYPED}, "else": schema.NAME, "type": "string"}
    return schema.record(required, optional)


def batch_schema(version: int, at_least: int = 1) -> schema.Schema:
    return schema.keyed(UUID_PATTERN, _claim_schema(version, in_batch=True), at_least)


@routes.add("GET", _CONSUMER, "allocations:list", answers={200: answers.CONSUMER})
def show_allocations(call: Call, consumer_uuid: str) -> webob.Response:
    """Show what a consumer holds."""
    consumer, held = call.database.read(usage.of_consumer, consumer_uuid)
    by_provider: dict[str, Any] = {}
    for one in held:
        entry = by_provider.setdefault(one.provider_uuid, {"resources": {}, "generation": one.provider_generation})
        entry["resources"][one.resource_class] = one.used
    shown: dict[str, Any] = {"allocations": by_provider}
    if consumer and call.version >= Since.ALLOCATIONS_BY_PROVIDER:
        shown |= {"project_id": consumer.project_id, "user_id": consumer.user_id}
    if consumer and call.version >= Since.CONSUMER_GENERATION:
        shown["consumer_generation"] = consumer.generation
    if consumer and call.version >= Since.CONSUMER_TYPES:
        shown["consumer_type"] = consumer.consumer_type or UNTYPED
    return call.json(shown, modified=[one.modified for one in held])


@routes.add("PUT", _CONSUMER, "allocations:update", body=_claim_schema, produces=None, answers={204: None})
def set_allocations(call: Call, consumer_uuid: str) -> webob.Response:
    """Replace all that a consumer holds."""
    if canonical_uuid(consumer_uuid) is None:
        raise Invalid(f"A consumer is named by a UUID, not {consumer_uuid!r}. (Malformed consumer_uuid)")
    call.database.write(allocations.claim, call.context, parse_claims(call, {consumer_uuid: call.body}))
    return call.empty()


@routes.add("DELETE", _CONSUMER, "allocations:delete", produces=None, answers={204: None})
def delete_allocations(call: Call, consumer_uuid: str) -> webob.Response:
    """Release all that a consumer holds."""
    call.database.write(allocations.release_one, consumer_uuid)
    return call.empty()


@routes.add(
    "POST",
    "/allocations",
    "allocations:manage",
    since=Since.BATCH_CLAIMS,
    body=batch_schema,
    produces=None,
    answers={204: None},
)
def set_many_allocations(call: Call) -> webob.Response:
    """Replace what several consumers hold, all or none."""
    call.database.write(allocations.claim, call.context, parse_claims(call, call.body))
    return call.empty()


@routes.add(
    "GET", f"{PROVIDER}/allocations", "resource_providers:allocations:list", answers={200: answers.PROVIDER_ALLOCATIONS}
)
def list_provider_allocations(call: Call, uuid: str) -> webob.Response:
    """List what each consumer holds of a provider."""
    provider, held = call.database.read(usage.on_provider, uuid)
    by_consumer: dict[str, Any] = {}
    for one in held:
        entry = by_consumer.setdefault(one.consumer_uuid, {"resources": {}})
        entry["resources"][one.resource_class] = one.used
        if call.version >= Since.CONSUMER_GENERATION:
            entry["consumer_generation"] = one.consumer_generation
    shown = {"allocations": by_consumer, GENERATION: provider.generation}
    return call.json(shown, modified=[one.modified for one in held])


def parse_claims(call: Call, by_consumer: Mapping[str, Any]) -> list[Claim]:
    return [_claim(call, consumer, body) for consumer, body in by_uuid(by_consumer).items()]


def _claim(call: Call, consumer: str, body: Mapping[str, Any]) -> Claim:
    entries = body["allocations"]
    if isinstance(entries, list):
        entries = [(entry["resource_provider"]["uuid"], entry) for entry in entries]
    return Claim(
        consumer,
        {provider: entry["resources"] for provider, entry in by_uuid(entries).items()},
        Owner(body["project_id"], body["user_id"]) if "project_id" in body else call.settings.default_owner,
        None if body.get("consumer_type") == UNTYPED else body.get("consumer_type"),
        body.get("consumer_generation"),
        checks_generation="consumer_generation" in body,
    )
