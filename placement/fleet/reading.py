"""From files, or parsed JSON, to a checked fleet."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from placement.fleet.entries import EntryReader
from placement.fleet.expansion import check_size, expand, expand_edits
from placement.fleet.limits import DEFAULT_LIMITS, EMBEDDED_LIMITS, DocumentLimits
from placement.fleet.nested import Entry
from placement.fleet.writing import Document, document_form, edit_entry_form, entry_form
from placement.fleet.yaml_text import parse_yaml
from placement.model.errors import Invalid, PastLimit, TooLarge
from placement.model.json_text import parse_json
from placement.model.provider_edit import ProviderEdit
from placement.model.provider_spec import Place, ProviderSpec

_STARTS_LIKE_JSON = re.compile(rb'(\xef\xbb\xbf)?\s*\{\s*"')


class Fleet(NamedTuple):
    entries: Sequence[Entry[ProviderSpec]]
    providers: Sequence[ProviderSpec]
    """Expanded, parents first."""
    label_uuids: Mapping[str, str]
    """The aggregate for a `key=value` label, where the document chooses one."""
    edit_entries: Sequence[Entry[ProviderEdit]]
    edits: Sequence[ProviderEdit]
    """Expanded, parents first."""
    overwrite: bool = False
    """Whether entries are applied as written, whatever other writers have set."""

    def document(self) -> Document:
        """One clean document that says the same, with ranges unexpanded."""
        document = document_form([entry_form(entry) for entry in self.entries], self.label_uuids)
        if self.edit_entries:
            document["edits"] = [edit_entry_form(entry) for entry in self.edit_entries]
        return {"overwrite": True} | document if self.overwrite else document


def read_fleet(files: Iterable[tuple[str, bytes]], limits: DocumentLimits = DEFAULT_LIMITS) -> Fleet:
    """Reads (name, content) pairs as one fleet. The name is for errors, and its suffix tells JSON from YAML."""
    return _checked(((source, one) for source, data in files for one in parse_file(source, data, limits)), limits)


def read_body(data: bytes, text_format: str, limits: DocumentLimits = DEFAULT_LIMITS) -> Fleet:
    """For text that has no name, and whose format is known: "yaml" or "json"."""
    return _checked((("", document) for document in _parse("", data, text_format, limits)), limits)


def check_fleet(document: Any, limits: DocumentLimits = EMBEDDED_LIMITS) -> Fleet:
    """Reads a document out of JSON that is already parsed, to a depth of at most `limits.max_nesting`."""
    return _checked([("", document)], limits)


def parse_file(source: str, data: bytes, limits: DocumentLimits) -> list[Any]:
    """Its documents, unchecked: one at least."""
    return _parse(source, data, _format(source, data), limits)


def _checked(documents: Iterable[tuple[str, Any]], limits: DocumentLimits) -> Fleet:
    reader = EntryReader(limits)
    for source, document in documents:
        reader.read(document, source)
    check_size([*reader.providers, *reader.edits], limits)
    specs = expand(reader.providers)
    edits = expand_edits(reader.edits, specs)
    return Fleet(reader.providers, specs, reader.label_uuids, reader.edits, edits, bool(reader.overwrite))


def _parse(source: str, data: bytes, text_format: str, limits: DocumentLimits) -> list[Any]:
    if len(data) > limits.max_bytes:
        raise Place(source).error(f"The document is larger than {limits.max_bytes:,} bytes.", TooLarge)
    if text_format == "json":
        try:
            return [parse_json(data, limits.max_nesting)]
        except PastLimit:
            raise Place(source).error(limits.too_deep, PastLimit) from None
        except Invalid as error:
            raise Place(source).error(error.detail) from None
    if documents := parse_yaml(data, source, limits):
        return documents
    raise Place(source).error("The document is empty.")


def _format(source: str, data: bytes) -> str:
    if source.lower().endswith((".yaml", ".yml")):
        return "yaml"
    return "json" if source.lower().endswith(".json") or _STARTS_LIKE_JSON.match(data) else "yaml"
