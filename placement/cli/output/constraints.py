"""Constraints, their failure domains and their violations as text."""

from collections.abc import Sequence

from placement.cli.output import terminal
from placement.client import Claim, ConsumerConstraints
from placement.client.documents import Apart, ClaimPreview, Together, Violation


def show(constraints: ConsumerConstraints) -> None:
    facts = facts_of(constraints) | {"movable": constraints["movable"]}
    terminal.facts({"consumer_uuid": constraints["consumer_uuid"], **facts})
    for fragment in constraints["prefer"]:
        terminal.facts({"prefer": fragment})
    if not constraints["prefer"] and all(value is None for value in facts.values()):
        terminal.facts({"constraints": "none"})
    show_violations(constraints["violations"])


def facts_of(stated: Claim | ClaimPreview | ConsumerConstraints) -> dict[str, object]:
    """Returns the constraints that take one line each. `movable` is left out unless it is false."""
    apart, together = stated["apart"], stated["together"]
    return {
        "requires": stated["requires"],
        "strategy": stated["strategy"],
        "apart": apart and _apart(apart),
        "together": together and _keyed(together),
        "movable": False if stated["movable"] is False else None,
    }


def show_violations(violations: Sequence[Violation]) -> None:
    for violation in violations:
        terminal.facts({"violation": f"{violation['rule']}: {violation['detail']}"}, "red")


def label_name(label: str | Sequence[str]) -> str:
    """Returns a `label` field as an option takes it: `rack`, or `zone,rack`."""
    return label if isinstance(label, str) else ",".join(label)


def _apart(apart: Apart) -> str:
    most = f", at most {apart['most']}" if apart.get("most") else ""
    return _keyed(apart) + most + (", soft" if apart.get("soft") else "")


def _keyed(constraint: Apart | Together) -> str:
    return f"{constraint['key']}, by {label_name(constraint.get('label') or 'host')}"
