"""Consumers as history shows them, and which of them their projects placed through our routes."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

import sqlalchemy as sa

from placement.db.core.journal import State
from placement.db.core.prepared import Prepared
from placement.db.core.transaction import KEYS, Transaction
from placement.db.store import consumer_details
from placement.db.tables import claims, consumers, node_group_members, node_groups
from placement.model.records import Allocation, Allocations, Claim, Consumer, Owner, ProviderRecord
from placement.model.times import format_time

_Places = Mapping[str, tuple[str | None, str]]
"""By UUID, a provider's name and its root's UUID."""

PLACED = "placed"
"""A stored fact of a consumer that its project placed through our routes. It decides who sees the providers."""

_PLACERS = Prepared(
    sa.union_all(
        sa.select(node_group_members.c.consumer_uuid, node_groups.c.project_id).where(
            node_group_members.c.consumer_uuid.in_(KEYS), node_groups.c.uuid == node_group_members.c.group_uuid
        ),
        sa.select(claims.c.consumer_uuid, sa.null()).where(
            claims.c.consumer_uuid.in_(KEYS),
            claims.c.is_claim,
            consumers.c.id == claims.c.consumer_id,
            consumers.c.uuid == claims.c.consumer_uuid,
        ),
    )
)
"""Members with their group's project, and claims with null."""


def placed(tx: Transaction, known: Iterable[Consumer]) -> set[str]:
    """Returns the UUIDs of the claims and group members that still belong to the project that placed them."""
    projects = {one.uuid: one.project_id for one in known}
    rows = tx.rows_in(_PLACERS, projects)
    claimed = {uuid: projects[uuid] for uuid, placer in rows if placer is None}
    return {uuid for uuid, placer in rows if placer == projects[uuid]} | (claimed.keys() - inherited(tx, claimed))


def inherited(tx: Transaction, projects: Mapping[str, str]) -> set[str]:
    """Takes the present projects of some claims, by UUID, and returns the claims that another project made."""
    found = consumer_details.claims_among(tx, projects)
    return {uuid for uuid, claim in found.items() if claim.project_id not in (None, projects[uuid])}


def marked(states: Mapping[str, State], placed_uuids: Collection[str]) -> dict[str, State]:
    return {
        uuid: state._replace(facts={**state.facts, PLACED: True}) if uuid in placed_uuids else state
        for uuid, state in states.items()
    }


def held(known: Mapping[str, Consumer], allocations: Sequence[Allocation]) -> dict[str, State]:
    places = {one.provider_uuid: (one.provider_name, one.root_uuid) for one in allocations}
    states = {}
    for uuid, amounts in amounts_by_consumer(allocations).items():
        project_id, user_id, consumer_type = known[uuid][2:] if uuid in known else (None, None, None)
        states[uuid] = _state(project_id, user_id, consumer_type, amounts, places)
    return states


def claimed(
    claims: Iterable[Claim], providers: Mapping[str, ProviderRecord], known: Mapping[str, Consumer]
) -> dict[str, State]:
    """Leaves out those that end up empty."""
    places = {uuid: (record.name, record.root_uuid) for uuid, record in providers.items()}
    return {
        one.consumer_uuid: _state(*one.owner, one.type_after(known.get(one.consumer_uuid)), one.allocations, places)
        for one in claims
        if one.allocations
    }


def leased(owner: Owner, expires_at: int | None) -> State:
    return State({**owner._asdict(), "expires_at": expires_at and format_time(expires_at)})


def amounts_by_consumer(allocations: Iterable[Allocation]) -> dict[str, dict[str, dict[str, int]]]:
    found: defaultdict[str, dict[str, dict[str, int]]] = defaultdict(dict)
    for one in allocations:
        found[one.consumer_uuid].setdefault(one.provider_uuid, {})[one.resource_class] = one.used
    return dict(found)


def _state(
    project_id: str | None, user_id: str | None, consumer_type: str | None, amounts: Allocations, places: _Places
) -> State:
    facts = {
        "project_id": project_id,
        "user_id": user_id,
        "consumer_type": consumer_type,
        "allocations": {uuid: {"resources": resources} for uuid, resources in amounts.items()},
    }
    return State(facts, sorted({places[uuid][1] for uuid in amounts}), {one: places[one][0] or one for one in amounts})
