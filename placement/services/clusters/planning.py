"""Admits a cluster, and decides where it goes, without writing."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from placement.db.core.transaction import Read, Transaction
from placement.db.store import node_groups
from placement.engine.budget import Budget
from placement.engine.scheduler.gangs import Gang, Stuck, place_gang
from placement.engine.scheduler.scheduler import Scheduler
from placement.engine.state.state import When
from placement.engine.state.workloads import Spec
from placement.model.constraints import Violation
from placement.model.errors import DuplicateName
from placement.model.jobs import NO_TERMS, Terms
from placement.model.labels import Label, format_label
from placement.model.node_groups import CONSUMER_TYPE, MAX_MEMBERS, GroupState, NodeGroup, NotAdmitted
from placement.model.records import Owner
from placement.model.topology import HostLabel
from placement.services.clusters import domains
from placement.services.clusters.domains import Domain
from placement.services.context import Context
from placement.services.node_groups import admission, growth, shortfall
from placement.services.node_groups.admission import Draft, Parser
from placement.services.node_groups.planning import GroupChange
from placement.services.node_groups.shortfall import Shortfall, Verdict

_SOLVER_BUDGETS = 10
"""The exact solver gets so many times the budget of a query, for all domains together."""

Groups = Sequence[tuple[NodeGroup, Spec]]
"""A cluster's groups, in the order of its draft."""


class ClusterDraft(NamedTuple):
    name: str
    owner: Owner
    within: Sequence[str]
    groups: Sequence[Draft]
    consumer_type: str = CONSUMER_TYPE
    ttl: int | None = None
    terms: Terms = NO_TERMS


class _Failure(NamedTuple):
    scheduler: Scheduler
    groups: Groups
    gang: Gang
    stuck: Stuck


class ClusterPlanner:
    """Tries the domains of an admitted cluster one after another. It leaves the scheduler's state unchanged."""

    def __init__(self, read: Read, scheduler: Scheduler, within: Sequence[str], groups: Groups) -> None:
        self._read, self._scheduler, self._within, self.groups = read, scheduler, within, groups
        self._exact = Budget(_SOLVER_BUDGETS * scheduler.budget.size)
        self._failure: _Failure | Shortfall | None = None
        self._is_proven = True

    def placements(self) -> Iterator[list[GroupChange]]:
        """Yields a change for each group, for each domain that holds the cluster, best first."""
        state = self._scheduler.state
        for domain in self._domains_to_try() if self._within else [None]:
            scheduler = self._scheduler.on(state.part(domain.root_ids) if domain else state.fresh())
            if not (groups := self.confined_to(domain, scheduler) if domain else self.groups):
                continue
            gang = gang_of(groups, state.snapshot.labels)
            if stuck := place_gang(scheduler, gang, self._exact):
                scheduler.budget.check("whether the members have room")
                self._failure, self._is_proven = (
                    _Failure(scheduler, groups, gang, stuck),
                    self._is_proven and stuck.is_proven,
                )
            else:
                yield changes_for(scheduler, groups, gang)

    def domains(self, level: int, when: When = "now") -> list[Domain]:
        """Returns the values of one `within` key, tightest first. It counts the hosts that take a member `when`."""
        state, asked = self._scheduler.state, amounts_asked(self.groups)
        useful = domains.useful_roots(state, [spec for _, spec in self.groups], when)
        return domains.by_tightness(state, self._within[level:], asked, useful)

    def confined_to(self, domain: Domain, scheduler: Scheduler) -> Groups | None:
        """Returns the groups as they would be inside a domain, or None if one of them cannot be spread there."""
        groups = []
        for group, spec in self.groups:
            settled = admission.settled_domains(self._read, scheduler, group.spread, spec, domain.labels)
            if violation := next(admission.too_few_domains(group.spread, settled, group.replication_factor), None):
                place = format_label(*domain.labels[0])
                detail = f"The group {group.name!r} cannot be spread in {place}. {violation.detail}"
                self._failure = Shortfall(detail, [], {"node_group": group.name})
                return None
            groups.append((replace(group, domains=settled, within=domain.labels), spec))
        return groups

    def emptied(self) -> "ClusterPlanner":
        """Returns a planner for the fleet with every allocation released."""
        scheduler = self._scheduler.on(self._scheduler.state.fresh(emptied=True))
        return ClusterPlanner(self._read, scheduler, self._within, self.groups)

    def verdict(self) -> Verdict:
        """Returns "full" unless it is proven that the cluster would not fit even if every allocation were released."""
        emptied = self.emptied()
        return "full" if any(emptied.placements()) or not emptied._is_proven else "impossible"

    def refusal(self) -> Shortfall:
        """Says why no domain held the cluster. It is about the roomiest value of the loosest label."""
        keys, verdict = " or ".join(self._within), self.verdict()
        opening = f"No {keys} has room for the whole cluster, and nothing was claimed. " if keys else ""
        closing = (
            " The cluster would not fit even if every allocation were released." if verdict == "impossible" else ""
        )
        if not isinstance(failure := self._failure, _Failure):
            detail = opening + (failure.detail if failure else f"No host has the label {keys}.")
            return Shortfall(detail, [], {**(failure.extra if failure else {}), "verdict": verdict})
        scheduler, groups, gang, stuck = failure
        group = next(group for group, _ in groups if group.name == stuck.name)
        scheduler.state.apply_all(stuck.changes)
        error = shortfall.refusal(self._read, scheduler, GroupState(group, []), gang[group.name], verdict)
        where = f" in {format_label(*group.within[0])}, the roomiest" if group.within else ""
        beside = f", beside {', '.join(map(repr, stuck.after))}" if stuck.after else ""
        detail = f"{opening}The group {group.name!r} found no room{where}{beside}. {error.detail}{closing}"
        if not self._is_proven:
            detail += " The search gave up before it had tried every arrangement, so the cluster might still fit."
        return Shortfall(
            detail, error.reports, {**error.extra, "node_group": group.name, "truncated": not self._is_proven}
        )

    def _domains_to_try(self) -> Iterator[Domain]:
        for level in range(len(self._within)):
            ranked = self.domains(level)
            # The roomiest is tried even if it is too small, so that a refusal can say what it lacks.
            yield from [one for one in ranked if one.may_hold_it] or ranked[-1:]


