"""The strategy `fit`: the host and providers on which a claim takes least from the requests that are likely to follow.

Costs are in average hosts. The main one is the fall in what the host's room is worth to the recent mix of requests.
The others need no history.
"""

import functools
import math
from collections.abc import Callable

import numpy as np

from placement.engine.components.component import MANY_PROVIDERS
from placement.engine.scoring.load import Load
from placement.engine.scoring.most_allocated import MostAllocated
from placement.engine.scoring.request_mix import RequestMix
from placement.engine.scoring.score import Rank
from placement.engine.state.columns import Floats, Integers, Rows
from placement.engine.state.host_rows import HostRows, lowest
from placement.engine.state.prefilter import Prefilter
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
_BATCH = 200_000
_DECIMALS = 10
"""Beyond these, equal costs differ by rounding."""


class LeastStranded(MostAllocated):
    """Where costs are equal, it packs."""

    def __init__(self, query: Query, state: State, read_mix: Callable[[], RequestMix]) -> None:
        super().__init__(query, state, read_mix)
        self._mix, (hosts, capacity, holders) = read_mix(), state.fleet.totals
        self._units = state.fleet.units
        pressures = {name: self._mix.demand.get(name, 0) * unit for name, unit in self._units.items()}
        highest = max(pressures.values(), default=0) or 1
        self._prices = {name: (pressures[name] / highest) ** _SCARCITY * unit for name, unit in self._units.items()}
        self._rarity = {
            name: _RARE * (pressures[name] / highest + 1 / math.log2(2 + total / holders[name]))
            for name, total in capacity.items()
            if holders[name] < hosts
        }
        self._asked = query.totals()
        self._by_provider: tuple[tuple[Load, int], list[float]] | None = None

    def costs(self, hosts: HostRows) -> Floats:
        costs = np.where(hosts.has_room, hosts.each(self._plain_costs), np.inf)
        if not self._mix.demand:
            return costs.round(_DECIMALS)
        weighed, equals, equal_to = self._sample(hosts, costs)
        losses = hosts.some(weighed, self._losses)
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
        return f"it strands least: the claim costs later requests about {max(cost, 0):.3g} of an average host"

    def _losses_by_provider(self, load: Load) -> list[float]:
        """Returns the loss if the claim starts on each provider. Empty if there is no choice, or too much."""
        host_class = load.host_class
        has_choice = any(sum(at < host_class.own_size for at in able) > 1 for able in host_class.eligible)
        if not has_choice or host_class.own_size > 2 * MANY_PROVIDERS:
            return []
        positions = np.arange(host_class.own_size)
        with self.state.host_rows(self.query, only=[load.host]) as hosts:
            measure = functools.partial(self._losses, first=positions)
            losses: list[float] = hosts.some(positions * 0, measure).round(_DECIMALS).tolist()
        return losses

    def _sample(self, hosts: HostRows, costs: Floats) -> tuple[Integers, Integers, Integers]:
        """Returns the hosts to weigh, the hosts that are equal to one of them, and which one each is equal to."""
        able = np.flatnonzero(hosts.has_room)
        if len(able) <= _WEIGHED:
            return able, able, np.arange(len(able))
        near = np.concatenate(
            [lowest(costs, hosts.root_ids, 3 * _WEIGHED), able[:: max(1, len(able) // (3 * _WEIGHED))]]
        )
        states = hosts.some(near, _state)
        order = np.lexsort([states, costs[near]])
        near, states = near[order], states[order]
        is_first = np.concatenate([[True], states[1:] != states[:-1]])
        firsts, state_of = np.flatnonzero(is_first), is_first.cumsum() - 1
        half, is_chosen = _WEIGHED // 2, np.zeros(len(firsts), bool)
        is_chosen[:half] = is_chosen[half :: max(1, -(-(len(firsts) - half) // half))] = True
        has_equal = is_chosen[state_of]
        return near[firsts[is_chosen]], near[has_equal], (is_chosen.cumsum() - 1)[state_of[has_equal]]

    def _plain_costs(self, prefilter: Prefilter, rows: Rows) -> Floats:
        costs, share, idle, size, rarity = np.zeros((5, len(rows.root_ids)))
        is_untouched = (rows.free >= rows.capacity).all(axis=0)
        has_others = not prefilter.block.stocks_of.keys() <= self._asked.keys()
        for name, stocks in prefilter.block.stocks_of.items():
            unit = self._units.get(name, 0)
            free = functools.reduce(np.add, [np.maximum(rows.free[stock], 0) for stock in stocks])
            worth = free * unit
            costs += worth
            np.maximum(size, worth, out=size)
            if name not in self._asked:
                idle += worth
                np.maximum(rarity, (free > 0) * self._rarity.get(name, 0), out=rarity)
            elif has_others:
                np.maximum(share, self._asked[name] / np.maximum(free, self._asked[name]), out=share)
        costs *= _LEFT
        if has_others:
            costs += _IDLED * share * idle + rarity
        for need in prefilter.own_needs:
            if len(need.positions) > 1:
                is_begun = (rows.free[need.stocks] < rows.capacity[need.stocks]).any(axis=0)
                costs += _BROKEN * ((need.room(rows, prefilter.classes(rows)) * is_begun).sum(axis=0) < need.pieces)
        if is_untouched.any():
            whole = (_WHOLE + _IDLED * idle[is_untouched]) * (1 - self._mix.variety)
            costs[is_untouched] += whole + _OPENED * np.maximum(size[is_untouched] - _LARGE, 0)
        return costs

    def _losses(self, prefilter: Prefilter, rows: Rows, first: Integers | None = None) -> Floats:
        worth = self._mix.usable_room(prefilter.block, self.state.fleet.pool_classes)
        if not worth.size:
            return np.zeros(len(rows.root_ids))
        after = rows._replace(free=prefilter.booked(rows, first))
        both = Rows._make(np.concatenate(pair, axis=-1) for pair in zip(rows, after, strict=True))
        step = max(1, _BATCH // worth.size)
        batches = (both.take(slice(start, start + step)) for start in range(0, len(both.root_ids), step))
        before, later = np.concatenate([worth(batch, self._prices) for batch in batches]).reshape(2, -1)
        losses: Floats = before - later
        return losses


def _state(prefilter: Prefilter, rows: Rows) -> Floats:
    """Returns a number that is equal for hosts of one layout with the same free room, and seldom for others."""
    weights = np.sqrt(np.arange(len(rows.free)) + np.pi)[:, None]
    states: Floats = (rows.free * weights).sum(axis=0) + rows.layouts * np.e
    return states
