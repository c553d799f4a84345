"""Finds each kind of damage that a database can hold, says what it does, and mends it if that is safe."""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from placement.db.core import locks
from placement.db.core.transaction import Retry, Transaction, batches
from placement.db.database import Database
from placement.db.index import derived
from placement.db.repair import damage, leftovers, spellings
from placement.db.store import catalog, consumers, inventories, labels, providers
from placement.model.labels import format_label
from placement.model.records import Claim, Owner
from placement.services import allocations

PER_TRANSACTION = 250
"""The cases repaired in one transaction: too few to hold up claims or, on Galera, to keep losing to them."""

Found = Mapping[str, Any]
"""What a repair needs to know of each case, by the case's description."""


class DamageKind(NamedTuple):
    title: str
    find: Callable[[Transaction], Found]
    mend: Callable[[Transaction, Sequence[Any]], None] | None = None
    """Repairs some cases. It locks and looks again, so it is safe beside a running service."""
    advice: str = "Run placement-manage db check --repair."


class Finding(NamedTuple):
    kind: DamageKind
    cases: list[str]

    def __str__(self) -> str:
        return f"{self.kind.title}: {len(self.cases)}. {self.kind.advice}"


def check(database: Database, kinds: Iterable[DamageKind]) -> list[Finding]:
    return [Finding(kind, list(found)) for kind in kinds if (found := database.read(kind.find))]


def repair(database: Database, kind: DamageKind, most: int | None = None) -> int:
    """Repairs up to `most` cases of one kind, and returns how many went away."""
    if kind.mend is None or not (before := database.read(kind.find)):
        return 0
    for some in batches(list(before.values())[:most], PER_TRANSACTION):
        database.write(kind.mend, some)
    return len(before.keys() - database.read(kind.find).keys())


def _misfiled(tx: Transaction, *, null: bool) -> Found:
    known = damage.lineages(tx)
    found = {}
    for number, root in damage.true_roots(known).items():
        one = known[number]
        if root is None or (one.root_id is None) != null:
            continue
        if one.root_id != root or (number == root and one.parent_id is not None):
            found[f"provider {one.uuid} belongs to the tree of {known[root].uuid}"] = one.id
    return found


def _refile(tx: Transaction, ids: Sequence[int]) -> None:
    known = damage.with_ancestors(tx, ids)
    roots = {number: root for number, root in damage.true_roots(known).items() if root is not None}
    trees = {one.root_id or one.id for one in known.values()} | set(roots.values())
    locks.lock_trees(tx, trees, structure=True)
    if damage.with_ancestors(tx, ids) != known:
        raise Retry
    for number in sorted(roots.keys() & ids):
        providers.set_root(tx, [number], roots[number])
        if number == roots[number]:
            providers.set_parent(tx, number, None)
    derived.rebuild(tx, trees)


def _in_cycles(tx: Transaction) -> Found:
    known = damage.lineages(tx)
    return {
        f"provider {known[number].uuid} has the parent {known[parent].uuid}": number
        for number, root in damage.true_roots(known).items()
        if root is None and (parent := known[number].parent_id) is not None
    }


def _consumers(find: Callable[[Transaction], Iterable[str]]) -> Callable[[Transaction], Found]:
    return lambda tx: {f"consumer {uuid}": uuid for uuid in find(tx)}


def _drop_empty_consumers(tx: Transaction, uuids: Sequence[str]) -> None:
    allocations.lock(tx, uuids, ())  # which drops them, as it does before any claim


def _record_consumers(owner: Owner, tx: Transaction, uuids: Sequence[str]) -> None:
    locked = allocations.lock(tx, uuids, ())
    unrecorded = {held.consumer_uuid for held in locked.held} - locked.consumers.keys()
    consumers.save(tx, consumers.drafted(tx, [Claim(uuid, {}, owner) for uuid in unrecorded], {}))


def _replace_lost_owners(owner: Owner, tx: Transaction, uuids: Sequence[str]) -> None:
    allocations.lock(tx, uuids, ())
    project, user = catalog.PROJECTS.ensure_one(tx, owner.project_id), catalog.USERS.ensure_one(tx, owner.user_id)
    damage.replace_lost_owners(tx, uuids, project_id=project, user_id=user, consumer_type_id=None)


def _drop_nameless_parts(tx: Transaction, uuids: Sequence[str]) -> None:
    records = providers.lock(tx, uuids, structure=True).values()
    damage.delete_nameless_parts(tx, [record.id for record in records])
    derived.refresh(tx, {record.root_id for record in records})


def _without_inventory(tx: Transaction) -> Found:
    rows = damage.allocations_without_inventory(tx)
    return dict.fromkeys(f"consumer {consumer} holds {name} on provider {on}" for consumer, name, on in rows)


def _drifted(tx: Transaction) -> Found:
    drifted = {root for some in batches(derived.all_roots(tx)) for root in derived.drifted(tx, some)}
    names = {root.id: f"the tree of {root.uuid}" for root in providers.by_id(tx, drifted)}
    return {names.get(root, f"the deleted tree with id {root}"): root for root in sorted(drifted)}


def _over_full(tx: Transaction) -> Found:
    known = damage.lineages(tx)
    return dict.fromkeys(
        f"provider {known[one.provider_id].uuid} has {one.used} {one.resource_class} used of {one.stock.capacity}"
        for some in batches(list(known))
        for one in inventories.of_providers(tx, some)
        if one.used > max(one.stock.capacity, 0)
    )


