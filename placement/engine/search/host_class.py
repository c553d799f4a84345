"""Groups the anchors that a query can tell apart only by their rooms, and decides who may fill each slot."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from functools import cached_property
from operator import itemgetter
from typing import TypeVar

from placement.engine.search.compiled import CompiledQuery, SlotKind
from placement.engine.search.problem import Ancestry, Problem, ancestry_of
from placement.model.names import SHARING_TRAIT
from placement.model.tree import TOP_BIT, Pool, Provider, Shape, Tree, packed

Item = TypeVar("Item")
Levels = tuple[int, ...]
"""For each stock that matters, how many of its class's steps fit into its room."""


def picker(positions: Sequence[int]) -> Callable[[Sequence[Item]], Sequence[Item]]:
    """Returns a function like `itemgetter`, which gives a sequence however few the positions are."""
    if len(positions) > 1:
        return itemgetter(*positions)
    return itemgetter(slice(positions[0], positions[0] + 1) if positions else slice(0))


class HostClass:
    """The anchors that are alike in what a query names, and in their pools. It is built from any one of them.

    Positions in the reach are the anchor's own providers and then the pools. A pool of the anchor's own gives only as
    one of the pools, so that anchors which have such can share a class; unless the class is for this anchor `alone`.

    Who may fill what is worked out when first needed, so that a search can pay for it before.
    """

    def __init__(
        self, compiled: CompiledQuery, anchor: Tree, reached: tuple[Pool, ...], *, alone: bool = False
    ) -> None:
        self.compiled, self.anchor, self.reached, self._alone = compiled, anchor, reached, alone
        self.own_size = len(anchor.providers)
        self.own = (1 << self.own_size) - 1
        """The anchor's own providers, as a mask."""

    @cached_property
    def pools(self) -> tuple[Pool, ...]:
        root_id = self.anchor.root_id
        return tuple([pool for pool in self.reached if pool.tree.root_id != root_id]) if self._alone else self.reached

    @cached_property
    def size(self) -> int:
        return self.own_size + len(self.pools)

    def provider(self, anchor: Tree, position: int) -> Provider:
        """Returns the provider at a position in the reach of any anchor of the class."""
        return anchor.providers[position] if position < self.own_size else self.pools[position - self.own_size].provider

    def tree_at(self, anchor: Tree, position: int) -> Tree:
        return anchor if position < self.own_size else self.pools[position - self.own_size].tree

    def reach(self, anchor: Tree) -> tuple[Provider, ...]:
        """Returns the providers that can serve the anchor: its own, and then the pools."""
        return anchor.providers + self._pool_providers

    @cached_property
    def sharing(self) -> frozenset[int]:
        return frozenset(at for at, provider in enumerate(self.reach(self.anchor)) if provider.is_pool)

    @cached_property
    def unshared(self) -> int:
        """The providers that are not pools, as a mask. No other anchor reaches them."""
        return sum([1 << at for at, traits in enumerate(self.anchor.layout.traits) if SHARING_TRAIT not in traits])

    @cached_property
    def eligible(self) -> list[list[int]]:
        """The providers that could fill each kind, given enough room."""
        anchor = self.anchor
        places = [(at, self.tree_at(anchor, at), provider) for at, provider in enumerate(self.reach(anchor))]
        if not self.compiled.query.anchors_at(anchor):
            places = []
        elif any(pool.tree.root_id == anchor.root_id for pool in self.pools):
            places = [place for place in places if place[0] >= self.own_size or not place[2].is_pool]
        if self.compiled.query.heeds_cordons:
            places = [place for place in places if not self._is_cordoned(place[0])]
        return [
            [at for at, tree, provider in places if _may_fill(kind, anchor, tree, provider)]
            for kind in self.compiled.kinds
        ]

    @cached_property
    def stocks(self) -> list[tuple[int, str]]:
        """The (position, class) of each stock that matters: the anchor's own, then the pools'."""
        wanted = {
            (at, name)
            for kind, positions in zip(self.compiled.kinds, self.eligible, strict=True)
            for at in positions
            for name, _ in kind.resources
        }
        own = [unit[:2] for unit in self.anchor.layout.shape.units if unit[:2] in wanted]
        return [*own, *sorted(wanted.difference(own))]

    @cached_property
    def own_stocks(self) -> int:
        """How many of `stocks` are the anchor's."""
        return sum(at < self.own_size for at, _ in self.stocks)

    def own_rooms(self, anchor: Tree) -> Sequence[int]:
        """Returns the room of each of an anchor's own `stocks`."""
        if anchor.layout.shape is self.anchor.layout.shape:
            return self._pick_own(anchor.rooms)
        providers = anchor.providers
        return [providers[at].stocks[name].room for at, name in self.stocks[: self.own_stocks]]

    @cached_property
    def steps(self) -> list[Sequence[int]]:
        return [self.compiled.steps[name] for _, name in self.stocks]

    def room_test(self, shape: Shape) -> tuple[int, int]:
        """Returns an offset and a mask. Anchors of this shape have equal levels if `(packed_rooms + offset) & mask` is.

        If a stock has one step, the offset carries into the top bit of its field exactly when the room reaches that
        step, and the mask keeps that bit. If it has several, the mask keeps the whole room.
        """
        wanted = set(self.stocks)
        offsets, masks = [], []
        for position, name, _, _ in shape.units:
            steps = self.compiled.steps[name] if (position, name) in wanted else ()
            offsets.append(TOP_BIT - steps[0] if len(steps) == 1 else 0)
            masks.append(TOP_BIT - 1 if len(steps) > 1 else TOP_BIT)
        return packed(offsets), packed(masks)

    @cached_property
    def clauses(self) -> tuple[int, ...]:
        """A mask of the providers that meet each trait clause of the unsuffixed group."""
        reach = self.reach(self.anchor)
        return tuple(
            sum(1 << at for at, provider in enumerate(reach) if not clause.isdisjoint(provider.traits))
            for clause in self.compiled.clauses
        )

    @cached_property
    def ancestry(self) -> Ancestry | None:
        query = self.compiled.query
        return _ancestry(self.anchor, self.pools) if query.same_subtree or query.one_provider_per_tree else None

    def levels(self, rooms: Sequence[int]) -> Levels:
        """Returns how many steps fit into each room.

        `rooms` is in the order of `stocks`. It may leave out the pools, which then count as they are.
        """
        return tuple(map(bisect_right, self.steps, rooms))

    def problem(self, levels: Levels) -> Problem:
        """Returns the problem that an anchor with these levels poses."""
        levels += self._pool_levels[len(levels) - self.own_stocks :]
        room = [steps[level - 1] if level else 0 for steps, level in zip(self.steps, levels, strict=True)]
        for index, step in self._split_steps:
            room[index] -= room[index] % step
        domains = list(self._widest_domains)
        for index, least, kind, others in self._thresholds:
            if room[index] < least:
                domains[kind] &= others
        room += 0, 1
        rooms = tuple(zip(*[pick(room) for pick in self._contended_rooms], strict=True))
        return Problem(tuple(domains), rooms, self.clauses, self.ancestry, self._unit_rows)

    def _is_cordoned(self, position: int) -> bool:
        if position < self.own_size:
            return self.anchor.is_cordoned(position)
        pool = self.pools[position - self.own_size]
        return pool.tree.is_cordoned(pool.position)

    @cached_property
    def _pick_own(self) -> Callable[[Sequence[int]], Sequence[int]]:
        wanted = set(self.stocks)
        return picker([index for index, unit in enumerate(self.anchor.layout.shape.units) if unit[:2] in wanted])

    @cached_property
    def _indexes(self) -> dict[tuple[int, str], int]:
        return {stock: index for index, stock in enumerate(self.stocks)}

    @cached_property
    def _widest_domains(self) -> list[int]:
        return [sum([1 << at for at in positions]) for positions in self.eligible]

    @cached_property
    def _thresholds(self) -> list[tuple[int, int, int, int]]:
        """A stock, the room below which its provider is lost to a kind, that kind, and a mask of all the others."""
        return [
            (self._indexes[at, name], self._units[at, name][0] if kind.is_split else amount, number, ~(1 << at))
            for number, kind in enumerate(self.compiled.kinds)
            for name, amount in kind.resources
            for at in self.eligible[number]
        ]

    @cached_property
    def _contended_rooms(self) -> list[Callable[[Sequence[int]], Sequence[int]]]:
        """A function for each contended class, which picks each provider's room.

        It reads the rooms of `stocks`, followed by a 0 and a 1.
        """
        nothing, isolations = len(self.stocks), self.compiled.isolations
        return [
            picker([self._indexes.get((at, name), nothing + (name in isolations)) for at in range(self.size)])
            for name in self.compiled.contended
        ]

    @cached_property
    def _split_steps(self) -> list[tuple[int, int]]:
        return [(self._indexes[stock], step) for stock, (_, step) in self._units.items()]

    @cached_property
    def _units(self) -> dict[tuple[int, str], tuple[int, int]]:
        """The smallest share and the step of each stock whose class is split."""
        split = self.compiled.split_classes
        held = {(at, name): self.provider(self.anchor, at).stocks[name] for at, name in self.stocks if name in split}
        return {key: (stock.smallest, stock.step_size) for key, stock in held.items()}

    @cached_property
    def _unit_rows(self) -> tuple[tuple[tuple[int, int], ...], ...]:
        contended, size = self.compiled.contended, self.size if self.compiled.splits else 0
        return tuple(tuple([self._units.get((at, name), (1, 1)) for name in contended]) for at in range(size))

    @cached_property
    def _pool_providers(self) -> tuple[Provider, ...]:
        return tuple([pool.provider for pool in self.pools])

    @cached_property
    def _pool_levels(self) -> Levels:
        return tuple(
            bisect_right(self.compiled.steps[name], self.provider(self.anchor, at).stocks[name].room)
            for at, name in self.stocks[self.own_stocks :]
        )


