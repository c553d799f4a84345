"""Lists, sets and removes cordons. A cordoned provider keeps its consumers, and is offered to no query."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from placement.db.core.transaction import Transaction
from placement.db.index import loader
from placement.db.store import consumers, cordons, providers
from placement.model.errors import Invalid, NotFound
from placement.model.parents import walk_up
from placement.model.phrases import listed
from placement.model.records import Cordon, ProviderRecord
from placement.model.tree import Tree

_NAMED = 3


class Listed(NamedTuple):
    cordon: Cordon
    consumers: list[str]
    """The UUIDs, in order, of all who hold the provider or anything under it."""


def everyone(tx: Transaction) -> list[Listed]:
    return _with_consumers(tx, cordons.everyone(tx))


def put(tx: Transaction, uuid: str, reason: str, user_id: str) -> Listed:
    provider = _locked(tx, uuid)
    if any(one.is_pool for tree in loader.read(tx, [provider.root_id]) for one in tree.providers if one.uuid == uuid):
        raise Invalid(f"{provider.name} is a pool, which cannot be cordoned. To close a pool, reserve its inventory.")
    return _with_consumers(tx, [cordons.put(tx, provider, reason, user_id)])[0]


def remove(tx: Transaction, uuid: str) -> None:
    provider = _locked(tx, uuid)
    if not cordons.remove(tx, [provider.id]):
        raise NotFound(f"The provider {provider.name} has no cordon.")


def notes(trees: Sequence[Tree]) -> Iterator[str]:
    """Yields sentences that name the cordoned hosts, and parts of hosts, among these trees."""
    if names := [tree.root.name for tree in trees if tree.cordon is not None]:
        yield f"Cordoned hosts are left out: {listed(names, _NAMED)}."
    partly = [tree for tree in trees if tree.child_cordons]
    if names := [one.name for tree in partly for one in tree.providers if one.id in tree.child_cordons]:
        yield f"Cordoned parts of hosts are left out: {listed(names, _NAMED)}."


def _locked(tx: Transaction, uuid: str) -> ProviderRecord:
    if (record := providers.lock(tx, [uuid], structure=True).get(uuid)) is None:
        raise NotFound(f"No resource provider with uuid {uuid[:80]} found.")
    return record


def _with_consumers(tx: Transaction, found: Sequence[Cordon]) -> list[Listed]:
    holders: dict[int, set[str]] = {one.provider_id: set() for one in found}
    parents = {one.id: one.parent_id for one in providers.in_trees(tx, {one.root_id for one in found})}
    above = {number: holders.keys() & walk_up(number, parents.get)[0] for number in {*parents, *holders}}
    for provider_id, consumer in consumers.on_providers(tx, [number for number in above if above[number]]):
        for cordoned in above[provider_id]:
            holders[cordoned].add(consumer)
    return [Listed(one, sorted(holders[one.provider_id])) for one in found]
