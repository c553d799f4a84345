"""Explanations and capacities as JSON, and their schemas."""

from collections.abc import Mapping, Sequence
from typing import Any, get_args

from placement.engine.capacity.count import Capacity, Count
from placement.engine.explain.constraints import Constraint
from placement.engine.explain.explanation import Explanation, Verdict
from placement.engine.explain.suggesting.suggestions import Outcome
from placement.model import schema
from placement.model.inventory import MAX_CAPACITY
from placement.model.times import format_time
from placement.query.writing import query_string

_TEXTS = schema.array(schema.TEXT)
_SUGGESTION = schema.record(
    {"query": schema.TEXT, "verdict": schema.choice(get_args(Outcome), "SuggestionVerdict"), "why": schema.TEXT},
    title="Suggestion",
)
_RESERVATION = schema.record(
    {"uuid": schema.UUID, **dict.fromkeys(["name", "project_id", "user_id", "start", "end"], schema.TEXT)},
    title="ReservationInTheWay",
)
EXPLANATION = schema.record(
    {
        "verdict": schema.choice(get_args(Verdict), "ExplanationVerdict"),
        "trees": schema.INTEGER,
        "viable_trees": schema.INTEGER,
        "constraints": schema.array(
            schema.record(
                {"constraint": schema.TEXT, "alone": schema.INTEGER, "remaining": schema.INTEGER},
                title="ConstraintCount",
            )
        ),
        "conflict": _TEXTS,
        "nearest": schema.array(
            schema.record({"uuid": schema.UUID, "name": schema.TEXT, "reasons": _TEXTS}, title="NearMiss")
        ),
        "suggestions": schema.array(_SUGGESTION),
        "reservations": schema.array(_RESERVATION),
        "notes": _TEXTS,
        "truncated": schema.BOOLEAN,
    },
    title="Explanation",
)
_COUNT = dict.fromkeys(Count._fields, schema.INTEGER)
CAPACITY = schema.record(
    {
        **_COUNT,
        "limiting_resource": schema.nullable(schema.NAME),
        "by": {"type": "object", "additionalProperties": schema.record(_COUNT, title="Count")},
        "notes": _TEXTS,
        "truncated": schema.BOOLEAN,
    },
    title="Capacity",
)


def explanation_view(explanation: Explanation, parameters: Mapping[str, Sequence[str]] | None = None) -> dict[str, Any]:
    """With the query's `parameters`, a constraint lists its names in the order in which they were written."""
    written = {
        (parameter, frozenset(names)): names
        for parameter, values in (parameters or {}).items()
        for value in values
        for names in [tuple(dict.fromkeys(name.strip() for name in value.removeprefix("in:").split(",")))]
    }

    def fragment(one: Constraint) -> str:
        return str(one._replace(names=written.get((one.parameter, frozenset(one.names)), one.names)))

    return {
        "verdict": explanation.verdict,
        "trees": explanation.trees,
        "viable_trees": explanation.viable_trees,
        "constraints": [
            {"constraint": fragment(constraint), "alone": alone, "remaining": remaining}
            for constraint, alone, remaining in explanation.steps
        ],
        "conflict": list(map(fragment, explanation.conflict)),
        "nearest": [
            {"uuid": tree.root.uuid, "name": tree.root.name, "reasons": list(reasons)}
            for tree, reasons in explanation.nearest
        ],
        "suggestions": [one._asdict() | {"query": query_string(one.query)} for one in explanation.suggestions],
        "reservations": [
            {"uuid": one.uuid, "name": one.name, **one.owner._asdict()}
            | {"start": format_time(one.starts_at), "end": format_time(one.ends_at)}
            for one in explanation.reservations
        ],
        "notes": [
            *(
                f"The reservation {one} holds room where the request would fit, {one.window}."
                for one in explanation.reservations
            ),
            *explanation.notes,
        ],
        "truncated": explanation.truncated,
    }


def capacity_view(capacity: Capacity, notes: Sequence[str]) -> dict[str, Any]:
    return {
        **_count_view(capacity.total),
        "limiting_resource": capacity.limiting_resource,
        "by": {value: _count_view(count) for value, count in capacity.by.items()},
        "notes": list(notes),
        "truncated": capacity.truncated,
    }


def _count_view(count: Count) -> dict[str, int]:
    """Held to 64 bits, like the capacities that it comes from."""
    return {name: min(number, MAX_CAPACITY) for name, number in count._asdict().items()}
