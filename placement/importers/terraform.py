"""Finds data sources in the output of `terraform show -json`, and reads their attributes."""

import re
import reprlib
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from placement.model.errors import Invalid
from placement.model.json_text import parse_json

_MAX_DEPTH = 200


class Block(NamedTuple):
    """An object and its address. Terraform writes what is unset as null, "" or [], which all read as empty."""

    address: str
    values: Mapping[str, Any]

    def error(self, key: str, expected: str) -> Invalid:
        return Invalid(f"{self.address}.{key}: Expected {expected}, found {reprlib.repr(self.values.get(key))}.")

    def items(self, key: str) -> list[Any]:
        value = self.values.get(key)
        return value if isinstance(value, list) else [] if value in (None, "") else [value]

    def blocks(self, key: str) -> list["Block"]:
        if not all(isinstance(item, dict) for item in self.items(key)):
            raise self.error(key, "objects")
        return [Block(f"{self.address}.{key}[{index}]", item) for index, item in enumerate(self.items(key))]

    def block(self, key: str) -> "Block":
        """A single object, which Terraform wraps in a list."""
        blocks = self.blocks(key)
        if len(blocks) > 1:
            raise self.error(key, "one object")
        return blocks[0] if blocks else Block(f"{self.address}.{key}", {})

    def text(self, key: str) -> str:
        value = self.values.get(key)
        if isinstance(value, list | dict):
            raise self.error(key, "text")
        return "" if value is None else str(value).strip()

    def number(self, key: str) -> float:
        text = self.text(key) or "0"
        if not re.fullmatch(r"[0-9]{1,20}(\.[0-9]+)?", text):
            raise self.error(key, "a number that is not negative")
        return float(text)

    def count(self, key: str) -> int:
        if not self.number(key).is_integer():
            raise self.error(key, "a whole number")
        return int(self.number(key))


def data_sources(data: bytes) -> Iterator[tuple[str, Block]]:
    """The type and attributes of every data source of a state or a plan, in any module."""
    document = parse_json(data, _MAX_DEPTH)
    if not isinstance(document, dict) or "format_version" not in document:
        raise Invalid("This is not the output of: terraform show -json")
    state = Block("", document).block("prior_state") if "prior_state" in document else Block("", document)
    modules = [state.block("values").block("root_module")]
    while modules:
        module = modules.pop(0)
        modules += module.blocks("child_modules")
        for resource in module.blocks("resources"):
            if resource.text("mode") == "data":
                address = resource.text("address") or resource.address
                yield resource.text("type"), Block(address, resource.block("values").values)
