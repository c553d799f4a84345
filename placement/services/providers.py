"""Creates, changes, moves and deletes providers."""

import enum

from placement.db.core.transaction import Transaction
from placement.db.index import derived
from placement.db.store import consumers, providers
from placement.model.errors import Conflict, DuplicateName, Invalid, NotFound, PastLimit, StaleGeneration
from placement.model.parents import walk_up
from placement.model.records import ProviderRecord


class Parent(enum.Enum):
    UNCHANGED = enum.auto()


def get(tx: Transaction, uuid: str) -> ProviderRecord:
    return _found(providers.by_uuid(tx, [uuid]), uuid)


def lock(tx: Transaction, uuid: str, *, structure: bool, generation: int | None = None) -> ProviderRecord:
    """Locks a provider's tree, and checks its generation if one is given."""
    provider = _found(providers.lock(tx, [uuid], structure=structure), uuid)
    if generation is not None:
        check_generation(provider, generation)
    return provider


def check_generation(provider: ProviderRecord, given: int) -> None:
    if provider.generation != given:
        raise StaleGeneration(
            "Resource provider's generation already changed. Please update the generation and try again. "
            f"(resource provider generation conflict for {provider.uuid}: "
            f"actual: {provider.generation}, given: {given})"
        )


def advance(tx: Transaction, provider: ProviderRecord) -> ProviderRecord:
    providers.advance_generations(tx, [provider.id])
    return provider._replace(generation=provider.generation + 1)


def create(tx: Transaction, uuid: str, name: str, parent_uuid: str | None, max_depth: int) -> ProviderRecord:
    parent = None
    if parent_uuid == uuid:
        raise Invalid(
            "A provider cannot be its own parent. "
            f'(Unable to create resource provider "{name}", {uuid}: parent provider UUID cannot be same as UUID)'
        )
    if parent_uuid:
        parent = providers.lock(tx, [parent_uuid], structure=True).get(parent_uuid)
        if parent is None:
            raise _no_such_parent(parent_uuid)
        check_depth(_depth(tx, parent) + 1, max_depth)
    _check_name_is_free(tx, name)
    if providers.by_uuid(tx, [uuid]):
        raise DuplicateName(f"Conflicting resource provider uuid: {uuid} already exists.")
    return providers.insert(tx, [(uuid, name, parent)])[uuid]


def update(
    tx: Transaction, uuid: str, name: str, parent_uuid: str | Parent | None, may_move: bool, max_depth: int
) -> ProviderRecord:
    """Renames a provider, or changes its parent.

    Without `may_move`, only a provider that has no parent can be given one.
    """
    involved = providers.lock(tx, [uuid, parent_uuid] if isinstance(parent_uuid, str) else [uuid], structure=True)
    provider = _found(involved, uuid)
    if parent_uuid is not Parent.UNCHANGED and parent_uuid != provider.parent_uuid:
        if parent_uuid and parent_uuid not in involved:
            raise _no_such_parent(parent_uuid)
        if provider.parent_uuid and not may_move:
            raise Invalid(
                "Moving a provider that has a parent needs microversion 1.37. "
                f"({'re' if parent_uuid else 'un'}-parenting a provider is not currently allowed.)"
            )
        move(tx, provider, involved[parent_uuid] if parent_uuid else None, max_depth)
    if name != provider.name:
        _check_name_is_free(tx, name, provider)
        providers.rename(tx, provider.id, name)
    return get(tx, uuid)


def move(tx: Transaction, provider: ProviderRecord, parent: ProviderRecord | None, max_depth: int) -> None:
    """Puts a provider and its descendants under another parent, or none. Both trees must be locked."""
    subtree, level, height = {provider.id}, [provider.id], 0
    while level:
        height += 1
        level = [child.id for child in providers.children_of(tx, level) if child.id not in subtree]
        subtree.update(level)
    if parent and parent.id in subtree:
        raise Invalid(
            f"The provider {provider.uuid} cannot go under itself or a descendant. "
            "(creating loop in the provider tree is not allowed.)"
        )
    if parent:
        check_depth(_depth(tx, parent) + height, max_depth)
    root_id = parent.root_id if parent else provider.id
    providers.set_parent(tx, provider.id, parent and parent.id)
    providers.set_root(tx, subtree, root_id)
    derived.rebuild(tx, {provider.root_id, root_id})


def delete(tx: Transaction, uuid: str) -> None:
    provider = _found(providers.lock(tx, [uuid], structure=True), uuid, " for delete")
    dependents = providers.children_of(tx, [provider.id]) + providers.in_trees(tx, [provider.id])
    if any(other.id != provider.id for other in dependents):
        raise Conflict(
            f"Unable to delete parent resource provider {uuid}: It has child resource providers.",
            "placement.resource_provider.cannot_delete_parent",
        )
    if consumers.providers_in_use(tx, [provider.id]):
        raise Conflict(
            f"Unable to delete resource provider {uuid}: Resource provider has allocations.",
            "placement.resource_provider.inuse",
        )
    providers.delete(tx, [provider])
    derived.refresh(tx, [provider.root_id])


def check_depth(depth: int, max_depth: int) -> None:
    if depth > max_depth:
        raise PastLimit(f"The provider tree would be {depth} levels deep; the limit is {max_depth} (max_tree_depth).")


def _depth(tx: Transaction, provider: ProviderRecord) -> int:
    """Returns a provider's depth, which is 1 for a root. It ends even on a cycle."""
    tree = {other.id: other for other in [*providers.in_trees(tx, [provider.root_id]), provider]}
    parents = {other.id: other.parent_id for other in tree.values() if other.parent_id in tree}
    path, _ = walk_up(provider.id, parents.get)
    return len(path)


def _check_name_is_free(tx: Transaction, name: str, owner: ProviderRecord | None = None) -> None:
    if any(owner is None or other.id != owner.id for other in providers.named(tx, [name])):
        raise DuplicateName(f"Conflicting resource provider name: {name} already exists.")


def _no_such_parent(uuid: str) -> Invalid:
    return Invalid(f"There is no provider {uuid} to be the parent. (parent provider UUID does not exist)")


def _found(records: dict[str, ProviderRecord], uuid: str, purpose: str = "") -> ProviderRecord:
    if uuid not in records:
        raise NotFound(f"No resource provider with uuid {uuid} found{purpose}.")
    return records[uuid]
