"""Fleet documents: reading, checking, expanding and writing them."""

from placement.fleet.limits import DEFAULT_LIMITS, DocumentLimits
from placement.fleet.patterns import check_name_length, escape_name, looks_like_pattern
from placement.fleet.reading import Fleet, check_fleet, read_body, read_fleet
from placement.fleet.schema import DOCUMENT as DOCUMENT_SCHEMA
from placement.fleet.writing import Document, compact_yaml, document_of, document_of_edits, fields_form, write_document
from placement.model.provider_edit import ProviderEdit
from placement.model.provider_spec import Place, ProviderSpec

__all__ = [
    "DEFAULT_LIMITS",
    "DOCUMENT_SCHEMA",
    "Document",
    "DocumentLimits",
    "Fleet",
    "Place",
    "ProviderEdit",
    "ProviderSpec",
    "check_fleet",
    "check_name_length",
    "compact_yaml",
    "document_of",
    "document_of_edits",
    "escape_name",
    "fields_form",
    "looks_like_pattern",
    "read_body",
    "read_fleet",
    "write_document",
]
