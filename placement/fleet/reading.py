"""From files, or parsed JSON, to a checked fleet."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from placement.fleet.entries import Entry, EntryReader
from placement.fleet.expansion import expand
from placement.fleet.spec import DEFAULT_LIMITS, Limits, Place, ProviderSpec
from placement.fleet.writing import Document, entry_form
from placement.fleet.yaml_text import parse_yaml
from placement.model.errors import Invalid, TooLarge
from placement.model.json_text import parse_json

_STARTS_LIKE_JSON = re.compile(rb'(\xef\xbb\xbf)?\s*\{\s*"')


class Fleet(NamedTuple):
    entries: Sequence[Entry]
    providers: Sequence[ProviderSpec]
    """Expanded, parents first."""

    def document(self) -> Document:
        """One clean document that says the same, with ranges unexpanded."""
        return {"providers": [entry_form(entry) for entry in self.entries]}


def read_fleet(files: Iterable[tuple[str, bytes]], limits: Limits = DEFAULT_LIMITS) -> Fleet:
    """Reads (name, content) pairs as one fleet. The name is for errors, and its suffix tells JSON from YAML."""
    reader = EntryReader(limits)
    entries = [
        entry
        for source, data in files
        for document in _parse(source, data, limits)
        for entry in reader.document(document, source)
    ]
    return Fleet(entries, expand(entries, limits))


def check_fleet(document: Any, limits: Limits = DEFAULT_LIMITS) -> Fleet:
    """For JSON that is already parsed, to a depth of at most `limits.max_nesting`."""
    entries = EntryReader(limits).document(document, "")
    return Fleet(entries, expand(entries, limits))


def _parse(source: str, data: bytes, limits: Limits) -> list[Any]:
    if len(data) > limits.max_bytes:
        raise Place(source).error(f"The document is larger than {limits.max_bytes:,} bytes.", TooLarge)
    if _is_json(source.lower(), data):
        try:
            return [parse_json(data, limits.max_nesting)]
        except Invalid as error:
            raise Place(source).error(error.detail, type(error)) from None
    if documents := parse_yaml(data, source, limits):
        return documents
    raise Place(source).error("The document is empty.")


def _is_json(source: str, data: bytes) -> bool:
    return source.endswith(".json") or (not source.endswith((".yaml", ".yml")) and bool(_STARTS_LIKE_JSON.match(data)))
