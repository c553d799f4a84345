"""How much is used, by provider and by project."""

from collections import Counter
from collections.abc import Iterable

import webob

from placement.api.compat.inventories import GENERATION
from placement.api.compat.providers import PROVIDER
from placement.api.http import answers
from placement.api.http.call import Call
from placement.api.http.routing import Routes
from placement.model import schema
from placement.model.names import UNTYPED
from placement.model.records import Usage
from placement.query.versions import Since
from placement.services import inventories, usage

routes = Routes()
_ALL_TYPES = "all"


def _project_schema(version: int) -> schema.Schema:
    optional = {"user_id": schema.EXTERNAL_ID}
    if version >= Since.CONSUMER_TYPES:
        optional["consumer_type"] = {**schema.NAME, "pattern": f"^([A-Z0-9_]+|{_ALL_TYPES}|{UNTYPED})$"}
    return schema.record({"project_id": schema.EXTERNAL_ID}, optional)


@routes.add("GET", f"{PROVIDER}/usages", "resource_providers:usages", answers={200: answers.PROVIDER_USAGES})
def show_provider_usages(call: Call, uuid: str) -> webob.Response:
    """Show how much of each of a provider's inventories is used."""
    provider, held = call.database.read(inventories.show, uuid)
    used = {name: stored.used for name, stored in held.items()}
    return call.json({GENERATION: provider.generation, "usages": used}, modified=[provider.modified])


@routes.add(
    "GET",
    "/usages",
    "usages",
    since=Since.PROJECT_USAGES,
    query=_project_schema,
    target=lambda call: {"project_id": call.parameters.one("project_id")},
    answers={200: answers.PROJECT_USAGES},
)
def show_project_usages(call: Call) -> webob.Response:
    """Show how much a project, or one of its users, holds."""
    parameters = call.parameters
    found = call.database.read(usage.of_project, parameters["project_id"][0], parameters.one("user_id"))
    if call.version < Since.CONSUMER_TYPES:
        return call.json({"usages": _total(found.values()).amounts})
    wanted = parameters.one("consumer_type")
    by_type = {name or UNTYPED: one for name, one in found.items()}
    if wanted == _ALL_TYPES and found:
        by_type = {_ALL_TYPES: _total(found.values())}
    shown = {
        name: one.amounts | {"consumer_count": one.consumers} for name, one in by_type.items() if wanted in (None, name)
    }
    return call.json({"usages": shown})


def _total(usages: Iterable[Usage]) -> Usage:
    amounts: Counter[str] = Counter()
    consumers = 0
    for one in usages:
        amounts.update(one.amounts)
        consumers += one.consumers
    return Usage(dict(amounts), consumers)