def _misspelt(
    noun: str, columns: Iterable[Any], mend: Callable[[Transaction, Sequence[Any]], None], fix: str
) -> DamageKind:
    def find(tx: Transaction) -> Found:
        return {
            f"{noun} {one.uuid} is stored as {', '.join(one.spellings)}": one for one in spellings.find(tx, columns)
        }

    return DamageKind(f"UUIDs of {noun}s in another spelling", find, mend, f"Run placement-manage db sync.{fix}")


_TWINS = (
    " If a UUID is still listed, a second record has that UUID in the usual spelling. "
    "Delete the second record through the API, and then sync again."
)
MISSPELT_PROVIDERS = _misspelt("provider", spellings.PROVIDERS, spellings.respell_providers, _TWINS)
MISSPELT_AGGREGATES = _misspelt("aggregate", spellings.AGGREGATES, spellings.respell_aggregates, "")
MISSPELT_CONSUMERS = _misspelt("consumer", spellings.CONSUMERS, spellings.respell_consumers, _TWINS)
SPELLINGS = (MISSPELT_PROVIDERS, MISSPELT_AGGREGATES, MISSPELT_CONSUMERS)
NULL_ROOTS = DamageKind("Providers without a root", functools.partial(_misfiled, null=True), _refile)
WRONG_ROOTS = DamageKind(
    "Providers with a wrong root or a deleted parent", functools.partial(_misfiled, null=False), _refile
)
CYCLES = DamageKind(
    "Providers in or under a cycle of parents",
    _in_cycles,
    advice="These providers are never candidates. "
    "Set parent_provider_uuid to null on the provider that should be the root.",
)
UNRECORDED_CONSUMERS = DamageKind("Allocations without a consumer", _consumers(damage.unrecorded_consumers))
DRIFT = DamageKind("Trees whose derived data has drifted", _drifted, derived.rebuild)
MISCOUNTED = DamageKind(
    "Counters of changes that have drifted",
    lambda tx: {f"shard {number}": number for number in derived.miscounted_shards(tx)},
    derived.recount,
)
STRAY_LABELS = DamageKind(
    "Labels whose aggregate was deleted or created again",
    lambda tx: {f"{format_label(*label)} of aggregate {uuid}": uuid for uuid, label in labels.strays(tx).values()},
    lambda tx, _: leftovers.mend_labels(tx),
)
STRAY_CORDONS = DamageKind(
    "Cordons whose provider was deleted or created again",
    lambda tx: {f"provider {uuid}": uuid for uuid in leftovers.strays_in(tx, leftovers.CORDONS).values()},
    lambda tx, _: leftovers.mend_strays_in(tx, leftovers.CORDONS),
)
STRAY_ATTRIBUTES = DamageKind(
    "Attributes whose provider was deleted or created again",
    lambda tx: {f"provider {uuid}": uuid for uuid in leftovers.strays_in(tx, leftovers.ATTRIBUTES).values()},
    lambda tx, _: leftovers.mend_strays_in(tx, leftovers.ATTRIBUTES),
)
STRAY_CLAIMS = DamageKind(
    "Claims whose consumer was released or created again",
    _consumers(leftovers.stray_claims),
    leftovers.delete_stray_claims,
)
TWO_VALUES = DamageKind(
    "Providers with two values for one label key",
    lambda tx: dict.fromkeys(f"provider {uuid}, key {key}" for uuid, key in labels.providers_with_two_values(tx)),
    advice="Take each provider out of one of the aggregates, or remove one of the labels.",
)
OVER_FULL = DamageKind(
    "Over-full inventories",
    _over_full,
    advice="This is not damage: these providers take no new allocations until they have room again.",
)


def unrecorded_consumers(owner: Owner | None) -> DamageKind:
    return UNRECORDED_CONSUMERS._replace(mend=owner and functools.partial(_record_consumers, owner))


def shared_damage(owner: Owner | None = None) -> list[DamageKind]:
    """Returns what can be wrong outside the derived tables, in the order of mending. `owner` gets what has none."""
    return [
        *SPELLINGS,
        STRAY_LABELS,
        STRAY_CORDONS,
        STRAY_ATTRIBUTES,
        STRAY_CLAIMS,
        TWO_VALUES,
        NULL_ROOTS,
        WRONG_ROOTS,
        CYCLES,
        DamageKind(
            "Inventories, traits or memberships without a provider",
            lambda tx: {f"provider id {number}": number for number in damage.deleted_providers_with_parts(tx)},
            damage.delete_parts,
        ),
        DamageKind(
            "Inventories, traits or memberships whose class, trait or aggregate is gone",
            lambda tx: {f"provider {uuid}": uuid for uuid in damage.providers_with_nameless_parts(tx)},
            _drop_nameless_parts,
        ),
        DamageKind(
            "Allocations without a provider or class", _consumers(damage.stranded_consumers), consumers.delete_stranded
        ),
        DamageKind(
            "Consumers whose project, user or type is gone",
            _consumers(damage.ownerless_consumers),
            owner and functools.partial(_replace_lost_owners, owner),
        ),
        DamageKind("Consumers without allocations", _consumers(damage.empty_consumers), _drop_empty_consumers),
        unrecorded_consumers(owner),
        DamageKind(
            "Allocations without inventory", _without_inventory, advice="Add the inventory, or move the allocations."
        ),
    ]
