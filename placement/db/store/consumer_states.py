"""Consumers as history shows them, from what a write has at hand."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from placement.db.core.journal import State
from placement.model.records import Allocation, Allocations, Claim, Consumer, Owner, ProviderRecord
from placement.model.times import format_time

_Places = Mapping[str, tuple[str | None, str]]
"""By UUID, a provider's name and its root's UUID."""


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
