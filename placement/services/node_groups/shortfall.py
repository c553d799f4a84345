"""Says where a group's members found no room, and why."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from placement.db.core.transaction import Read
from placement.engine.budget import Budget
from placement.engine.explain.explanation import Explanation, explain
from placement.engine.scheduler.scheduler import Scheduler
from placement.engine.state.state import State
from placement.engine.state.workloads import Workload
from placement.model.errors import NoRoom
from placement.model.labels import format_label
from placement.model.node_groups import Domain, GroupState, NodeGroup, even_additions
from placement.model.topology import Topology
from placement.model.tree import Tree
from placement.services import insight
from placement.services.node_groups import growth

Verdict = Literal["full", "impossible"]
_MAX_EXPLAINED = 10


class DomainReport(NamedTuple):
    domain: Domain
    wanted: int
    placed: int
    shortfall: int
    reason: str | None
    explanation: Explanation | None


class Shortfall(NoRoom):
    code = "placement.node_group.no_room"

    def __init__(self, detail: str, reports: Sequence[DomainReport], extra: Mapping[str, Any] | None = None) -> None:
        super().__init__(detail, extra=extra)
        self.reports = reports


def verdict(scheduler: Scheduler, workloads: Sequence[Workload]) -> Verdict:
    """Returns "full" unless these workloads would not fit even if every allocation were released."""
    emptied = scheduler.on(State(scheduler.state.fleet, emptied=True))
    return "full" if emptied.place(workloads) == len(workloads) or emptied.budget.exhausted else "impossible"


def refusal(
    read: Read, scheduler: Scheduler, state: GroupState, workloads: Sequence[Workload], outlook: Verdict
) -> Shortfall:
    """Returns the error that says where members found no room.

    `state` has the members that stay. The scheduler's state has those of the `workloads` that did fit.
    """
    group, topology = state.group, Topology(scheduler.state.snapshot.labels, state.group.spread.label)
    placed = Counter(topology.name_of(one.host) for one in growth.bindings_of(scheduler, workloads).values())
    counts, unplaced = placed + Counter(member.domain for member in state.members), state.missing - placed.total()
    lacking = _even_shares(topology, {domain: counts[domain] for domain in group.every_domain}, unplaced)
    short = [domain for domain, count in lacking.items() if count]
    explanations = _explanations(read, scheduler, workloads[0], topology, short[:_MAX_EXPLAINED])
    barred = _barred_by_limit(scheduler, workloads[0], topology) if group.spread.max_per_host else Counter()
    reports = []
    for domain, count in lacking.items():
        explanation = explanations.get(domain)
        reason = _reason(group, barred[domain], explanation) if count else None
        reports.append(DomainReport(domain, placed[domain] + count, placed[domain], count, reason, explanation))
    sentences = [f"No room for {unplaced} of {state.missing} new members; nothing was claimed."]
    sentences += [
        f"{_place(group, topology, report.domain)} takes {report.placed} of {report.wanted}: {report.reason}."
        for report in reports
        if report.explanation
    ]
    if len(short) > _MAX_EXPLAINED:
        sentences.append(f"{len(short) - _MAX_EXPLAINED} more domains have too little room.")
    if any(not report.shortfall for report in reports) and group.spread.max_skew is None:
        sentences.append("With spread.max_skew, other domains may take more than their share.")
    return Shortfall(" ".join(sentences), reports, {"verdict": outlook})


def _even_shares(topology: Topology, counts: Mapping[Domain, int], more: int, level: int = 0) -> dict[Domain, int]:
    """Returns how many of `more` members each domain would get, if they were spread evenly at each level."""
    if level + 1 >= len(topology.keys):
        return even_additions(counts, more)
    under: defaultdict[str, dict[Domain, int]] = defaultdict(dict)
    for domain, count in counts.items():
        under[topology.path_to(domain or "")[level]][domain] = count
    shares = even_additions({parent: sum(some.values()) for parent, some in under.items()}, more)
    return {
        domain: share
        for parent, some in under.items()
        for domain, share in _even_shares(topology, some, shares[parent], level + 1).items()
    }


def _explanations(
    read: Read, scheduler: Scheduler, workload: Workload, topology: Topology, domains: Sequence[Domain]
) -> dict[Domain, Explanation]:
    """Explains one more member in each of these domains, with those that did fit counted as usage."""
    state, query = scheduler.state, workload.spec.query
    trees: defaultdict[Domain, list[Tree]] = defaultdict(list)
    for tree in state.hosts:
        if all(one.admits(tree) for one in workload.constraints):
            trees[topology.name_of(tree)].append(tree)
    budget, notes = Budget(scheduler.budget.size), read(insight.notes, query)
    found = (
        explain(query, trees[one], state.stocks, budget, lambda some: read(insight.inventories_of, some))
        for one in domains
    )
    return {domain: explanation._replace(notes=notes) for domain, explanation in zip(domains, found, strict=True)}


def _barred_by_limit(scheduler: Scheduler, workload: Workload, topology: Topology) -> Counter[Domain]:
    """Returns, by domain, how many hosts have room for a member that `max_per_host` keeps out."""
    at_limit = [host for one in workload.constraints if one.is_per_host for host in one.hosts if not one.room(host)]
    state = scheduler.state
    hosts = filter(None, (state.snapshot.tree(root_id) for root_id in {host.root_id for host in at_limit}))
    inside = (host for host in hosts if all(one.admits(host) for one in workload.constraints))
    return Counter(topology.name_of(one.host) for one in scheduler.first_fit(workload.unconstrained(), inside))


def _place(group: NodeGroup, topology: Topology, domain: Domain) -> str:
    if domain:
        return topology.in_words(domain)
    return format_label(*group.within[0]) if group.within else "The fleet"


def _reason(group: NodeGroup, barred: int, explanation: Explanation | None) -> str:
    if barred:
        hosts = "the one host that has room is" if barred == 1 else f"the {barred} hosts that have room are"
        return f"max_per_host is {group.spread.max_per_host}, and {hosts} at that limit"
    return explanation.in_words() if explanation else "no host has room"
