"""The request that a moved consumer must meet: its own, or else the shape of what it holds."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from placement.engine.state.overlay import Take
from placement.engine.state.workloads import Request
from placement.model.labels import Label, format_label
from placement.model.names import is_custom
from placement.model.query import Query, RequestGroup, Requirement
from placement.model.records import Mappings
from placement.model.tree import Layout, Provider, Tree

_CELL_TRAIT = "HW_NUMA_ROOT"


class Keep(NamedTuple):
    """What a consumer's new host and providers must have, if its present ones do."""

    labels: frozenset[str] = frozenset()
    """Keys, whose values must stay the same."""
    traits: frozenset[str] = frozenset()


class Requests:
    """Equal requests are one object."""

    def __init__(self, keep: Keep, labels: Mapping[str, Label]) -> None:
        self._keep, self._labels = keep, labels
        self._known: dict[tuple[Query, bool], Request] = {}
        self._by_key: dict[tuple[object, ...], Request] = {}
        self._alike: dict[Layout, int] = {}
        self._numbers: dict[object, int] = {}

    def stated(
        self, request: Request, host: Tree, within: Label | None, serving: Mappings, providers: Mapping[str, Provider]
    ) -> Request:
        """For one that we placed, perhaps `within` a cluster's domain. These providers are `serving` its groups."""
        kept = []
        for group in request.query.groups if self._keep.traits else ():
            held = [providers[uuid].traits for uuid in serving.get(group.suffix, ()) if uuid in providers]
            among = frozenset[str].intersection if group.suffix else frozenset[str].union
            kept.append(self._keep.traits & among(*held) if held else frozenset[str]())
        key = request, self._likeness(host), within, *kept
        if key not in self._by_key:
            query = request.query
            if kept:
                groups = zip(query.groups, map(_all_of, kept), strict=True)
                query = replace(
                    query, groups=tuple(replace(one, traits=one.traits.joined(more)) for one, more in groups)
                )
            self._by_key[key] = self._request(query, host, request.is_shape, within)
        return self._by_key[key]

    def shape(self, host: Tree, own: Sequence[Take], pooled: Sequence[Take]) -> Request:
        """The same amounts, together where they are together, on providers with the same custom traits."""
        places = [(host.uuids.index(one.uuid), name, amount) for one, name, amount in own]
        key = self._likeness(host), *places, *[(one.uuid, name, amount) for one, name, amount in pooled]
        if (request := self._by_key.get(key)) is None:
            request = self._by_key[key] = self._request(self._shape(host, [*own, *pooled]), host, is_shape=True)
        return request

    def _likeness(self, host: Tree) -> int:
        """Equal for hosts on which the same holdings make the same request."""
        if (number := self._alike.get(host.layout)) is None:
            traits = [self._kept_traits(one) | one.traits.intersection([_CELL_TRAIT]) for one in host.providers]
            what_matters = host.layout.shape, *traits, self._kept_aggregates(host)
            number = self._alike[host.layout] = self._numbers.setdefault(what_matters, len(self._numbers))
        return number

    def _shape(self, host: Tree, takes: Sequence[Take]) -> Query:
        holders, amounts = {one.uuid: one for one, _, _ in takes}, defaultdict(list)
        for one, name, amount in takes:
            amounts[one.uuid].append((name, amount))
        groups = {
            uuid: RequestGroup(f"_{at}", tuple(sorted(amounts[uuid])), _all_of(self._kept_traits(holders[uuid])))
            for at, uuid in enumerate(sorted(holders, key=lambda uuid: sorted(amounts[uuid])), 1)
        }
        by_cell = defaultdict(set)
        for position, uuid in enumerate(host.uuids):
            if uuid in holders and (cell := _cell_of(host, position)):
                by_cell[cell.uuid].add(uuid)
        lists: list[frozenset[str]] = []
        for cell in (one for one in host.providers if len(by_cell.get(one.uuid, ())) > 1):
            top = groups.get(cell.uuid) or RequestGroup(f"_CELL{len(lists)}")
            traits = top.traits.joined(_all_of(cell.traits & {_CELL_TRAIT}))
            groups[cell.uuid] = replace(top, traits=traits, below_root=True)
            lists.append(frozenset(groups[uuid].suffix for uuid in {cell.uuid, *by_cell[cell.uuid]}))
        return Query(tuple(groups.values()), same_subtree=tuple(lists))

    def _request(self, query: Query, host: Tree, is_shape: bool, within: Label | None = None) -> Request:
        aggregates = {uuid: self._labels[uuid] for uuid in self._kept_aggregates(host)}
        if within:  # if the label is gone, its text stands for an aggregate that no host is in
            domain = next((uuid for uuid, one in self._labels.items() if one == within), format_label(*within))
            aggregates[domain] = within
        query = replace(
            query,
            root_traits=query.root_traits.joined(_all_of(self._keep.traits & host.root.traits)),
            root_aggregates=query.root_aggregates.joined(_all_of(set(aggregates))),
            labels=(*query.labels, *((uuid, format_label(*aggregates[uuid])) for uuid in sorted(aggregates))),
        ).on_enabled_hosts()
        if (query, is_shape) not in self._known:
            self._known[query, is_shape] = Request(query, is_shape)
        return self._known[query, is_shape]

    def _kept_traits(self, provider: Provider) -> frozenset[str]:
        return frozenset([name for name in provider.traits if is_custom(name) or name in self._keep.traits])

    def _kept_aggregates(self, host: Tree) -> frozenset[str]:
        labelled = host.root.aggregates.intersection(self._labels) if self._keep.labels else ()
        return frozenset([uuid for uuid in labelled if self._labels[uuid].key in self._keep.labels])


def _cell_of(host: Tree, position: int) -> Provider | None:
    """The nearest provider at or above it that is marked as one. On a host that marks none, a child of the root."""
    lineage = [host.providers[at] for at in host.layout.shape.lineages[position][:-1]]
    if any(_CELL_TRAIT in traits for traits in host.layout.traits[1:]):
        return next((one for one in lineage if _CELL_TRAIT in one.traits), None)
    return lineage[-1] if lineage else None


def _all_of(names: frozenset[str] | set[str]) -> Requirement:
    return Requirement.of(frozenset([name]) for name in names)
