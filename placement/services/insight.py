"""Why a query finds nothing, and how many more of it fit."""

from collections.abc import Iterator

from placement.db import labels, providers
from placement.db.transaction import Transaction
from placement.engine import capacity as counting
from placement.engine import explain as explaining
from placement.engine.budget import Budget
from placement.model.errors import did_you_mean
from placement.model.query import Query
from placement.services import anchors
from placement.services.labels import HostLabel

UNLABELLED = ""
_MAX_GUESSES = 5


def explain(tx: Transaction, query: Query, budget: int) -> explaining.Explanation:
    anchors.check_names(tx, query)
    found = explaining.explain(query, anchors.every_tree(tx), anchors.load_pools(tx), Budget(budget))
    return found._replace(notes=notes(tx, query) + ([] if found.trees else ["There are no resource providers."]))


def capacity(tx: Transaction, query: Query, budget: int, label_key: str | None) -> counting.Capacity:
    anchors.check_names(tx, query)
    label = HostLabel(tx, label_key)
    value_of = None if label_key is None else lambda tree: label.of(tree) or UNLABELLED
    found = counting.capacity(query, anchors.every_tree(tx), anchors.load_pools(tx), Budget(budget), value_of)
    return found._replace(by={value: count for value, count in found.by.items() if value or count.at_most})


def notes(tx: Transaction, query: Query) -> list[str]:
    """Sentences about what the query names and the fleet lacks."""
    named = {group.in_tree for group in query.groups if group.in_tree}
    unknown = sorted(named.difference(providers.roots_of(tx, named)))
    return [*_aggregate_notes(tx, query), *(f"The in_tree provider {uuid} does not exist." for uuid in unknown)]


def _aggregate_notes(tx: Transaction, query: Query) -> Iterator[str]:
    members = labels.member_counts(tx, query.aggregate_uuids)
    unknown = sorted(query.aggregate_uuids.difference(members))
    known = [uuid for uuid, count in labels.member_counts(tx).items() if count] if unknown else []
    for at, uuid in enumerate(unknown):
        # A slip of the hand leaves one end whole, and comparing with every UUID would be slow.
        alike = (other for other in known if other[:8] == uuid[:8] or other[-8:] == uuid[-8:])
        yield f"The aggregate {uuid} does not exist.{did_you_mean(uuid, alike) if at < _MAX_GUESSES else ''}"
    yield from (f"The aggregate {uuid} has no members." for uuid, count in sorted(members.items()) if not count)
