"""Shows and changes the constraints of any consumer."""

from collections.abc import Sequence
from typing import NamedTuple

from placement.db.core.journal import State
from placement.db.core.transaction import Transaction
from placement.db.index import derived, snapshots
from placement.db.store import consumer_details, consumers
from placement.model.constraints import Stated, Violation
from placement.model.errors import NotFound
from placement.model.records import Consumer, Visible
from placement.services import allocations, constraints, requirements
from placement.services.constraints import RuleReader, Rules
from placement.services.context import Context


class Constrained(NamedTuple):
    consumer_uuid: str
    stated: Stated
    violations: Sequence[Violation]


def show(tx: Transaction, context: Context, uuid: str, visible: Visible) -> Constrained:
    """Returns what a consumer has stated, and which of its constraints, its group's too, are broken now."""
    _find(tx, uuid, visible)
    rules = RuleReader(context).read(tx, [uuid]).get(uuid, Rules())
    own = consumer_details.of(tx, [uuid]).get(uuid)
    violations = [violation for constraint in rules.constraints for violation in constraint.violations()]
    violations += requirements.violations(tx, context, uuid, rules)
    return Constrained(uuid, own.stated if own else {}, violations)


def replace(tx: Transaction, context: Context, uuid: str, stated: Stated, visible: Visible) -> None:
    """Replaces all of a consumer's constraints. It moves nothing, so they may be broken from the start."""
    constraints.lock(tx, consumer_details.keys_in(_find(tx, uuid, visible).project_id, stated))
    locked = allocations.lock(tx, [uuid], ())
    consumer = _find(tx, uuid, visible)
    constraints.check_labels(stated, snapshots.labels_now(tx))
    request = RuleReader(context).read(tx, [uuid]).get(uuid, Rules()).request
    constraints.parse_needs(tx, context, constraints.valid_request(tx, context, request), stated)
    before = consumer_details.of(tx, [uuid]).get(uuid)
    consumer_details.replace_stated(tx, uuid, consumer.project_id, stated)
    derived.record_holders(tx, (one.root_id for one in locked.held))
    trees = sorted({one.root_uuid for one in locked.held})
    old, new = (
        State({**consumer.owner._asdict(), "constraints": one}, trees)
        for one in (before.stated if before else {}, stated)
    )
    tx.journal.note("consumer", uuid, old, new, "constrained")


def _find(tx: Transaction, uuid: str, visible: Visible) -> Consumer:
    consumer = consumers.by_uuid(tx, [uuid]).get(uuid)
    if not (consumer and visible(consumer.owner) and consumers.allocations_of(tx, [uuid])):
        raise NotFound(f"No consumer with uuid {uuid[:80]} found. A consumer exists only while it holds allocations.")
    return consumer
