"""`apart`, in the placer's terms."""

import operator
from collections import defaultdict
from collections.abc import Hashable, Mapping
from typing import NamedTuple

from placement.db.core.transaction import Transaction
from placement.db.store import placed_claims
from placement.engine.constraints.apart import Apart as ApartRule
from placement.engine.constraints.constraint import Rule
from placement.model.claims import Apart
from placement.model.errors import Invalid
from placement.model.labels import Label
from placement.services.context import Context
from placement.services.labels import HostLabel
from placement.services.locating import Locator


class Taken(NamedTuple):
    """The domains that the live claims with one key rule out for another."""

    apart: Apart
    by_label: Mapping[str | None, set[Hashable]]
    """Values by label key, and under None root ids."""

    def rules(self, named: Mapping[str, Label]) -> list[Rule]:
        """The first is the new claim's own, which also keeps it off hosts that lack its label."""
        rules: list[Rule] = []
        for key in dict.fromkeys([self.apart.label, *self.by_label]):
            taken = self.by_label.get(key, set())
            if key is None:
                rules.append(ApartRule(operator.attrgetter("root_id"), taken))
            else:
                rules.append(ApartRule(HostLabel(named, key).of, taken | {None} if key == self.apart.label else taken))
        return rules


def check(apart: Apart, named: Mapping[str, Label]) -> None:
    if apart.label and not (label := HostLabel(named, apart.label)).values:
        raise Invalid(f"apart.label: {label.unknown()}")


def taken(tx: Transaction, context: Context, project_id: str, apart: Apart) -> Taken:
    """Each of the others counts where it is now, by its own label and by the new claim's."""
    others = placed_claims.kept_apart(tx, project_id, apart.key)
    locator = Locator(tx, context, {one.consumer_uuid: one.planned for one in others})
    by_label: defaultdict[str | None, set[Hashable]] = defaultdict(set)
    for other in others:
        for key in {apart.label, other.wish.apart and other.wish.apart.label}:
            for host in locator.hosts(other.consumer_uuid):
                if value := locator.label_of(host.id, key) if key else host.id:
                    by_label[key].add(value)
    return Taken(apart, dict(by_label))
