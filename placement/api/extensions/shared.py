"""What the routes for claims, cordons, groups and clusters have in common."""

import functools
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from placement.api.http.call import Call
from placement.api.http.routing import always
from placement.engine.placing.scores import BY_STRATEGY
from placement.model import labels, schema
from placement.model.records import Allocations, Owner

NO_QUERY = always(schema.record({}))
DRY_RUN = always(schema.record({}, {"dry_run": schema.TEXT}))
OWNER = dict.fromkeys(Owner._fields, schema.EXTERNAL_ID)
REQUEST = {**schema.TEXT, "minLength": 1, "maxLength": 65_536}
STRATEGY = {**schema.TEXT, "enum": list(BY_STRATEGY)}
LABEL_KEY = {**schema.TEXT, "minLength": 1, "maxLength": labels.MAX_KEY_LENGTH}
TIME = {**schema.TEXT, "format": "date-time"}

_EPOCH = datetime.fromtimestamp(0, UTC)


def caller(call: Call) -> Owner:
    who = call.identity
    return Owner(who.project_id, who.user_id) if who and who.project_id else call.settings.default_owner


def authorized_owner(call: Call, rule: str, fields: Mapping[str, Any]) -> Owner:
    """Of what a body creates: the one that it names, or else the caller."""
    owner = caller(call)._replace(**{name: fields[name] for name in Owner._fields if name in fields})
    call.authorize(rule, owner._asdict())
    return owner


def visible(call: Call, rule: str) -> Callable[[Owner], bool]:
    """Whether what an owner has exists for the caller."""
    who = call.identity
    return functools.cache(lambda owner: who is not None and call.policy.allows(rule, who, owner._asdict()))


def allocations_view(allocations: Allocations) -> dict[str, Any]:
    return {uuid: {"resources": amounts} for uuid, amounts in allocations.items()}


def time_view(milliseconds: int) -> str:
    return (_EPOCH + timedelta(milliseconds=milliseconds)).isoformat(timespec="milliseconds").replace("+00:00", "Z")
