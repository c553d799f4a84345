"""`together`: all workloads with one key share a host or a domain."""

from collections.abc import Iterator

import numpy as np

from placement.engine.constraints.constraint import (
    Changes,
    HostPenalties,
    Penalty,
    RootIds,
    StatedConstraint,
    host_names,
)
from placement.engine.integer_program import IntegerProgram
from placement.model import schema
from placement.model.constraints import LABEL_KEYS, Violation
from placement.model.tree import Tree


class Together(StatedConstraint):
    """If the members have been parted, the domain that has most of them is where they belong."""

    field = "together"
    schema = schema.record({"key": schema.EXTERNAL_ID}, {"label": schema.nullable(LABEL_KEYS)}, title="Together")
    moves_as_one = True

    @property
    def ranks_new_members(self) -> bool:
        return False

    def allows(self, source: Tree | None, target: Tree) -> bool:
        if self.stays(source, target):
            return True
        after = self.counts.copy()
        after[self.domain(target)] += 1
        if source:
            after[self.domain(source)] -= 1
        return after.total() - max(after.values()) <= self.excess()

    def penalty(self, source: Tree | None, target: Tree) -> Penalty:
        """Draws a member that has been parted from the others back to them."""
        if not (source and self.excess()):
            return (0,)
        return (int(self.counts[self.domain(target)] - self.stays(source, target) < max(self.counts.values())),)

    def penalties(self, root_ids: RootIds) -> HostPenalties | None:
        if not (self.is_per_host and (used := +self.counts)):
            return None
        return np.where(np.isin(root_ids, np.fromiter(used, np.intp, len(used))), 0.0, np.inf)

    def bound(self, program: IntegerProgram, changes: Changes) -> None:
        """One domain is chosen, and no more members than now end outside it."""
        domains = list(dict.fromkeys([*+self.counts, *changes]))
        chosen = {domain: program.variable(1) for domain in domains}
        program.require(dict.fromkeys(chosen.values(), 1), most=1)
        arriving = sum(program.most_of(one) for terms in changes.values() for one, sign in terms.items() if sign > 0)
        excess, outside = self.excess(), {domain: program.variable() for domain in domains}
        for domain in domains:
            terms = {**changes.get(domain, {}), outside[domain]: -1, chosen[domain]: -self.counts[domain] - arriving}
            program.require(terms, most=-self.counts[domain])
        program.require(dict.fromkeys(outside.values(), 1), most=excess)

    def excess(self) -> int:
        return self.counts.total() - max(self.counts.values(), default=0)

    def violations(self) -> Iterator[Violation]:
        if self.excess():
            detail = f"The members on {host_names(+self.hosts)} break {self.name}: they share no {self.topology}."
            yield Violation(self.field, self.field, detail)
