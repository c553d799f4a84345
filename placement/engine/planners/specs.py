"""Works out what a running consumer needs of a new host: its own request, or else the shape of what it holds."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import NamedTuple

from placement.engine.state.overlay import Take
from placement.engine.state.workloads import Guess, Spec
from placement.model.labels import Label, format_label
from placement.model.names import is_custom
from placement.model.query import INTERNAL, Query, RequestGroup, Requirement
from placement.model.records import Mappings
from placement.model.tree import Layout, Provider, Tree

_CELL_TRAIT = "HW_NUMA_ROOT"
_ARCHITECTURE = "HW_ARCH_"

_Served = Mapping[str, Sequence[Provider]]
"""The providers that serve each group of a query now, by suffix."""


class MoveRules(NamedTuple):
    """What a plan says about every consumer that it moves."""

    keep_labels: frozenset[str] = frozenset()
    """Label keys whose values must stay the same."""
    keep_traits: frozenset[str] = frozenset()
    drop_traits: frozenset[str] = frozenset()
    drop_aggregates: frozenset[str] = frozenset()
    strategy: str = "spread"
    """For consumers that have none of their own."""


@dataclass(frozen=True, eq=False)
class Needs:
    """What a consumer has stated. Without a `request`, the other queries have conditions and no amounts that count."""

    request: Query | None = None
    requires: Query | None = None
    preferences: Sequence[Query] = ()
    strategy: str | None = None

    @property
    def query(self) -> Query:
        """The request together with what it requires."""
        assert self.request
        return (self.requires and self.request.joined(self.requires)) or self.request


class Specs:
    """Makes the specs of one plan. Equal specs are one object."""

    def __init__(self, rules: MoveRules, labels: Mapping[str, Label], made_by_labels: Set[str]) -> None:
        """`made_by_labels` are aggregates that exist only to carry a label. Others may be Nova's zones or tenants."""
        self._rules, self._labels, self._not_guessed = rules, labels, made_by_labels | rules.drop_aggregates
        self._kept_labels = frozenset(uuid for uuid, label in labels.items() if label.key in rules.keep_labels)
        self._by_key: dict[Hashable, Spec] = {}
        self._by_value: dict[Hashable, Spec] = {}
        self._by_size: dict[Hashable, Spec] = {}
        self._alike: dict[Layout, int] = {}
        self._numbers: dict[Hashable, int] = {}

    def of(self, needs: Needs, host: Tree, takes: Sequence[Take], mappings: Mappings) -> Spec:
        """`needs` is the same object for consumers that state the same. `mappings` are those of its placement."""
        places = {uuid: at for at, uuid in enumerate(host.uuids)} if len(host.uuids) > 1 else {host.uuids[0]: 0}
        if not needs.request:
            return self._of_holdings(needs, host, takes, places)
        held = [(places.get(one.uuid, one.uuid), name, amount) for one, name, amount in takes]
        keeps = self._rules.keep_traits or self._kept_labels
        served = [(suffix, *map(places.get, uuids)) for suffix, uuids in mappings.items()] if keeps else ()
        if (spec := self._by_key.get(key := (needs, self._likeness(host), *held, *served))) is None:
            spec = self._by_key[key] = self._stated(needs, host, takes, mappings)
        return spec

    def _of_holdings(self, needs: Needs, host: Tree, takes: Sequence[Take], places: Mapping[str, int]) -> Spec:
        """Returns the spec of a consumer without a request. All but its amounts is worked out once for many."""
        amounts = defaultdict(list)
        for one, name, amount in takes:
            amounts[one.uuid].append((name, amount))
        groups = sorted([(tuple(sorted(some)), uuid) for uuid, some in amounts.items()], key=itemgetter(0))
        fits_fragments = (needs.requires or needs.preferences) and len(host.providers) > 1
        held = [(places.get(uuid, uuid), name) for resources, uuid in groups for name, _ in resources]
        key = needs, host.layout if fits_fragments else self._likeness(host), *held
        if (template := self._by_key.get(key)) is None:
            holders = {one.uuid: one for one, _, _ in takes}
            ones = [(holders[uuid], name, 1) for resources, uuid in groups for name, _ in resources]
            template = self._by_key[key] = self._shape(needs, host, ones)
        return self._sized(template, tuple([resources for resources, _ in groups]))

    def _sized(self, template: Spec, resources: tuple[tuple[tuple[str, int], ...], ...]) -> Spec:
        """Returns a spec like this one, whose first groups ask for these resources."""
        if (spec := self._by_size.get((template, resources))) is None:
            guess = template.guess and template.guess._replace(without=self._sized(template.guess.without, resources))
            preferences = tuple([one.with_resources(resources) for one in template.preferences])
            spec = Spec(template.query.with_resources(resources), template.strategy, preferences, True, guess)
            spec.template, self._by_size[template, resources] = template, spec
        return spec

    def _stated(self, needs: Needs, host: Tree, takes: Sequence[Take], mappings: Mappings) -> Spec:
        assert needs.request
        served = {}
        for group in needs.request.groups:
            givers = list({one.id: one for one, name, _ in takes if name in dict(group.resources)}.values())
            served[group.suffix] = [one for one in givers if one.uuid in mappings.get(group.suffix, ())] or givers
        return self._spec(self._keeping(needs.query, host, served), needs, needs.preferences, is_shape=False)

    def _shape(self, needs: Needs, host: Tree, takes: Sequence[Take]) -> Spec:
        """Asks for the same amounts, together where they are together, and guesses traits and aggregates."""
        bare, served = _same_amounts(host, takes)
        preferences = [_meeting(bare, one, host, served) for one in needs.preferences]
        query = self._keeping(_meeting(bare, needs.requires, host, served) if needs.requires else bare, host, served)
        plain = self._spec(query, needs, preferences, is_shape=True)
        on_root = frozenset[str]() if needs.requires else self._guessed_traits(host.root, is_root=True)
        aggregates = frozenset[str]() if needs.requires else host.root.aggregates - self._not_guessed
        on_others = {
            suffix: self._guessed_traits(one) for suffix, some in served.items() for one in some if one is not host.root
        }
        if not (traits := on_root.union(*on_others.values())) and not aggregates:
            return plain
        query = _with_traits(query, on_root, on_others)
        query = replace(query, root_aggregates=query.root_aggregates.joined(_all_of(aggregates)))
        return self._spec(query, needs, preferences, is_shape=True, guess=Guess(traits, aggregates, plain))

    def _spec(
        self, query: Query, needs: Needs, preferences: Sequence[Query], is_shape: bool, guess: Guess | None = None
    ) -> Spec:
        named = [(uuid, format_label(*self._labels[uuid])) for uuid in query.aggregate_uuids if uuid in self._labels]
        query = replace(query, labels=tuple(sorted(named))).on_enabled_hosts()
        fields = query, needs.strategy or self._rules.strategy, tuple(preferences), is_shape, guess
        if fields not in self._by_value:
            self._by_value[fields] = Spec(*fields)
        return self._by_value[fields]

    def _keeping(self, query: Query, host: Tree, served: _Served) -> Query:
        """Adds the traits and labels that the plan says to keep, wherever the consumer has them now."""
        if kept := self._rules.keep_traits:
            by_group = {}
            for suffix, some in served.items():
                among = frozenset[str].intersection if suffix else frozenset[str].union
                by_group[suffix] = kept & among(*(one.traits for one in some)) if some else frozenset[str]()
            query = _with_traits(query, kept & host.root.traits, by_group)
        if on_root := host.root.aggregates & self._kept_labels:
            query = replace(query, root_aggregates=query.root_aggregates.joined(_all_of(on_root)))
        for key in sorted(self._rules.keep_labels):
            values = frozenset(uuid for uuid in self._kept_labels if self._labels[uuid].key == key)
            query = _keeping_label_below(query, host, served, values)
        return query

    def _guessed_traits(self, provider: Provider, is_root: bool = False) -> frozenset[str]:
        found = (name for name in provider.traits if is_custom(name) or (is_root and name.startswith(_ARCHITECTURE)))
        return frozenset(found) - self._rules.drop_traits

    def _likeness(self, host: Tree) -> int:
        """Returns a number that is equal for hosts on which the same holdings make the same spec."""
        if (number := self._alike.get(host.layout)) is None:
            marks = self._rules.keep_traits | {_CELL_TRAIT}
            traits = [self._guessed_traits(one, one is host.root) | (one.traits & marks) for one in host.providers]
            aggregates = [one & self._kept_labels for one in host.layout.aggregates]
            guessed = host.root.aggregates - self._not_guessed
            what_matters: tuple[object, ...] = host.layout.shape.parents, guessed, *traits, *aggregates
            number = self._alike[host.layout] = self._numbers.setdefault(what_matters, len(self._numbers))
        return number


