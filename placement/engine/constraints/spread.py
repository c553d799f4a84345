"""Members go to the domain that has fewest, and never make one exceed the emptiest by more than `max_skew`."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import NamedTuple

from placement.engine.constraints.constraint import Rule
from placement.engine.integer_program import IntegerProgram
from placement.model.node_groups import even_level
from placement.model.tree import Tree


class _Counted(NamedTuple):
    attempt: object
    total: int
    fewest: int
    up_to_level: int


class EvenSpread(Rule):
    def __init__(
        self, domain_of: Callable[[Tree], Hashable], present: Mapping[Hashable, int], count: int, max_skew: int
    ) -> None:
        """`present` has every domain, with its members so far. `count` more are to come."""
        self._domain_of, self._present, self._count, self._max_skew = domain_of, present, count, max_skew
        self._level = even_level(list(present.values()), count)
        self._odd = count - sum(max(0, self._level - members) for members in present.values())
        """The members that are left when every domain has reached the level."""
        self._counted = _Counted(None, 0, 0, 0)

    def domain(self, host: Tree) -> Hashable:
        return self._domain_of(host)

    def most(self, domain: Hashable) -> int:
        return self._count if domain in self._present else 0

    def turn(self, domain: Hashable, added: Counter[Hashable]) -> int:
        return self._present[domain] + added[domain]

    def allows(self, domain: Hashable, added: Counter[Hashable]) -> bool:
        """A domain gets its even share also when another is full, so that a refusal can say which fell short."""
        members = self.turn(domain, added)
        if members < self._level:
            return True
        # Counting every domain is dear. An earlier count of this attempt can only refuse too much.
        if self._counted.attempt is not added:
            self._counted = self._count_all(added)
        if self._counted.total != added.total() and not self._leaves_room(members, added):
            self._counted = self._count_all(added)
        return self._leaves_room(members, added)

    def _leaves_room(self, members: int, added: Counter[Hashable]) -> bool:
        if members < self._counted.fewest + self._max_skew:
            return True
        return members == self._level and added.total() - self._counted.up_to_level < self._odd

    def _count_all(self, added: Counter[Hashable]) -> _Counted:
        up_to_level = sum(min(new, max(0, self._level - self._present[domain])) for domain, new in added.items())
        return _Counted(added, added.total(), min(self.turn(one, added) for one in self._present), up_to_level)

    def constrain(self, program: IntegerProgram, added: Mapping[Hashable, Sequence[int]]) -> None:
        fewest, beyond = program.variable(self._level), max(self._present.values())
        for domain, present in self._present.items():
            new = dict.fromkeys(added.get(domain, ()), 1)
            program.require(new | {fewest: -1}, least=-present)
            # A domain that is already too full breaks no rule as long as it does not grow.
            grows = program.variable(1)
            program.require(new | {grows: -self._count}, most=0)
            program.require(new | {fewest: -1, grows: beyond}, most=self._max_skew - present + beyond)
