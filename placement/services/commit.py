"""The one commit: it applies placements, moves and evictions under lock, and checks each against every constraint.

Decisions are made on a snapshot, so another writer may get in first. The loser places its workloads again, among the
trees that it has locked. If those lack the room it proposes anew, and this time locks runners-up too.
"""

import abc
import logging
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Generic, Protocol, TypeVar

from placement.db.core import locks
from placement.db.core.transaction import Transaction
from placement.db.database import Database
from placement.db.index import holding, shards, snapshots
from placement.engine.state.fleet import FleetIndex
from placement.engine.state.ordering import Objection, take_steps
from placement.engine.state.state import State
from placement.engine.state.workloads import Binding, Step, Workload
from placement.model.errors import NoRoom, Unavailable
from placement.model.records import Claim, Owner
from placement.model.snapshot import Snapshot
from placement.model.tree import Tree
from placement.services import allocations

LOG = logging.getLogger(__name__)
Result = TypeVar("Result")

_SPARES = (0, *(4 * 2**doublings for doublings in range(11)))
"""For each attempt, how many more workloads the locked runners-up should have room for."""
_PLACED_PER_SECOND = 200
"""On a slow and busy machine."""


class Overtaken(Exception):
    """Something that a proposal rests on has changed. Nothing of it is written."""


class GiveWay(Exception):
    """The first in line must be served before this request is decided. `serve`, if given, does that."""

    def __init__(self, serve: Callable[[], object] | None) -> None:
        self.serve = serve


class Gate(Protocol):
    """What quotas and the line say about new workloads."""

    roots: set[int]
    """More trees to lock."""

    @property
    def fleet(self) -> Snapshot:
        """The fleet with the room that they may use."""

    def check_quota(self, tx: Transaction, amounts: Mapping[str, int]) -> None: ...

    def lock(self, tx: Transaction) -> None:
        """Takes its named locks, which go before all others."""

    def room(self, tx: Transaction, locked: Snapshot) -> Snapshot:
        """Returns the locked trees with the room that the workloads may use."""

    def check(self, tx: Transaction, steps: Sequence[Step]) -> None:
        """Raises `Overtaken` unless the quota admits these steps."""


class Proposal(abc.ABC, Generic[Result]):
    """A decision on its way to the database. The transaction may run again, so its methods must be safe to repeat."""

    roots: Collection[int]
    """The trees to lock: those that it takes from or releases from, and runners-up."""
    owner: Owner
    consumer_type: str
    """Of the consumers that it makes."""
    gate: Gate | None = None
    """Every proposal that makes consumers has one."""

    @abc.abstractmethod
    def lock(self, tx: Transaction) -> None:
        """Takes the named locks, which go before those of trees."""

    def lock_trees(self, tx: Transaction, root_ids: Collection[int]) -> list[Tree]:
        """Locks trees, and returns them as they are under the locks."""
        locks.lock_trees(tx, root_ids, structure=False)
        return snapshots.locked_trees(tx)

    @abc.abstractmethod
    def steps(self, tx: Transaction, locked: Snapshot) -> Sequence[Step]:
        """Returns the steps in their order, with constraints that count their members as they are under the locks."""

    @abc.abstractmethod
    def revise(self, tx: Transaction, locked: Snapshot, objection: Objection) -> Sequence[Step]:
        """Returns other steps on the locked trees, because one step no longer holds. May raise `Overtaken`."""

    def write_moves(self, tx: Transaction, moves: Sequence[tuple[Workload, Binding]]) -> None:
        allocations.move(tx, {workload.uuid: binding.allocations for workload, binding in moves})

    def write_new(self, tx: Transaction, placed: Sequence[tuple[Workload, Binding]]) -> None:
        owner, kind = self.owner, self.consumer_type
        allocations.add(tx, [Claim(workload.uuid, binding.allocations, owner, kind) for workload, binding in placed])

    @abc.abstractmethod
    def record(self, tx: Transaction, steps: Sequence[Step]) -> Result:
        """Writes whatever goes with the allocations, which have been written."""


def commit(database: Database, propose: Callable[[Transaction, int], Proposal[Result]]) -> Result:
    """Carries out a proposal. `propose` is told for how many more workloads its runners-up should have room.

    Only `propose` refuses for lack of room, so such a refusal always comes from a snapshot of the whole fleet.
    """
    cause = Overtaken()
    for spares in _SPARES:
        try:
            return database.write(_check_and_write, database.read(propose, spares))
        except Overtaken as error:
            cause = error
        except GiveWay as error:
            if not error.serve:
                raise
            error.serve()
    raise Unavailable(
        f"The request conflicted with other writes {len(_SPARES)} times, and nothing was claimed. Try again. {cause}"
    )


def roots_of(bindings: Iterable[Binding]) -> set[int]:
    return {tree.root_id for binding in bindings for tree in binding.trees}


def as_locked(binding: Binding, locked: Snapshot) -> Binding | None:
    """Returns a binding on the trees as they are under the lock, or None if the structure of one has changed."""
    now = {tree: locked.tree(tree.root_id) for tree in binding.trees}
    if all(tree is was for was, tree in now.items()):
        return binding
    same = {was: tree for was, tree in now.items() if tree and tree.structure_version == was.structure_version}
    if len(same) < len(now):
        return None
    providers = {provider.id: provider for tree in same.values() for provider in tree.providers}
    takes = [(providers[one.id], name, amount) for one, name, amount in binding.takes]
    return binding._replace(host=same[binding.host], takes=takes, pools=[same[pool] for pool in binding.pools])


def _check_and_write(tx: Transaction, proposal: Proposal[Result]) -> Result:
    if gate := proposal.gate:
        gate.lock(tx)
    proposal.lock(tx)
    locked = Snapshot(proposal.lock_trees(tx, [*proposal.roots, *(gate.roots if gate else ())]))
    locked = gate.room(tx, locked) if gate else locked
    steps = proposal.steps(tx, locked)
    tx.expect_pause(len(steps) / _PLACED_PER_SECOND)
    if objection := _objection(steps, locked):
        steps = proposal.revise(tx, locked, objection)
    if gate:
        gate.check(tx, steps)
    try:
        _write(tx, proposal, steps)
    except NoRoom as error:
        LOG.error("The derived tables show room that the allocations do not: %s", error)
        raise Unavailable(
            "The search found room, but the stored allocations show that this room is in use. Nothing was claimed. "
            "If another service has written to this database, run placement-manage db sync."
        ) from None
    return proposal.record(tx, steps)


def _objection(steps: Sequence[Step], locked: Snapshot) -> Objection | None:
    """Takes the steps on the trees as they are under the lock, and returns the first that fails."""
    current: list[Step] = []
    for workload, binding in steps:
        if binding and not (binding := as_locked(binding, locked)):
            return Objection(workload, None)
        current.append((workload, binding))
    return take_steps(State(FleetIndex(locked)), current)


def _write(tx: Transaction, proposal: Proposal[Result], steps: Sequence[Step]) -> None:
    if evicted := [workload.uuid for workload, binding in steps if binding is None]:
        if len(evicted) < len(steps) and shards.line_mark(tx).counter:
            holding.watch(tx, tx.locked_roots)
        allocations.release(tx, evicted)
    if moves := [(workload, binding) for workload, binding in steps if binding and workload.host]:
        proposal.write_moves(tx, moves)
    if new := [(workload, binding) for workload, binding in steps if binding and not workload.host]:
        proposal.write_new(tx, new)