def _same_amounts(host: Tree, takes: Sequence[Take]) -> tuple[Query, _Served]:
    """Returns a query with a group for each provider that is held, in order. Those under one cell stay so."""
    holders, amounts = {one.uuid: one for one, _, _ in takes}, defaultdict(list)
    for one, name, amount in takes:
        amounts[one.uuid].append((name, amount))
    groups = {uuid: RequestGroup(f"_{at}", tuple(amounts[uuid])) for at, uuid in enumerate(holders, 1)}
    served = {group.suffix: [holders[uuid]] for uuid, group in groups.items()}
    by_cell = defaultdict(set)
    for position, uuid in enumerate(host.uuids):
        if uuid in holders and (cell := _cell_of(host, position)):
            by_cell[cell.uuid].add(uuid)
    lists: list[frozenset[str]] = []
    for cell in (one for one in host.providers if len(by_cell.get(one.uuid, ())) > 1):
        top = groups.get(cell.uuid) or RequestGroup(f"_CELL{len(lists)}")
        groups[cell.uuid] = replace(top, traits=_all_of(cell.traits & {_CELL_TRAIT}), below_root=True)
        lists.append(frozenset(groups[uuid].suffix for uuid in {cell.uuid, *by_cell[cell.uuid]}))
    return Query(tuple(groups.values()), same_subtree=tuple(lists)), served


