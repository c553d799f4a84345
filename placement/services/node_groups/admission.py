"""Checks the rules that a group must meet before anything is placed. Every broken rule is reported at once."""

import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from placement.db.core.transaction import Read, Transaction
from placement.db.store import jobs, node_groups
from placement.engine.constraints.groups import constraints_within
from placement.engine.scheduler.scheduler import Scheduler
from placement.engine.state.workloads import Spec
from placement.model.constraints import Violation
from placement.model.errors import DuplicateName, Invalid, StaleGeneration
from placement.model.jobs import Job, cluster_id
from placement.model.labels import Label
from placement.model.names import STANDARD_CLASSES, STANDARD_TRAITS
from placement.model.node_groups import NodeGroup, NotAdmitted, Spread
from placement.model.phrases import did_you_mean, listed
from placement.model.query import Query
from placement.model.topology import Topology, keys_in
from placement.services import vocabulary
from placement.services.context import Context
from placement.services.node_groups.domains import possible_domains

Parser = Callable[[Transaction, str], Query]

_DEFAULTS = {"cluster": "", "description": "", "replication_factor": 1, "strategy": "spread"}


class Draft(NamedTuple):
    """A request's well-formed fields, and what was wrong with the others."""

    fields: Mapping[str, Any]
    violations: Sequence[Violation]

    def is_sound(self, field: str) -> bool:
        return all(violation.field.partition(".")[0] != field for violation in self.violations)


def admit(
    tx: Transaction,
    context: Context,
    draft: Draft,
    scheduler: Scheduler,
    within: Sequence[Label] = (),
    assumed: Parser | None = None,
) -> tuple[NodeGroup, Spec]:
    """Returns the group and the spec of its members. A rule that depends on a malformed field is not judged.

    A plan gives `assumed`, which parses a request for the fleet that it assumes.
    """
    fields: dict[str, Any] = {**_DEFAULTS, **draft.fields}
    spread, factor = Spread(**fields.get("spread", {})), fields["replication_factor"]
    violations = list(draft.violations)
    if "node_count" in fields:
        violations += _uneven(fields["node_count"], factor)
    topology = Topology(scheduler.state.snapshot.labels, spread.label)
    violations += _unknown_values(spread, topology)
    query = _query(tx, context, fields["request"], violations, assumed) if "request" in fields else None
    spec = query and Spec(query.on_enabled_hosts(), fields["strategy"])
    if spec:
        domains = settled_domains(tx.read, scheduler, spread, spec, within)
    else:
        domains = spread.values or sorted(map(str, scheduler.state.domains(topology).keys() - {None}))
    if draft.is_sound("spread") and (spread.values or not topology.unknown()):
        violations += too_few_domains(spread, domains, factor)
    if violations or not spec:
        raise NotAdmitted(violations)
    fields.setdefault("allow_shrink", factor == 1)
    fields.update(spread=spread, domains=domains, within=within)
    return NodeGroup(str(uuid.uuid4()), generation=1, **fields), spec


def settled_domains(
    read: Read, scheduler: Scheduler, spread: Spread, spec: Spec, within: Sequence[Label]
) -> Sequence[str]:
    """Returns the domains that a group is spread over from now on."""
    named = scheduler.state.snapshot.labels
    if spread.values or not spread.label or (topology := Topology(named, spread.label)).unknown():
        return spread.values or []
    return possible_domains(read, scheduler, spec, topology, constraints_within(within, named))


def cluster_domain(tx: Transaction, fields: Mapping[str, Any]) -> Sequence[Label]:
    """Returns the labels that a group must stay within, if it joins a cluster that has any."""
    if not fields.get("cluster"):
        return ()
    others = node_groups.headings(tx, {"project_id": fields["project_id"], "cluster": fields["cluster"]})
    return next((group.within for group in node_groups.by_uuid(tx, [one.uuid for one in others[:1]])), ())


def job_of_cluster(tx: Transaction, group: NodeGroup) -> Job | None:
    job_id = cluster_id(group.project_id, group.cluster)
    return jobs.by_id(tx, [job_id] if group.cluster else ()).get(job_id)


def check_cluster_is_open(tx: Transaction, group: NodeGroup) -> None:
    """Refuses a new group in a cluster that is a job, since the group would be ended or preempted with that."""
    if job_of_cluster(tx, group):
        detail = f"The cluster {group.cluster!r} waits, or has a priority, a duration, a lease or is preemptible."
        raise NotAdmitted([Violation("cluster", "closed", f"{detail} No node group can be added to such a cluster.")])


