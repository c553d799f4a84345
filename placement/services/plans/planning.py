"""Drains, making room and surviving, from a request to a plan that names its consumers."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from placement.db.core.transaction import Transaction
from placement.db.database import Database
from placement.engine.budget import Budget
from placement.engine.capacity.count import Capacity
from placement.engine.planners import drain as draining
from placement.engine.planners import make_room as making_room
from placement.engine.planners.reasons import Reasons
from placement.engine.planners.specs import Keep
from placement.engine.planners.survive import Failures, Survival
from placement.engine.state.state import Board
from placement.engine.state.workloads import Place, Request, Resident
from placement.model.errors import BadQueryValue, Invalid
from placement.model.labels import Label, format_label
from placement.model.phrases import listed
from placement.model.query import Query
from placement.model.records import Consumer
from placement.model.tree import Tree
from placement.query.writing import query_string
from placement.services import insight
from placement.services.context import Context
from placement.services.labels import HostLabel, no_such_label
from placement.services.plans.assuming import Assumption, World
from placement.services.workloads import Census, Outdated

Verdict = Literal["complete", "impossible", "gave_up"]

_BUDGETS = 20
"""A plan gets so many times the budget of a query."""
_GAVE_UP = "The search gave up without a proof, so a better plan may exist."


class Terms(NamedTuple):
    """What every plan takes."""

    assumption: Assumption | None = None
    keep: Keep = Keep()


class Plan(NamedTuple):
    verdict: Verdict
    steps: Sequence[tuple[Resident, Place | None]]
    """In an order that works. One without a place is an eviction."""
    at_least: int
    consumers: Mapping[str, Consumer]
    """By UUID, of the steps and the stuck."""
    notes: Sequence[str]
    stuck: Sequence[tuple[Resident, str]] = ()
    candidate: Place | None = None


class Domain(NamedTuple):
    name: str
    consumers: int
    survival: Survival


class Survivals(NamedTuple):
    domains: Sequence[Domain]
    consumers: Mapping[str, Consumer]
    notes: Sequence[str]


class _Setting(NamedTuple):
    world: World
    census: Census
    board: Board
    query: Query | None


def drain(database: Database, context: Context, terms: Terms, hosts: Sequence[str] | Label) -> Plan:
    return _planned(database, context, terms, None, lambda setting: _drain(setting, hosts))


def _drain(setting: _Setting, hosts: Sequence[str] | Label) -> Plan:
    world, census, board, _ = setting
    board.closed = closed = set(_labelled(world, hosts) if isinstance(hosts, Label) else _named(world, hosts))
    movers = census.residents_on(sorted(closed, key=lambda host: host.root_id))
    drained = draining.drain(board, [one for one in movers if not one.holds_only_pools], census.residents_on)
    reasons, steps = Reasons(board), board.in_order()
    verdict: Verdict = "complete" if not drained.stuck else "impossible" if drained.is_impossible else "gave_up"
    notes = [_GAVE_UP] * (verdict == "gave_up" and not all(one.pinned for one in drained.stuck))
    notes += _about_pools_in(closed)
    named = census.consumers
    return Plan(verdict, steps, drained.at_least, named, notes, [(one, reasons.of(one)) for one in drained.stuck])


def make_room(database: Database, context: Context, terms: Terms, request: str, evictable: Collection[str]) -> Plan:
    """`evictable` are consumer types."""
    return _planned(database, context, terms, request, lambda setting: _make_room(setting, context, evictable))


def _make_room(setting: _Setting, context: Context, evictable: Collection[str]) -> Plan:
    world, census, board, asked = setting
    assert asked
    query, known = asked.on_enabled_hosts(), census.consumers
    newcomer = Resident("", Request(query))

    def of_these_types(residents: Sequence[Resident]) -> set[Resident]:
        free = (one for one in residents if not (one.pinned and one.own))
        return {one for one in free if one.uuid in known and known[one.uuid].consumer_type in evictable}

    room = making_room.make_room(board, newcomer, census.residents_on, of_these_types if evictable else None)
    candidate = board.planned.get(newcomer)
    steps = [step for step in board.in_order() if step[0] is not newcomer]
    verdict: Verdict = "complete" if candidate else "impossible" if room.is_impossible else "gave_up"
    notes = [_GAVE_UP] * (verdict == "gave_up")
    if room.might_spare_evictions:
        notes.append("No moves were found that would do without evictions, but it is not proven that there are none.")
    if not candidate:
        snapshot = world.snapshot
        explanation = insight.explain_among(
            census.read, query, snapshot, snapshot.trees, context.budget, context.max_groups
        )
        opening = "Even on empty hosts" if explanation.verdict == "impossible" else "As the fleet is"
        notes.append(f"{opening}, {explanation.in_words()}.")
        notes += [f"This query might do: {query_string(one.query)}" for one in explanation.suggestions[:1]]
    return Plan(verdict, steps, room.at_least, known, notes, candidate=candidate)


def survive(database: Database, context: Context, terms: Terms, key: str | None) -> Survivals:
    world, census, board, _ = _read(database, context, terms, None, everyone=True)
    hosts = [tree for tree in world.snapshot.trees if not tree.root.is_pool]
    label = HostLabel(world.snapshot.labels, key)
    if key and not label.values:
        raise BadQueryValue(label.unknown())
    by_name: defaultdict[str | None, list[Tree]] = defaultdict(list)
    for host in hosts:
        by_name[label.of(host) if key else host.root.name or host.root.uuid].append(host)
    if key and not any(by_name):
        raise Invalid(f"No host has a label with the key {key}. A host's labels are its root's.")
    notes = [f"Hosts without the label {key} are in no domain: {len(by_name[None]):,}."] if None in by_name else []
    failures, domains = Failures(board), []
    for name in sorted(filter(None, by_name)):
        residents = [one for one in census.residents_on(by_name[name]) if not one.holds_only_pools]
        domains.append(Domain(name, len(residents), failures.of(by_name[name], residents)))
    return Survivals(domains, census.consumers, [*notes, *_about_pools_in(hosts)])


def capacity(
    database: Database, context: Context, terms: Terms, request: str, key: str | None
) -> tuple[Capacity, list[str]]:
    world, _, _, query = _read(database, context, terms, request, everyone=False)
    assert query
    return insight.capacity_of(query, world.snapshot, context.budget, key)


def _planned(
    database: Database, context: Context, terms: Terms, request: str | None, plan: Callable[[_Setting], Plan]
) -> Plan:
    """Consumers are read as they are needed, in short transactions. If one finds a change, all are read at once."""
    try:
        return plan(_read(database, context, terms, request, everyone=False))
    except Outdated:
        return plan(_read(database, context, terms, request, everyone=True))


def _read(database: Database, context: Context, terms: Terms, request: str | None, everyone: bool) -> _Setting:
    world, census, query = database.read(_setting, context, terms, request, everyone)
    census.read = database.read
    return _Setting(world, census, Board(world.fleet, Budget(_BUDGETS * context.budget)), query)


def _setting(
    tx: Transaction, context: Context, terms: Terms, request: str | None, everyone: bool
) -> tuple[World, Census, Query | None]:
    world = World(tx, context, terms.assumption)
    world.check_traits(terms.keep.traits)
    for key in sorted(terms.keep.labels):
        if not (label := HostLabel(world.snapshot.labels, key)).values:
            raise Invalid(f"keep_labels: {label.unknown()}")
    census = Census(tx.read, context, world.snapshot, world.stored, terms.keep)
    census.residents_on(world.snapshot.trees if everyone else ())
    return world, census, None if request is None else world.query(request)


def _labelled(world: World, label: Label) -> list[Tree]:
    values = HostLabel(world.snapshot.labels, label.key)
    if label.value not in values.values:
        raise BadQueryValue(no_such_label(label, world.snapshot.labels))
    if hosts := [tree for tree in world.snapshot.trees if values.of(tree) == label.value and not tree.root.is_pool]:
        return hosts
    raise Invalid(f"No host has the label {format_label(*label)}. A host's labels are its root's.")


def _named(world: World, uuids: Sequence[str]) -> list[Tree]:
    wanted, trees = set(uuids), world.snapshot.trees
    hosts = [tree for tree in trees if tree.uuids[0] in wanted]
    for uuid in sorted(wanted.difference(host.uuids[0] for host in hosts)):
        for tree in (tree for tree in trees if uuid in tree.uuids):
            raise Invalid(
                f"{uuid} is part of the host {tree.root.name}, and only whole hosts are drained: use {tree.uuids[0]}."
            )
        raise Invalid(f"No host has the UUID {uuid}.")
    for pool in (host for host in hosts if host.root.is_pool):
        raise Invalid(f"{pool.root.name} is a pool, and only hosts can be drained.")
    return hosts


def _about_pools_in(hosts: Iterable[Tree]) -> Iterator[str]:
    if pools := sorted(one.name for host in hosts for one in host.providers if one.is_pool):
        yield f"What is held of a pool inside a host is taken to stay there: {listed(pools)}."
