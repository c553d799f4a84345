"""Reads the file of `placement plan --constraints`: constraints by consumer UUID."""

from placement.cli.commands.shaped_file import LABEL_KEYS, TEXTS, read_mapping, typed
from placement.client import Constraints
from placement.fleet import Place
from placement.fleet.yaml_text import place_of
from placement.model import schema
from placement.model.names import canonical_uuid

_KEY = {"key": schema.TEXT}
_LABEL = {"label": LABEL_KEYS}
SHAPE = schema.record(
    {},
    {
        "requires": schema.nullable(schema.TEXT),
        "prefer": TEXTS,
        "strategy": schema.nullable(schema.TEXT),
        "apart": schema.nullable(schema.record(_KEY, {**_LABEL, "most": schema.INTEGER, "soft": schema.BOOLEAN})),
        "together": schema.nullable(schema.record(_KEY, _LABEL)),
        "movable": schema.nullable(schema.BOOLEAN),
    },
)


def read_constraints(source: str, data: bytes) -> dict[str, Constraints]:
    """Returns each consumer's constraints. Keys that start with `x-` are a place for YAML anchors."""
    document = read_mapping(source, data, "constraints", "one mapping", "consumers' UUIDs as its keys")
    found: dict[str, Constraints] = {}
    for key in (key for key in document if not key.startswith("x-")):
        place = place_of(document, key, Place(source))
        if not (uuid := canonical_uuid(key)):
            raise place.error("Expected a consumer's UUID, with that consumer's constraints under it.")
        if uuid in found:
            raise place.error("This consumer appears twice.")
        found[uuid] = typed(document[key], SHAPE, place)
    return found
