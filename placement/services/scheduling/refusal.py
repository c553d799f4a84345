"""Says why no host takes a claim, and whether releases could change that."""

import functools

from placement.db.core.transaction import Transaction
from placement.engine.constraints.constraint import Constraint
from placement.engine.explain.census import Census
from placement.engine.explain.explanation import Explanation
from placement.engine.scheduler.scheduler import Scheduler
from placement.engine.state.state import State
from placement.engine.state.workloads import Workload
from placement.model.errors import NoRoom
from placement.model.holds import Asker
from placement.model.snapshot import Snapshot
from placement.model.tree import Tree
from placement.services import insight
from placement.services.context import Context


class NoCandidate(NoRoom):
    code = "placement.no_room"

    def __init__(self, reason: str, explanation: Explanation) -> None:
        verdict = "impossible" if explanation.verdict == "impossible" else "full"
        super().__init__(f"Nothing was claimed: {reason}.", extra={"verdict": verdict})
        self.explanation = explanation


def refusal(
    tx: Transaction, context: Context, scheduler: Scheduler, workload: Workload, asker: Asker, about_room: str
) -> NoCandidate:
    """Explains the claim on the hosts that its constraints allow, or on all that they would allow after releases.

    `about_room` is a clause about the room that the claim may not use, if there is any.
    """
    scheduler.budget.check("whether there is a candidate")
    snapshot, query = _fleet_now(scheduler.state), workload.spec.query
    stated = functools.partial(insight.inventories_of, tx)
    with context.censuses.of(query, snapshot, workload.constraints) as census:

        def explained(with_barred: bool) -> Explanation:
            found = census.explain(with_barred, context.budget, stated, context.max_groups)
            trees, cordoned = census.trees(with_barred), census.cordoned_trees(with_barred)
            return insight.annotated(tx.read, found, query, snapshot, trees, cordoned, context.budget, asker)

        explanation, in_the_way = explained(with_barred=False), _in_the_way(scheduler, workload, census)
        if explanation.verdict != "full" and census.has_barred_trees:
            wider = explained(with_barred=True)
            explanation = wider._replace(verdict="full") if wider.verdict == "fits" else wider
    held = f"; {about_room}" if about_room and (explanation.verdict == "full" or asker.terms.reservation) else ""
    if not in_the_way:
        return NoCandidate(
            explanation.in_words() + held if snapshot.tree_count or held else "there are no resource providers",
            explanation,
        )
    reason = f"each host with room {' or '.join(in_the_way)}"
    return NoCandidate(reason, explanation._replace(notes=[f"E{reason[1:]}.", *explanation.notes]))


def _fleet_now(state: State) -> Snapshot:
    """Returns the state's snapshot with the changes that have been tried on it."""
    if not state.touched:
        return state.snapshot
    trees = {*state.touched, *(pool.tree for pool in state.snapshot.pools)}
    return state.snapshot.with_trees(map(state.stocks.tree, trees))


def _in_the_way(scheduler: Scheduler, workload: Workload, census: Census) -> list[str]:
    """Returns, for the hosts that have room, what the constraints object to."""
    objectors = {tree.root_id: at for tree, at in census.refused_trees().items()}
    hosts = scheduler.state.snapshot.trees_of(objectors)
    found: dict[Constraint, Tree] = {}
    for binding in scheduler.first_fit(workload.unconstrained(), hosts) if hosts else ():
        found.setdefault(workload.constraints[objectors[binding.host.root_id]], binding.host)
    return list(dict.fromkeys(constraint.objection(host) for constraint, host in found.items()))
