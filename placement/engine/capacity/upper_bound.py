"""Computes upper bounds on how many claims one host can take. Each may be too high, never too low."""

import math
import operator
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from placement.engine.components.component import Share
from placement.engine.integer_program import UNLIMITED
from placement.engine.search.compiled import highest_subtrees
from placement.engine.search.host_class import HostClass
from placement.engine.search.problem import Problem, members
from placement.model.inventory import Stock
from placement.model.query import Query
from placement.model.tree import Provider, Tree


class Bound(NamedTuple):
    claims: int
    resource: str
    """The resource class that sets the bound."""


UNBOUNDED = Bound(UNLIMITED, "")


class Demand(NamedTuple):
    """What one claim takes of one resource class: `units` times `unit`."""

    unit: int
    """A divisor of every amount that may be taken, so less than this is of no use."""
    units: int


def demands_of(query: Query) -> dict[str, Demand]:
    units: Counter[str] = Counter()
    totals = query.totals()
    for group in query.groups:
        for name, amount in group.resources:
            units[name] = 1 if group.is_split else math.gcd(units[name], amount)
    return {name: Demand(unit, totals[name] // unit) for name, unit in units.items()}


def lowest(limits: Iterable[Bound]) -> Bound:
    return min(limits, key=operator.itemgetter(0))


class SumBound:
    """Bounds a host's claims by the sum of its free room. It needs no search, so it works where that gave up."""

    def __init__(self, query: Query) -> None:
        self._demands = demands_of(query)
        self._in_pools: dict[int, Counter[str]] = {}

    def __call__(self, anchor: Tree, host_class: HostClass) -> Bound:
        if (reach := id(host_class.reached)) not in self._in_pools:  # equal reaches are one object
            self._in_pools[reach] = self._units(pool.provider for pool in host_class.reached)
        free = self._units(anchor.providers) + self._in_pools[reach]
        return lowest(Bound(free[name] // demand.units, name) for name, demand in self._demands.items())

    def _units(self, providers: Iterable[Provider]) -> Counter[str]:
        free: Counter[str] = Counter()
        for provider in providers:
            for name in provider.stocks.keys() & self._demands.keys():
                free[name] += provider.stocks[name].free // self._demands[name].unit
        return free


_Piece = Sequence[tuple[int, int]]
"""What a piece takes from one provider: amounts, by index into the stocks."""


class _Need(NamedTuple):
    """A number of pieces that a claim needs, and the providers that can give them."""

    needed: int
    pieces: Mapping[int, _Piece]
    """The amounts of one piece, by provider position."""
    names: Sequence[str]
    """The class of each amount in a piece."""
    isolations: Sequence[str] = ()

    def shares(self, free: Sequence[int], largest: Sequence[int]) -> list[Share]:
        return [
            Share(
                min([free[index] // amount for index, amount in piece]),
                1 if self.isolations else min([largest[index] // amount for index, amount in piece]),
            )
            for piece in self.pieces.values()
        ]

    def bound(self, free: Sequence[int], largest: Sequence[int]) -> Bound:
        return Bound(most_claims(self.shares(free, largest), self.needed), self.scarcest(free))

    def scarcest(self, free: Sequence[int]) -> str:
        if len(self.names) == 1:
            return self.names[0]
        pieces = self.pieces.values()
        totals = [sum([free[piece[at][0]] // piece[at][1] for piece in pieces]) for at in range(len(self.names))]
        return self.names[totals.index(min(totals))]


class UpperBound:
    """Bounds the claims of the hosts that have one host class and one problem, at that usage or a higher one.

    What to count is worked out once, so that each anchor costs only the arithmetic.
    """

    def __init__(self, host_class: HostClass, problem: Problem) -> None:
        compiled = self._compiled = host_class.compiled
        self._domains = problem.domains
        self._index = {stock: index for index, stock in enumerate(host_class.stocks)}
        asking = [at for at, kind in enumerate(compiled.kinds) if kind.resources]
        self._anywhere = self._needs(asking, -1)
        unsuffixed = [at for at in asking if compiled.kinds[at].unsuffixed]
        self._clauses = [[self._of_kind(at, clause) for at in unsuffixed] for clause in problem.clauses]
        """The needs of each trait clause. Each claim takes something from a provider that meets the clause."""
        self._lists = []
        """The needs of each `same_subtree` list, by subtree.

        Each claim keeps a list's groups under one of its highest possible tops, whose subtrees are disjoint.
        """
        for number in range(len(compiled.query.same_subtree)):
            listed, subtrees = highest_subtrees(compiled, problem, number)
            complete = [mask for mask in subtrees.values() if all(problem.domains[at] & mask for at in listed)]
            if complete and (kinds := [at for at in listed if at in asking]):
                self._lists.append([self._needs(kinds, subtree) for subtree in complete])

    def __call__(self, stocks: Sequence[Stock]) -> Bound:
        """Returns the lowest bound for these stocks, which are in the order of `HostClass.stocks`."""
        return lowest([UNBOUNDED, *self._every_bound(stocks)])

    def scarcest(self, stocks: Sequence[Stock]) -> list[str]:
        """Returns every resource class that sets the lowest bound."""
        bounds = self._every_bound(stocks)
        least = lowest(bounds).claims
        return list(dict.fromkeys(bound.resource for bound in bounds if bound.claims == least))

    def _every_bound(self, stocks: Sequence[Stock]) -> list[Bound]:
        free, largest = [stock.free for stock in stocks], [stock.max_unit for stock in stocks]
        bounds = _bounds(self._anywhere, free, largest)
        for needs in self._clauses:
            totals = [(sum(share.total for share in one.shares(free, largest)), one.names[0]) for one in needs]
            bounds.append(_added(list(map(Bound._make, totals))))
        bounds += [_added([lowest(_bounds(needs, free, largest)) for needs in tops]) for tops in self._lists]
        return bounds

    def _needs(self, kinds: Sequence[int], among: int) -> list[_Need]:
        """Returns the needs of these slot kinds, when only the providers in the mask `among` may serve them."""
        by_class: defaultdict[str, list[tuple[int, int, int]]] = defaultdict(list)
        needs = []
        for at in kinds:
            kind, domain = self._compiled.kinds[at], self._domains[at] & among
            if not kind.is_split:
                needs.append(self._of_kind(at, among))
            for name, amount in kind.resources:
                by_class[name].append((1, amount, domain) if kind.is_split else (amount, kind.count, domain))
                if kind.is_split:
                    needs.append(self._need(amount, [(name, 1)], domain))
                    needs.append(self._need(1, [(name, kind.group.largest_share(amount))], domain))
        return needs + [need for name, some in by_class.items() if len(some) > 1 for need in self._of_class(name, some)]

    def _of_kind(self, at: int, among: int) -> _Need:
        kind = self._compiled.kinds[at]
        return self._need(kind.count, kind.resources, self._domains[at] & among)._replace(isolations=kind.isolations)

    def _of_class(self, name: str, needs: list[tuple[int, int, int]]) -> Iterator[_Need]:
        """Yields the joint needs of kinds that share a class: the larger pieces by number, then all by their sum."""
        larger_slots = larger_domain = 0
        for amount, slots, domain in sorted(needs, reverse=True):
            larger_slots += slots
            larger_domain |= domain
            if larger_slots > slots:  # the largest alone is counted as a kind
                yield self._need(larger_slots, [(name, amount)], larger_domain)
        unit = math.gcd(*(amount for amount, _, _ in needs))
        yield self._need(sum(amount * slots for amount, slots, _ in needs) // unit, [(name, unit)], larger_domain)

    def _need(self, needed: int, amounts: Sequence[tuple[str, int]], domain: int) -> _Need:
        pieces = {at: [(self._index[at, name], amount) for name, amount in amounts] for at in members(domain)}
        return _Need(needed, pieces, [name for name, _ in amounts])


def _bounds(needs: Sequence[_Need], free: Sequence[int], largest: Sequence[int]) -> list[Bound]:
    bounds = [need.bound(free, largest) for need in needs]
    for isolation in sorted({name for need in needs for name in need.isolations}):
        if len(isolated := [at for at, need in enumerate(needs) if isolation in need.isolations]) < 2:
            continue
        # A provider serves one isolated group of a claim, of whichever kind.
        totals: Counter[int] = Counter()
        for need in (needs[at] for at in isolated):
            totals.update(dict(zip(need.pieces, (share.total for share in need.shares(free, largest)), strict=True)))
        claims = most_claims([Share(total, 1) for total in totals.values()], sum(needs[at].needed for at in isolated))
        bounds.append(Bound(claims, lowest(bounds[at] for at in isolated).resource))
    return bounds


def _added(parts: Sequence[Bound]) -> Bound:
    return Bound(sum(part.claims for part in parts), max(parts).resource)


def most_claims(shares: Sequence[Share], need: int) -> int:
    """Returns the largest k for which the shares, each giving up to k times its `per_claim`, hold k times `need`."""
    claims = sum([share.total for share in shares]) // need
    while not all(per_claim >= need for _, per_claim in shares):
        # Newton's method: shares that are held back by `per_claim` stay so for every smaller k.
        rate = sum([per_claim for total, per_claim in shares if per_claim * claims < total])
        rest = sum([total for total, per_claim in shares if per_claim * claims >= total])
        if rate * claims + rest >= need * claims:
            return claims
        claims = rest // (need - rate)
    return claims
