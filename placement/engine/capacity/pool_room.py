"""Divides the pools between the hosts that reach them: greedily, or exactly."""

from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

from placement.engine.budget import Budget, GaveUp
from placement.engine.capacity.own_room import Packing
from placement.engine.capacity.runs import Runs, book_runs, claims_in, take_first
from placement.engine.components.component import Balances, Component, Way
from placement.engine.constraints.constraint import Constraint
from placement.engine.milp import Model
from placement.engine.state.overlay import Balance, Overlay


def divide_greedily(packings: Sequence[Packing], overlay: Overlay) -> list[Packing]:
    """Divides the pools by letting each host in turn take all that it can.

    A host takes from its own stocks first, and then from the pools that fewest others reach.
    """
    balances_of = Balances(overlay.fork())
    components = {component for packing in packings for component in _pooled(packing)}
    users = Counter(component.provider_id(at) for component in components for at in component.shared_providers)
    pools = {one: sorted(one.shared_providers, key=lambda at: users[one.provider_id(at)]) for one in components}

    def providers(component: Component, balances: Sequence[Balance]) -> Iterator[int]:
        yield from component.private_providers
        waiting, at = pools[component], 0
        while at < len(waiting):
            if component.share(waiting[at], balances).total:
                yield waiting[at]
                at += 1
            else:
                del waiting[at]

    divided = []
    for packing in packings:
        claims, booked = packing.claims, []
        for component in _pooled(packing):
            balances = balances_of(component, packing.host.tree)
            try:
                runs = book_runs(component, balances, claims, providers(component, balances))
            except GaveUp:
                runs = []
            claims = claims_in(runs)
            booked.append((balances, deque(runs)))
        kept = [take_first(surplus, claims) for _, surplus in booked]
        for balances, surplus in booked:
            for way, times in surplus:
                way.book(balances, -times)
        divided.append(Packing(packing.host, claims, packing.runs + kept, packing.bound))
    return divided


def divide_exactly(
    packings: Sequence[Packing],
    overlay: Overlay,
    budget: Budget,
    constraints: Sequence[Constraint] = (),
    most: int | None = None,
) -> tuple[list[Packing], int] | None:
    """Divides the pools with the exact solver. Returns the packings, and a bound on what any division gives.

    Returns None if the problem is too large for the budget, or the constraints cannot be met.
    """
    division = _Division(Balances(overlay.fork()))
    merged: defaultdict[tuple[Hashable, ...], list[Packing]] = defaultdict(list)
    for packing in packings:
        has_own = any(component.private_providers or component.partial for component in _pooled(packing))
        domains = (constraint.domain(packing.host.tree) for constraint in constraints)
        merged[packing if has_own else packing.host.host_class, *domains].append(packing)
    for some in merged.values():
        if (variable := division.add_hosts(some, budget)) is None:
            return None
        division.model.count(variable, constraints, some[0].host.tree, 1)
    return division.solve(budget, most)


def _pooled(packing: Packing) -> Sequence[Component]:
    return [component for component in packing.host.components if component.pooled]


_Variables = list[tuple[Way, int]]


class _Division:
    """Builds the integer program that divides the pools.

    It has a variable for the claims of each set of alike hosts, and one for each way in which those can be served.

    Ways that take only from pools serve every host of a class, so they have one variable for all.
    """

    def __init__(self, balances_of: Balances) -> None:
        self.model, self._balances_of = Model(), balances_of
        self._hosts: list[tuple[Sequence[Packing], int, list[_Variables]]] = []
        self._shared: dict[Component, _Variables] = {}
        self._left_to_pools: defaultdict[Component, dict[int, int]] = defaultdict(dict)

    def add_hosts(self, packings: Sequence[Packing], budget: Budget) -> int | None:
        claims = self.model.variable(sum(packing.claims for packing in packings), gain=1)
        own_ways = []
        for component in _pooled(packings[0]):
            own: _Variables = []
            if component.private_providers or component not in self._shared:
                balances = self._balances_of(component, packings[0].host.tree)
                ways = None if component.partial else component.fitting_ways(balances)
                if ways is None or not budget.allows_optional(len(ways)):
                    return None
                shared = [way for way in ways if all(index in component.pooled_indexes for index, _ in way.needs)]
                if component not in self._shared:
                    self._shared[component] = self._variables(shared, balances)
                own = self._variables(sorted(set(ways).difference(shared)), balances)
            rest = {claims: 1} | {variable: -1 for _, variable in own}
            if own:
                self.model.require(rest, least=0)
            self._left_to_pools[component] |= rest
            own_ways.append(own)
        self._hosts.append((packings, claims, own_ways))
        return claims

    def solve(self, budget: Budget, most: int | None) -> tuple[list[Packing], int] | None:
        for component, variables in self._shared.items():
            served = {variable: -1 for _, variable in variables}
            self.model.require(self._left_to_pools[component] | served, least=0, most=0)
        if most is not None:
            self.model.require({claims: 1 for _, claims, _ in self._hosts}, most=most)
        optimum = self.model.solve(budget)
        return optimum and (list(self._packings(optimum.values)), optimum.at_most)

    def _variables(self, ways: Sequence[Way], balances: Sequence[Balance]) -> _Variables:
        variables = [(way, self.model.variable()) for way in ways]
        for way, variable in variables:
            for index, amount in way.needs:
                self.model.use(variable, balances[index], amount)
        return variables

    def _packings(self, values: Sequence[int]) -> Iterator[Packing]:
        def runs(variables: _Variables) -> Runs:
            return [(way, values[variable]) for way, variable in variables if values[variable]]

        shared = {component: deque(runs(variables)) for component, variables in self._shared.items()}
        for packings, variable, own_ways in self._hosts:
            left = values[variable]
            for packing in packings:
                claims = min(packing.claims, left)
                left -= claims
                served = [
                    own + take_first(shared[component], claims - claims_in(own))
                    for component, own in zip(_pooled(packing), map(runs, own_ways), strict=True)
                ]
                yield replace(packing, claims=claims, runs=packing.runs + served)
