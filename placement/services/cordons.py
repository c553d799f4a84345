"""Cordons: hosts that keep what they have, and are offered to no query."""

from collections.abc import Iterator, Sequence

from placement.db.core.transaction import Transaction
from placement.db.index import loader
from placement.db.store import cordons, providers
from placement.model.errors import Invalid, NotFound
from placement.model.phrases import listed
from placement.model.records import Cordon, ProviderRecord
from placement.model.tree import Tree

_NAMED = 3


def everyone(tx: Transaction) -> list[Cordon]:
    return cordons.everyone(tx)


def put(tx: Transaction, uuid: str, reason: str, user_id: str) -> Cordon:
    root = _locked_root(tx, uuid)
    if any(tree.root.is_pool for tree in loader.read(tx, [root.id])):
        raise Invalid(f"{root.name} is a pool, and only hosts can be cordoned. To close a pool, reserve its inventory.")
    return cordons.put(tx, root, reason, user_id)


def remove(tx: Transaction, uuid: str) -> None:
    root = _locked_root(tx, uuid)
    if not cordons.remove(tx, [root.id]):
        raise NotFound(f"The host {root.name} is not cordoned.")


def notes(trees: Sequence[Tree]) -> Iterator[str]:
    if names := [tree.root.name for tree in trees if tree.cordon is not None]:
        yield f"Cordoned hosts are left out: {listed(names, _NAMED)}."


def _locked_root(tx: Transaction, uuid: str) -> ProviderRecord:
    if (record := providers.lock(tx, [uuid], structure=True).get(uuid)) is None:
        raise NotFound(f"No resource provider with uuid {uuid[:80]} found.")
    if record.parent_id is not None:
        raise Invalid(f"{record.name} is part of a host, and only whole hosts can be cordoned: use {record.root_uuid}.")
    return record
