"""Upper bounds on how many claims one anchor can take. Each may be too high, never too low."""

import functools
import math
import operator
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from placement.engine.search.compiled import CompiledQuery
from placement.engine.search.host_class import HostClass
from placement.engine.search.problem import Problem, members
from placement.model.inventory import Stock


class Bound(NamedTuple):
    claims: int
    resource: str
    """The class that sets it."""


class Demand(NamedTuple):
    """What one claim takes of one class."""

    grain: int
    """Divides every amount that is asked, so less than this is of no use."""
    grains: int


def demands_of(compiled: CompiledQuery) -> dict[str, Demand]:
    amounts = defaultdict(list)
    for name, amount in compiled.query.amounts():
        amounts[name].append(amount)
    return {name: Demand(math.gcd(*some), sum(some) // math.gcd(*some)) for name, some in amounts.items()}


def lowest(limits: Iterable[Bound]) -> Bound:
    return min(limits, key=operator.itemgetter(0))


class Share(NamedTuple):
    total: int
    per_claim: int


class UpperBound:
    """For the anchors of one host class that pose one problem, at any usage that is no lower."""

    def __init__(self, host_class: HostClass, problem: Problem) -> None:
        self._compiled, self._problem = host_class.compiled, problem
        self._index = {stock: index for index, stock in enumerate(host_class.stocks)}
        self._asking = [at for at, kind in enumerate(host_class.compiled.kinds) if kind.resources]

    def __call__(self, stocks: Sequence[Stock]) -> Bound:
        """`stocks` follows the host class's."""
        return lowest(self._every_limit(stocks))

    def scarcest(self, stocks: Sequence[Stock]) -> list[str]:
        """Every class that sets the lowest limit."""
        limits = self._every_limit(stocks)
        least = lowest(limits).claims
        return list(dict.fromkeys(limit.resource for limit in limits if limit.claims == least))

    def _every_limit(self, stocks: Sequence[Stock]) -> list[Bound]:
        return [*self._limits(stocks, self._asking, -1), *self._clause_limits(stocks), *self._subtree_limits(stocks)]

    def _limits(self, stocks: Sequence[Stock], kinds: Sequence[int], among: int) -> Iterator[Bound]:
        """Of these kinds, when only the providers in the mask `among` may serve them."""
        compiled, domains = self._compiled, self._problem.domains
        by_class: defaultdict[str, list[tuple[int, int, int]]] = defaultdict(list)
        isolated: defaultdict[int, int] = defaultdict(int)
        isolated_limits = []
        for at in kinds:
            kind, domain = compiled.kinds[at], domains[at] & among
            supplies, scarcest = self._supplies(stocks, at, domain)
            limit = Bound(_most(supplies, kind.count), scarcest)
            yield limit
            for name, amount in kind.resources:
                by_class[name].append((amount, kind.count, domain))
            if compiled.query.isolate and not kind.unsuffixed:
                isolated_limits.append((limit, kind.count))
                for provider, supply in zip(members(domain), supplies, strict=True):
                    isolated[provider] += supply.total
        for name, needs in by_class.items():
            if len(needs) > 1:
                yield Bound(min(self._class_limits(stocks, name, needs)), name)
        if len(isolated_limits) > 1:
            claims = _most([Share(total, 1) for total in isolated.values()], sum(one[1] for one in isolated_limits))
            yield Bound(claims, lowest(limit for limit, _ in isolated_limits).resource)

    def _supplies(self, stocks: Sequence[Stock], at: int, domain: int) -> tuple[list[Share], str]:
        """How many slots of a kind each provider can fill, and the class that is scarcest among them."""
        kind, providers = self._compiled.kinds[at], list(members(domain))
        totals, caps = {}, []
        for name, amount in kind.resources:
            held = [stocks[self._index[provider, name]] for provider in providers]
            totals[name] = [stock.free // amount for stock in held]
            caps.append([stock.max_unit // amount for stock in held])
        if self._compiled.query.isolate and not kind.unsuffixed:
            caps.append([1] * len(providers))
        least = (map(min, zip(*columns, strict=True)) for columns in (list(totals.values()), caps))
        return list(map(Share, *least)), min(totals, key=lambda name: sum(totals[name]))

    def _class_limits(self, stocks: Sequence[Stock], name: str, needs: list[tuple[int, int, int]]) -> Iterator[int]:
        """Kinds that share a class: the larger pieces by their number, and then all by their sum."""

        def most(domain: int, piece: int, pieces: int) -> int:
            held = (stocks[self._index[provider, name]] for provider in members(domain))
            return _most([Share(stock.free // piece, stock.max_unit // piece) for stock in held], pieces)

        larger_slots = larger_domain = 0
        for amount, slots, domain in sorted(needs, reverse=True):
            larger_slots += slots
            larger_domain |= domain
            yield most(larger_domain, amount, larger_slots)
        grain = math.gcd(*(amount for amount, _, _ in needs))
        yield most(larger_domain, grain, sum(amount * slots for amount, slots, _ in needs) // grain)

    def _clause_limits(self, stocks: Sequence[Stock]) -> Iterator[Bound]:
        """Each claim takes something from a provider that meets the clause."""
        unsuffixed = [at for at in self._asking if self._compiled.kinds[at].unsuffixed]
        for clause in self._problem.clauses:
            parts = []
            for at in unsuffixed:
                supplies, name = self._supplies(stocks, at, self._problem.domains[at] & clause)
                parts.append(Bound(sum(supply.total for supply in supplies), name))
            yield _added(parts)

    def _subtree_limits(self, stocks: Sequence[Stock]) -> Iterator[Bound]:
        """Each claim keeps a list's groups under one of its highest possible tops, whose subtrees are disjoint."""
        for number in range(len(self._compiled.query.same_subtree)):
            listed, subtrees = highest_subtrees(self._compiled, self._problem, number)
            asking = [at for at in listed if self._compiled.kinds[at].resources]
            complete = [mask for mask in subtrees.values() if all(self._problem.domains[at] & mask for at in listed)]
            if asking and complete:
                yield _added([lowest(self._limits(stocks, asking, subtree)) for subtree in complete])


def highest_subtrees(compiled: CompiledQuery, problem: Problem, number: int) -> tuple[list[int], dict[int, int]]:
    """The kinds in one `same_subtree` list; and by each highest provider that could be its top, the subtree."""
    listed = [at for at, kind in enumerate(compiled.kinds) if number in kind.subtrees]
    tops, ancestry = able(problem, listed), problem.ancestry
    if ancestry is None:
        return listed, {}
    return listed, {top: ancestry.below[top] for top in members(tops) if ancestry.above[top] & tops == 1 << top}


def able(problem: Problem, kinds: Iterable[int]) -> int:
    """The providers that could fill a slot of any of these kinds."""
    return functools.reduce(operator.or_, (problem.domains[at] for at in kinds), 0)


def _added(parts: Sequence[Bound]) -> Bound:
    return Bound(sum(part.claims for part in parts), max(parts).resource)


def _most(supplies: Sequence[Share], need: int) -> int:
    """The largest k for which the supplies, each giving up to k times its `per_claim`, hold k times `need`."""
    claims = sum([supply.total for supply in supplies]) // need
    while True:
        # Newton's method: supplies that are held back by `per_claim` stay so for every smaller k.
        rate = sum([per_claim for total, per_claim in supplies if per_claim * claims < total])
        rest = sum([total for total, per_claim in supplies if per_claim * claims >= total])
        if rate * claims + rest >= need * claims:
            return claims
        claims = rest // (need - rate)
