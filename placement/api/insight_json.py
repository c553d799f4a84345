"""Explanations as JSON, and their schema."""

from collections.abc import Mapping, Sequence
from typing import Any, get_args

from placement.engine.constraints import Constraint
from placement.engine.explain import Explanation, Verdict
from placement.model import schema

_TEXTS = schema.array(schema.TEXT)
EXPLANATION = schema.record(
    {
        "verdict": {"type": "string", "enum": list(get_args(Verdict))},
        "trees": schema.INTEGER,
        "viable_trees": schema.INTEGER,
        "constraints": schema.array(
            schema.record({"constraint": schema.TEXT, "alone": schema.INTEGER, "remaining": schema.INTEGER})
        ),
        "conflict": _TEXTS,
        "nearest": schema.array(schema.record({"uuid": schema.UUID, "name": schema.TEXT, "reasons": _TEXTS})),
        "notes": _TEXTS,
        "truncated": schema.BOOLEAN,
    }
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
        "notes": list(explanation.notes),
        "truncated": explanation.truncated,
    }
