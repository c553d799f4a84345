"""What our own routes have in common."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from placement.api.access.policy import NAME_USER
from placement.api.http import validation
from placement.api.http.call import Call
from placement.api.http.routing import always
from placement.engine.scoring import BY_STRATEGY
from placement.model import schema
from placement.model.errors import BadQueryValue, PastLimit
from placement.model.inventory import MAX_AMOUNT
from placement.model.labels import Label, parse_label
from placement.model.names import NAME_PATTERN, UUID_PATTERN
from placement.model.records import Allocations, Owner
from placement.model.times import milliseconds_of
from placement.query.parameters import Parameters

MAX_PAGE = 1000
MAX_LABEL_FILTERS = 32

NO_QUERY = always(schema.record({}))
DRY_RUN = always(schema.record({}, {"dry_run": schema.TEXT}))
OWNER = dict.fromkeys(Owner._fields, schema.EXTERNAL_ID)
REQUEST = {**schema.TEXT, "minLength": 1, "maxLength": 65_536}
STRATEGY = {**schema.TEXT, "enum": list(BY_STRATEGY)}
SOUGHT = {**schema.TEXT, "maxLength": 255}
TIME = {**schema.TEXT, "format": "date-time"}
_AMOUNTS = schema.keyed(NAME_PATTERN, {**schema.INTEGER, "minimum": 1, "maximum": MAX_AMOUNT}, at_least=1)
ALLOCATIONS = schema.keyed(UUID_PATTERN, schema.record({"resources": _AMOUNTS}), at_least=1)


def authorized_owner(call: Call, rule: str, fields: Mapping[str, Any]) -> Owner:
    """Returns the owner of what a body creates: the one that the body names, or else the caller."""
    own = call.owner
    owner = own._replace(**{name: fields[name] for name in Owner._fields if name in fields})
    call.authorize(rule, owner._asdict())
    if owner.user_id != own.user_id:
        call.authorize(NAME_USER, owner._asdict())
    return owner


def listed_project(call: Call, rule: str) -> str | None:
    """Returns the project that a listing keeps to, or None for all projects."""
    return call.sight.project(rule, call.owner, call.parameters.one("project_id"))


def page_size(given: Parameters, default: int = MAX_PAGE, most: int = MAX_PAGE) -> int:
    return min(int(given.one("limit") or default), most)


def uuid_in(given: Parameters, name: str) -> str | None:
    return validation.uuid_of(text) if (text := given.one(name)) else None


def time_in(given: Parameters, name: str) -> int | None:
    """Returns a parameter that is a time, in milliseconds."""
    if (text := given.one(name)) is None:
        return None
    try:
        return milliseconds_of(datetime.fromisoformat(text))
    except ValueError:
        raise BadQueryValue(
            f"{name} must be a time such as 2026-05-01T22:00:00Z, not {text[:80]!r}. In a URL, write + as %2B."
        ) from None


def labels_in(given: Parameters, name: str) -> frozenset[Label]:
    found = frozenset(Label(*parse_label(text)) for value in given.get(name, ()) for text in value.split(","))
    if len(found) > MAX_LABEL_FILTERS:
        raise PastLimit(f"The query has {len(found)} labels; the limit is {MAX_LABEL_FILTERS}.")
    return found


def allocations_in(body: Mapping[str, Any]) -> Allocations:
    return {
        validation.uuid_of(uuid): {name: int(amount) for name, amount in held["resources"].items()}
        for uuid, held in body.get("allocations", {}).items()
    }


def allocations_view(allocations: Allocations) -> dict[str, Any]:
    return {uuid: {"resources": amounts} for uuid, amounts in allocations.items()}
