"""Plans the moves, or else the evictions, after which a request or a whole cluster fits."""

from collections.abc import Iterator, Sequence, Set
from typing import NamedTuple

from placement.db.core.transaction import Transaction
from placement.db.database import Database
from placement.engine.planners import make_room as planner
from placement.engine.planners.make_room import Evictable, Room
from placement.engine.planners.proofs import Proofs
from placement.engine.scheduler.gangs import Gang
from placement.engine.state import ordering
from placement.engine.state.workloads import Binding, Spec, Workload
from placement.model.claims import DEFAULT_STRATEGY
from placement.model.node_groups import GroupState
from placement.model.phrases import did_you_mean, listed
from placement.query.writing import query_string
from placement.services import insight
from placement.services.clusters import planning as clusters
from placement.services.clusters.planning import ClusterDraft, ClusterPlanner, Groups
from placement.services.context import Context
from placement.services.plans.setting import GAVE_UP, Plan, Setting, Terms, Verdict, planned

_DOMAINS_TRIED = 8
"""Of each `within` key, the roomiest."""
_MAX_TYPES = 16


class RoomPlan(NamedTuple):
    plan: Plan
    candidate: Binding | None = None
    cluster: Sequence[GroupState] = ()
    """Where the request, or the cluster, then fits."""
    helpful_types: Sequence[str] = ()
    """Consumer types whose eviction would make the room, if no plan was found."""


def for_request(database: Database, context: Context, terms: Terms, request: str, evictable: Set[str]) -> RoomPlan:
    """`evictable` has consumer types."""

    def plan(setting: Setting) -> RoomPlan:
        query = database.read(setting.world.query, request).on_enabled_hosts()
        newcomer, scheduler = Workload("", Spec(query, DEFAULT_STRATEGY)), setting.scheduler
        room = planner.make_room(scheduler, Proofs(scheduler), {"": [newcomer]}, _of_types(setting, evictable))
        if room.is_made:
            return RoomPlan(_plan(setting, room, evictable), candidate=scheduler.state.changes[newcomer])
        snapshot = setting.world.snapshot
        why = insight.explain_among(database.read, query, snapshot, snapshot.trees, context.budget, context.max_groups)
        notes = [f"{'Even on empty hosts' if why.verdict == 'impossible' else 'As the fleet is'}, {why.in_words()}."]
        notes += [f"This query might fit: {query_string(one.query)}" for one in why.suggestions[:1]]
        return _without_room(setting, room, evictable, [] if why.verdict == "impossible" else [{"": [newcomer]}], notes)

    return planned(database, context, terms, plan)


def for_cluster(
    database: Database, context: Context, terms: Terms, draft: ClusterDraft, evictable: Set[str]
) -> RoomPlan:
    def admit(tx: Transaction, setting: Setting) -> Groups:
        return clusters.admit(tx, context, draft, setting.scheduler, setting.world.query)

    def plan(setting: Setting) -> RoomPlan:
        cluster = ClusterPlanner(database.read, setting.scheduler, draft.within, database.read(admit, setting))
        if changes := next(cluster.placements(), None):
            return RoomPlan(_plan(setting, Room(planner.FREE), evictable), cluster=[one.preview() for one in changes])
        if cluster.verdict() == "impossible":
            return _without_room(setting, Room(is_impossible=True), evictable, [], [cluster.refusal().detail])
        return _by_moves(setting, cluster, draft.within, evictable)

    return planned(database, context, terms, plan)


