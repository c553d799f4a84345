"""Runs one query over many anchors, solving each distinct problem once."""

import functools
from bisect import bisect_right
from collections.abc import Hashable, Iterable, Iterator, Sequence

from placement.engine.budget import OVERHEAD, Budget, GaveUp
from placement.engine.search.compiled import CompiledQuery
from placement.engine.search.host_class import HostClass, Levels, picker
from placement.engine.search.problem import Assignment, Problem, able, members
from placement.engine.search.sizes import fewest_providers_first
from placement.engine.search.solutions import Lazy, Solutions
from placement.engine.search.solver import Solver
from placement.model.inventory import Stock
from placement.model.names import SHARING_TRAIT
from placement.model.query import UNSUFFIXED, Query
from placement.model.tree import Layout, Pool, Pools, Shape, Tree

Viable = tuple[Tree, HostClass, Solutions]
_FEW_POOLS = 32
_compiled = functools.lru_cache(64)(CompiledQuery)


class Search:
    """Solves one query on the trees of one snapshot. `pools` must be all the pools that could serve it."""

    def __init__(self, query: Query, pools: Pools, budget: Budget, earning: int = 0) -> None:
        """Compiles the query. The budget gets `earning` for each provider of an anchor that poses something new."""
        self.compiled = _compiled(query)
        self.pools, self.budget, self._earning = pools, budget, earning
        self._traits = query.trait_names | {SHARING_TRAIT}
        self._aggregates = query.aggregate_uuids
        self._amounts: dict[str, set[int]] = {}
        for name, amount in query.amounts():
            self._amounts.setdefault(name, set()).add(amount)
        self._named_providers = frozenset(group.in_tree for group in query.groups if group.in_tree)
        unsuffixed = [group.aggregates for group in query.groups if group.suffix == UNSUFFIXED]
        self._minds_whose_pool = bool(query.same_subtree or query.one_provider_per_tree or any(unsuffixed))
        self._by_anchor: dict[Tree, HostClass] = {}
        self._by_layout: dict[Layout, HostClass] = {}
        self._by_likeness: dict[Hashable, HostClass] = {}
        self._paid: set[HostClass] = set()
        self._ordinary: dict[Layout, tuple[HostClass, int, int, dict[int, Solutions]]] = {}
        """For a layout that no special anchor has: its class, and the entry of `_by_rooms`."""
        self._by_rooms: dict[tuple[HostClass, Shape], tuple[int, int, dict[int, Solutions]]] = {}
        """Each model's `room_test` for a shape, and its solutions by the outcome of that test."""
        self._met: set[tuple[HostClass, Shape]] = set()
        self._classes, self._shapes, self._shape_numbers = query.class_names, dict[Shape, int](), dict[Hashable, int]()
        self._models: dict[HostClass, HostClass] = {}
        """For each class, the first class with alike pools: its model. Both pose the same problems."""
        self._models_by_likeness: dict[Hashable, HostClass] = {}
        self._by_levels: dict[tuple[HostClass, Levels], Solutions] = {}
        self._by_problem: dict[Problem, Solutions] = {}
        self._by_core: dict[Problem, Lazy] = {}
        self._dead: set[Hashable] = set()

    def viable(self, anchors: Iterable[Tree]) -> Iterator[Viable]:
        """Yields the anchors that have a solution. Nearly every one is like an earlier one, and costs two lookups."""
        ordinary = self._ordinary
        for anchor in anchors:
            try:
                host_class, offset, mask, known = ordinary[anchor.layout]
                solutions = known[(anchor.packed_rooms + offset) & mask]
            except KeyError:
                host_class, solutions = self.solve(anchor)
            if solutions.first is not None:
                yield anchor, host_class, solutions

    def solve(self, anchor: Tree) -> tuple[HostClass, Solutions]:
        """Returns an anchor's class and solutions."""
        if not (ordinary := self._ordinary.get(anchor.layout)):
            return self._solve_new_layout(anchor)
        host_class, offset, mask, known = ordinary
        outcome = (anchor.packed_rooms + offset) & mask
        if solutions := known.get(outcome):
            return host_class, solutions
        model = self._models.get(host_class, host_class)
        key = model, model.levels(model.own_rooms(anchor))
        if not (solutions := self._by_levels.get(key)):
            self.budget.earn(self._earning * len(anchor.providers))
            solutions = self._posed(*key)
        if key in self._by_levels:  # or else the budget did not allow it
            known[outcome] = solutions
        return host_class, solutions

    def _solve_new_layout(self, anchor: Tree) -> tuple[HostClass, Solutions]:
        self.budget.earn(self._earning * len(anchor.providers))
        layout, host_class = anchor.layout, self.host_class(anchor)
        model = self._models.get(host_class, host_class)
        if model not in self._paid:
            if not self._pays(2 * len(self.compiled.kinds) * (host_class.own_size + len(host_class.reached))):
                return host_class, Solutions.abandoned(self.compiled)
            self._paid.add(model)
        if (key := (model, layout.shape)) not in self._met:  # Where no two hosts are alike, no test is used again.
            self._met.add(key)
        elif not self._named_providers and anchor not in self._by_anchor:
            if (test := self._by_rooms.get(key)) is None:
                test = self._by_rooms[key] = *model.room_test(layout.shape), {}
            self._ordinary[layout] = host_class, *test
            offset, mask, known = test
            if solutions := known.get((anchor.packed_rooms + offset) & mask):
                return host_class, solutions
        return host_class, self.solutions(model, model.own_rooms(anchor))

    def host_class(self, anchor: Tree) -> HostClass:
        if not self._is_special(anchor):
            return self._by_layout.get(anchor.layout) or self._class_of_new_layout(anchor)
        if anchor not in self._by_anchor:
            self._by_anchor[anchor] = HostClass(self.compiled, anchor, self.pools.reached_from(anchor), alone=True)
        return self._by_anchor[anchor]

    def solutions(self, host_class: HostClass, rooms: Sequence[int]) -> Solutions:
        """Returns the solutions for these rooms, which follow `host_class.stocks` and may leave out the pools."""
        key = host_class, host_class.levels(rooms)
        return self._by_levels.get(key) or self._posed(*key)

    def _posed(self, host_class: HostClass, levels: Levels) -> Solutions:
        if not self._pays(len(host_class.stocks) + len(self.compiled.kinds) * host_class.size // 4):
            return Solutions.abandoned(self.compiled)
        problem = host_class.problem(levels)
        if (solutions := self._by_problem.get(problem)) is None:
            solutions = self._by_problem[problem] = Solutions(self.compiled, problem, self._shared_solver(problem))
        self._by_levels[host_class, levels] = solutions
        return solutions

    def solver(self, problem: Problem, preference: Sequence[int] = ()) -> Iterable[Assignment]:
        solver = fewest_providers_first if self.compiled.splits else Solver
        return solver(self.compiled, problem, self.budget, self._dead, preference)

    def _shared_solver(self, problem: Problem) -> Iterable[Assignment]:
        if forced := _forced(self.compiled, problem):
            return [forced]
        if not (found := _without_useless_providers(problem)):
            return self.solver(problem)
        core, positions = found
        if (solutions := self._by_core.get(core)) is None:
            solutions = self._by_core[core] = Lazy(self.solver(core))
        return _at_former_positions(solutions, positions)

    def _is_special(self, anchor: Tree) -> bool:
        """Returns whether an anchor needs a class of its own.

        It does if the query names it, or if it must tell its own pools from the others.
        """
        if not self._named_providers.isdisjoint(anchor.uuids):
            return True
        if anchor.root_id not in self.pools.root_ids:
            return False
        if not all(provider.aggregates for provider in anchor.providers if provider.is_pool):
            return True  # nobody else reaches that pool
        # With a class of its own a host takes from its own pools first, but that costs the number of pools each time.
        among_few = len(self.pools.reached_from(anchor)) <= _FEW_POOLS
        return len(anchor.providers) > 1 and (among_few or self._minds_whose_pool)

    def _pays(self, units: int) -> bool:
        try:
            self.budget.work(OVERHEAD + units)
        except GaveUp:
            return False
        return True

    def _class_of_new_layout(self, anchor: Tree) -> HostClass:
        layout, reached = anchor.layout, self.pools.reached_from(anchor)
        seen = self._as_seen(layout)
        if (host_class := self._by_likeness.get((seen, id(reached)))) is None:
            host_class = self._by_likeness[seen, id(reached)] = HostClass(self.compiled, anchor, reached)
            if reached and (pools := self._likeness_of_pools(anchor, reached)):
                self._models[host_class] = self._models_by_likeness.setdefault((seen, pools), host_class)
        self._by_layout[layout] = host_class
        return host_class

    def _as_seen(self, layout: Layout) -> Hashable:
        """Returns a key that is equal for layouts which the query cannot tell apart."""
        shape, _ = layout.shape.with_only(self._classes)
        if (number := self._shapes.get(shape)) is None:
            stocks = [(*unit[:2], self._units_as_seen(*unit[1:])) for unit in shape.units]
            number = self._shape_numbers.setdefault((shape.parents, *stocks), len(self._shape_numbers))
            self._shapes[shape] = number
        return number, layout.as_seen_with(self._traits, self._aggregates)

    def _units_as_seen(self, name: str, min_unit: int, step_size: int) -> Hashable:
        """Returns which of the amounts that are asked for are valid units. A split amount can have any shares."""
        if name in self.compiled.split_classes:
            return min_unit, step_size
        stock = Stock(0, 0, min_unit, 0, step_size)
        return frozenset(filter(stock.is_valid_unit, self._amounts[name]))

    def _likeness_of_pools(self, anchor: Tree, reached: Sequence[Pool]) -> Hashable:
        """Returns a key that is equal for alike pools.

        It is None unless each pool is a tree by itself, which nothing but its layout and its rooms can tell from
        another.
        """
        if self._named_providers or anchor.root_id in self.pools.root_ids or len(reached) > _FEW_POOLS:
            return None
        if any(len(pool.tree.providers) > 1 for pool in reached):
            return None
        steps = self.compiled.steps
        return tuple(
            (
                self._as_seen(pool.tree.layout),
                *[bisect_right(steps[name], one.room) for name, one in pool.provider.stocks.items() if name in steps],
            )
            for pool in reached
        )


def _forced(compiled: CompiledQuery, problem: Problem) -> Assignment | None:
    """Returns the solution if each slot has one provider and no slot can hinder another, as on a flat host."""
    domains = problem.domains
    if compiled.contended or problem.ancestry or len(compiled.slots) != len(domains):
        return None
    unsuffixed = able(problem, [number for number, kind in enumerate(compiled.kinds) if kind.unsuffixed])
    if all(domain.bit_count() == 1 for domain in domains) and all(clause & unsuffixed for clause in problem.clauses):
        return tuple([domain.bit_length() - 1 for domain in domains])
    return None


def _without_useless_providers(problem: Problem) -> tuple[Problem, Sequence[int]] | None:
    """Returns the problem without its useless providers, and the former position of each that stays.

    Hosts that differ only in such providers then pose one problem. Eight devices of which any four are taken would
    otherwise pose 70. Returns None if there is no gap to close, or if positions stand for more than room.
    """
    useful = problem.providers
    if problem.ancestry or problem.units or not useful & (useful + 1):
        return None
    kept = list(members(useful))
    domains = tuple([_closed_up(mask, useful) for mask in problem.domains])
    clauses = tuple([_closed_up(mask, useful) for mask in problem.clauses])
    return Problem(domains, problem.rooms and tuple(picker(kept)(problem.rooms)), clauses, None), kept


@functools.lru_cache(4096)
def _closed_up(mask: int, kept: int) -> int:
    """Returns a mask with only the positions in `kept`, which are numbered anew from zero."""
    return sum([1 << now for now, was in enumerate(members(kept)) if mask >> was & 1])


def _at_former_positions(solutions: Lazy, positions: Sequence[int]) -> Iterator[Assignment]:
    """Yields the solutions of the whole problem, in the order in which its own search would give them."""
    for assignment in solutions:
        yield tuple([positions[at] for at in assignment])
    if solutions.gave_up:
        raise GaveUp
