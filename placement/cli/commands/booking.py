"""`placement plan --apply`: writes a plan's steps into the allocations, in order, and leaves Nova's to Nova."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypedDict, cast

from placement.cli.commands import nova_steps
from placement.client import Client, ClientError, DrainPlan, RoomPlan, Unavailable
from placement.client.documents import Allocation, Eviction

Tell = Callable[[str], None]


class Outcome(TypedDict):
    """`done` and `left` hold consumers' UUIDs, in the plan's order."""

    done: list[str]
    left: list[str]
    nova: list[str]
    stopped: str | None


class _Step(NamedTuple):
    consumer: Eviction
    target: str | None
    allocations: dict[str, Allocation]
    record: str


def book(client: Client, plan: DrainPlan | RoomPlan, tell: Tell) -> Outcome:
    """Each step is told as soon as it is written: after an interruption, no later plan would mention it."""
    steps = _steps(plan)
    done: list[str] = []
    for_nova: list[Eviction] = []
    stopped = None
    for number, step in enumerate(steps, 1):
        if nova_steps.owns(step.consumer):
            for_nova.append(step.consumer)
        elif obstacle := _held_by_nova(step, for_nova) or _write(client, step):
            stopped = f"Stopped at step {number}: {obstacle}"
            break
        else:
            done.append(step.consumer["consumer_uuid"])
            tell(step.record)
    written = set(done)
    left = [uuid for step in steps if (uuid := step.consumer["consumer_uuid"]) not in written]
    outcome = Outcome(done=done, left=left, nova=[nova_steps.line_for(one) for one in for_nova], stopped=stopped)
    _sum_up(outcome, tell)
    return outcome


def _steps(plan: DrainPlan | RoomPlan) -> list[_Step]:
    evictions = cast(list[Eviction], plan.get("evictions", []))
    return [_Step(one, None, {}, f"released {one['consumer_uuid']} on {one['from_name']}") for one in evictions] + [
        _Step(one, one["to"], one["allocations"], f"booked {one['consumer_uuid']} on {one['to_name']}")
        for one in plan["moves"]
    ]


def _held_by_nova(step: _Step, for_nova: Sequence[Eviction]) -> str | None:
    """Even if the move fitted now, it might take room that Nova's steps are counting on."""
    for one in for_nova:
        if one["from"] == step.target:
            return f"Nova's consumer {one['consumer_uuid']} must leave {one['from_name']} first."
    return None


def _write(client: Client, step: _Step) -> str | None:
    """Returns what went wrong, if anything."""
    consumer = step.consumer
    try:
        client.set_allocations(
            consumer["consumer_uuid"],
            step.allocations,
            generation=consumer["consumer_generation"],
            project_id=consumer["project_id"],
            user_id=consumer["user_id"],
            consumer_type=consumer["consumer_type"],
        )
    except Unavailable as error:
        return f"{error} The step may have been written: see /allocations/{consumer['consumer_uuid']}."
    except ClientError as error:
        if error.code == "placement.concurrent_update":
            return f"The consumer {consumer['consumer_uuid']} has changed since the plan was made."
        return str(error)
    return None


def _sum_up(outcome: Outcome, tell: Tell) -> None:
    done, left, for_nova = len(outcome["done"]), len(outcome["left"]), len(outcome["nova"])
    tell(f"steps done: {done:,}; left to Nova: {for_nova:,}; not done: {left - for_nova:,}")
    if done:
        tell("Only allocations changed: no workload was moved or stopped. Do that yourself, in the order of the steps.")
    else:
        tell("No workload was moved or stopped.")
    if for_nova:
        tell("Nova keeps its own allocations. Take its steps in this order:")
        for line in outcome["nova"]:
            tell(line)
    if left:
        tell(f"{'Then run' if done or for_nova else 'Run'} this command again: it plans anew for whatever is left.")
