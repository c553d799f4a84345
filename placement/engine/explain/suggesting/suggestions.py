"""Rewritten queries that a search shows to fare better than one that fits nowhere."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from placement.engine.budget import Budget
from placement.engine.explain.suggesting.fleet_facts import FleetFacts
from placement.engine.explain.suggesting.rewrites import REWRITES, Rewrite
from placement.engine.search.search import Search
from placement.model.query import UNSUFFIXED, Query
from placement.model.tree import Pools, Tree

SHOWN = 3
Outcome = Literal["fits", "full"]


class Suggestion(NamedTuple):
    query: Query
    verdict: Outcome
    why: str


def suggest(
    query: Query,
    fleet: FleetFacts,
    twins: Mapping[Tree, Sequence[Tree]],
    pools: tuple[Pools, Pools],
    budget: Budget,
    must_fit: bool,
) -> list[Suggestion]:
    """`twins` gives the trees that each emptied tree stands for. `pools` are as they are, and emptied.

    Those that fit come first, and the simpler first.
    """
    found: list[tuple[set[Rewrite], Suggestion]] = []
    for rewritten, reasons in sorted(_attempts(query, fleet), key=lambda attempt: len(attempt[1])):
        simpler = {one.verdict for rewrites, one in found if rewrites <= reasons.keys()}
        if "fits" in simpler or budget.exhausted:
            continue
        verdict = _outcome(rewritten, twins, *pools, budget)
        if verdict == "fits" or (verdict and not simpler and not must_fit):
            why = "; ".join(reasons.values())
            found.append((set(reasons), Suggestion(rewritten, verdict, f"{why[0].upper()}{why[1:]}.")))
    return sorted((one for _, one in found), key=lambda one: one.verdict != "fits")[:SHOWN]


def _attempts(query: Query, fleet: FleetFacts) -> Iterator[tuple[Query, dict[Rewrite, str]]]:
    attempts: dict[Query, dict[Rewrite, str]] = {query: {}}
    for rewrite in REWRITES:
        for before, reasons in list(attempts.items()):
            for after, why in rewrite(before, fleet):
                if sum(group.suffix != UNSUFFIXED for group in after.groups) <= fleet.max_groups:
                    attempts.setdefault(after, reasons | {rewrite: why})
    return itertools.islice(attempts.items(), 1, None)


def _outcome(
    query: Query,
    twins: Mapping[Tree, Sequence[Tree]],
    pools: Pools,
    empty_pools: Pools,
    budget: Budget,
) -> Outcome | None:
    """None when it is impossible, or the search gave up."""
    roomy = [tree for twin, _, _ in Search(query, empty_pools, budget).viable(twins) for tree in twins[twin]]
    if any(Search(query, pools, budget).viable(roomy)):
        return "fits"
    return "full" if roomy and not budget.exhausted else None
