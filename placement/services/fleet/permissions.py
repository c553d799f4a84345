"""Names the policy rules of the routes whose work a fleet document, or an export, does."""

from collections.abc import Iterator

from placement.db.core.transaction import Transaction
from placement.db.store.catalog import CLASSES, TRAITS
from placement.model.names import is_custom
from placement.services.fleet.diffing import Diff, ProviderChange
from placement.services.fleet.stored import NOTHING

EXPORT_RULES = (
    "resource_providers:list",
    "resource_providers:inventories:list",
    "resource_providers:traits:list",
    "resource_providers:aggregates:list",
    "aggregates:list",
)


def rules_of(tx: Transaction, diff: Diff) -> list[str]:
    """Returns the rules for the changes that the document really makes."""
    rules = {f"resource_providers:{rule}" for change in diff.changes for rule in _provider_rules(change)}
    traits = NOTHING.union(*{change.after.traits for change in diff.changes if change.after.traits})
    classes = {name for change in diff.changes for name in change.after.inventories or ()}
    for rule, vocabulary, names in ("traits:update", TRAITS, traits), ("resource_classes:create", CLASSES, classes):
        custom = set(filter(is_custom, names))
        if custom.difference(vocabulary.ids(tx, custom)):
            rules.add(rule)
    if diff.changes and diff.labelling.new:
        rules.add("aggregates:update")
    return sorted(rules)


def _provider_rules(change: ProviderChange) -> Iterator[str]:
    action, before, after = change
    if action != "update" or after.parent or before.name != after.name:
        yield action
    elif after.attributes is not None:
        yield "update"
    if after.labels is not None or after.aggregates is not None:
        yield "aggregates:update"
    if after.traits is not None:
        yield "traits:update"
        if not after.traits:
            yield "traits:delete"
    if after.inventories is not None:
        yield "inventories:update"
        old, new = set(before.inventories or ()), set(after.inventories)
        if new - old:
            yield "inventories:create"
        if old - new:
            yield "inventories:delete"
