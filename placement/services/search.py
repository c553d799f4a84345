"""Finds anything that has a name or a UUID."""

from collections.abc import Collection, Iterator
from typing import Literal, NamedTuple, get_args

from placement.db.core.transaction import Transaction
from placement.db.store import lookup, node_groups, providers
from placement.model.records import Owner, ProviderRecord, Visible
from placement.model.sought import Sought, name_order

Kind = Literal["root", "child", "consumer", "node_group", "cluster"]
KINDS: tuple[Kind, ...] = get_args(Kind)


class Match(NamedTuple):
    kind: Kind
    uuid: str | None
    name: str | None
    root_provider_uuid: str | None = None
    root_provider_name: str | None = None
    project_id: str | None = None
    cluster: str | None = None


class Scope(NamedTuple):
    """What exists for the caller."""

    providers: bool
    consumers_project: str | None
    """The one project whose consumers are searched, or None for all projects."""
    consumers: Visible
    groups: Visible
    clusters: Visible


def find(
    tx: Transaction, sought: Sought, kinds: Collection[Kind], scope: Scope, limit: int
) -> tuple[list[Match], list[Kind]]:
    """Returns up to `limit` matches of each kind, exact matches first, and the kinds that have more."""

    def is_partial(match: Match) -> bool:
        return not sought.is_all_of(match.name, match.uuid)

    matches: list[Match] = []
    more = []
    for kind in filter(kinds.__contains__, KINDS):
        found = list(_matches(tx, kind, sought, scope, limit + 1))
        found.sort(key=lambda one: (is_partial(one), name_order(one.name or ""), one.uuid or "", one.project_id or ""))
        matches += found[:limit]
        if len(found) > limit:
            more.append(kind)
    return sorted(matches, key=is_partial), more


def _matches(tx: Transaction, kind: Kind, sought: Sought, scope: Scope, limit: int) -> Iterator[Match]:
    match kind:
        case "root" | "child" if scope.providers:
            level: Literal["roots", "children"] = "roots" if kind == "root" else "children"
            records = providers.by_id(tx, lookup.provider_ids(tx, level, sought.text, sought.uuid_start, limit))
            roots = {root.id: root.name for root in providers.by_id(tx, {one.root_id for one in records})}
            yield from (Match(kind, one.uuid, one.name, one.root_uuid, roots.get(one.root_id)) for one in records)
        case "consumer" if sought.uuid_start:
            for one in lookup.consumers_from(tx, sought.uuid_start, scope.consumers_project, limit):
                if scope.consumers(Owner(one.project_id, one.user_id)):
                    yield Match(kind, one.uuid, None, project_id=one.project_id)
        case "node_group":
            for group in node_groups.headings(tx, {}):
                if (sought.is_in(group.name) or sought.starts(group.uuid)) and scope.groups(group.owner):
                    project = group.owner.project_id
                    yield Match(kind, group.uuid, group.name, project_id=project, cluster=group.cluster or None)
        case "cluster":
            named = [group for group in node_groups.headings(tx, {}) if group.cluster and sought.is_in(group.cluster)]
            clusters = {(group.cluster, group.owner.project_id) for group in named if scope.clusters(group.owner)}
            yield from (Match(kind, None, name, project_id=project) for name, project in clusters)


def roots_named(tx: Transaction, name: str) -> list[ProviderRecord]:
    return [one for one in providers.named(tx, [name]) if one.root_id == one.id]
