"""Reads the consumers of some hosts as residents, with the requests and the ties that their moves must keep."""

import contextlib
import functools
from collections.abc import Callable, Iterable, Mapping, Sequence

from placement.db.core.transaction import Read, Transaction
from placement.db.index import narrowing
from placement.db.store import consumers, node_groups, placed_claims
from placement.db.store.catalog import CLASSES
from placement.db.store.consumers import Holding
from placement.engine.constraints.ties import BY_HOST, Evenness, Limit, Tie
from placement.engine.planners.specs import Keep, Requests
from placement.engine.state.overlay import Take
from placement.engine.state.workloads import Request, Resident
from placement.model.errors import Invalid
from placement.model.labels import Label
from placement.model.node_groups import NodeGroup
from placement.model.records import Consumer, Planned
from placement.model.snapshot import Snapshot
from placement.model.tree import Provider, Tree
from placement.services.context import Context
from placement.services.labels import HostLabel


class Outdated(Exception):
    """A host has changed since the snapshot, so its consumers no longer match its usage there."""


class Census:
    def __init__(self, read: Read, context: Context, snapshot: Snapshot, stored: Snapshot, keep: Keep) -> None:
        """`stored` is the fleet as the database had it, and `snapshot` as the plan assumes it."""
        self.read, self._context, self._snapshot, self._as_stored = read, context, snapshot, stored
        self.consumers: dict[str, Consumer] = {}
        self._requests = Requests(keep, snapshot.labels)
        self._pools = {pool.provider.id: (pool.tree, pool.provider) for pool in snapshot.pools}
        self._by_uuid: dict[str, Resident] = {}
        self._on: dict[Tree, list[Resident]] = {}
        self._ties: dict[object, tuple[Tie, ...]] = {}
        self._labels: dict[str, HostLabel] = {}
        self._stored: dict[str, Request | None] = {}

    def residents_on(self, hosts: Sequence[Tree]) -> list[Resident]:
        if unread := [host for host in hosts if host not in self._on]:
            self.read(self._read, unread)
        return list(dict.fromkeys([resident for host in hosts for resident in self._on[host]]))

    def _read(self, tx: Transaction, hosts: Sequence[Tree]) -> None:
        """One pass over all allocations is quicker than asking for those of a good part of the fleet."""
        is_much = len(hosts) * 4 > self._snapshot.tree_count
        hosts = [host for host in self._snapshot.trees if host not in self._on] if is_much else hosts
        self._tx = tx
        versions = {tree.root_id: tree.version for host in hosts if (tree := self._as_stored.tree(host.root_id))}
        if self.read != tx.read and dict(narrowing.versions_of(tx, versions)) != versions:
            raise Outdated
        providers = {one.id: (host, one) for host in hosts for one in host.providers}
        held = consumers.holdings(self._tx, None if is_much else providers)
        names = CLASSES.names(self._tx, {class_id for rows in held.values() for _, class_id, _ in rows})
        on: dict[Tree | None, list[Resident]] = {host: [] for host in hosts}
        new: dict[str, Resident] = {}
        for uuid, rows in held.items():
            homes = {providers[at][0] if at in providers else None: None for at, _, _ in rows if at not in self._pools}
            # One that holds only pools is found at the first of them.
            for host in homes or [self._pools[rows[0][0]][0]]:
                if host and host in on:
                    if uuid not in self._by_uuid:
                        new[uuid] = self._by_uuid[uuid] = self._resident(uuid, host, len(homes), rows, providers, names)
                    on[host].append(self._by_uuid[uuid])
        self._on |= {host: on[host] for host in hosts}
        self.consumers |= consumers.by_uuid(tx, new)
        self._add_claims(new)
        self._add_groups(new)

    def _resident(
        self,
        uuid: str,
        host: Tree,
        homes: int,
        rows: Sequence[Holding],
        providers: Mapping[int, tuple[Tree, Provider]],
        names: Mapping[int, str],
    ) -> Resident:
        own: list[Take] = []
        pooled: list[Take] = []
        for provider_id, class_id, amount in rows:
            tree, provider = self._pools.get(provider_id) or providers.get(provider_id) or (None, None)
            if provider and names.get(class_id) in provider.stocks and (tree is host or provider.is_pool):
                (pooled if provider_id in self._pools else own).append((provider, names[class_id], amount))
        pinned = _why_pinned(homes, len(rows) - len(own) - len(pooled), pooled)
        return Resident(uuid, self._requests.shape(host, own, pooled), host, own, pooled, pinned=pinned)

    def _add_claims(self, residents: Mapping[str, Resident]) -> None:
        for claim, number in placed_claims.among(self._tx, residents):
            resident = residents[claim.consumer_uuid]
            self._state(resident, claim.wish.request, claim.planned, None)
            if number is not None:
                if number not in self._ties:
                    self._ties[number] = self._apart(number)
                resident.ties += self._ties[number]

    def _add_groups(self, residents: Mapping[str, Resident]) -> None:
        uuids = set(node_groups.groups_of(self._tx, residents).values())
        members = node_groups.members_of(self._tx, uuids)
        for group in node_groups.by_uuid(self._tx, uuids):
            rows = members[group.uuid]
            if group.uuid not in self._ties:
                self._ties[group.uuid] = self._spread(group, [row.consumer_uuid for row in rows])
            for row in rows:
                if resident := residents.get(row.consumer_uuid):
                    self._state(resident, group.request, row.planned, group.within)
                    resident.ties += self._ties[group.uuid]

    def _state(self, resident: Resident, text: str, planned: Planned, within: Label | None) -> None:
        """Its stored request counts unless that is no longer valid, or it has been given other amounts."""
        if text not in self._stored:
            self._stored[text] = None
            with contextlib.suppress(Invalid):
                self._stored[text] = Request(self._context.parse(self._tx, text))
        stored = self._stored[text]
        request = stored if stored and stored.amounts == resident.request.amounts else resident.request
        if resident.host:
            providers = {one.uuid: one for one, _, _ in [*resident.own, *resident.pooled]}
            resident.request = self._requests.stated(request, resident.host, within, planned.mappings, providers)

    def _apart(self, number: int) -> tuple[Tie, ...]:
        claims = placed_claims.with_apart_number(self._tx, number)
        hosts = self._hosts(claim.consumer_uuid for claim in claims)
        return tuple(
            Limit(f"the apart key {key!r}" + (f" over {label}" if label else ""), self._domain_of(label), hosts, 1)
            for key, label in dict.fromkeys(claim.wish.apart for claim in claims if claim.wish.apart)
        )

    def _spread(self, group: NodeGroup, members: Sequence[str]) -> tuple[Tie, ...]:
        spread, ties = group.spread, list[Tie]()
        hosts = self._hosts(members) if spread.label or spread.max_per_host else []
        if spread.max_per_host:
            ties.append(Limit(f"max_per_host of the group {group.name!r}", BY_HOST, hosts, spread.max_per_host))
        if spread.label and group.domains:
            name = f"the spread of the group {group.name!r} over {spread.label}"
            return *ties, Evenness(name, self._domain_of(spread.label), hosts, group)
        return tuple(ties)

    def _hosts(self, uuids: Iterable[str]) -> list[Tree]:
        """An entry for each host of each of these consumers, as the snapshot has their providers."""
        found = set()
        for one in consumers.allocations_of(self._tx, uuids):
            if one.provider_id not in self._pools:
                tree = self._snapshot.tree(one.root_id)
                is_there = tree and one.provider_uuid in tree.uuids
                found.add((one.consumer_uuid, tree if is_there else self._tree_of.get(one.provider_uuid)))
        return [tree for _, tree in found if tree]

    @functools.cached_property
    def _tree_of(self) -> dict[str, Tree]:
        return {uuid: tree for tree in self._snapshot.trees for uuid in tree.uuids}

    def _domain_of(self, label: str | None) -> Callable[[Tree], object]:
        if label and label not in self._labels:
            self._labels[label] = HostLabel(self._snapshot.labels, label)
        return self._labels[label].of if label else BY_HOST


def _why_pinned(hosts: int, lost_inventories: int, pooled: Sequence[Take]) -> str | None:
    if hosts > 1:
        return "it holds room on several hosts, as in the middle of a move; finish that first"
    if lost_inventories:
        return "it holds a class that its provider no longer has; see placement-manage db check"
    for pool, name, amount in pooled:
        if (rule := pool.stocks[name].obstacle(amount)) not in (None, "capacity"):
            return f"its {name}:{amount} breaks the {rule} of {pool.name}, so its allocations cannot be written again"
    return None if hosts else "it holds only shared pools"
