"""Words for the changes that applying a fleet makes."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

Change = Mapping[str, Any]

_ACTIONS = {"create": ("+", "green"), "update": ("~", "yellow"), "delete": ("-", "red")}
_LISTED_WITHOUT_DIFF = 20


def summary(changes: Sequence[Change], is_preview: bool) -> str:
    if not changes:
        return "unchanged"
    counts = Counter(change["action"] for change in changes)
    parts = [f"{counts[name]:,} {f'to {name}' if is_preview else f'{name}d'}" for name in _ACTIONS if counts[name]]
    return f"{'would change' if is_preview else 'changed'}: {', '.join(parts)}"


def change_lines(changes: Sequence[Change], with_fields: bool) -> Iterator[tuple[str, str]]:
    """Lines and their styles."""
    shown = changes if with_fields else changes[:_LISTED_WITHOUT_DIFF]
    for change in shown:
        sign, style = _ACTIONS[change["action"]]
        was = f" (was {change['fields']['name']['before']})" if "name" in change["fields"] and not with_fields else ""
        yield f"{sign} {change['provider']}{was}", style
        for field, values in change["fields"].items() if with_fields else ():
            for line in _differences(field, values["before"], values["after"]):
                yield f"    {line}", ""
    if len(shown) < len(changes):
        yield f"and {len(changes) - len(shown):,} more; --diff shows all", "dim"


def warning_lines(warnings: Sequence[Mapping[str, Any]], show_all: bool) -> Iterator[str]:
    shown = warnings if show_all else warnings[:_LISTED_WITHOUT_DIFF]
    yield from (warning["detail"] for warning in shown)
    if len(shown) < len(warnings):
        yield f"and {len(warnings) - len(shown):,} more; --diff shows all"


def _differences(field: str, before: Any, after: Any) -> Iterator[str]:
    if field in ("labels", "inventories", "attributes"):
        before, after = before or {}, after or {}
        for key in sorted({*before, *after}):
            yield from _differences(f"{field}.{key}", before.get(key), after.get(key))
    elif field in ("aggregates", "traits"):
        old, new = set(before or ()), set(after or ())
        yield from (f"- {field}: {name}" for name in sorted(old - new))
        yield from (f"+ {field}: {name}" for name in sorted(new - old))
    elif before != after:
        sign = "+" if before is None else "-" if after is None else "~"
        yield f"{sign} {field}: {' -> '.join(_shown(value) for value in (before, after) if value is not None)}"


def _shown(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value).replace('"', "")
