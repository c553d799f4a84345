"""Solves one problem by backtracking. Every constraint prunes as slots are filled, never afterwards."""

import itertools
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from placement.engine.budget import Budget
from placement.engine.search import pruning
from placement.engine.search.compiled import CompiledQuery
from placement.engine.search.problem import Ancestry, Assignment, Problem, members
from placement.engine.search.split import Partial, Split

_FLOW_COST = 12
"""The cost of a flow computation, in dead ends."""


class _State(NamedTuple):
    """What is left to decide after `depth` slots. States are immutable, so backtracking is dropping one."""

    depth: int
    domains: tuple[int, ...]
    """The providers that could take each kind's next slot. It is zero for a kind that is complete."""
    rooms: tuple[tuple[int, ...], ...]
    clauses: tuple[int, ...]
    """The unsuffixed group's trait clauses that are still unmet."""
    subtrees: tuple[tuple[int, int], ...]
    """For each `same_subtree` list, the common ancestors of its providers so far, and those that it has chosen."""
    taken: tuple[int, ...]
    """Each kind's providers so far, if a group is split. `rooms` counts their smallest shares."""


@dataclass(slots=True)
class _Frame:
    state: _State
    untried: int
    solutions_before: int
    dead_ends_before: int
    flow_checked: bool = False


