"""Suggests the rewritten queries that a search shows to fare better than one that fits nowhere."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from placement.engine.budget import Budget
from placement.engine.explain.suggesting.rewrites import REWRITES, FleetFacts, Rewrite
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
    stand_ins: Mapping[Tree, Sequence[Iterable[Tree]]],
    pools: tuple[Pools, Pools],
    budget: Budget,
    must_fit: bool,
) -> list[Suggestion]:
    """Returns the best rewrites: those that fit come first, and the simpler first.

    `stand_ins` gives the trees that each emptied tree stands for, in parts that are read only if they are needed.
    `pools` are the pools as they are, and emptied.
    """
    found: list[tuple[set[Rewrite], Suggestion]] = []
    for rewritten, reasons in sorted(_attempts(query, fleet), key=lambda attempt: len(attempt[1])):
        simpler = {one.verdict for rewrites, one in found if rewrites <= reasons.keys()}
        if "fits" in simpler or budget.exhausted:
            continue
        verdict = _outcome(rewritten, stand_ins, *pools, budget)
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
    stand_ins: Mapping[Tree, Sequence[Iterable[Tree]]],
    pools: Pools,
    empty_pools: Pools,
    budget: Budget,
) -> Outcome | None:
    """Returns "fits" or "full" for a query, or None if it is impossible or the search gave up."""
    roomy = [
        part for stand_in, _, _ in Search(query, empty_pools, budget).viable(stand_ins) for part in stand_ins[stand_in]
    ]
    if any(Search(query, pools, budget).viable(itertools.chain.from_iterable(roomy))):
        return "fits"
    return "full" if roomy and not budget.exhausted else None
