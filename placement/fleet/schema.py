"""The JSON Schema of a fleet document, in parts that can be applied alone."""

from placement.model import attributes, labels, names, schema
from placement.model.inventory import FIELD_SCHEMAS
from placement.model.schema import Schema

MAX_PATTERN_LENGTH = 2 * names.MAX_PROVIDER_NAME_LENGTH
"""Room for the longest name with every character escaped."""

NAME_PATTERN: Schema = {"type": "string", "minLength": 1, "maxLength": MAX_PATTERN_LENGTH}
STATE: Schema = {"enum": ["present", "absent"]}
STAMP: Schema = {
    "type": "string",
    "description": "Written by an export: the state of the provider at the time of the export.",
}
IMPORTER: Schema = {
    "enum": ["hwloc", "hwloc3", "decort"],
    "description": "Written by an importer. It applies to the children too.",
}
OVERWRITE: Schema = {"type": "boolean", "description": "Applies entries as written, whatever other writers have set."}
TOTAL: Schema = FIELD_SCHEMAS["total"]
INVENTORY: Schema = schema.record({"total": TOTAL}, FIELD_SCHEMAS)
INVENTORY_FIELDS: Schema = schema.record({}, FIELD_SCHEMAS)

_PROVIDERS = schema.array({"$ref": "#/$defs/provider"})
_LABEL_VALUE = {"type": "string", "pattern": labels.VALUE_PATTERN, "maxLength": labels.MAX_VALUE_LENGTH}
_EDITS = schema.array({"$ref": "#/$defs/provider_edit"})
_LABEL_KEY = {"type": "string", "pattern": labels.KEY_PATTERN, "maxLength": labels.MAX_KEY_LENGTH}
_COMMON_FIELDS: dict[str, Schema] = {
    "uuid": schema.UUID,
    "labels": {**schema.keyed(labels.KEY_PATTERN, _LABEL_VALUE), "propertyNames": {"maxLength": labels.MAX_KEY_LENGTH}},
    "aggregates": schema.array(schema.UUID),
    "traits": schema.array(schema.NAME),
    "attributes": {**attributes.SCHEMA, "maxProperties": attributes.MAX_COUNT},
}
PROVIDER: Schema = schema.record(
    {"name": NAME_PATTERN},
    {
        "parent": {**NAME_PATTERN, "description": "Only directly under providers: a provider that is listed earlier."},
        "state": STATE,
        **_COMMON_FIELDS,
        "inventories": schema.keyed(names.NAME_PATTERN, {"oneOf": [TOTAL, INVENTORY]}),
        "exported": STAMP,
        "imported": IMPORTER,
        "children": _PROVIDERS,
    },
)
REMOVALS: Schema = schema.record(
    {},
    {
        "labels": schema.array(_LABEL_KEY),
        "aggregates": schema.array(schema.UUID),
        "traits": schema.array(schema.NAME),
        "inventories": schema.array(schema.NAME),
        "attributes": schema.array({"type": "string", "pattern": attributes.KEY_PATTERN}),
    },
)
EDIT: Schema = {
    **schema.record(
        {},
        {
            "name": NAME_PATTERN,
            **_COMMON_FIELDS,
            "inventories": schema.keyed(names.NAME_PATTERN, {"oneOf": [TOTAL, INVENTORY_FIELDS]}),
            "remove": REMOVALS,
            "optional": {**schema.BOOLEAN, "description": "If the provider does not exist, warns and goes on."},
            "children": _EDITS,
        },
    ),
    "description": "Changes what it lists in a provider that exists. With both name and uuid, it renames.",
    "anyOf": [{"required": ["name"]}, {"required": ["uuid"]}],
}
IGNORED_PREFIX = "x-"
DOCUMENT: Schema = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    **schema.record(
        {},
        {
            "providers": _PROVIDERS,
            "edits": _EDITS,
            "label_uuids": schema.keyed("=", schema.UUID),
            "overwrite": OVERWRITE,
        },
    ),
    "anyOf": [{"required": ["providers"]}, {"required": ["edits"]}],
    "patternProperties": {f"^{IGNORED_PREFIX}": {"description": "Ignored: a place for YAML anchors."}},
    "$defs": {"provider": PROVIDER, "provider_edit": EDIT},
}