def admit(
    tx: Transaction, context: Context, draft: ClusterDraft, scheduler: Scheduler, assumed: Parser | None = None
) -> Groups:
    """Checks a cluster and each of its groups, and reports every broken rule at once."""
    groups, violations = [], []
    for number, one in enumerate(draft.groups):
        fields = {**one.fields, **draft.owner._asdict(), "cluster": draft.name}
        try:
            groups.append(admission.admit(tx, context, one._replace(fields=fields), scheduler, assumed=assumed))
        except NotAdmitted as error:
            violations += [own._replace(field=f"node_groups[{number}].{own.field}") for own in error.violations]
    for key in draft.within:
        if not (label := HostLabel(scheduler.state.snapshot.labels, key)).values:
            violations.append(Violation("within", "exists", label.unknown()))
    for name, count in Counter(one.fields.get("name") for one in draft.groups).items():
        if name and count > 1:
            violations.append(Violation("node_groups", "unique_names", f"{count} groups are named {name!r}."))
    if (members := sum(one.fields.get("node_count", 0) for one in draft.groups)) > MAX_MEMBERS:
        detail = f"The groups have {members:,} members together; the limit is {MAX_MEMBERS:,}."
        violations.append(Violation("node_groups", "maximum", detail))
    if violations:
        raise NotAdmitted(violations)
    return groups


def amounts_asked(groups: Groups) -> Counter[str]:
    asked: Counter[str] = Counter()
    for group, spec in groups:
        asked.update({name: amount * group.node_count for name, amount in spec.amounts.items()})
    return asked


def gang_of(groups: Groups, named: Mapping[str, Label]) -> Gang:
    return {group.name: growth.new_workloads(group, spec, named) for group, spec in groups}


def changes_for(scheduler: Scheduler, groups: Groups, gang: Gang) -> list[GroupChange]:
    """Returns each group's change, once the scheduler has placed the gang."""
    named = scheduler.state.fleet.snapshot.labels
    return [
        GroupChange(
            group, named, True, spec=spec, added=growth.bindings_of(scheduler, gang[group.name]), scheduler=scheduler
        )
        for group, spec in groups
    ]


def check_name_is_free(tx: Transaction, draft: ClusterDraft) -> None:
    if node_groups.headings(tx, {"project_id": draft.owner.project_id, "cluster": draft.name}):
        raise DuplicateName(f"The project {draft.owner.project_id!r} already has a cluster named {draft.name!r}.")
