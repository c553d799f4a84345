"""The hosts of a whole fleet that have room for one claim, best first.

The columns rank them all, and only those at the top are searched.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from placement.engine.budget import Budget
from placement.engine.constraints.constraint import Rule, most_on
from placement.engine.scoring.score import Score
from placement.engine.search.candidates import EARNING
from placement.engine.search.compiled import CompiledQuery
from placement.engine.search.search import Search
from placement.engine.state.fleet import FleetIndex
from placement.engine.state.prefilter import Prefilter
from placement.model.query import Query
from placement.model.tree import Tree


class Ranked(NamedTuple):
    tree: Tree
    cost: float
    score: Score
    """Its query is the request with the preferences that this host meets."""
    preferred: tuple[int, ...]
    """Their numbers."""


class Ranking:
    def __init__(
        self,
        fleet: FleetIndex,
        strategy: type[Score],
        rules: Sequence[Rule],
        budget: Budget,
        root_of: Callable[[Query], int | None] = lambda _: None,
    ) -> None:
        """`root_of` gives the root id of the one tree that can anchor a query, if that names one."""
        self._fleet, self._strategy, self._rules, self._budget = fleet, strategy, rules, budget
        self._root_of = root_of

    def hosts(self, query: Query, preferences: Sequence[Query]) -> Iterator[Ranked]:
        """Each once. Meeting an earlier preference outranks all later ones, and the score."""
        given: set[int] = set()

        def meeting(wanted: Query, met: tuple[int, ...], number: int) -> Iterator[Ranked]:
            if number == len(preferences):
                score = self._strategy(wanted, self._fleet)
                for tree, cost in self._viable(wanted, score, given):
                    given.add(tree.root_id)
                    yield Ranked(tree, cost, score, met)
                return
            if (both := wanted.joined(preferences[number])) and any(self._viable(both, None, given)):
                yield from meeting(both, (*met, number), number + 1)
                if not any(self._viable(wanted, None, given)):
                    return
            yield from meeting(wanted, met, number + 1)

        return meeting(query, (), 0)

    def _viable(self, query: Query, score: Score | None, given: set[int]) -> Iterator[tuple[Tree, float]]:
        snapshot = self._fleet.snapshot
        search = Search(query, snapshot.pools, self._budget, EARNING)
        for root_id, cost in self._in_order(search.compiled, score):
            tree = snapshot.tree(root_id)
            if tree and root_id not in given and most_on(tree, self._rules) != 0 and search.solve(tree)[1].first:
                yield tree, cost

    def _in_order(self, compiled: CompiledQuery, score: Score | None) -> Iterator[tuple[int, float]]:
        """Hosts that would only pass pools on come last."""
        query = compiled.query
        only = self._root_of(query)
        with self._fleet.columns.lock:
            hosts = self._fleet.hosts(
                CompiledQuery(anywhere) if (anywhere := query.in_any_tree()) != query else compiled
            )
            if only is not None:
                hosts.has_room &= hosts.root_ids == only
            costs = np.where(hosts.has_room, score.fleet(hosts) if score else 0.0, np.inf)
            gives = hosts.each(Prefilter.gives_anything, bool) if self._fleet.pool_classes else None
        for tier in [costs] if gives is None else (np.where(these, costs, np.inf) for these in (gives, ~gives)):
            yield from hosts.in_order(tier)
