"""Anchors that a query cannot tell apart except by their rooms, and the rules for who may fill a slot."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import TypeVar

from placement.engine.search.compiled import ISOLATION, CompiledQuery, SlotKind
from placement.engine.search.problem import Ancestry, Problem, ancestry_of
from placement.model.tree import Pool, Provider, Tree

Item = TypeVar("Item")
Levels = tuple[int, ...]
"""For each stock that matters, how many of its class's steps fit into its room."""


def picker(positions: Sequence[int]) -> Callable[[Sequence[Item]], Sequence[Item]]:
    """Like `itemgetter`, but gives a sequence however few the positions are."""
    if len(positions) > 1:
        return itemgetter(*positions)
    return itemgetter(slice(positions[0], positions[0] + 1) if positions else slice(0))


class HostClass:
    """Built from one anchor, and true of every anchor with the same shape, relevant names and pools.

    Positions in the reach are the anchor's own providers and then the pools.
    """

    def __init__(self, compiled: CompiledQuery, anchor: Tree, pools: Sequence[Pool]) -> None:
        self.compiled = compiled
        self.pools = tuple(pools)
        self.pool_uuids = tuple(pool.provider.uuid for pool in pools)
        reach = [(anchor, provider) for provider in anchor.providers] + [(pool.tree, pool.provider) for pool in pools]
        self.size = len(reach)
        self.sharing = frozenset(at for at, (_, provider) in enumerate(reach) if provider.is_pool)

        anchor_qualifies = compiled.query.root_traits.met_by(anchor.root.traits)
        self.eligible = [
            [at for at, place in enumerate(reach) if anchor_qualifies and _may_fill(kind, anchor, *place)]
            for kind in compiled.kinds
        ]
        """By kind, who could fill it given enough room."""
        self.own = (1 << len(anchor.providers)) - 1
        """The anchor's own providers, as a mask."""

        wanted = {
            (at, name)
            for kind, ats in zip(compiled.kinds, self.eligible, strict=True)
            for at in ats
            for name, _ in kind.resources
        }
        own = {unit[:2]: index for index, unit in enumerate(anchor.layout.shape.units) if unit[:2] in wanted}
        self.stocks = [*own, *sorted(wanted.difference(own))]
        """The (position, class) of each stock that matters: the anchor's own, then the pools'."""
        self.own_rooms: Callable[[Sequence[int]], Sequence[int]] = picker(list(own.values()))
        self.steps = [compiled.steps[name] for _, name in self.stocks]
        self._pool_levels = tuple(
            bisect_right(compiled.steps[name], reach[at][1].stocks[name].room) for at, name in self.stocks[len(own) :]
        )
        self._clauses = tuple(
            sum(1 << at for at, (_, provider) in enumerate(reach) if not clause.isdisjoint(provider.traits))
            for clause in compiled.clauses
        )
        needs_ancestry = compiled.query.same_subtree or compiled.query.one_provider_per_tree
        self._ancestry = _ancestry(anchor, pools) if needs_ancestry else None

    def levels(self, rooms: Sequence[int]) -> Levels:
        """`rooms` follows `stocks`; it may stop short of the pools', which then count as they are."""
        return tuple(map(bisect_right, self.steps, rooms))

    def problem(self, levels: Levels) -> Problem:
        levels += self._pool_levels[len(self._pool_levels) - (len(self.stocks) - len(levels)) :]
        room = {
            stock: steps[level - 1] if level else 0
            for stock, steps, level in zip(self.stocks, self.steps, levels, strict=True)
        }
        domains = []
        for kind, ats in zip(self.compiled.kinds, self.eligible, strict=True):
            for name, amount in kind.resources:
                ats = [at for at in ats if amount <= room[at, name]]
            domains.append(sum([1 << at for at in ats]))
        contended = self.compiled.contended
        rooms = tuple(
            tuple([room.get((at, name), int(name == ISOLATION)) for name in contended])
            for at in range(self.size if contended else 0)
        )
        return Problem(tuple(domains), rooms, self._clauses, self._ancestry)


def _may_fill(kind: SlotKind, anchor: Tree, tree: Tree, provider: Provider) -> bool:
    """Everything that a slot asks of its provider, except room."""
    group = kind.group
    for name, amount in kind.resources:
        if name not in provider.stocks or not provider.stocks[name].is_valid_unit(amount):
            return False
    if group.in_tree is not None and group.in_tree not in tree.uuids:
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
    """A pool keeps its ancestry in its own tree, through providers that are out of reach."""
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
