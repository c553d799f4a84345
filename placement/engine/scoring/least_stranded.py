"""The strategy `fit`: the host and providers on which a claim takes least from the requests that are likely to follow.

Costs are in average hosts. The main one is the fall in what the host's room is worth to the recent mix of requests.
The others need no history.
"""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from placement.engine.components.component import MANY_PROVIDERS
from placement.engine.scoring.load import Load
from placement.engine.scoring.most_allocated import MostAllocated
from placement.engine.scoring.request_mix import RequestMix
from placement.engine.scoring.score import Rank
from placement.engine.state.columns import Totals
from placement.engine.state.host_rows import HostRows, lowest
from placement.engine.state.prefilter import Prefilter
from placement.engine.state.rows import ByClass, Rows
from placement.engine.state.runs import Floats, Integers
from placement.engine.state.state import State
from placement.model.query import Query

_SCARCITY = 6
"""A class that the mix uses up half as fast as the scarcest counts 1 / 2 ** this as much."""
_RARE = 10
"""For a host that has a class free which only some hosts have, and the request does not ask for. It outweighs all else.

Of such classes, those count most that the mix is shortest of, and then those that come in few units, as devices do.
"""
_IDLED = 0.1
"""For what the request leaves without company: the free room of other classes, by its share of the host."""
_WHOLE = 0.25
"""For the first claim on any host. It fades as the mix gains variety, and so learns what whole hosts are worth."""
_OPENED = 0.1
_LARGE = 1.6
"""For the first claim on a host that has more than so many times the average of a class."""
_BROKEN = 0.002
"""For a claim on a device or cell that was whole."""
_LEFT = 0.001
"""For the host's free room, so that of near equals the fuller wins."""
_WEIGHED = 128
"""The most unlike hosts that the mix is weighed on: half are the best by the other costs, half from all over."""
_DECIMALS = 10
"""Beyond these, equal costs differ by rounding."""


class _Prices:
    """What each class is worth to one mix on one fleet."""

    def __init__(self, demand: tuple[tuple[str, float], ...], totals: Totals) -> None:
        units = totals.units.values
        pressures = {name: amount * units[name] for name, amount in demand if name in units}
        highest = max(pressures.values(), default=0) or 1
        self.of_unit = {name: (one / highest) ** _SCARCITY * units[name] for name, one in pressures.items()}
        rarity = {
            name: _RARE * (pressures.get(name, 0) / highest + 1 / math.log2(2 + total / totals.holders[name]))
            for name, total in totals.capacity.items()
            if totals.holders[name] < totals.hosts
        }
        self.rarity = ByClass(rarity)
        self.of_room = totals, frozenset(rarity.items())
        """All that a `_Room` depends on. If every host has every class, no mix changes it."""


_prices = functools.lru_cache(4)(_Prices)


class _Room(NamedTuple):
    """What each host has free of all its classes, in average hosts. The amounts that are asked for do not change it."""

    worth: Floats
    largest: Floats
    """The worth of the class that has most."""
    idle: Floats
    """The worth of the classes that are not asked for."""
    rarity: Floats
    has_others: Floats
    """One if the host has a class that is not asked for, and otherwise zero."""
    is_untouched: Floats
    state: Floats
    """A number that is equal for hosts of one layout with the same free room, and seldom for others."""


