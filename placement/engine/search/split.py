"""Gives the solver the bounds and then the shares of split groups, once each group has a number of providers."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from placement.engine.budget import Budget
from placement.engine.search import pruning
from placement.engine.search.compiled import CompiledQuery
from placement.engine.search.division import Amount, divide, possible_counts
from placement.engine.search.problem import Assignment, Divided, Problem, members

_ROUNDING = 1e-9


class Partial(NamedTuple):
    """The state of a search that is under way."""

    domains: tuple[int, ...]
    rooms: tuple[tuple[int, ...], ...]
    """What is left when each provider that is taken gives its smallest share."""
    taken: tuple[int, ...]
    """A mask of the providers that each kind has taken."""
    open_slots: Mapping[int, int]
    """The number of slots that each kind has left."""


class _Want(NamedTuple):
    """What a kind still needs of one class, from the providers that it has taken and so many more of a domain."""

    missing: int
    taken: int
    slots: int
    domain: int


class SplitClass(NamedTuple):
    """A class that some split groups ask for."""

    column: int
    """Its place among the contended classes."""
    amounts: Mapping[int, int]
    """The amount that each kind asks for."""
    smallest: Sequence[int]
    steps: Sequence[int]
    """The step size of each provider. `smallest` has each provider's smallest share."""

    def options(self, at: int, room: int) -> range:
        return range(self.smallest[at], room + 1, self.steps[at])


def split_classes(compiled: CompiledQuery, problem: Problem) -> list[SplitClass]:
    return [
        SplitClass(
            column,
            {at: amount for at in compiled.splits for one, amount in compiled.kinds[at].resources if one == name},
            *zip(*[units[column] for units in problem.units], strict=True),
        )
        for column, name in enumerate(compiled.contended)
        if name in compiled.split_classes
    ]


