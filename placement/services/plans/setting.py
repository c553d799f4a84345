"""What every plan starts from: the fleet as it is assumed, its workloads, and a scheduler on them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NamedTuple, TypeVar

from placement.db.core.transaction import Transaction
from placement.db.database import Database
from placement.db.store import consumers, labels
from placement.engine.budget import Budget
from placement.engine.scheduler.scheduler import Scheduler
from placement.engine.state.state import State
from placement.engine.state.workloads import Step, Workload
from placement.model.constraints import without_nulls
from placement.model.errors import BadQueryValue, Invalid
from placement.model.labels import Label, format_label, is_label, parse_label
from placement.model.names import UNTYPED
from placement.model.phrases import did_you_mean, listed
from placement.model.records import Consumer
from placement.model.snapshot import Snapshot
from placement.model.topology import HostLabel
from placement.model.tree import Tree
from placement.services import constraints
from placement.services.constraints import RuleReader, Rules
from placement.services.context import Context
from placement.services.labels import no_such_label
from placement.services.plans.assuming import Assumption, World
from placement.services.workloads import Outdated, PlanRules, WorkloadReader

Result = TypeVar("Result")
Verdict = Literal["complete", "impossible", "gave_up"]

GAVE_UP = "The search gave up before it had tried everything, so a better plan may exist."
_BUDGETS = 20
"""A plan gets so many times the budget of a query."""


class Terms(NamedTuple):
    """What the body of every plan may say."""

    assumption: Assumption | None = None
    rules: PlanRules = PlanRules()


class Plan(NamedTuple):
    verdict: Verdict
    batches: Sequence[Sequence[Step]]
    """The steps in an order that works. Those of one batch belong together."""
    at_least: int
    consumers: Mapping[str, Consumer]
    """By UUID, of the steps and the stuck."""
    notes: Sequence[str]
    stuck: Sequence[tuple[Workload, str]] = ()


class Setting(NamedTuple):
    world: World
    workloads: WorkloadReader
    scheduler: Scheduler
    notes: Sequence[str]
    rules: PlanRules


def planned(
    database: Database, context: Context, terms: Terms, plan: Callable[[Setting], Result], reads_everyone: bool = False
) -> Result:
    """Runs a planner, which holds no transaction while it computes.

    Consumers are read as they are needed, in short transactions. If one finds a change, all are read at once.
    """
    try:
        setting = database.read(_setting, context, terms, reads_everyone)
        setting.workloads.read = database.read
        return plan(setting)
    except Outdated:
        return planned(database, context, terms, plan, reads_everyone=True)


def hosts_labelled(snapshot: Snapshot, label: Label) -> list[Tree]:
    """Returns the hosts that have a label, and refuses a label that no host has."""
    values = HostLabel(snapshot.labels, label.key)
    if label.value not in values.values:
        raise BadQueryValue(no_such_label(label, snapshot.labels))
    if hosts := [tree for tree in snapshot.trees if values.of(tree) == label.value and not tree.root.is_pool]:
        return hosts
    raise Invalid(f"No host has the label {format_label(*label)}. Only the labels of a host's root provider count.")


def _setting(tx: Transaction, context: Context, terms: Terms, reads_everyone: bool) -> Setting:
    world = World(tx, context, terms.assumption)
    rules, snapshot = _checked(tx, world, terms.rules), world.snapshot
    notes = _check_constraints(tx, context, world, rules)
    workloads = WorkloadReader(tx.read, context, snapshot, world.stored, rules, world.checked)
    workloads.on(snapshot.trees if reads_everyone else ())
    mix, budget = context.request_mix(tx, world.stored), Budget(_BUDGETS * context.budget)
    return Setting(world, workloads, Scheduler(State(world.fleet, workloads), budget, lambda: mix), notes, rules)


def _checked(tx: Transaction, world: World, rules: PlanRules) -> PlanRules:
    """Refuses names that do not exist, and turns the labels in `drop_aggregates` into UUIDs."""
    moves, named = rules.moves, world.snapshot.labels
    if rules.immovable and (unheard_of := sorted(rules.immovable - (types := {UNTYPED, *consumers.type_names(tx)}))):
        raise Invalid(
            f"immovable: No consumer has ever had the type {unheard_of[0]}.{did_you_mean(unheard_of[0], types)} "
            f"Consumers without a type, such as Nova's servers, are named by {UNTYPED}."
        )
    world.check_traits(tx, moves.keep_traits | moves.drop_traits)
    if both := sorted(moves.keep_traits & moves.drop_traits):
        raise Invalid(f"{both[0]} is in both keep_traits and drop_traits.")
    for key in sorted(moves.keep_labels):
        if not (label := HostLabel(named, key)).values:
            raise Invalid(f"keep_labels: {label.unknown()}")
    uuids, by_label = {name for name in moves.drop_aggregates if not is_label(name)}, {v: k for k, v in named.items()}
    held = {uuid for tree in world.snapshot.trees for uuid in tree.root.aggregates} if uuids else set()
    if unknown := sorted(uuids - held - labels.member_counts(tx, uuids).keys()):
        raise Invalid(f"drop_aggregates: No aggregate has the UUID {unknown[0]}.")
    for one in (Label(*parse_label(name)) for name in sorted(moves.drop_aggregates) if is_label(name)):
        if one not in by_label:
            raise Invalid(f"drop_aggregates: {no_such_label(one, named)}")
        uuids.add(by_label[one])
    return rules._replace(moves=moves._replace(drop_aggregates=frozenset(uuids)))


def _check_constraints(tx: Transaction, context: Context, world: World, rules: PlanRules) -> list[str]:
    """Refuses constraints that are not valid. Returns a note if some are for consumers that do not exist."""
    known, seen = consumers.by_uuid(tx, rules.constraints), set()
    with_fragments = {uuid for uuid in known if not rules.constraints[uuid].keys().isdisjoint(["requires", "prefer"])}
    stored = RuleReader(context, world.snapshot).read(tx, with_fragments)
    for uuid in known:
        stated, request = without_nulls(rules.constraints[uuid]), stored.get(uuid, Rules()).request
        alike = request, repr([stated.get("requires"), stated.get("prefer")]), repr(constraints.labels_in(stated))
        if alike not in seen:
            seen.add(alike)
            try:
                constraints.check_labels(stated, world.snapshot.labels)
                constraints.parse_needs(
                    tx, context, constraints.valid_request(tx, context, request), stated, world.checked
                )
            except Invalid as error:
                raise Invalid(f"constraints[{uuid}].{error.detail}", error.code) from None
    unknown = sorted(rules.constraints.keys() - known.keys())
    return [f"The plan has constraints for consumers that do not exist: {listed(unknown, 3)}."] if unknown else []
