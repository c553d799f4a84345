"""Admits a cluster, and decides where it goes, without writing."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from placement.db.core.transaction import Transaction
from placement.db.index import snapshots
from placement.db.store import node_groups
from placement.engine.budget import Budget
from placement.engine.capacity.hosts import Booking
from placement.model.errors import DuplicateName
from placement.model.labels import format_label
from placement.model.node_groups import MAX_MEMBERS, GroupState, NotAdmitted, Violation
from placement.model.records import Owner
from placement.services.clusters import domains
from placement.services.clusters.arranging import Part, Stuck, arrange
from placement.services.context import Context
from placement.services.labels import HostLabel
from placement.services.node_groups import admission, shortfall
from placement.services.node_groups.admission import Draft
from placement.services.node_groups.planning import GroupChange
from placement.services.node_groups.shortfall import Shortfall

_SOLVER_BUDGETS = 10
"""The exact solver gets so many times the budget of a query, for all domains together."""


class ClusterDraft(NamedTuple):
    name: str
    owner: Owner
    within: Sequence[str]
    groups: Sequence[Draft]


class Plans:
    """One for each domain that holds the cluster, best first: a change for each group, in the order of the draft."""

    def __init__(self, tx: Transaction, context: Context, draft: ClusterDraft) -> None:
        self._tx, self._draft, self._exact = tx, draft, Budget(_SOLVER_BUDGETS * context.budget)
        self._snapshot = snapshots.whole_fleet(tx)
        self._parts = self._admitted(context)
        check_name_is_free(tx, draft)
        self._failure: Stuck | Shortfall | None = None
        self._is_proven = True

    def __iter__(self) -> Iterator[list[GroupChange]]:
        for parts in self._in_each_domain():
            if isinstance(outcome := arrange(parts, self._exact), Stuck):
                outcome.growth.budget.check("whether the members have room")
                self._failure, self._is_proven = outcome, self._is_proven and outcome.is_proven
            else:
                yield changes_for(parts, outcome)

    def refusal(self) -> Shortfall:
        """Once there has been no plan. It is about the roomiest value of the loosest label."""
        keys = " or ".join(self._draft.within)
        opening = f"No {keys} holds the cluster, and nothing was claimed. " if keys else ""
        if not isinstance(stuck := self._failure, Stuck):
            detail = opening + (stuck.detail if stuck else f"No host has the label {keys}.")
            return Shortfall(detail, [], stuck.extra if stuck else None)
        group = stuck.group
        error = shortfall.refusal(self._tx, GroupState(group, []), stuck.growth, stuck.placed)
        where = f" in {format_label(*group.within)}, the roomiest" if group.within else ""
        beside = f", beside {', '.join(map(repr, stuck.after))}" if stuck.after else ""
        detail = f"{opening}The group {group.name!r} found no room{where}{beside}. {error.detail}"
        if not self._is_proven:
            detail += " The exact solver gave up, so a cleverer packing might fit."
        return Shortfall(detail, error.reports, {"node_group": group.name, "truncated": not self._is_proven})

    def _admitted(self, context: Context) -> list[Part]:
        parts, violations, draft = [], [], self._draft
        fleet = context.fleet(self._tx, self._snapshot)
        for number, one in enumerate(draft.groups):
            fields = {**one.fields, **draft.owner._asdict(), "cluster": draft.name}
            try:
                parts.append(admission.admit(self._tx, context, one._replace(fields=fields), fleet))
            except NotAdmitted as error:
                violations += [own._replace(field=f"node_groups[{number}].{own.field}") for own in error.violations]
        for key in draft.within:
            if not (label := HostLabel(self._snapshot.labels, key)).values:
                violations.append(Violation("within", "exists", label.unknown()))
        for name, count in Counter(one.fields.get("name") for one in draft.groups).items():
            if name and count > 1:
                violations.append(Violation("node_groups", "unique_names", f"{count} groups are named {name!r}."))
        if (members := sum(one.fields.get("node_count", 0) for one in draft.groups)) > MAX_MEMBERS:
            detail = f"The groups have {members:,} members together; the limit is {MAX_MEMBERS:,}."
            violations.append(Violation("node_groups", "maximum", detail))
        if violations:
            raise NotAdmitted(violations)
        return parts

    def _in_each_domain(self) -> Iterator[list[Part]]:
        if not self._draft.within:
            yield self._parts
            return
        useful = domains.useful_trees(self._parts, self._snapshot)
        for key in self._draft.within:
            ranked = domains.by_tightness(key, self._parts, self._snapshot, useful)
            # The roomiest is tried even if it is too small, so that a refusal can say what it lacks.
            for domain in [one for one in ranked if one.may_hold_it] or ranked[-1:]:
                if parts := self._confined_to(domain):
                    yield parts

    def _confined_to(self, domain: domains.Domain) -> list[Part] | None:
        parts = []
        for group, everywhere in self._parts:
            growth = replace(everywhere, trees=domain.trees)
            settled = admission.settled_domains(self._tx, group.spread, growth)
            for violation in admission.too_few_domains(group.spread, settled, group.replication_factor):
                detail = (
                    f"The group {group.name!r} cannot be spread in {format_label(*domain.label)}. {violation.detail}"
                )
                self._failure = Shortfall(detail, [], {"node_group": group.name})
                return None
            parts.append((replace(group, domains=settled, within=domain.label), growth))
        return parts


def changes_for(parts: Sequence[Part], bookings: dict[str, list[Booking]]) -> list[GroupChange]:
    return [GroupChange(group, is_new=True, growth=growth, bookings=bookings[group.name]) for group, growth in parts]


def check_name_is_free(tx: Transaction, draft: ClusterDraft) -> None:
    if node_groups.headings(tx, {"project_id": draft.owner.project_id, "cluster": draft.name}):
        raise DuplicateName(f"The project {draft.owner.project_id!r} already has a cluster named {draft.name!r}.")