def _meeting(shape: Query, fragment: Query, host: Tree, served: _Served) -> Query:
    """Puts a fragment's conditions on a shape, whose groups the consumer cannot name.

    `required` and `member_of` apply to the root, or to the provider that meets them now if the root does not.
    """
    [asked] = fragment.groups
    root_traits, root_aggregates, groups = fragment.root_traits, fragment.root_aggregates, list(shape.groups)

    def place_of(clause: frozenset[str], names_of: str) -> int | None:
        def meets(provider: Provider) -> bool:
            return not clause.isdisjoint(getattr(provider, names_of))

        found = (at for at, group in enumerate(groups) if any(map(meets, served.get(group.suffix, ()))))
        return None if meets(host.root) else next(found, None)

    for clause in asked.traits.clauses:
        if (at := place_of(clause, "traits")) is None:
            root_traits = root_traits.joined(Requirement((clause,)))
        else:
            groups[at] = replace(groups[at], traits=groups[at].traits.joined(Requirement((clause,))))
    for clause in asked.aggregates.clauses:
        if (at := place_of(clause, "aggregates")) is None:
            root_aggregates = root_aggregates.joined(Requirement((clause,)))
        else:
            groups[at] = replace(groups[at], aggregates=groups[at].aggregates.joined(Requirement((clause,))))
    no_traits, no_aggregates = (Requirement(forbidden=one.forbidden) for one in (asked.traits, asked.aggregates))
    groups = [
        replace(one, traits=one.traits.joined(no_traits), aggregates=one.aggregates.joined(no_aggregates))
        for one in groups
    ]
    if asked.in_tree:
        own = {suffix for suffix, some in served.items() if not any(one.is_pool for one in some)}
        groups = [replace(one, in_tree=asked.in_tree) if one.suffix in own else one for one in groups]
    return replace(
        shape,
        groups=tuple(groups),
        root_traits=root_traits.joined(no_traits),
        root_aggregates=root_aggregates.joined(no_aggregates),
    )


def _keeping_label_below(query: Query, host: Tree, served: _Served, values: frozenset[str]) -> Query:
    """Keeps the value of a label that children carry. `values` are the aggregates of that label's key.

    A group stays on or under a provider with its present value. If no group has one, the new host has the same values.
    """
    carried = [held & values if at else frozenset[str]() for at, held in enumerate(host.layout.aggregates)]
    if not any(carried):
        return query
    groups, witnesses = [], []
    for group in query.groups:
        positions = [host.uuids.index(one.uuid) for one in served.get(group.suffix, ()) if one.uuid in host.uuids]
        lineages = (host.layout.shape.lineages[at] for at in positions)
        own = frozenset[str]().union(*(next(filter(None, map(carried.__getitem__, one)), ()) for one in lineages))
        if own and group.suffix and all(carried[at] for at in positions):
            group = replace(group, aggregates=group.aggregates.joined(Requirement((own,))))
        elif own:
            others = values - own - host.root.aggregates
            group = replace(group, aggregates=group.aggregates.joined(Requirement(forbidden=others)))
            witnesses += [(uuid, group.suffix if len(own) == 1 else "") for uuid in sorted(own)]
        groups.append(group)
    if groups == list(query.groups) and not witnesses:
        witnesses = [(uuid, "") for uuid in sorted(frozenset[str]().union(*carried))]
    lists, isolated = list(query.same_subtree), query.isolated
    if query.isolate and witnesses:  # A witness may be one of the isolated providers.
        isolated += (frozenset(group.suffix for group in groups if group.suffix),)
    for uuid, suffix in witnesses:
        groups.append(RequestGroup(f"{INTERNAL}{len(groups)}", aggregates=_all_of([uuid])))
        lists.append(frozenset(filter(None, [groups[-1].suffix, suffix])))
    isolate = query.isolate and not witnesses
    return replace(query, groups=tuple(groups), same_subtree=tuple(lists), isolate=isolate, isolated=isolated)


def _with_traits(query: Query, on_root: Set[str], by_group: Mapping[str, Set[str]]) -> Query:
    groups = [replace(one, traits=one.traits.joined(_all_of(by_group.get(one.suffix, ())))) for one in query.groups]
    return replace(query, groups=tuple(groups), root_traits=query.root_traits.joined(_all_of(on_root)))


def _cell_of(host: Tree, position: int) -> Provider | None:
    """Returns the nearest cell at or above a provider. On a host that marks no cells, each child of the root is one."""
    lineage = [host.providers[at] for at in host.layout.shape.lineages[position][:-1]]
    if any(_CELL_TRAIT in traits for traits in host.layout.traits[1:]):
        return next((one for one in lineage if _CELL_TRAIT in one.traits), None)
    return lineage[-1] if lineage else None


def _all_of(names: Iterable[str]) -> Requirement:
    return Requirement.of(frozenset([name]) for name in names)