class Solver:
    """Yields each solution once, up to permutations of interchangeable slots.

    `dead` holds the states found to have no solution, and may be shared between all problems of one plan.
    `preference` lists provider positions in the order to try them; the default is ascending, or the tightest fit
    first where amounts differ. `split` gives each split group so many slots, and divides its amounts; without it
    such a group only has to find one provider.
    """

    def __init__(
        self,
        compiled: CompiledQuery,
        problem: Problem,
        budget: Budget,
        dead: set[Hashable],
        preference: Sequence[int] = (),
        split: Split | None = None,
    ) -> None:
        self._compiled, self._problem, self._budget, self._dead = compiled, problem, budget, dead
        self._preference, self._split = preference, split
        kinds = compiled.kinds
        # The scarcest kinds and the largest pieces go first: they fail soonest and leave the most choice.
        self._order = sorted(
            range(len(kinds)),
            key=lambda kind: (kinds[kind].is_split, problem.domains[kind].bit_count(), -sum(compiled.demands[kind])),
        )
        sizes = split.sizes if split else {}
        self._kind_at = [kind for kind in self._order for _ in range(sizes.get(kind) or kinds[kind].count)]
        self._open_at: dict[int, list[tuple[int, int]]] = {}
        self._packs_mixed_amounts = any(len(set(amounts) - {0}) > 1 for amounts in zip(*compiled.demands, strict=True))
        self._solutions = self._dead_ends = 0

    def has_too_many_slots(self) -> bool:
        """Returns True if counting shows that the slots cannot be filled. More slots would then fail too."""
        return self._refuted(self._start(), pruning.counting_refutes)

    def __iter__(self) -> Iterator[Assignment]:
        start = self._pruned(self._start())
        if start is None:
            return
        depth_of_slot = sorted(range(len(self._kind_at)), key=self._kind_at.__getitem__)
        chosen = [0] * len(self._kind_at)
        stack = [self._frame(start)]
        while stack:
            if not self._solutions and self._proves_hopeless(stack[0]):
                self._dead.add(self._signature(start))
                return
            frame = stack[-1]
            fruitless = frame.solutions_before == self._solutions
            if not frame.untried or (fruitless and self._proves_hopeless(frame)):
                stack.pop()
                if fruitless:
                    self._dead.add(self._signature(frame.state))
                    if stack:
                        self._reject(stack[-1], chosen[stack[-1].state.depth])
                continue
            if not self._is_wasting:
                self._budget.work(self._step_cost(frame.state.depth))
            provider = chosen[frame.state.depth] = self._next_of(frame)
            state = self._filled(frame.state, provider, frame.untried)
            frame.untried ^= 1 << provider
            if state is None:
                self._reject(frame, provider)
            elif state.depth < len(chosen):
                stack.append(self._frame(state))
            elif assignment := self._completed(tuple([chosen[depth] for depth in depth_of_slot]), state):
                self._solutions += 1
                yield assignment
            else:
                self._reject(frame, provider)

    def _start(self) -> _State:
        problem, subtrees = self._problem, ((-1, 0),) * len(self._compiled.query.same_subtree)
        taken = (0,) * len(problem.domains) if self._split else ()
        return _State(0, problem.domains, problem.rooms, problem.clauses, subtrees, taken)

    def _completed(self, slots: Assignment, state: _State) -> Assignment | None:
        return self._split.divided(slots, self._partial(state)) if self._split else slots

    def _partial(self, state: _State) -> Partial:
        return Partial(state.domains, state.rooms, state.taken, dict(self._open(state.depth)))

    def _step_cost(self, depth: int) -> int:
        """Returns the units of work for one step.

        Bounds are tried at every step only where amounts differ, and cost much more than the step itself.
        """
        kinds = len(self._open(depth))
        if self._split:
            return self._split.step_cost + kinds
        return 4 + kinds * (3 + len(self._problem.rooms) // 16) if self._packs_mixed_amounts else 4 + kinds // 2

    @property
    def _is_wasting(self) -> bool:
        """Whether dead ends count as waste.

        Those in proportion to the solutions are useful work, so a large, easy search wastes nothing.
        """
        return self._dead_ends > 3 * _FLOW_COST + len(self._kind_at) * self._solutions

    def _frame(self, state: _State) -> _Frame:
        return _Frame(state, state.domains[self._kind_at[state.depth]], self._solutions, self._dead_ends)

    def _next_of(self, frame: _Frame) -> int:
        untried = frame.untried
        if self._preference:
            return next(provider for provider in self._preference if untried >> provider & 1)
        if self._packs_mixed_amounts and frame.state.depth + 1 < len(self._kind_at):
            return min(members(untried), key=frame.state.rooms.__getitem__)
        return (untried & -untried).bit_length() - 1

    def _open(self, depth: int) -> list[tuple[int, int]]:
        """Returns each kind that has slots left at this depth, with how many."""
        if depth not in self._open_at:
            self._open_at[depth] = [(kind, len(list(run))) for kind, run in itertools.groupby(self._kind_at[depth:])]
        return self._open_at[depth]

    def _filled(self, state: _State, provider: int, untried: int) -> _State | None:
        """Returns the state after `provider` takes the next slot, or None if that is known to lead nowhere."""
        compiled, ancestry, bit = self._compiled, self._problem.ancestry, 1 << provider
        depth, rooms, clauses, subtrees, taken = state.depth + 1, *state[2:]
        filled = self._kind_at[state.depth]
        kind, demand = compiled.kinds[filled], compiled.demands[filled]
        domains = list(state.domains)
        # Interchangeable slots never go back to a provider already tried, which is what leaves out permutations.
        domains[filled] = untried if self._kind_at[depth : depth + 1] == [filled] else 0
        if self._split and kind.is_split:
            demand = self._split.smallest_share(filled, provider)
            domains[filled] &= ~bit
            for later in () if taken[filled] else self._split.later_alike(filled):
                domains[later] &= untried
            taken = (*taken[:filled], taken[filled] | bit, *taken[filled + 1 :])
        elif not (clauses or ancestry) and (depth == len(self._kind_at) or not any(demand)):
            return _State(depth, tuple(domains), rooms, clauses, subtrees, taken)  # no open slot is affected
        if any(demand):
            left = tuple(map(int.__sub__, rooms[provider], demand))
            rooms = (*rooms[:provider], left, *rooms[provider + 1 :])
            for other, _ in self._open(depth):
                if domains[other] & bit and any(map(int.__gt__, compiled.demands[other], left)):
                    domains[other] ^= bit
        if clauses and kind.unsuffixed:
            clauses = tuple(clause for clause in clauses if not clause & bit)
        if ancestry:
            if compiled.query.one_provider_per_tree:
                domains = [domain & (~ancestry.whole_tree[provider] | bit) for domain in domains]
            above, lists = ancestry.above[provider], list(subtrees)
            for at in kind.subtrees:
                common, chosen = lists[at]
                lists[at] = common & above, (chosen | bit) & common & above
            subtrees = tuple(lists)
        return self._pruned(_State(depth, tuple(domains), rooms, clauses, subtrees, taken))

    def _pruned(self, state: _State) -> _State | None:
        kinds, still_open = self._compiled.kinds, self._open(state.depth)
        if state.subtrees and self._problem.ancestry:
            narrowed = self._within_subtrees(state, self._problem.ancestry)
            if narrowed is None:
                return None
            state = narrowed
        domains = state.domains
        if self._split:
            if not (domains := self._split.narrowed(self._partial(state))):
                return None
            state = state._replace(domains=domains)
        if not all(domains[kind] for kind, _ in still_open):
            return None
        for clause in state.clauses:
            if not any(domains[kind] & clause for kind, _ in still_open if kinds[kind].unsuffixed):
                return None
        # Equal amounts that pass the bounds at the start seldom meet a dead end, and are spared them until they do.
        may_fail = self._packs_mixed_amounts or self._dead_ends or not state.depth
        if (
            may_fail
            and len(self._kind_at) - state.depth > 1
            and (
                self._refuted(state, pruning.counting_refutes) or (self._dead and self._signature(state) in self._dead)
            )
        ):
            return None
        return state

    def _within_subtrees(self, state: _State, ancestry: Ancestry) -> _State | None:
        """Confines each list's open slots to the subtrees of the providers that could still be its top."""
        domains = list(state.domains)
        for kinds, (common, chosen) in zip(self._compiled.listed, state.subtrees, strict=True):
            listed = [kind for kind in kinds if domains[kind]]
            if chosen and not listed:
                continue
            tops = chosen
            for kind in listed:
                tops |= domains[kind] & common
            allowed = 0
            for top in members(tops):
                if all(domains[kind] & ancestry.below[top] for kind in listed):
                    allowed |= ancestry.below[top]
            if not allowed:
                return None
            for kind in listed:
                domains[kind] &= allowed
        return state._replace(domains=tuple(domains))

    def _refuted(self, state: _State, bound: Callable[[Sequence[pruning.Need], Sequence[int]], bool]) -> bool:
        demands = self._compiled.demands
        for index, rooms in enumerate(zip(*state.rooms, strict=True)):
            needs = [
                pruning.Need(demands[kind][index], slots, state.domains[kind])
                for kind, slots in self._open(state.depth)
                if demands[kind][index]
            ]
            if needs and bound(needs, rooms):
                return True
        return False

    def _proves_hopeless(self, frame: _Frame) -> bool:
        """Returns True if the costly bound refutes a frame.

        It is tried once, and only after as much work has been wasted below this frame.
        """
        if frame.flow_checked or self._dead_ends - frame.dead_ends_before < _FLOW_COST:
            return False
        frame.flow_checked = True
        if self._split:
            self._count_dead_ends(frame.state, _FLOW_COST)
            return self._split.is_refuted(self._partial(frame.state))
        if len({frame.state.domains[kind] for kind, _ in self._open(frame.state.depth)}) < 2:
            return False
        self._count_dead_ends(frame.state, _FLOW_COST)
        return self._refuted(frame.state, pruning.flow_refutes)

    @staticmethod
    def _masks(state: _State) -> tuple[int, ...]:
        return (*state.domains, *state.clauses, *state.taken, *itertools.chain.from_iterable(state.subtrees))

    def _reject(self, frame: _Frame, provider: int) -> None:
        """Counts a dead end at `provider`, and drops the untried providers that cannot be told from it."""
        ancestry, rooms, alike = self._problem.ancestry, frame.state.rooms, frame.untried
        for mask in self._masks(frame.state):
            alike &= mask if mask >> provider & 1 else ~mask
        units = self._problem.units
        for at in members(alike):
            same_place = not ancestry or ancestry.places[at] == ancestry.places[provider]
            if (
                same_place
                and (not rooms or rooms[at] == rooms[provider])
                and (not units or units[at] == units[provider])
            ):
                frame.untried ^= 1 << at
        if self._split and frame.untried:
            frame.untried = self._split.still_useful(
                self._partial(frame.state), self._kind_at[frame.state.depth], frame.untried
            )
        self._count_dead_ends(frame.state, 1)

    def _signature(self, state: _State) -> Hashable:
        """Returns a key that is equal for states which differ only by swapping interchangeable providers."""
        ancestry, rooms = self._problem.ancestry, state.rooms
        if self._split:
            rooms = tuple(room + sum(units, ()) for room, units in zip(rooms, self._problem.units, strict=True))
        masks = self._masks(state)
        distinct = list(dict.fromkeys(masks))
        relevant = 0
        for mask in (*state.domains, *state.taken, *(chosen for _, chosen in state.subtrees)):
            relevant |= mask
        providers = sorted(
            (rooms[at] if rooms else (), ancestry.places[at] if ancestry else 0, *[mask >> at & 1 for mask in distinct])
            for at in members(relevant)
        )
        return ancestry, tuple(sorted(self._open(state.depth))), tuple(map(distinct.index, masks)), tuple(providers)

    def _count_dead_ends(self, state: _State, count: int) -> None:
        self._dead_ends += count
        if self._is_wasting:
            providers = max(map(int.bit_count, state.domains))
            looks = max(len(self._open(state.depth)), len(state.subtrees))
            self._budget.waste(count * (looks + 2) * (providers + 4))