def _may_fill(kind: SlotKind, anchor: Tree, tree: Tree, provider: Provider) -> bool:
    """Returns whether a provider has everything that a slot asks of it, except room."""
    group = kind.group
    for name, amount in kind.resources:
        stock = provider.stocks.get(name)
        if stock is None or not (stock.smallest <= amount if kind.is_split else stock.is_valid_unit(amount)):
            return False
    if group.in_tree is not None and group.in_tree not in tree.uuids:
        return False
    if group.below_root and provider.parent is None:
        return False
    if not kind.unsuffixed:
        return group.traits.met_by(provider.traits) and group.aggregates.met_by(provider.aggregates)
    if tree.root_id == anchor.root_id:
        aggregates = provider.aggregates | anchor.root.aggregates
    elif group.in_tree is None and group.aggregates.tolerates(anchor.root.aggregates):
        aggregates = provider.aggregates
    else:
        return False
    return group.traits.tolerates(provider.traits) and group.aggregates.met_by(aggregates)


def _ancestry(anchor: Tree, pools: Sequence[Pool]) -> Ancestry:
    """Returns the ancestry of a reach. A pool keeps its ancestry in its own tree, through providers out of reach."""
    nodes = list(pools)
    index = {pool: at for at, pool in enumerate(pools, len(anchor.providers))}
    parents = list(anchor.layout.shape.parents)
    for tree, position in nodes:
        parent = tree.providers[position].parent
        if parent is not None and Pool(tree, parent) not in index:
            index[Pool(tree, parent)] = len(anchor.providers) + len(nodes)
            nodes.append(Pool(tree, parent))
        parents.append(None if parent is None else index[Pool(tree, parent)])
    return ancestry_of(tuple(parents), len(anchor.providers) + len(pools))
