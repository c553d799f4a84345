"""Lists, creates, renames and deletes resource classes and traits."""

from collections.abc import Collection, Iterable
from datetime import datetime

from placement.db.core import locks
from placement.db.core.transaction import Retry, Transaction
from placement.db.store import inventories
from placement.db.store.catalog import CLASSES, TRAITS, Vocabulary
from placement.model.errors import Conflict, Invalid, NotFound, PlacementError
from placement.model.names import is_custom
from placement.model.phrases import did_you_mean


def class_ids(
    tx: Transaction, names: Iterable[str], context: str = "", error: type[PlacementError] = Invalid
) -> dict[str, int]:
    """Returns the ids of classes, and refuses an unknown one.

    `context` is a phrase that programs match, and follows the cause in brackets.
    """
    wanted = set(names)
    found = CLASSES.ids(tx, wanted)
    if unknown := min(wanted.difference(found), default=None):
        cause = f"No such resource class {unknown}.{did_you_mean(unknown, CLASSES.listing(tx))}"
        raise error(f"{cause} ({context})" if context else cause)
    return found


def trait_ids(tx: Transaction, names: Iterable[str], error: type[PlacementError] = Invalid) -> dict[str, int]:
    wanted = set(names)
    found = TRAITS.ids(tx, wanted)
    if unknown := sorted(wanted.difference(found)):
        raise error(f"No such trait(s): {', '.join(unknown)}.{did_you_mean(unknown[0], TRAITS.listing(tx))}")
    return found


def hold(tx: Transaction, names: Collection[str]) -> None:
    """Keeps custom classes or traits from being renamed or deleted while this transaction starts to use them."""
    if any(map(is_custom, names)):
        locks.lock_catalog(tx)


def list_classes(tx: Transaction) -> dict[str, datetime | None]:
    return CLASSES.listing(tx)


def show_class(tx: Transaction, name: str) -> datetime | None:
    return CLASSES.modified(tx, class_ids(tx, [name], error=NotFound)[name])


def ensure_class(tx: Transaction, name: str) -> bool:
    """Creates a custom class if it is missing, and returns whether it did."""
    return bool(ensure(tx, CLASSES, [name]))


def create_class(tx: Transaction, name: str) -> None:
    if not ensure_class(tx, name):
        raise Conflict(f"Conflicting resource class already exists: {name}")


def rename_class(tx: Transaction, name: str, new_name: str) -> None:
    class_id = _custom_class_id(tx, name, "update")
    if new_name != name and CLASSES.ids(tx, [new_name]):
        raise Conflict(f"Resource class already exists: {new_name}")
    # Loaded trees embed the name.
    locks.lock_trees(tx, inventories.roots_with_class(tx, class_id), structure=True)
    if not inventories.roots_with_class(tx, class_id) <= tx.locked_roots:
        raise Retry
    CLASSES.rename(tx, class_id, new_name)


def delete_class(tx: Transaction, name: str) -> None:
    class_id = _custom_class_id(tx, name, "delete")
    if CLASSES.in_use(tx, class_id):
        raise Conflict(
            f"A provider has an inventory of {name}. (Error in delete resource class: Class is in use in inventory)"
        )
    CLASSES.delete(tx, class_id)


def list_traits(tx: Transaction, associated: bool | None) -> dict[str, datetime | None]:
    return TRAITS.listing(tx, associated)


def show_trait(tx: Transaction, name: str) -> datetime | None:
    return TRAITS.modified(tx, trait_ids(tx, [name], NotFound)[name])


def ensure_trait(tx: Transaction, name: str) -> bool:
    """Creates a custom trait if it is missing, and returns whether it did."""
    return bool(ensure(tx, TRAITS, [name]))


def delete_trait(tx: Transaction, name: str) -> None:
    hold(tx, [name])
    trait_id = trait_ids(tx, [name], NotFound)[name]
    if not is_custom(name):
        raise Invalid(f"Cannot delete standard trait {name}.")
    if TRAITS.in_use(tx, trait_id):
        raise Conflict(f"The trait {name} is in use by a resource provider.")
    TRAITS.delete(tx, trait_id)


def ensure(tx: Transaction, vocabulary: Vocabulary, custom_names: Collection[str]) -> list[str]:
    """Creates those of the names that do not exist, and returns them."""
    hold(tx, custom_names)
    missing = sorted(set(custom_names).difference(vocabulary.ids(tx, custom_names)))
    vocabulary.add(tx, missing)
    return missing


def _custom_class_id(tx: Transaction, name: str, verb: str) -> int:
    hold(tx, [name])
    class_id = class_ids(tx, [name], error=NotFound)[name]
    if not is_custom(name):
        raise Invalid(f"Cannot {verb} standard resource class {name}.")
    return class_id
