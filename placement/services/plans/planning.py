"""Drains, making room and surviving, from a request to a plan that names its consumers."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from placement.db.core.transaction import Transaction
from placement.db.store import consumers
from placement.engine.budget import Budget
from placement.engine.capacity import Capacity
from placement.engine.moves import draining, making_room
from placement.engine.moves.board import Board
from placement.engine.moves.reasons import Reasons
from placement.engine.moves.residents import Place, Request, Resident
from placement.engine.moves.shapes import Keep
from placement.engine.moves.surviving import Failures, Survival
from placement.model.errors import BadQueryValue, Invalid
from placement.model.labels import Label, format_label
from placement.model.phrases import listed
from placement.model.records import Consumer
from placement.model.tree import Tree
from placement.query.writing import query_string
from placement.services import insight
from placement.services.context import Context
from placement.services.labels import HostLabel, no_such_label
from placement.services.plans.assuming import Assumption, World
from placement.services.plans.census import Census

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


def drain(tx: Transaction, context: Context, terms: Terms, hosts: Sequence[str] | Label) -> Plan:
    world, census, board = _setting(tx, context, terms)
    board.closed = closed = set(_labelled(world, hosts) if isinstance(hosts, Label) else _named(world, hosts))
    movers = census.residents_on(sorted(closed, key=lambda host: host.root_id))
    drained = draining.drain(board, [one for one in movers if not one.holds_only_pools], census.residents_on)
    reasons, steps = Reasons(board), board.in_order()
    verdict: Verdict = "complete" if not drained.stuck else "impossible" if drained.is_impossible else "gave_up"
    notes = [_GAVE_UP] * (verdict == "gave_up" and not all(one.pinned for one in drained.stuck))
    notes += _about_pools_in(closed)
    named = _consumers(tx, [*drained.stuck, *(resident for resident, _ in steps)])
    return Plan(verdict, steps, drained.at_least, named, notes, [(one, reasons.of(one)) for one in drained.stuck])


def make_room(tx: Transaction, context: Context, terms: Terms, request: str, evictable: Collection[str]) -> Plan:
    """`evictable` are consumer types."""
    world, census, board = _setting(tx, context, terms)
    query = world.query(request).on_enabled_hosts()
    newcomer = Resident("", Request(query))

    def of_these_types(residents: Sequence[Resident]) -> set[Resident]:
        known = _consumers(tx, [one for one in residents if not (one.pinned and one.own)])
        return {one for one in residents if one.uuid in known and known[one.uuid].consumer_type in evictable}

    room = making_room.make_room(board, newcomer, census.residents_on, of_these_types if evictable else None)
    candidate = board.planned.get(newcomer)
    steps = [step for step in board.in_order() if step[0] is not newcomer]
    verdict: Verdict = "complete" if candidate else "impossible" if room.is_impossible else "gave_up"
    notes = [_GAVE_UP] * (verdict == "gave_up")
    if room.might_spare_evictions:
        notes.append("No moves were found that would do without evictions, but it is not proven that there are none.")
    if not candidate:
        snapshot = world.snapshot
        explanation = insight.explain_among(tx, query, snapshot, snapshot.trees, context.budget, context.max_groups)
        opening = "Even on empty hosts" if explanation.verdict == "impossible" else "As the fleet is"
        notes.append(f"{opening}, {explanation.in_words()}.")
        notes += [f"This query might do: {query_string(one.query)}" for one in explanation.suggestions[:1]]
    return Plan(verdict, steps, room.at_least, _consumers(tx, [one for one, _ in steps]), notes, candidate=candidate)


def survive(tx: Transaction, context: Context, terms: Terms, key: str | None) -> Survivals:
    world, census, board = _setting(tx, context, terms)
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
    census.residents_on(hosts)
    failures, domains = Failures(board), []
    for name in sorted(filter(None, by_name)):
        residents = [one for one in census.residents_on(by_name[name]) if not one.holds_only_pools]
        domains.append(Domain(name, len(residents), failures.of(by_name[name], residents)))
    stuck = [resident for domain in domains for resident, _ in domain.survival.stuck]
    return Survivals(domains, _consumers(tx, stuck), [*notes, *_about_pools_in(hosts)])


def capacity(
    tx: Transaction, context: Context, terms: Terms, request: str, key: str | None
) -> tuple[Capacity, list[str]]:
    world = World(tx, context, terms.assumption)
    return insight.capacity_of(world.query(request), world.snapshot, context.budget, key)


def _setting(tx: Transaction, context: Context, terms: Terms) -> tuple[World, Census, Board]:
    world = World(tx, context, terms.assumption)
    world.check_traits(terms.keep.traits)
    for key in sorted(terms.keep.labels):
        if not (label := HostLabel(world.snapshot.labels, key)).values:
            raise Invalid(f"keep_labels: {label.unknown()}")
    return (
        world,
        Census(tx, context, world.snapshot, terms.keep),
        Board(world.outlook, Budget(_BUDGETS * context.budget)),
    )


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


def _consumers(tx: Transaction, residents: Iterable[Resident]) -> dict[str, Consumer]:
    return consumers.by_uuid(tx, {one.uuid for one in residents})
