"""`placement plan --apply`: writes a plan's steps into the allocations, in order, and leaves Nova's to Nova."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypedDict

from placement.cli.commands import nova_steps
from placement.cli.commands.plan_question import Question
from placement.cli.commands.plan_steps import Batch
from placement.client import AppliedMoves, Client, ClientError, Constraints, Unavailable
from placement.client.documents import Eviction

Tell = Callable[[str], None]


class Outcome(TypedDict):
    """`done`, `skipped` and `left` hold consumers' UUIDs, in the plan's order."""

    done: list[str]
    skipped: list[str]
    left: list[str]
    nova: list[str]
    stopped: str | None


def book(question: Question[Any], batches: Sequence[Batch], tell: Tell) -> Outcome:
    """Writes each batch and tells it at once: after an interruption, no later plan would mention it."""
    outcome = Outcome(done=[], skipped=[], left=[], nova=[], stopped=None)
    for_nova: list[Eviction] = []
    number = 1
    for batch in batches:
        for_nova += filter(nova_steps.owns, batch.steps)
        own = Batch(
            [one for one in batch.evictions if not nova_steps.owns(one)],
            [one for one in batch.moves if not nova_steps.owns(one)],
        )
        if own.steps:
            written = _held_by_nova(batch, for_nova) or _write(question.client, own, question.options["constraints"])
            if isinstance(written, str):
                outcome["stopped"] = f"Stopped at step {number}: {written}"
                break
            outcome["done"] += written["done"]
            question.steps_taken += len(own.steps)
            outcome["skipped"] += written["skipped"]
            _tell_written(own, written, tell)
        number += len(batch.steps)
    settled = {*outcome["done"], *outcome["skipped"]}
    outcome["left"] = [
        uuid for batch in batches for one in batch.steps if (uuid := one["consumer_uuid"]) not in settled
    ]
    outcome["nova"] = [nova_steps.line_for(one, question.nova) for one in for_nova]
    _sum_up(outcome, tell)
    return outcome


def _held_by_nova(batch: Batch, for_nova: Sequence[Eviction]) -> str | None:
    """Returns why moves must wait for Nova. Even if they fitted now, they might take room that its steps count on."""
    if partner := next(filter(nova_steps.owns, batch.moves), None):
        return f"Nova's consumer {partner['consumer_uuid']} moves together with others, and must move first."
    targets = {move["to"] for move in batch.moves}
    for one in for_nova:
        if one["from"] in targets:
            return f"Nova's consumer {one['consumer_uuid']} must leave {one['from_name']} first."
    return None


def _write(client: Client, batch: Batch, constraints: Mapping[str, Constraints] | None) -> AppliedMoves | str:
    """Returns what was written, or else what went wrong."""
    try:
        return client.apply_moves(batch.moves, evictions=batch.evictions, constraints=constraints)
    except Unavailable as error:
        return f"{error} The step may have been written: see /allocations/{batch.steps[0]['consumer_uuid']}."
    except ClientError as error:
        return str(error)


def _tell_written(batch: Batch, written: AppliedMoves, tell: Tell) -> None:
    records = {one["consumer_uuid"]: ("released", one["from_name"]) for one in batch.evictions}
    records |= {one["consumer_uuid"]: ("booked", one["to_name"]) for one in batch.moves}
    for uuid in written["done"]:
        verb, host = records[uuid]
        tell(f"{verb} {uuid} on {host}")
    for uuid in written["skipped"]:
        tell(f"skipped {uuid}: it no longer exists")


def _sum_up(outcome: Outcome, tell: Tell) -> None:
    done, left, for_nova = len(outcome["done"]), len(outcome["left"]), len(outcome["nova"])
    skipped = f"; skipped: {len(outcome['skipped']):,}" if outcome["skipped"] else ""
    tell(f"steps done: {done:,}{skipped}; left to Nova: {for_nova:,}; not done: {left - for_nova:,}")
    if done:
        tell(
            "Only allocations changed: no workload was moved or stopped. "
            "Move or stop the workloads yourself, in the order of the steps."
        )
    else:
        tell("No workload was moved or stopped.")
    if for_nova:
        tell("Nova keeps its own allocations. Take its steps in this order:")
        for line in outcome["nova"]:
            tell(line)
    if left:
        tell(
            f"{'Then run' if done or for_nova else 'Run'} this command again: "
            "it makes a new plan for the remaining steps."
        )
