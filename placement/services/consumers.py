"""Who holds what, for people and programs that look after a fleet."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import NamedTuple

from placement.db import tables
from placement.db.core.transaction import Transaction
from placement.db.store import consumer_listing, consumers, labels, node_groups, placed_claims, providers
from placement.db.store.consumer_states import amounts_by_consumer
from placement.model.errors import BadQueryValue
from placement.model.labels import Label
from placement.model.records import Allocation, Allocations, Consumer, Visible
from placement.model.times import milliseconds_of
from placement.services import anchors
from placement.services.labels import no_such_label


class Selection(NamedTuple):
    limit: int
    marker: str = ""
    uuid: str | None = None
    in_tree: str | None = None
    labels: frozenset[Label] = frozenset()
    project_id: str | None = None
    consumer_type: str | None = None
    older_than: int | None = None
    visible: Visible | None = None
    """None for a caller who sees everything."""


class Listed(NamedTuple):
    consumer: Consumer
    created_at: int | None
    expires_at: int | None
    group_uuid: str | None
    hosts: Sequence[str]
    allocations: Allocations
    names: Mapping[str, str]
    """Of its hosts and providers, by UUID."""


def page(tx: Transaction, selection: Selection) -> tuple[list[Listed], str | None]:
    """With the marker of the next page, which outlives the consumer that it came from."""
    pool_ids = {pool.provider.id for pool in anchors.load_pools(tx)}
    found = consumer_listing.page(tx, _filters(tx, selection, pool_ids), selection.marker, selection.limit + 1)
    marker = found[-2][0].uuid if len(found) > selection.limit else None
    visible = selection.visible or (lambda _: True)
    found = [row for row in found[: selection.limit] if visible(row[0].owner)]
    uuids = {consumer.uuid for consumer, _ in found}
    every = sorted(consumers.allocations_of(tx, uuids), key=lambda one: (one.provider_id, one.class_id))
    held: defaultdict[str, list[Allocation]] = defaultdict(list)
    for allocation in every:
        held[allocation.consumer_uuid].append(allocation)
    names = {root.uuid: root.name for root in providers.by_id(tx, {one.root_id for one in every})}
    names |= {one.provider_uuid: one.provider_name or "" for one in every}
    leases = {claim.consumer_uuid: claim.expires_at for claim, _ in placed_claims.among(tx, uuids)}
    groups, amounts = node_groups.groups_of(tx, uuids), amounts_by_consumer(every)
    listed = []
    for consumer, created in found:
        uuid, own = consumer.uuid, amounts.get(consumer.uuid, {})
        hosts = list(dict.fromkeys(one.root_uuid for one in held[uuid] if one.provider_id not in pool_ids))
        named = {one: names.get(one) or one for one in (*hosts, *own)}
        made = milliseconds_of(created) if created else None
        listed.append(Listed(consumer, made, leases.get(uuid), groups.get(uuid), hosts, own, named))
    return listed, marker


def _filters(tx: Transaction, selection: Selection, pool_ids: set[int]) -> consumer_listing.Filters:
    aggregates = labels.aggregates_named(tx, selection.labels)
    if unknown := selection.labels.difference(aggregates):
        raise BadQueryValue(no_such_label(min(unknown), labels.by_aggregate(tx)))
    member, age = selection.in_tree, selection.older_than
    return consumer_listing.Filters(
        selection.uuid,
        selection.project_id,
        selection.consumer_type,
        tables.now() - timedelta(seconds=age) if age else None,
        providers.roots_of(tx, [member]).get(member, -1) if member else None,
        sorted(aggregates.values()),
        pool_ids,
    )
