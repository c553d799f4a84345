"""Turns what consumers and groups have stated into the engine's constraints, with their members where they are now."""

import dataclasses
import itertools
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from placement.db.core import locks
from placement.db.core.transaction import Transaction
from placement.db.index import snapshots
from placement.db.store import consumer_details, consumers, node_groups
from placement.db.store.consumer_details import Details, Key
from placement.db.store.key_members import canonical
from placement.engine.constraints import BY_FIELD
from placement.engine.constraints.constraint import Constraint, StatedConstraint
from placement.engine.constraints.groups import constraints_of_group
from placement.engine.constraints.within import Labelled
from placement.engine.planners.specs import Needs
from placement.model.constraints import Stated, without_nulls
from placement.model.errors import Invalid
from placement.model.labels import Label
from placement.model.node_groups import NodeGroup
from placement.model.query import Query, RequestGroup
from placement.model.records import Mappings, Planned
from placement.model.snapshot import Snapshot
from placement.model.topology import LabelKeys, Topology
from placement.model.tree import Tree
from placement.query.parameters import Parameters
from placement.query.parsing import parse_preference
from placement.services import anchors
from placement.services.context import Context
from placement.services.locating import Locator

Checked = Callable[[Transaction, Query], Query]

_ANY_REQUEST = Query((RequestGroup(resources=(("VCPU", 1),)),))
_WITHOUT_GROUPS = ("root_required", "root_member_of", "required", "member_of", "in_tree")


@dataclasses.dataclass(frozen=True, slots=True)
class Rules:
    """All that binds one consumer."""

    stated: Stated = dataclasses.field(default_factory=dict)
    constraints: tuple[Constraint, ...] = ()
    request: str | None = None
    mappings: Mappings = dataclasses.field(default_factory=dict)
    """Of its placement."""
    group: NodeGroup | None = None
    migration_of: str | None = None


def parse_needs(
    tx: Transaction, context: Context, request: Query | None, stated: Stated, checked: Checked = anchors.checked
) -> Needs:
    """Parses `requires` and `prefer` as conditions on a request, or on a consumer whose request is not known."""

    def fragment(field: str, text: str) -> Query:
        try:
            if not request and (others := [name for name in Parameters.parse(text) if name not in _WITHOUT_GROUPS]):
                raise Invalid(
                    f"The consumer's request is not known, so {others[0][:80]} cannot refer to a request group. "
                    f"Use {', '.join(_WITHOUT_GROUPS)}."
                )
            return checked(tx, parse_preference(text, request or _ANY_REQUEST, context.max_groups))
        except Invalid as error:
            raise Invalid(f"{field}: {error.detail}", error.code) from None

    requires = None
    if "requires" in stated:
        requires = fragment("requires", stated["requires"]) if stated["requires"] else request or _ANY_REQUEST
        if request and not request.joined(requires):
            raise Invalid("requires: in_tree names a different tree from the in_tree of the request.")
    preferences = [fragment(f"prefer[{at}]", text) for at, text in enumerate(stated.get("prefer", ()))]
    return Needs(request, requires, preferences, stated.get("strategy"))


def check_labels(stated: Stated, named: Mapping[str, Label]) -> None:
    """Refuses a constraint over a label key that no aggregate has."""
    for field, label in labels_in(stated).items():
        if unknown := Topology(named, label).unknown():
            raise Invalid(f"{field}.label: {unknown}")


def labels_in(stated: Stated) -> dict[str, LabelKeys]:
    return {field: stated[field].get("label") for field in BY_FIELD if field in stated}


def valid_request(tx: Transaction, context: Context, text: str | None) -> Query | None:
    """Parses a stored request. Returns None if there is none, or a label that it names has been deleted."""
    try:
        return context.parse(tx, text) if text else None
    except Invalid:
        return None


def lock(tx: Transaction, keys: Iterable[Key], group_uuids: Iterable[str] = ()) -> None:
    """Orders the writes that change where the members of these keys and groups are. It goes before the trees' locks."""
    names = [(key.field, str(key.digest)) for key in keys] + [("members", uuid) for uuid in group_uuids]
    for name in sorted({locks.name_for(*words) for words in names}):
        locks.lock_name(tx, name)


