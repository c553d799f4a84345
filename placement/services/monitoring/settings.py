"""Parses which figures the operator has asked for."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from placement.model.errors import Invalid
from placement.model.labels import check_key
from placement.model.query import Query
from placement.query.parsing import parse_query_string

MAX_LABEL_KEYS = 8
MAX_REQUESTS = 8

_NAMED_REQUEST = re.compile(r"([\w.-]{1,63})\s*:\s*(.+)", re.ASCII)


@dataclass(frozen=True)
class MetricsSettings:
    label_keys: tuple[str, ...] = ()
    max_label_values: int = 1000
    max_hosts: int = 0
    requests: Mapping[str, Query] = field(default_factory=dict)
    """The requests to count, by name."""


def parse_label_keys(texts: Iterable[str]) -> tuple[str, ...]:
    try:
        keys = tuple(dict.fromkeys(map(check_key, texts)))
    except Invalid as error:
        raise Invalid(f"[metrics] label_keys is not valid: {error.detail}") from None
    if len(keys) > MAX_LABEL_KEYS:
        raise Invalid(f"[metrics] label_keys has {len(keys)} keys, and may have {MAX_LABEL_KEYS}.")
    return keys


def parse_requests(lines: Iterable[str], max_groups: int) -> dict[str, Query]:
    """Parses the named requests.

    Only their syntax is checked, since the classes, traits and labels that they name may come and go.
    """
    requests: dict[str, Query] = {}
    for line in filter(None, lines):
        if not (found := _NAMED_REQUEST.fullmatch(line)):
            raise Invalid(
                f"[metrics] request {line[:80]!r} is not valid: write a name of up to 63 letters, digits and _ . -, "
                "a colon and a query, such as small: resources=VCPU:2."
            )
        name, text = found.groups()
        if name in requests:
            raise Invalid(f"[metrics] request {name} is given twice.")
        try:
            requests[name] = parse_query_string(text, max_groups)
        except Invalid as error:
            raise Invalid(f"[metrics] request {name} is not valid: {error.detail}") from None
    if len(requests) > MAX_REQUESTS:
        raise Invalid(f"[metrics] request is given {len(requests)} times, and may be given {MAX_REQUESTS} times.")
    return requests
