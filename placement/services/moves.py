"""Writes the steps of a plan into the allocations, all or none, and checks each under lock as the plan did.

A move may also be held: its consumer then has both rooms, until the move is confirmed or reverted.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from placement.db.core.transaction import Transaction
from placement.db.database import Database
from placement.db.store import consumer_details, consumers, providers
from placement.db.store.consumer_details import HeldMove
from placement.engine.state.ordering import Objection
from placement.engine.state.overlay import Take, allocations_of, totals_of
from placement.engine.state.workloads import Binding, Spec, Step, Workload
from placement.model.constraints import Stated
from placement.model.errors import Conflict, Invalid, NoRoom, NotFound, StaleGeneration
from placement.model.query import Query
from placement.model.records import Allocation, Allocations, Consumer, ProviderRecord
from placement.model.snapshot import Snapshot
from placement.model.tree import Provider, Tree
from placement.services import allocations, constraints, requirements
from placement.services.commit import Overtaken, Proposal, commit
from placement.services.constraints import RuleReader, Rules
from placement.services.context import Context


class Move(NamedTuple):
    consumer_uuid: str
    generation: int | None
    allocations: Allocations
    """All that the consumer holds afterwards. An eviction has none."""


class Applied(NamedTuple):
    done: Sequence[str]
    skipped: Sequence[str]
    """The consumers that no longer exist."""


class BrokenConstraint(Conflict):
    code = "placement.constraint_broken"


class NoRoomForMove(NoRoom):
    code = "placement.no_room"


class NoRoomToHold(Conflict):
    code = NoRoomForMove.code


class Held(NamedTuple):
    consumer: Consumer
    source: ProviderRecord
    target: ProviderRecord
    allocations: Allocations
    """All that the consumer holds once the move is confirmed."""


def apply(
    database: Database, context: Context, moves: Sequence[Move], overrides: Mapping[str, Stated], hold: bool = False
) -> Applied:
    """Takes the steps in their order. `overrides` are the constraints that the plan was made with."""
    return commit(database, lambda tx, _: _Moves(tx, context, moves, overrides, hold))


def list_held(tx: Transaction) -> list[Held]:
    moves = consumer_details.held_moves(tx)
    known = consumers.by_uuid(tx, moves)
    hosts = providers.by_uuid(tx, {host for move in moves.values() for host in (move.source, move.target)})
    return [
        Held(known[uuid], hosts[move.source], hosts[move.target], move.after)
        for uuid, move in moves.items()
        if uuid in known and move.source in hosts and move.target in hosts
    ]


def settle(tx: Transaction, uuid: str, is_confirmed: bool) -> None:
    """Ends a held move. If the consumer has been given other allocations meanwhile, those stay."""
    held: dict[str, dict[str, int]] = {}
    for one in allocations.lock(tx, [uuid], ()).held:
        held.setdefault(one.provider_uuid, {})[one.resource_class] = one.used
    details = consumer_details.of(tx, [uuid]).get(uuid)
    if not (held and details and (move := details.move)):
        raise NotFound(f"The consumer {uuid[:80]} has no held move.")
    consumer_details.set_move(tx, uuid, None)
    if held == _both_rooms(move):
        allocations.move(tx, {uuid: move.after if is_confirmed else move.before})


def _both_rooms(move: HeldMove) -> Allocations:
    """What the consumer keeps, such as its share of a pool, is held once."""
    both = {provider: dict(amounts) for provider, amounts in move.before.items()}
    for provider, amounts in move.after.items():
        own = both.setdefault(provider, {})
        own |= {name: max(amount, own.get(name, 0)) for name, amount in amounts.items()}
    return both


class _Moves(Proposal[Applied]):
    def __init__(
        self, tx: Transaction, context: Context, moves: Sequence[Move], overrides: Mapping[str, Stated], hold: bool
    ) -> None:
        self._context, self._moves, self._overrides, self._hold = context, moves, overrides, hold
        self._uuids = {move.consumer_uuid for move in moves}
        if len(self._uuids) < len(moves):
            raise Invalid("A consumer may have only one step in a request.")
        named = {uuid for move in moves for uuid in move.allocations}
        targets = providers.roots_of(tx, named)
        if unknown := named.difference(targets):
            raise Invalid(f"No resource provider with uuid {min(unknown)} found.")
        self.roots = {one.root_id for one in consumers.allocations_of(tx, self._uuids)}.union(targets.values())
        self._locks = RuleReader(context, None, overrides).locks_of(tx, self._uuids)

    def lock(self, tx: Transaction) -> None:
        constraints.lock(tx, *self._locks)

    def steps(self, tx: Transaction, locked: Snapshot) -> Sequence[Step]:
        reader, held = RuleReader(self._context, None, self._overrides), dict[str, list[Allocation]]()
        for one in consumers.allocations_of(tx, self._uuids):
            held.setdefault(one.consumer_uuid, []).append(one)
        named = {one.provider_uuid for some in held.values() for one in some}
        named.update(uuid for move in self._moves for uuid in move.allocations)
        keys, groups = reader.locks_of(tx, held)
        if not (all(map(locked.tree_with, named)) and keys <= self._locks[0] and groups <= self._locks[1]):
            raise Overtaken("A consumer was moved, or its constraints were changed.")
        rules, steps = reader.read(tx, held), []
        moved = [move.consumer_uuid for move in self._moves if move.allocations]
        if busy := [uuid for uuid, details in consumer_details.of(tx, moved).items() if details.move]:
            raise BrokenConstraint(
                f"The consumer {min(busy)} already has a held move. Confirm or revert that move first. "
                "Nothing was changed."
            )
        for move in self._moves:
            if own := held.get(move.consumer_uuid):
                steps.append(self._step(tx, locked, move, own, rules.get(move.consumer_uuid, Rules())))
        return steps

    def revise(self, tx: Transaction, locked: Snapshot, objection: Objection) -> Sequence[Step]:
        uuid = objection.workload.uuid
        if objection.constraint:
            raise BrokenConstraint(f"Moving {uuid} would break {objection.constraint.name}. Nothing was changed.")
        raise NoRoomForMove(f"The target of {uuid} no longer has room for the consumer. Nothing was changed.")

    def record(self, tx: Transaction, steps: Sequence[Step]) -> Applied:
        done = dict.fromkeys(workload.uuid for workload, _ in steps)
        return Applied(list(done), [move.consumer_uuid for move in self._moves if move.consumer_uuid not in done])

    def write_moves(self, tx: Transaction, moves: Sequence[tuple[Workload, Binding]]) -> None:
        if not self._hold:
            super().write_moves(tx, moves)
            return
        held = {
            workload.uuid: HeldMove(
                workload.host.root.uuid,
                binding.host.root.uuid,
                allocations_of([*workload.own, *workload.pooled]),
                binding.allocations,
            )
            for workload, binding in moves
            if workload.host
        }
        try:
            allocations.move(tx, {uuid: _both_rooms(move) for uuid, move in held.items()})
        except NoRoom:
            raise NoRoomToHold("A move needs room that another move has not freed yet. Nothing was changed.") from None
        for uuid, move in held.items():
            consumer_details.set_move(tx, uuid, move)

    def _step(self, tx: Transaction, locked: Snapshot, move: Move, held: Sequence[Allocation], rules: Rules) -> Step:
        uuid = move.consumer_uuid
        if held[0].consumer_generation != move.generation:
            raise StaleGeneration(f"The consumer {uuid} has changed since the plan was made. Nothing was changed.")
        before = _takes(locked, [(one.provider_uuid, one.resource_class, one.used) for one in held])
        sources = _hosts(locked, before)
        takes = [take for take in before if take[1] in take[0].stocks]
        own, pooled = ([take for take in takes if take[0].is_pool == is_pool] for is_pool in (False, True))
        workload = Workload(uuid, Spec(Query(())), rules.constraints, sources[0], own, pooled)
        if not move.allocations:
            return workload, None
        after = _takes(
            locked, [(at, *amount) for at, amounts in move.allocations.items() for amount in amounts.items()]
        )
        [target, *others] = _hosts(locked, after)
        if others or totals_of(after) != totals_of(before):
            raise Invalid(
                f"A move must give {uuid} the same amounts as before, all on one host. "
                "Use PUT /allocations for any other change."
            )
        if len(sources) > 1 or rules.stated.get("movable") is False:
            why = "holds room on several hosts" if len(sources) > 1 else 'has "movable": false'
            raise BrokenConstraint(f"The consumer {uuid} {why}, so it cannot be moved. Nothing was changed.")
        for provider, name, amount in after:
            if (rule := provider.stocks[name].obstacle(amount) if name in provider.stocks else "inventory") not in (
                None,
                "capacity",
            ):
                raise NoRoomForMove(
                    f"{name}:{amount} does not meet the {rule} of {provider.name}. Nothing was changed."
                )
        pools = {tree for one, _, _ in after if (tree := locked.tree_with(one.uuid))}
        binding = Binding(target, after, {}, tuple(pools))
        if unmet := requirements.objection_to(tx, self._context, rules, sources[0], before, binding):
            raise BrokenConstraint(
                f"The consumer {uuid} cannot go to {target.root.name}: {unmet}. Nothing was changed."
            )
        return workload, binding


def _takes(locked: Snapshot, amounts: Sequence[tuple[str, str, int]]) -> list[Take]:
    def provider(uuid: str) -> Provider:
        tree = locked.tree_with(uuid)
        assert tree
        return tree.providers[tree.uuids.index(uuid)]

    return [(provider(uuid), name, amount) for uuid, name, amount in amounts]


def _hosts(locked: Snapshot, takes: Sequence[Take]) -> list[Tree]:
    """Returns the trees that give something unshared, or else the tree of the first pool."""
    givers = [one for one, _, _ in takes if not one.is_pool] or [takes[0][0]]
    return list(dict.fromkeys(tree for one in givers if (tree := locked.tree_with(one.uuid))))
