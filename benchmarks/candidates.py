"""Candidates and claims, beside the peer and the floor. A ratio is of the medians of the rounds after the first."""

import functools
import statistics
from collections.abc import Sequence

import rig
from stage import OURS, Stage, usual
from workloads import CLAIM_TARGET, Workload

_COLD_START_TARGET = 4
_JUDGED_COLD = ("flat", "numa", "gpu-8")


def measure(stage: Stage, workloads: Sequence[Workload]) -> dict[str, float]:
    """Returns each workload's ratio."""
    if not workloads:
        return {}
    ratios = {}
    our_claims: list[float] = []
    their_claims: list[float] = []
    columns = "answers", "first ms", "ms", "floor ms", "peer ms", "ratio", "target", "MB", "peer MB"
    print(f"{'workload':15}", *(f"{column:>9}" for column in columns), sep="")
    for workload in workloads:
        with stage.rivals(workload) as (roots, ours, peer):
            (own, theirs), replies = stage.take_turns(
                [ours, peer], functools.partial(workload.query, roots, stage.draw)
            )
            memory, peer_memory = ours.peak_memory_mb(), peer.peak_memory_mb()
        count, peer_count = (len(reply.json["allocation_requests"]) for reply in replies)
        assert count == peer_count, f"{workload.name}: {count} candidates, and {peer_count} from the peer"
        our_claims += own.claims[1:]
        their_claims += theirs.claims[1:]
        ratio = ratios[workload.name] = usual(theirs.queries) / usual(own.queries)
        verdict = stage.judge(workload.name, ratio >= workload.target)
        if workload.name in _JUDGED_COLD:
            verdict += stage.judge(
                f"{workload.name} first", usual(theirs.queries) >= _COLD_START_TARGET * own.queries[0]
            )
        verdict += stage.judge(f"{workload.name} memory", memory <= peer_memory)
        figures = own.queries[0], usual(own.queries), _floor(stage, len(replies[0].body)), usual(theirs.queries), ratio
        shown = "".join(f"{figure:9.1f}" for figure in figures)
        print(f"{workload.name:15}{count:9}{shown}{workload.target:9}{memory:9}{peer_memory:9}{verdict}", flush=True)
    ms, peer_ms = statistics.median(our_claims), statistics.median(their_claims)
    ratio = ratios["claim"] = peer_ms / ms
    verdict = stage.judge("claim", ratio >= CLAIM_TARGET)
    print(f"{'claim':33}{ms:9.1f}{peer_ms:18.1f}{ratio:9.1f}{CLAIM_TARGET:9}{verdict}")
    return ratios


def _floor(stage: Stage, size: int) -> float:
    with rig.serve(OURS, "", application="floor:application") as server:
        return usual([server.timed("GET", f"/{size}")[0] for _ in range(stage.rounds + 1)])
