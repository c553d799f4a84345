"""Places the claims of several queries that compete for the same hosts, exactly."""

from collections import defaultdict, deque
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from placement.engine.budget import Budget, GaveUp
from placement.engine.capacity.hosts import Balances, Booking, Host
from placement.engine.capacity.runs import take_first
from placement.engine.components.component import Way
from placement.engine.constraints.constraint import Rule, most_on
from placement.engine.integer_program import IntegerProgram
from placement.engine.state.overlay import Balance, Overlay

_MAX_HOSTS = 2000
"""Counting each once for every query. The solver's budget would never last for more."""


class Wanted(NamedTuple):
    hosts: Sequence[Host]
    claims: int
    rules: Sequence[Rule]


class _Variables(NamedTuple):
    host: Host
    claims: int
    ways: list[dict[Way, int]]
    """By component."""


def place_together(wanted: Sequence[Wanted], overlay: Overlay, budget: Budget) -> list[list[Booking]] | None:
    """All of the claims, or None if they do not fit. It books nothing. Raises `GaveUp` if the problem is too large."""
    if sum(len(one.hosts) for one in wanted) > _MAX_HOSTS:
        raise GaveUp
    program, balances_of = IntegerProgram(), Balances(overlay.fork())
    uses: defaultdict[Balance, dict[int, int]] = defaultdict(dict)
    found: list[list[_Variables]] = []
    for hosts, count, rules in wanted:
        found.append([])
        for host in (host for host in hosts if most_on(host.tree, rules) != 0):
            variables = _Variables(host, program.variable(count, gain=1), [])
            for component in host.components:
                balances = balances_of(component, host.tree)
                if (ways := component.fitting_ways(balances)) is None or not budget.allows_optional(len(ways)):
                    raise GaveUp
                variables.ways.append({way: program.variable(way.times(balances, count)) for way in ways})
                program.require(dict.fromkeys(variables.ways[-1].values(), 1) | {variables.claims: -1}, least=0, most=0)
                for way, variable in variables.ways[-1].items():
                    for index, amount in way.needs:
                        uses[balances[index]][variable] = amount
            found[-1].append(variables)
        if not found[-1]:
            return None
        program.require({one.claims: 1 for one in found[-1]}, least=count, most=count)
        for rule in rules:
            added: defaultdict[Hashable, list[int]] = defaultdict(list)
            for one in found[-1]:
                added[rule.domain(one.host.tree)].append(one.claims)
            rule.constrain(program, added)
    for balance, terms in uses.items():
        program.require(terms, most=balance.free)
    if not (optimum := program.maximize(budget)) and not program.is_refuted:
        raise GaveUp
    return optimum and [[booking for one in some for booking in _bookings(one, optimum.values)] for some in found]


def _bookings(variables: _Variables, values: Sequence[int]) -> list[Booking]:
    queues = [deque((way, values[at]) for way, at in ways.items() if values[at]) for ways in variables.ways]
    return [
        Booking(variables.host, [take_first(one, 1)[0][0] for one in queues]) for _ in range(values[variables.claims])
    ]
