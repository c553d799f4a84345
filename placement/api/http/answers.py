"""The schemas of what the Placement routes answer at the latest version, and of an error."""

from placement.model.inventory import FIELD_SCHEMAS
from placement.model.names import NAME_PATTERN, UUID_PATTERN
from placement.model.schema import INTEGER, NAME, TEXT, UUID, Schema, array, keyed, nullable, record

_GENERATION = {"resource_provider_generation": INTEGER}
_LINKS = array(record({"rel": TEXT, "href": TEXT}, title="Link"))
_AMOUNTS = keyed(NAME_PATTERN, INTEGER)
_LINEAGE = {"parent_provider_uuid": nullable(UUID), "root_provider_uuid": UUID}

_ERROR = record({"status": INTEGER, "title": TEXT, "detail": TEXT, "request_id": TEXT}, {"code": TEXT})
ERRORS = record({"errors": array({**_ERROR, "additionalProperties": True}, minItems=1)})

_VERSION = record({"id": TEXT, "min_version": TEXT, "max_version": TEXT, "status": TEXT, "links": _LINKS})
VERSIONS = record({"versions": array(_VERSION)})

PROVIDER = record({"uuid": UUID, "name": TEXT, "generation": INTEGER, "links": _LINKS, **_LINEAGE}, title="Provider")
PROVIDERS = record({"resource_providers": array(PROVIDER)})
PROVIDER_AGGREGATES = record({"aggregates": array(UUID), **_GENERATION})
PROVIDER_TRAITS = record({"traits": array(NAME), **_GENERATION})
INVENTORY = record({**FIELD_SCHEMAS, **_GENERATION})
INVENTORIES = record({"inventories": keyed(NAME_PATTERN, record(FIELD_SCHEMAS)), **_GENERATION})

CLASS = record({"name": NAME, "links": _LINKS})
CLASSES = record({"resource_classes": array(CLASS)})
TRAITS = record({"traits": array(NAME)})


def _holdings(title: str = "", **more: Schema) -> Schema:
    return keyed(UUID_PATTERN, record({"resources": _AMOUNTS, **more}, title=title))


CONSUMER = record(
    {"allocations": _holdings(generation=INTEGER)},
    {"project_id": TEXT, "user_id": TEXT, "consumer_generation": INTEGER, "consumer_type": TEXT},
)
PROVIDER_ALLOCATIONS = record({"allocations": _holdings(consumer_generation=nullable(INTEGER)), **_GENERATION})
PROVIDER_USAGES = record({"usages": _AMOUNTS, **_GENERATION})
_TYPE_USAGE = {**record({"consumer_count": INTEGER}), "patternProperties": {NAME_PATTERN: INTEGER}}
PROJECT_USAGES = record({"usages": {"type": "object", "additionalProperties": _TYPE_USAGE}})

MAPPINGS = keyed("^[a-zA-Z0-9_-]{0,64}$", array(UUID, minItems=1), at_least=1)
_STOCKS = keyed(NAME_PATTERN, record({"capacity": INTEGER, "used": INTEGER}, title="Usage"))
ALLOCATION_REQUEST = record({"allocations": _holdings("Allocation"), "mappings": MAPPINGS}, title="AllocationRequest")
PROVIDER_SUMMARIES = keyed(
    UUID_PATTERN, record({"resources": _STOCKS, "traits": array(NAME), **_LINEAGE}, title="ProviderSummary")
)
CANDIDATES = record(
    {"allocation_requests": array(ALLOCATION_REQUEST), "provider_summaries": PROVIDER_SUMMARIES},
    title="AllocationCandidates",
)