class LeastStranded(MostAllocated):
    """Where costs are equal, it packs."""

    reads_mix = True

    def __init__(self, query: Query, state: State, read_mix: Callable[[], RequestMix]) -> None:
        super().__init__(query, state, read_mix)
        self._mix, self._totals, self._asked = read_mix(), state.fleet.totals, query.totals()
        self._prices = _prices(tuple(self._mix.demand.items()), self._totals)
        self._by_provider: tuple[tuple[Load, int], list[float]] | None = None

    def costs(self, hosts: HostRows) -> Floats:
        room = _Room(*hosts.rows.measured((self._prices.of_room, frozenset(self._asked)), self._room))
        costs = np.where(hosts.has_room, self._plain_costs(hosts.prefilter, hosts.rows, room), np.inf)
        if not self._mix.demand:
            return costs.round(_DECIMALS)
        weighed, equals, equal_to = self._sample(hosts, costs, room.state)
        losses = self._losses(hosts.prefilter, hosts.rows.take(weighed))
        worst = losses.max(initial=0) + 10.0**-_DECIMALS
        costs += worst
        costs[equals] = (costs[equals] - worst + losses[equal_to]).round(_DECIMALS)
        return costs

    def provider(self, load: Load, position: int) -> Rank:
        if self._by_provider is None or self._by_provider[0] != (load, load.bookings):
            self._by_provider = (load, load.bookings), self._losses_by_provider(load)
        losses = self._by_provider[1]
        return losses[position] if position < len(losses) else 0, *super().provider(load, position)

    def in_words(self, cost: float) -> str:
        return (
            "this host leaves the least capacity unusable: "
            f"the claim costs later requests about {max(cost, 0):.3g} of an average host"
        )

    def _losses_by_provider(self, load: Load) -> list[float]:
        """Returns the loss if the claim starts on each provider. Empty if there is no choice, or too much."""
        host_class = load.host_class
        has_choice = any(sum(at < host_class.own_size for at in able) > 1 for able in host_class.eligible)
        if not has_choice or host_class.own_size > 2 * MANY_PROVIDERS:
            return []
        positions = np.arange(host_class.own_size)
        with self.state.host_rows(self.query, only=[load.host]) as hosts:
            rows = hosts.rows.take(positions * 0)
            losses: list[float] = self._losses(hosts.prefilter, rows, positions).round(_DECIMALS).tolist()
        return losses

    def _sample(self, hosts: HostRows, costs: Floats, states: Floats) -> tuple[Integers, Integers, Integers]:
        """Returns the hosts to weigh, the hosts that are equal to one of them, and which one each is equal to."""
        able = np.flatnonzero(hosts.has_room)
        if len(able) <= _WEIGHED:
            return able, able, np.arange(len(able))
        near = np.concatenate(
            [lowest(costs, hosts.root_ids, 3 * _WEIGHED), able[:: max(1, len(able) // (3 * _WEIGHED))]]
        )
        states = states[near]
        order = np.lexsort([states, costs[near]])
        near, states = near[order], states[order]
        is_first = np.concatenate([[True], states[1:] != states[:-1]])
        firsts, state_of = np.flatnonzero(is_first), is_first.cumsum() - 1
        half, is_chosen = _WEIGHED // 2, np.zeros(len(firsts), bool)
        is_chosen[:half] = is_chosen[half :: max(1, -(-(len(firsts) - half) // half))] = True
        has_equal = is_chosen[state_of]
        return near[firsts[is_chosen]], near[has_equal], (is_chosen.cumsum() - 1)[state_of[has_equal]]

    def _room(self, rows: Rows) -> Floats:
        """Returns the fields of a `_Room`."""
        classes, stocks, numbers = rows.index.classes, rows.index.stocks, rows.known.class_numbers
        by_host, free = classes.by_host, classes.sum(np.maximum(rows.free, 0))
        is_other = np.ones(len(numbers), bool)
        is_other[[numbers[name] for name in self._asked if name in numbers]] = False
        worth, others = free * self._totals.units.of(rows), is_other.take(classes.numbers)
        total, idle = by_host.sum(np.array([worth, worth * others]))
        rare = self._prices.rarity.of(rows) * (others & (free > 0))
        largest, rarity, has_others = by_host.reduce(np.maximum, np.array([worth, rare, others]))
        state = stocks.sum(rows.free * np.sqrt(stocks.offsets + np.pi)) + rows.layouts * np.e
        return np.array([total, largest, idle, rarity, has_others, ~stocks.any(rows.free < rows.capacity), state])

    def _plain_costs(self, prefilter: Prefilter, rows: Rows, room: _Room) -> Floats:
        costs = room.worth * _LEFT
        if room.has_others.any():
            share = np.zeros(len(rows))
            for name, amount in self._asked.items():
                by_host, _, (stocks,) = rows.index.entries(rows.known.givers((name,)))
                free = by_host.sum(np.maximum(rows.free.take(stocks), 0))
                np.maximum(share, amount / np.maximum(free, amount), out=share, where=by_host.counts > 0)
            costs += _IDLED * share * room.idle + room.rarity
        for need, has_choice in prefilter.needs_with_choice:
            by_host, _, by_class = need.entries(rows)
            is_begun = functools.reduce(np.logical_or, [rows.free.take(at) < rows.capacity.take(at) for at in by_class])
            breaks_one = by_host.sum(need.room(rows) * is_begun) < need.pieces
            costs += _BROKEN * (breaks_one & has_choice.take(rows.layouts))
        if len(untouched := np.flatnonzero(room.is_untouched)):
            whole = (_WHOLE + _IDLED * room.idle[untouched]) * (1 - self._mix.variety)
            costs[untouched] += whole + _OPENED * np.maximum(room.largest[untouched] - _LARGE, 0)
        return costs

    def _losses(self, prefilter: Prefilter, rows: Rows, first: Integers | None = None) -> Floats:
        worth = self._mix.usable_room(rows.known, self.state.fleet.pool_classes)
        before, later = worth(rows.joined(prefilter.booked(rows, first)), self._prices.of_unit).reshape(2, -1)
        losses: Floats = before - later
        return losses
