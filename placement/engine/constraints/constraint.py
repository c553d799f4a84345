"""What the placer asks of a rule."""

import abc
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import ClassVar

from placement.engine.integer_program import IntegerProgram
from placement.model.tree import Tree


class Rule(abc.ABC):
    """Divides the hosts into domains, and limits the new claims in each. `domain` and `most` make a whole rule.

    It keeps no count of its own: `added` holds the claims that the present attempt has given each domain.
    """

    spans_hosts: ClassVar[bool] = True
    """False if each host is a domain by itself."""

    @abc.abstractmethod
    def domain(self, host: Tree) -> Hashable: ...

    @abc.abstractmethod
    def most(self, domain: Hashable) -> int: ...

    def allows(self, domain: Hashable, added: Counter[Hashable]) -> bool:
        """Whether it may have one more. A domain that is refused is not asked about again."""
        return added[domain] < self.most(domain)

    def turn(self, domain: Hashable, added: Counter[Hashable]) -> int:
        """Domains with a lower one go first, whatever their hosts score. It may only rise as claims are added."""
        return 0

    def constrain(self, program: IntegerProgram, added: Mapping[Hashable, Sequence[int]]) -> None:
        """The same as `allows`, for the exact solver. A domain's new claims are the sum of its variables."""
        for domain, variables in added.items():
            program.require(dict.fromkeys(variables, 1), most=self.most(domain))


def most_on(host: Tree, rules: Sequence[Rule]) -> int | None:
    """The most new claims that the rules let a host take, if there are any rules."""
    return min([rule.most(rule.domain(host)) for rule in rules], default=None)
