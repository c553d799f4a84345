"""An event in a plain sentence, which commands and the console show as it is."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from placement.model.events import Change, Facts
from placement.model.inventory import Inventory
from placement.model.phrases import listed

_SHOWN = 8
"""Of a list. `before` and `after` have the rest."""
_OWN_FIELDS = ("project_id", "user_id", "consumer_type")
_OF_JOB = {
    "queued": "joined the line, with the priority {priority}",
    "started": "left the line, and started",
    "withdrawn": "was withdrawn from the line",
    "lapsed": "left the line, because its lease expired",
    "preempted": "was preempted, and ends at {ends_at}",
}
_OF_RESERVATION = {
    "created": "was granted {asked}, from {start} to {end}",
    "moved": "was moved to other hosts",
    "at_risk": "is at risk: hardware was taken away, and not all of its room could be replaced",
    "restored": "has all of its room again",
    "ended": "has ended",
    "deleted": "was deleted",
}


def sentence(change: Change) -> str:
    noun, _, verb = change.kind.partition(".")
    before, after = change.before or {}, change.after or {}
    name = change.names.get(change.subject, change.subject)
    match noun:
        case "consumer":
            kind = (after or before).get("consumer_type") or "consumer"
            return f"The {kind} {name} {_of_consumer(verb, before, after, change.names)}."
        case "provider":
            return f"{name} {_of_provider(verb, before, after, change.names)}."
        case "job":
            return f"The {(after or before)['kind']} {name} {_OF_JOB[verb].format(**after or before)}."
        case "reservation":
            facts = {**(after or before), "asked": _amounts((after or before)["asked"].items())}
            return f"The reservation {name} {_OF_RESERVATION[verb].format(**facts)}."
        case "quota":
            what = f"changed: {'; '.join(_fields(before, after))}" if verb == "updated" else f"was {verb}"
            return f"The quota of the project {name} {what}."
        case "history":
            return "The history has a gap before this event: the database was changed by another program, or restored."
        case "aggregate":
            what = f"was labelled {after['label']}" if after["label"] else f"lost its label {before['label']}"
        case _ if verb == "updated":
            what = f"changed: {'; '.join(_fields(before, after))}"
        case _:
            what = f"was {verb}" + (f", for {after['node_count']} members" if "node_count" in after else "")
    return f"The {noun.replace('_', ' ')} {name} {what}."


def _of_consumer(verb: str, before: Facts, after: Facts, names: Mapping[str, str]) -> str:
    was, now = (_holdings(facts, names) for facts in (before, after))
    match verb:
        case "created":
            return f"of project {after['project_id']} took {now}"
        case "deleted":
            return f"released {was}"
        case "expired":
            return f"reached the end of its lease, duration or grace period, and lost {was}"
        case "constrained":
            return (
                f"was given constraints: {', '.join(after['constraints'])}"
                if after["constraints"]
                else "lost its constraints"
            )
        case "renewed":
            return f"was renewed until {after['expires_at']}"
    old, new = ({name: facts[name] for name in _OWN_FIELDS} for facts in (before, after))
    has_moved = any(before.get(name) != after.get(name) for name in ("allocations", "resources"))
    moved = [f"now holds {now}, in place of {was}"] if has_moved else []
    others = [f"changed its {text}" for text in _fields(old, new)]
    return ", and ".join(moved + others)


def _holdings(facts: Facts, names: Mapping[str, str]) -> str:
    if "resources" in facts:  # in place of allocations that the caller may not see
        return _amounts(facts["resources"].items())
    allocations = facts.get("allocations", {})
    held = sorted((names.get(uuid, uuid), _amounts(one["resources"].items())) for uuid, one in allocations.items())
    return listed([f"{amounts} on {name}" for name, amounts in held], _SHOWN)


def _amounts(pairs: Iterable[tuple[str, int]]) -> str:
    return ",".join(f"{name}:{amount}" for name, amount in sorted(pairs))


def _of_provider(verb: str, before: Facts, after: Facts, names: Mapping[str, str]) -> str:
    parent = names.get(after.get("parent_provider_uuid", ""))
    match verb:
        case "created":
            totals = _amounts((name, one["total"]) for name, one in after["inventories"].items())
            return "was created" + (f" under {parent}" if parent else "") + (f" with {totals}" if totals else "")
        case "cordoned":
            return f"was cordoned: {after['cordon'].rstrip('.')}"
        case "deleted" | "uncordoned":
            return f"was {verb}"
    parts = [f"was renamed from {before['name']}"] if "name" in after else []
    if "parent_provider_uuid" in after:
        parts.append(f"was moved under {parent}" if parent else "became a root")
    elif "root_provider_uuid" in after:
        parts.append("went to another tree with its parent")
    parts += _inventories(before.get("inventories", {}), after.get("inventories", {}))
    parts += _members("trait", before.get("traits", ()), after.get("traits", ()))
    labels = ([f"{key}={value}" for key, value in facts.get("labels", {}).items()] for facts in (before, after))
    parts += list(_members("label", *labels)) or _members(
        "aggregate", *(one.get("aggregates", ()) for one in (before, after))
    )
    pairs = ([f"{key}={value}" for key, value in facts.get("attributes", {}).items()] for facts in (before, after))
    parts += _members("attribute", *pairs)
    return "; ".join(parts) or "was changed"


def _inventories(before: Facts, after: Facts) -> Iterator[str]:
    for name in sorted({*before, *after}):
        if name not in after:
            yield f"lost its {name}"
        elif name not in before:
            yield f"gained {name}:{after[name]['total']}"
        else:
            was, now = ({field: one[name][field] for field in Inventory._fields} for one in (before, after))
            yield from (f"changed its {name} {text}" for text in _fields(was, now))


def _members(word: str, before: Iterable[str], after: Iterable[str]) -> Iterator[str]:
    was, now = set(before), set(after)
    for verb, names in ("gained", now - was), ("lost", was - now):
        if names:
            yield f"{verb} the {word}{'s' * (len(names) > 1)} {listed(sorted(names), _SHOWN)}"


def _fields(before: Facts, after: Facts) -> Iterator[str]:
    for field, value in after.items():
        if before[field] != value:
            yield f"{field} from {_value(before[field])} to {_value(value)}"


def _value(value: Any) -> str:
    if isinstance(value, dict):
        return ",".join(f"{key}={one}" for key, one in value.items()) or "nothing"
    return "nothing" if value in (None, "") else str(value).lower() if isinstance(value, bool) else str(value)