class RuleReader:
    """Reads consumers' rules. All the members of a key or a group get the same constraint objects."""

    def __init__(
        self, context: Context, snapshot: Snapshot | None = None, overrides: Mapping[str, Stated] | None = None
    ) -> None:
        """Members are counted on the `snapshot`'s trees, or without one on the trees as the database has them now.

        `overrides` replace stored fields, by consumer UUID, for this reader alone.
        """
        self._context, self._snapshot, self._overrides = context, snapshot, overrides or {}
        self._overriding: dict[tuple[str, str], Key] | None = None
        self._shared: dict[Key, dict[bytes, StatedConstraint]] = {}
        """For each key, a constraint for each way in which some member states it. Each binds all the members."""
        self._labelled: dict[tuple[Key, bytes], tuple[Constraint, ...]] = {}
        self._groups: dict[str, tuple[NodeGroup, tuple[Constraint, ...], dict[str, Planned]]] = {}

    def for_new(self, tx: Transaction, project_id: str, stated: Stated) -> tuple[Constraint, ...]:
        """Returns the constraints of a consumer that is still to be placed."""
        keys = {key.field: key for key in consumer_details.keys_in(project_id, stated)}
        found: list[Constraint] = []
        for field in filter(stated.__contains__, BY_FIELD):
            if key := keys.get(field):
                own = self._joined(tx, key, stated[field])
                found += self._shared[key].values()
            else:
                found.append(own := BY_FIELD[field](stated[field], self._labels(tx)))
            if own.needs_label:
                found += (
                    self._labelled.setdefault((key, canonical(own.stated)), _labelled(own)) if key else _labelled(own)
                )
        return tuple(found)

    def read(self, tx: Transaction, uuids: Collection[str]) -> dict[str, Rules]:
        """Returns the rules of those of these consumers that have any."""
        details = self._details(tx, uuids)
        group_of = node_groups.groups_of(tx, uuids)
        constraints = self._constraints(tx, details, self._keys(tx, details), group_of)
        found = {}
        for uuid in [*details, *group_of]:
            own = details.get(uuid) or Details(uuid, {})
            if (known := self._groups.get(group_of.get(uuid, ""))) is None:
                request, stated, planned, group = own.claim and own.claim.request, own.stated, own.planned, None
            else:
                group = known[0]
                request, stated, planned = group.request, {"strategy": group.strategy, **own.stated}, known[2][uuid]
            found[uuid] = Rules(stated, constraints[uuid], request, planned.mappings, group, own.migration_of)
        return found

    def locks_of(self, tx: Transaction, uuids: Collection[str]) -> tuple[set[Key], set[str]]:
        """Returns the keys and the groups that `lock` must be given before these consumers move."""
        return set(self._keys(tx, self._details(tx, uuids)).values()), set(node_groups.groups_of(tx, uuids).values())

    def _joined(self, tx: Transaction, key: Key, value: Stated) -> StatedConstraint:
        """Returns the constraint that a new member states, and makes it one of its key's."""
        text = canonical(value)
        if key not in self._shared and self._overrides:
            members = self._members(tx, {key}, {})[key]
            hosts = self._hosts(tx, {one.consumer_uuid: one.planned for one in members})
            self._share(key, members, hosts, self._labels(tx))
        elif key not in self._shared:
            self._shared[key] = self._counted(tx, key, text)
        if text not in (shared := self._shared[key]):
            everywhere = next((one.hosts.elements() for one in shared.values()), ())
            shared[text] = BY_FIELD[key.field](value, self._labels(tx), everywhere)
        return shared[text]

    def _counted(self, tx: Transaction, key: Key, text: bytes) -> dict[bytes, StatedConstraint]:
        """Returns a key's constraints from the worker's count of its members, which leaves out those in pools alone."""
        counted = self._context.key_members.read(tx, key.digest, self._snapshot)
        details = consumer_details.of(tx, {uuid for uuid, field in counted.uncounted if field == key.field})
        rest = [one for one in details.values() if key.field in one.stated]
        found = counted.constraints(key.field, [*(canonical(one.stated[key.field]) for one in rest), text])
        for hosts in self._hosts(tx, {one.consumer_uuid: one.planned for one in rest}).values():
            for constraint, host in itertools.product(found.values(), hosts):
                constraint.add(host, 1)
        return found

    def _labels(self, tx: Transaction) -> Mapping[str, Label]:
        return self._snapshot.labels if self._snapshot else snapshots.labels_now(tx)

    def _details(self, tx: Transaction, uuids: Collection[str]) -> dict[str, Details]:
        details = consumer_details.of(tx, uuids)
        for uuid in filter(self._overrides.__contains__, uuids) if self._overrides else ():
            own = details.get(uuid) or Details(uuid, {})
            details[uuid] = own._replace(stated=without_nulls({**own.stated, **self._overrides[uuid]}))
        return details

    def _keys(self, tx: Transaction, details: Mapping[str, Details]) -> dict[tuple[str, str], Key]:
        """Returns the keys of these consumers, by consumer and field."""
        keyed = [uuid for uuid, one in details.items() if not one.stated.keys().isdisjoint(BY_FIELD)]
        keys = consumer_details.keys_of(tx, keyed) | self._overridden_keys(tx)
        return {
            (uuid, field): keys[uuid, field]
            for uuid in keyed
            for field in details[uuid].stated
            if (uuid, field) in keys
        }

    def _overridden_keys(self, tx: Transaction) -> dict[tuple[str, str], Key]:
        if self._overriding is None:
            self._overriding = {
                (uuid, key.field): key
                for uuid, consumer in consumers.by_uuid(tx, self._overrides).items()
                for key in consumer_details.keys_in(consumer.project_id, self._overrides[uuid])
            }
        return self._overriding

    def _constraints(
        self,
        tx: Transaction,
        details: Mapping[str, Details],
        keys: Mapping[tuple[str, str], Key],
        group_of: Mapping[str, str],
    ) -> defaultdict[str, tuple[Constraint, ...]]:
        found: defaultdict[str, tuple[Constraint, ...]] = defaultdict(tuple)
        stating = [(one, field) for one in details.values() for field in BY_FIELD if field in one.stated]
        if not (stating or group_of):
            return found
        members = self._members(tx, set(keys.values()) - self._shared.keys(), details)
        groups = node_groups.by_uuid(tx, set(group_of.values()) - self._groups.keys())
        rows = node_groups.members_of(tx, [group.uuid for group in groups])
        planned = {one.consumer_uuid: one.planned for some in members.values() for one in some}
        planned |= {one.consumer_uuid: one.planned for one, field in stating if (one.consumer_uuid, field) not in keys}
        bound = (group for group in groups if group.spread.label or group.spread.max_per_host or group.within)
        planned |= {row.consumer_uuid: row.planned for group in bound for row in rows[group.uuid]}
        hosts, named = self._hosts(tx, planned), self._labels(tx)
        for key, some in members.items():
            self._share(key, some, hosts, named)
        for group in groups:
            constraints = constraints_of_group(group, named, [hosts[row.consumer_uuid] for row in rows[group.uuid]])
            self._groups[group.uuid] = group, constraints, {row.consumer_uuid: row.planned for row in rows[group.uuid]}
        for one, field in stating:
            uuid, value = one.consumer_uuid, one.stated[field]
            if shared := keys.get((uuid, field)):
                found[uuid] += *self._shared[shared].values(), *self._labelled.get((shared, canonical(value)), ())
            else:
                own = BY_FIELD[field](value, named, hosts[uuid])
                found[uuid] += (own, *_labelled(own, hosts[uuid])) if own.needs_label else (own,)
        for uuid, group_uuid in group_of.items():
            found[uuid] += self._groups[group_uuid][1] if group_uuid in self._groups else ()
        return found

    def _members(self, tx: Transaction, wanted: set[Key], details: Mapping[str, Details]) -> dict[Key, list[Details]]:
        """Returns all consumers that have these keys, with the overrides applied."""
        stored, found = consumer_details.with_keys(tx, wanted), {}
        for key in wanted:
            kept = (one for one in stored[key] if key.field not in self._overrides.get(one.consumer_uuid, ()))
            found[key] = [one for one in kept if key.field in one.stated]
        added = {pair: key for pair, key in self._overridden_keys(tx).items() if key in wanted}
        known = {**self._details(tx, {uuid for uuid, _ in added} - details.keys()), **details}
        for (uuid, _), key in added.items():
            found[key].append(known[uuid])
        return found

    def _share(
        self, key: Key, members: Sequence[Details], hosts: Mapping[str, list[Tree]], named: Mapping[str, Label]
    ) -> None:
        by_value = defaultdict(list)
        for one in members:
            by_value[canonical(one.stated[key.field])].append(one)
        everywhere, self._shared[key] = [host for one in members for host in hosts[one.consumer_uuid]], {}
        for text, stating in by_value.items():
            self._shared[key][text] = constraint = BY_FIELD[key.field](stating[0].stated[key.field], named, everywhere)
            if constraint.needs_label:
                own = [host for one in stating for host in hosts[one.consumer_uuid]]
                self._labelled[key, text] = _labelled(constraint, own)

    def _hosts(self, tx: Transaction, planned: Mapping[str, Planned]) -> defaultdict[str, list[Tree]]:
        found: defaultdict[str, list[Tree]] = defaultdict(list)
        if planned:
            locator, snapshot = Locator(tx, self._context, planned), self._snapshot
            # A plan may assume that a provider has another parent, so the snapshot is asked for what is held.
            held = {(one.consumer_uuid, one.root_id): one.provider_uuid for one in locator.held}
            for uuid in planned:
                roots = {one.id: held.get((uuid, one.id), one.uuid) for one in locator.hosts(uuid)}
                trees = map(snapshot.tree_with, roots.values()) if snapshot else map(locator.trees.get, roots)
                found[uuid] = list(filter(None, trees))
        return found


def _labelled(constraint: Constraint, hosts: Iterable[Tree] = ()) -> tuple[Constraint, ...]:
    return (Labelled(constraint.name, constraint.topology, hosts),)
