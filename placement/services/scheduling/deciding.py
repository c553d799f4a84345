"""Decides where one claim goes, on a snapshot of the whole fleet."""

import functools
import itertools
from collections.abc import Iterator, Sequence

from more_itertools import unique_everseen

from placement.db.core.transaction import Transaction
from placement.db.index import snapshots
from placement.engine.budget import Budget
from placement.engine.capacity.filling import Placer
from placement.engine.capacity.hosts import Booking
from placement.engine.constraints.constraint import Rule, most_on
from placement.engine.constraints.max_per_host import MaxPerHost
from placement.engine.explain.explanation import Explanation
from placement.engine.scheduler.scheduler import Ranked, Ranking
from placement.engine.scoring import BY_STRATEGY
from placement.engine.search.search import Search
from placement.engine.state.overlay import Overlay
from placement.model.claims import Wish
from placement.model.errors import Invalid, NoRoom
from placement.model.query import Query
from placement.model.snapshot import Snapshot
from placement.model.tree import Tree
from placement.query.parsing import parse_preference
from placement.services import anchors, insight
from placement.services.context import Context
from placement.services.scheduling import apartness


class NoCandidate(NoRoom):
    code = "placement.no_room"

    def __init__(self, reason: str, explanation: Explanation) -> None:
        super().__init__(f"Nothing was claimed: {reason}.")
        self.explanation = explanation


class Decision:
    """Raises `NoCandidate` if there is none to make."""

    def __init__(self, tx: Transaction, context: Context, project_id: str, wish: Wish) -> None:
        self._context, self._budget = context, Budget(context.budget)
        asked = anchors.checked(tx, context.parse(tx, wish.request))
        query = asked.on_enabled_hosts()
        preferences = [_preference(tx, context, asked, at, text) for at, text in enumerate(wish.prefer)]
        self._snapshot = snapshot = snapshots.whole_fleet(tx)
        if wish.apart:
            apartness.check(wish.apart, snapshot.labels)
        self.taken = wish.apart and apartness.taken(tx, context, project_id, wish.apart)
        self._rules = self.taken.rules(snapshot.labels) if self.taken else []
        root_of = functools.partial(anchors.named_root, tx, snapshot.pools)
        ranking = Ranking(context.fleet(tx, snapshot), BY_STRATEGY[wish.strategy], self._rules, self._budget, root_of)
        self._ranked = ranking.hosts(query, preferences)
        if not (found := next(self._bookings(), None)):
            raise self._refusal(tx, query)
        self.winner, self.booking = found

    def runners_up(self) -> Iterator[Ranked]:
        """Best first. They can be read once, while the transaction lasts."""
        return self._ranked

    def spare_roots(self, count: int) -> set[int]:
        """The trees of so many runners-up that meet the same preferences, in different domains of `apart`."""
        hosts = (one.tree for one in itertools.takewhile(lambda one: one.score is self.winner.score, self._ranked))
        spares = itertools.islice(unique_everseen(hosts, self._rules[0].domain if self._rules else None), count)
        placer = self._placer(self._snapshot, list(spares))
        bookings = placer.place_greedily(count, self.winner.score, [MaxPerHost(1, {})], {}).bookings
        return {tree.root_id for booking in bookings for tree in booking.trees}

    def again(self, locked: Snapshot, rules: Sequence[Rule]) -> Sequence[Booking]:
        """Among these trees alone, with the same preferences."""
        return self._placer(locked, locked.trees).place_greedily(1, self.winner.score, rules, {}).bookings

    def _bookings(self) -> Iterator[tuple[Ranked, Booking]]:
        """A pool that is the host serves by itself if it can. One that is only passed on keeps no claims apart."""
        for one in self._ranked:
            query, overlay = one.score.query, Overlay(self._snapshot)
            for wanted in [query.in_tree(one.tree.root.uuid), query] if one.tree.root.is_pool else [query]:
                placer = Placer(wanted, overlay, Budget(self._context.budget), among=[one.tree])
                for booking in placer.place(1, one.score, (), {}).bookings:
                    is_passed_on = all(provider.uuid not in one.tree.uuids for provider, _, _ in booking.takes)
                    if is_passed_on and self.taken and not self.taken.apart.label:
                        return
                    yield one, booking

    def _placer(self, snapshot: Snapshot, among: Sequence[Tree]) -> Placer:
        return Placer(self.winner.score.query, Overlay(snapshot), Budget(self._context.budget), among=among)

    def _refusal(self, tx: Transaction, query: Query) -> NoCandidate:
        self._budget.check("whether there is a candidate")
        trees, context = self._snapshot.trees, self._context
        allowed = [tree for tree in trees if most_on(tree, self._rules) != 0]
        explanation = insight.explain_among(tx.read, query, self._snapshot, allowed, context.budget, context.max_groups)
        barred = [tree for tree in trees if most_on(tree, self._rules) == 0]
        if self.taken and any(Search(query, self._snapshot.pools, Budget(context.budget)).viable(barred)):
            key, label = self.taken.apart
            where = f"lacks the label {label}, or shares its value with" if label else "already has"
            return NoCandidate(f"each host with room {where} a claim that has the apart key {key!r}", explanation)
        return NoCandidate(explanation.in_words() if trees else "there are no resource providers", explanation)


def _preference(tx: Transaction, context: Context, request: Query, number: int, text: str) -> Query:
    try:
        return anchors.checked(tx, parse_preference(text, request, context.max_groups))
    except Invalid as error:
        raise Invalid(f"prefer[{number}]: {error.detail}", error.code) from None
