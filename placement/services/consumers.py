"""Lists consumers with what they hold, for people and programs that look after a fleet."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from placement.db import tables
from placement.db.core.transaction import Transaction
from placement.db.store import (
    consumer_details,
    consumer_listing,
    consumer_states,
    consumers,
    labels,
    node_groups,
    providers,
)
from placement.db.store.consumer_states import amounts_by_consumer
from placement.model.claims import ClaimState
from placement.model.errors import BadQueryValue
from placement.model.labels import Label
from placement.model.records import Allocation, Allocations, Consumer, Visible
from placement.model.times import milliseconds_of
from placement.services import anchors
from placement.services.labels import no_such_label

_BATCH = 1000


class Selection(NamedTuple):
    limit: int
    marker: str = ""
    uuid: str | None = None
    in_tree: str | None = None
    labels: frozenset[Label] = frozenset()
    project_id: str | None = None
    consumer_type: str | None = None
    older_than: int | None = None
    visible: Visible = lambda _: True
    locates_all: bool = True
    """Whether the caller may locate any consumer.

    If not, `in_tree` and `labels` find only what its project placed through our routes.
    """
    knows_labels: bool = True
    """Whether the caller may know the labels. If not, an unknown label finds nothing, and is no error."""
    only_claims: bool = False


class Listed(NamedTuple):
    consumer: Consumer
    created_at: int | None
    expires_at: int | None
    group: node_groups.Heading | None
    is_placed: bool
    """Whether its project placed it through our routes."""
    resources: Mapping[str, int]
    """All that it holds, by class."""
    hosts: Sequence[str]
    allocations: Allocations
    names: Mapping[str, str]
    """The names of its hosts and providers, by UUID."""


def page(tx: Transaction, selection: Selection) -> tuple[list[Listed], str | None]:
    """Returns a page of consumers, and the marker of the next page. A marker works after its consumer is gone."""
    pool_ids = {pool.provider.id for pool in anchors.load_pools(tx)}
    found = list(itertools.islice(_selected(tx, selection, pool_ids), selection.limit + 1))
    marker = found[-2][0].uuid if len(found) > selection.limit else None
    found = found[: selection.limit]
    placed = consumer_states.placed(tx, [consumer for consumer, _ in found])
    uuids = {consumer.uuid for consumer, _ in found}
    every = sorted(consumers.allocations_of(tx, uuids), key=lambda one: (one.provider_id, one.class_id))
    held: defaultdict[str, list[Allocation]] = defaultdict(list)
    for allocation in every:
        held[allocation.consumer_uuid].append(allocation)
    names = {root.uuid: root.name for root in providers.by_id(tx, {one.root_id for one in every})}
    names |= {one.provider_uuid: one.provider_name or "" for one in every}
    leases = {uuid: claim.expires_at for uuid, claim in consumer_details.claims_among(tx, uuids).items()}
    groups, amounts = node_groups.headings_of(tx, uuids), amounts_by_consumer(every)
    listed = []
    for consumer, created in found:
        uuid, own = consumer.uuid, amounts.get(consumer.uuid, {})
        hosts = list(dict.fromkeys(one.root_uuid for one in held[uuid] if one.provider_id not in pool_ids))
        named = {one: names.get(one) or one for one in (*hosts, *own)}
        made = milliseconds_of(created) if created else None
        totals = dict(sum(map(Counter, own.values()), Counter[str]()))
        listed.append(
            Listed(consumer, made, leases.get(uuid), groups.get(uuid), uuid in placed, totals, hosts, own, named)
        )
    return listed, marker


def is_inherited(tx: Transaction, claim: ClaimState) -> bool:
    """Returns whether a claim's consumer has been handed over from the project that made the claim."""
    return bool(consumer_states.inherited(tx, {claim.claim.consumer_uuid: claim.owner.project_id}))


def _selected(tx: Transaction, selection: Selection, pool_ids: set[int]) -> Iterator[tuple[Consumer, datetime | None]]:
    """Yields only what the caller may see, so that a marker is never the UUID of a hidden consumer."""
    aggregates = labels.aggregates_named(tx, selection.labels)
    if unknown := selection.labels.difference(aggregates):
        if selection.knows_labels:
            raise BadQueryValue(no_such_label(min(unknown), labels.by_aggregate(tx)))
        return
    filters, after = _filters(tx, selection, sorted(aggregates.values()), pool_ids), selection.marker
    size = selection.limit + 1
    while rows := consumer_listing.page(tx, filters, after, size):
        shown = [row for row in rows if selection.visible(row[0].owner)]
        if (selection.in_tree or selection.labels) and not selection.locates_all:
            placed = consumer_states.placed(tx, [consumer for consumer, _ in shown])
            shown = [row for row in shown if row[0].uuid in placed]
        yield from shown
        if len(rows) < size:
            return
        after, size = rows[-1][0].uuid, max(size, _BATCH)


def _filters(
    tx: Transaction, selection: Selection, aggregates: Sequence[str], pool_ids: set[int]
) -> consumer_listing.Filters:
    member, age = selection.in_tree, selection.older_than
    return consumer_listing.Filters(
        selection.uuid,
        selection.project_id,
        selection.consumer_type,
        tables.now() - timedelta(seconds=age) if age else None,
        providers.roots_of(tx, [member]).get(member, -1) if member else None,
        aggregates,
        pool_ids,
        selection.only_claims,
    )
