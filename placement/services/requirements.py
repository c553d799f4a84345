"""Whether what a consumer holds, or would hold, meets its request and its `requires`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from placement.db.core.transaction import Transaction
from placement.engine.planners.specs import MoveRules, Specs
from placement.engine.state.overlay import Take, allocations_of, totals_of
from placement.engine.state.workloads import Binding
from placement.model.constraints import Violation
from placement.model.errors import Invalid
from placement.model.names import DISABLED_TRAIT
from placement.model.query import Query
from placement.model.records import Planned
from placement.model.tree import Tree
from placement.services import constraints
from placement.services.constraints import Rules
from placement.services.context import Context
from placement.services.locating import Locator, mappings_for


def violations(tx: Transaction, context: Context, uuid: str, rules: Rules) -> Iterator[Violation]:
    """Yields a violation if a consumer's `requires` does not hold where it is now."""
    locator = Locator(tx, context, {uuid: Planned("", {}, {})})
    if not (rules.stated.get("requires") and (host := locator.trees.get(locator.hosts(uuid)[0].id))):
        return
    by_id = {one.id: one for tree in locator.trees.values() for one in tree.providers}
    takes = [(by_id[one.provider_id], one.resource_class, one.used) for one in locator.held if one.provider_id in by_id]
    try:
        query = _query(tx, context, rules, host, takes)
    except Invalid as error:
        yield Violation("requires", "valid_query", error.detail)
        return
    query = replace(query, root_traits=query.root_traits.tolerating(DISABLED_TRAIT))
    if mappings_for(query, host, locator.trees.values(), allocations_of(takes), context.budget) is None:
        yield Violation(
            "requires",
            "requires",
            f"The consumer's place on {host.root.name} does not meet {rules.stated['requires']}.",
        )


def objection_to(
    tx: Transaction, context: Context, rules: Rules, source: Tree, held: Sequence[Take], binding: Binding
) -> str | None:
    """Returns why a consumer must not take this binding, whatever the room, or None if it may."""
    host, kept = binding.host, {one.id for one, _, _ in held}
    if host.cordon is not None and host is not source:
        return "that host is cordoned"
    for position, provider in enumerate(host.providers):
        if provider.id not in kept and provider.uuid in binding.allocations and host.is_cordoned(position):
            return f"{provider.name} is cordoned"
    try:
        query = _query(tx, context, rules, source, held)
    except Invalid as error:
        return error.detail.rstrip(".")
    if DISABLED_TRAIT in query.root_traits.forbidden & host.root.traits:
        return "that host is disabled"
    if mappings_for(query, host, binding.trees, binding.allocations, context.budget) is None:
        return (
            "the target providers do not meet the consumer's request"
            if rules.request
            else "the target providers do not meet the consumer's needs"
        )
    return None


def _query(tx: Transaction, context: Context, rules: Rules, host: Tree, takes: Sequence[Take]) -> Query:
    """Returns what a consumer is known to need, with nothing guessed."""
    request = constraints.valid_request(tx, context, rules.request)
    stated = {"requires": rules.stated["requires"]} if "requires" in rules.stated else {}
    needs = constraints.parse_needs(
        tx, context, request if request and request.totals() == totals_of(takes) else None, stated
    )
    spec = Specs(MoveRules(), {}, frozenset()).of(needs, host, takes, rules.mappings)
    return (spec.guess.without if spec.guess else spec).query