def admit_scale(group: NodeGroup, draft: Draft) -> int:
    """Returns the new count. Whether it is a shrink is judged only if the caller has seen the present one."""
    violations = list(draft.violations)
    count, generation = draft.fields.get("node_count"), draft.fields.get("generation")
    if count is not None:
        violations += _uneven(count, group.replication_factor)
        if count < group.node_count and not group.allow_shrink and generation in (None, group.generation):
            detail = f"{count} is less than the present {group.node_count}, and allow_shrink is false."
            violations.append(Violation("node_count", "allow_shrink", detail))
    if violations or count is None:
        raise NotAdmitted(violations)
    check_generation(group.generation, generation)
    return int(count)


def stored_query(tx: Transaction, context: Context, group: NodeGroup) -> Query:
    """Parses a group's stored request.

    Raises `NotAdmitted` if a class, trait or label has been renamed or deleted since the group was admitted.
    """
    violations: list[Violation] = []
    if query := _query(tx, context, group.request, violations):
        return query
    raise NotAdmitted(
        [one._replace(detail=f"The group's request is no longer valid. {one.detail}") for one in violations]
    )


def check_generation(actual: int, given: int | None) -> None:
    if given not in (None, actual):
        raise StaleGeneration(f"node group generation conflict - expected {actual} but got {given}")


def check_name_is_free(tx: Transaction, group: NodeGroup) -> None:
    equal = {"project_id": group.project_id, "cluster": group.cluster, "name": group.name}
    for other in node_groups.headings(tx, equal):
        if other.uuid != group.uuid:
            raise DuplicateName(
                f"The project {group.project_id!r} already has a node group named {group.name!r} in the cluster "
                f"{group.cluster!r}: {other.uuid}."
            )


def _query(
    tx: Transaction,
    context: Context,
    request: str,
    violations: list[Violation],
    assumed: Parser | None = None,
) -> Query | None:
    """Returns the parsed request, or adds to `violations` and returns None."""
    try:
        if assumed:
            return assumed(tx, request)
        query = context.parse(tx, request)
    except Invalid as error:
        violations.append(Violation("request", "valid_query", error.detail))
        return None
    before = len(violations)
    classes, traits = query.class_names.difference(STANDARD_CLASSES), query.trait_names - STANDARD_TRAITS
    for check, names in (vocabulary.class_ids, classes), (vocabulary.trait_ids, traits):
        try:
            check(tx, names)
        except Invalid as error:
            violations.append(Violation("request", "valid_query", error.detail))
    return query if len(violations) == before else None


def _uneven(count: int, factor: int) -> Iterator[Violation]:
    if count % factor:
        detail = f"{count} is not a multiple of replication_factor {factor}."
        yield Violation("node_count", "multiple_of_replication_factor", detail)


def _unknown_values(spread: Spread, topology: Topology) -> Iterator[Violation]:
    if unknown_key := topology.unknown():
        yield Violation("spread.label", "exists", unknown_key)
    if spread.label and (unknown := [value for value in spread.values or () if not topology.exists(value)]):
        if len(topology.keys) > 1:
            detail = f"No domain is named {listed(unknown)}. Write the values of {topology} with slashes between them."
        else:
            hint = did_you_mean(unknown[0], topology.labels[0].values)
            detail = f"No aggregate has the label {listed(list(map(topology.in_words, unknown)))}.{hint}"
        yield Violation("spread.values", "exists", detail)


def too_few_domains(spread: Spread, domains: Sequence[str], factor: int) -> Iterator[Violation]:
    if not spread.label:
        if factor == 1 or spread.max_per_host == 1:
            return
        cause = (
            "without spread.label there is only one domain. "
            "Name a label, or make each host a domain with spread.max_per_host 1"
        )
    elif len(domains) >= factor:
        return
    elif spread.values:
        cause = f"spread.values names {len(domains)}"
    elif domains:
        cause = f"even on empty hosts a member fits in only {len(domains)}"
        cause += f". The values of {' and '.join(keys_in(spread.label))} where it fits are {listed(domains)}"
    else:
        key = keys_in(spread.label)[-1]
        cause = f"even on empty hosts a member fits in no {key}; /allocation_candidates/explain says why"
    yield Violation("replication_factor", "enough_domains", f"The group needs {factor} or more domains, but {cause}.")
