"""`apart`: a host or a domain has at most so many of the workloads with one key."""

import numpy as np

from placement.engine.constraints.constraint import HostPenalties, Penalty, RootIds, StatedConstraint
from placement.engine.integer_program import UNLIMITED
from placement.model import schema
from placement.model.constraints import LABEL_KEYS
from placement.model.inventory import MAX_AMOUNT
from placement.model.topology import Domain
from placement.model.tree import Tree

_FIELDS = {
    "label": schema.nullable(LABEL_KEYS),
    "most": schema.nullable({**schema.INTEGER, "minimum": 1, "maximum": MAX_AMOUNT}),
    "soft": schema.nullable(schema.BOOLEAN),
}


class Apart(StatedConstraint):
    """With `soft`, it forbids nothing, and only ranks a host lower for each member too many."""

    field = "apart"
    schema = schema.record({"key": schema.EXTERNAL_ID}, _FIELDS, title="Apart")

    def most(self, domain: Domain) -> int:
        return UNLIMITED if domain is None or (self.is_soft and not self.is_hardened) else self._limit

    def penalty(self, source: Tree | None, target: Tree) -> Penalty:
        if not self.is_soft:
            return ()
        if (domain := self.domain(target)) is None:
            return (UNLIMITED,)
        return (max(0, self.counts[domain] - self.stays(source, target) + 1 - self._limit),)

    def penalties(self, root_ids: RootIds) -> HostPenalties | None:
        if not (self.is_per_host and self.counts):
            return None
        roots, members = (np.fromiter(one, np.intp, len(self.counts)) for one in (self.counts, self.counts.values()))
        found, too_many = np.zeros(len(root_ids)), members + 1 - self._limit
        if self.is_soft:
            for penalty in np.unique(too_many[too_many > 0]).tolist():
                found[np.isin(root_ids, roots[too_many == penalty])] = penalty
        else:
            found[np.isin(root_ids, roots[too_many > 0])] = np.inf
        return found

    def objection(self, host: Tree) -> str:
        claims = "a claim that has" if self._limit == 1 else f"{self._limit} claims that have"
        place = f"is in a {self.topology} that already has" if self.topology.keys else "already has"
        return f"{place} {claims} the apart key {self.stated['key']!r}"

    @property
    def ranks_new_members(self) -> bool:
        return self.is_soft

    @property
    def needs_label(self) -> bool:
        return super().needs_label and not self.is_soft

    @property
    def _limit(self) -> int:
        return int(self.stated.get("most", 1))