def _by_moves(setting: Setting, cluster: ClusterPlanner, within: Sequence[str], evictable: Set[str]) -> RoomPlan:
    """Makes room in each of the likeliest domains, and keeps the cheapest plan. Of equals, the tighter label wins."""
    scheduler, state, proofs = setting.scheduler, setting.scheduler.state, Proofs(setting.scheduler)
    options, is_every_option = _options(cluster, within, setting)
    gangs, tried = [clusters.gang_of(groups, state.snapshot.labels) for groups in options], []
    for groups, gang in zip(options, gangs, strict=True):
        room = planner.make_room(scheduler, proofs, gang, _of_types(setting, evictable))
        tried.append((room, groups, gang, state.undo(state.changes)))
    if not tried:
        return _without_room(setting, Room(), evictable, [], [])
    room, groups, gang, changes = min(tried, key=lambda one: one[0].cost)
    at_least = min((one.at_least for one, *_ in tried if not one.is_impossible), default=0) if is_every_option else 0
    if not room.is_made:
        is_impossible = all(one.is_impossible for one, *_ in tried) and (is_every_option or room.lacks_in_fleet)
        return _without_room(setting, Room(is_impossible=is_impossible, at_least=at_least), evictable, gangs, [])
    state.apply_all(changes)
    is_sure = is_every_option and all(
        one.is_impossible or (one.is_made and not one.might_spare_evictions) for one, *_ in tried
    )
    room = room._replace(at_least=at_least, might_spare_evictions=room.cost.evictions > 0 and not is_sure)
    previews = [change.preview() for change in clusters.changes_for(scheduler, groups, gang)]
    return RoomPlan(_plan(setting, room, evictable), cluster=previews)


def _options(cluster: ClusterPlanner, within: Sequence[str], setting: Setting) -> tuple[list[Groups], bool]:
    """Returns the groups as they would be in each domain that is worth trying, and whether no other could hold them."""
    if not within:
        return [cluster.groups], True
    found, is_every_option, emptied = [], True, cluster.emptied()
    for level in range(len(within)):
        large_enough = {domain.labels for domain in emptied.domains(level) if domain.may_hold_it}
        roomiest = [one for one in reversed(cluster.domains(level, "emptied")) if one.labels in large_enough]
        is_every_option &= len(roomiest) <= _DOMAINS_TRIED
        found += [cluster.confined_to(domain, setting.scheduler) for domain in roomiest[:_DOMAINS_TRIED]]
    return list(filter(None, found)), is_every_option


def _of_types(setting: Setting, types: Set[str]) -> Evictable | None:
    return (lambda one: setting.workloads.type_of(one) in types and not one.is_on_held_room) if types else None


def _plan(setting: Setting, room: Room, evictable: Set[str], more_notes: Sequence[str] = ()) -> Plan:
    verdict: Verdict = "complete" if room.is_made else "impossible" if room.is_impossible else "gave_up"
    notes = [*setting.notes, *([GAVE_UP] if verdict == "gave_up" else []), *more_notes]
    if room.might_spare_evictions:
        notes.append("The search found no plan without evictions, but such a plan may exist.")
    if room.cost.evictions > 0:
        notes += _absent_types(setting, evictable)
    batches = [batch for batch in ordering.put_in_order(setting.scheduler.state) if batch[0][0].host]
    return Plan(verdict, batches, room.at_least, setting.workloads.consumers, notes)


def _without_room(
    setting: Setting, room: Room, evictable: Set[str], gangs: Sequence[Gang], notes: Sequence[str]
) -> RoomPlan:
    """Adds the consumer types whose eviction would make room for one of these gangs."""

    def would_do(types: Set[str]) -> bool:
        is_evictable = _of_types(setting, types | evictable)
        return any(is_evictable and planner.fits_after_evicting(setting.scheduler, one, is_evictable) for one in gangs)

    others = sorted(_types_in_use(setting) - evictable)[:_MAX_TYPES] if gangs else []
    if helpful := [name for name in others if would_do({name})]:
        notes = [*notes, f"The request would fit if consumers of the type {' or '.join(helpful)} were evictable."]
    elif len(others) > 1 and would_do(set(others)):
        helpful = others
        for name in others:
            helpful = [one for one in helpful if one != name] if would_do(set(helpful) - {name}) else helpful
        notes = [*notes, f"The request would fit if consumers of the types {listed(helpful)} were all evictable."]
    return RoomPlan(_plan(setting, room, evictable, notes), helpful_types=helpful)


def _types_in_use(setting: Setting) -> set[str]:
    workloads = setting.workloads
    return set(map(workloads.type_of, workloads.on(setting.world.snapshot.trees)))


def _absent_types(setting: Setting, evictable: Set[str]) -> Iterator[str]:
    in_use = _types_in_use(setting) if evictable else set()
    for name in sorted(evictable - in_use):
        yield f"No consumer has the evictable type {name}.{did_you_mean(name, in_use)}"