class Split:
    """Prunes and divides split groups of given sizes. Its bounds may miss an impossibility, never invent one."""

    def __init__(
        self, compiled: CompiledQuery, classes: Sequence[SplitClass], sizes: Mapping[int, int], budget: Budget
    ) -> None:
        self._compiled, self._classes, self._budget = compiled, classes, budget
        self.sizes = sizes
        """The number of providers of each split kind."""
        self.step_cost = 4 + sum([len(one.amounts) * (2 + len(one.steps) // 4) for one in classes])

    def smallest_share(self, kind: int, provider: int) -> tuple[int, ...]:
        demand = list(self._compiled.demands[kind])
        for one in self._classes:
            demand[one.column] *= one.smallest[provider]
        return tuple(demand)

    def later_alike(self, kind: int) -> list[int]:
        """Returns the later groups that could trade all their providers with this one."""
        span_of, size = self._compiled.span_of, self.sizes[kind]
        return [at for at in self.sizes if at > kind and span_of[at] == span_of[kind] and self.sizes[at] == size]

    def narrowed(self, partial: Partial) -> tuple[int, ...]:
        """Returns the domains without the providers that are too small for the amounts, or () if none would do."""
        domains = list(partial.domains)
        shortfalls: dict[int, list[tuple[int, list[int]]]] = {kind: [] for kind in self.sizes}
        for one in self._classes:
            rooms, smallest, wants = [room[one.column] for room in partial.rooms], one.smallest, []
            for kind, amount in one.amounts.items():
                taken, slots = list(members(partial.taken[kind])), partial.open_slots.get(kind, 0)
                missing = amount - sum([smallest[at] for at in taken])
                able = [at for at in members(domains[kind]) if rooms[at] >= smallest[at]]
                largest = sorted([rooms[at] for at in able], reverse=True)[:slots]
                shortfall = missing - sum([rooms[at] for at in taken])
                spare = sum(largest) - shortfall
                if spare < 0 or len(able) < slots or sum(sorted([smallest[at] for at in able])[:slots]) > missing:
                    return ()
                domains[kind] = sum([1 << at for at in able if rooms[at] + spare >= largest[-1]])
                wants.append(_Want(missing, partial.taken[kind], slots, domains[kind]))
                if shortfall > 0:
                    shortfalls[kind].append((shortfall, rooms))
            whole = list(self._whole_wants(partial, one.column))
            if (len(wants) > 1 and _fall_short(wants, rooms)) or (whole and _fall_short(wants + whole, rooms)):
                return ()
        for kind, some in shortfalls.items():
            if len(some) > 1 and _no_mix_suffices(some, domains[kind], partial.open_slots[kind]):
                return ()
        return tuple(domains)

    def still_useful(self, partial: Partial, kind: int, untried: int) -> int:
        """Returns which of the `untried` could fill a kind's next slot, if its later slots must take from them too."""
        if kind not in self.sizes:
            return untried
        domains = self.narrowed(
            partial._replace(domains=(*partial.domains[:kind], untried, *partial.domains[kind + 1 :]))
        )
        return domains[kind] if domains else 0

    def is_refuted(self, partial: Partial) -> bool:
        """Returns True if steps cannot add up to an amount, or if groups overfill their providers. It is costly."""
        for one in self._classes:
            rooms = [room[one.column] for room in partial.rooms]
            for kind, amount in one.amounts.items():
                certain = [one.options(at, rooms[at] + one.smallest[at]) for at in members(partial.taken[kind])]
                optional = [one.options(at, rooms[at]) for at in members(partial.domains[kind])]
                if partial.open_slots.get(kind, 0) not in possible_counts(amount, certain, optional):
                    return True
        return self.overflows(partial)

    def overflows(self, partial: Partial) -> bool:
        """Returns whether the groups need more than their providers have, however many of those each may take."""
        for one in self._classes:
            whole = self._whole_wants(partial, one.column)
            needs = [pruning.Need(want.missing // want.slots, want.slots, want.domain) for want in whole]
            for kind, amount in one.amounts.items():
                missing = amount - sum([one.smallest[at] for at in members(partial.taken[kind])])
                needs.append(pruning.Need(1, missing, partial.taken[kind] | partial.domains[kind]))
            if len(needs) > 1 and pruning.overflows(needs, [room[one.column] for room in partial.rooms]):
                return True
        return False

    def divided(self, slots: Assignment, done: Partial) -> Divided | None:
        """Returns the assignment with its shares, or None if these providers have no division. Raises `GaveUp`."""
        providers = {kind: list(members(done.taken[kind])) for kind in self.sizes}
        shares = {}
        for one in self._classes:
            rooms: dict[int, int] = {}
            for kind in one.amounts:
                for at in providers[kind]:
                    rooms[at] = rooms.get(at, done.rooms[at][one.column]) + one.smallest[at]
            amounts = [
                Amount(
                    total,
                    {at: one.options(at, done.rooms[at][one.column] + one.smallest[at]) for at in providers[kind]},
                )
                for kind, total in one.amounts.items()
            ]
            if (division := divide(amounts, rooms, self._budget)) is None:
                return None
            for kind, found in zip(one.amounts, division, strict=True):
                shares[kind, self._compiled.contended[one.column]] = found
        parts = []
        for kind, positions in providers.items():
            by_class = [shares[kind, name] for name, _ in self._compiled.kinds[kind].resources]
            parts.append(tuple([(at, tuple([found[at] for found in by_class])) for at in positions]))
        return Divided(slots[: len(self._compiled.slots)], tuple(parts))

    def _whole_wants(self, partial: Partial, column: int) -> Iterator[_Want]:
        for kind, slots in partial.open_slots.items():
            if kind not in self.sizes and (amount := self._compiled.demands[kind][column]):
                yield _Want(amount * slots, 0, slots, partial.domains[kind])


def _fall_short(wants: Sequence[_Want], rooms: Sequence[int]) -> bool:
    """Returns True if the kinds lack room even when they use each other's providers, and take the largest."""
    taken = anyone = missing = slots = 0
    for want in wants:
        taken, anyone = taken | want.taken, anyone | want.domain
        missing, slots = missing + want.missing, slots + want.slots
    largest = sorted([rooms[at] for at in members(anyone & ~taken)], reverse=True)[:slots]
    return sum([rooms[at] for at in members(taken)]) + sum(largest) < missing


def _no_mix_suffices(shortfalls: Sequence[tuple[int, Sequence[int]]], domain: int, slots: int) -> bool:
    """Returns True if no choice of so many providers covers every shortfall.

    The providers that are rich in one class may be poor in another, so this adds up their shares of all.
    """
    worth = [sum([min(1, rooms[at] / shortfall) for shortfall, rooms in shortfalls]) for at in members(domain)]
    return sum(sorted(worth, reverse=True)[:slots]) < len(shortfalls) - _ROUNDING
