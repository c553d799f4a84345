"""Says why no host takes a claim, and whether releases could change that."""

from collections.abc import Sequence

from placement.db.core.transaction import Transaction
from placement.engine.constraints.constraint import Constraint
from placement.engine.explain.explanation import Explanation
from placement.engine.scheduler.scheduler import Scheduler
from placement.engine.state.workloads import Workload
from placement.model.errors import NoRoom
from placement.model.holds import Asker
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
    snapshot, constraints = scheduler.state.snapshot, workload.constraints

    def explained(trees: Sequence[Tree]) -> Explanation:
        return insight.explain_among(
            tx.read, workload.spec.query, snapshot, trees, context.budget, context.max_groups, asker
        )

    admitted = [tree for tree in snapshot.trees if all(one.admits(tree) for one in constraints)]
    allowed = [tree for tree in admitted if all(one.allows(None, tree) for one in constraints)]
    explanation, in_the_way = explained(allowed), _in_the_way(scheduler, workload)
    if explanation.verdict != "full" and len(allowed) < len(admitted):
        wider = explained(admitted)
        explanation = wider._replace(verdict="full") if wider.verdict == "fits" else wider
    held = f"; {about_room}" if about_room and (explanation.verdict == "full" or asker.terms.reservation) else ""
    if not in_the_way:
        return NoCandidate(
            explanation.in_words() + held if snapshot.trees or held else "there are no resource providers", explanation
        )
    reason = f"each host with room {' or '.join(in_the_way)}"
    return NoCandidate(reason, explanation._replace(notes=[f"E{reason[1:]}.", *explanation.notes]))


def _in_the_way(scheduler: Scheduler, workload: Workload) -> list[str]:
    """Returns, for the hosts that have room, what the constraints object to."""
    found: dict[Constraint, Tree] = {}
    for host in scheduler.hosts_for(workload.unconstrained()) if workload.constraints else ():
        if objector := next((one for one in workload.constraints if not one.allows(None, host)), None):
            found.setdefault(objector, host)
    return list(dict.fromkeys(constraint.objection(host) for constraint, host in found.items()))
