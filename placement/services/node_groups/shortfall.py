"""Says where a group's members found no room, and why."""

import functools
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from placement.db.core.transaction import Transaction
from placement.engine.budget import Budget
from placement.engine.capacity.filling import Placed
from placement.engine.explain.explanation import Explanation, explain
from placement.engine.search.search import Search
from placement.model.errors import NoRoom
from placement.model.labels import format_label
from placement.model.node_groups import Domain, GroupState, NodeGroup, even_additions
from placement.model.tree import Tree
from placement.services import insight
from placement.services.node_groups.growth import Growth, members_by_host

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


def refusal(tx: Transaction, state: GroupState, growth: Growth, placement: Placed) -> Shortfall:
    """`state` has the members that stay."""
    group = state.group
    placed = Counter(growth.label.of(booking.host.tree) for booking in placement.bookings)
    counts = placed + Counter(member.domain for member in state.members)
    unplaced = state.missing - len(placement.bookings)
    lacking = even_additions({domain: counts[domain] for domain in group.every_domain}, unplaced)
    short = [domain for domain, count in lacking.items() if count]
    explanations = _explanations(tx, growth, placement, short[:_MAX_EXPLAINED])
    barred = _barred_by_limit(state, growth, placement)
    reports = [
        DomainReport(domain, placed[domain] + count, placed[domain], count, reason, explanation)
        for domain, count in lacking.items()
        for explanation in [explanations.get(domain)]
        for reason in [_reason(group, barred[domain], explanation) if count else None]
    ]
    sentences = [f"No room for {unplaced} of {state.missing} new members; nothing was claimed."]
    sentences += [
        f"{_place(group, report.domain)} takes {report.placed} of {report.wanted}: {report.reason}."
        for report in reports
        if report.explanation
    ]
    if len(short) > _MAX_EXPLAINED:
        sentences.append(f"{len(short) - _MAX_EXPLAINED} more domains fall short.")
    if any(not report.shortfall for report in reports) and group.spread.max_skew is None:
        sentences.append("With spread.max_skew, other domains may take more than their share.")
    return Shortfall(" ".join(sentences), reports)


def _explanations(
    tx: Transaction, growth: Growth, placement: Placed, domains: Sequence[Domain]
) -> dict[Domain, Explanation]:
    """For one more member, with those that did fit counted as usage."""
    trees: defaultdict[Domain, list[Tree]] = defaultdict(list)
    for tree in growth.trees:
        trees[growth.label.of(tree)].append(tree)
    budget, stated = Budget(growth.budget.size), functools.partial(insight.inventories_of, tx)
    notes = insight.notes(tx, growth.query)
    return {
        domain: explain(growth.query, trees[domain], placement.overlay, budget, stated)._replace(notes=notes)
        for domain in domains
    }


def _barred_by_limit(state: GroupState, growth: Growth, placement: Placed) -> Counter[Domain]:
    """By domain, the hosts that have room for a member which `max_per_host` keeps out."""
    if (limit := state.group.spread.max_per_host) is None:
        return Counter()
    on_host = members_by_host(state.members) + Counter(booking.host.tree.root_id for booking in placement.bookings)
    at_limit = [placement.overlay.tree(one.tree) for one in growth.placer.hosts if on_host[one.tree.root_id] >= limit]
    budget = Budget(growth.budget.size)
    budget.earn_for(at_limit)
    search = Search(growth.query, placement.overlay.pools, budget)
    return Counter(growth.label.of(tree) for tree, _, _ in search.viable(at_limit))


def _place(group: NodeGroup, domain: Domain) -> str:
    if group.spread.label and domain:
        return format_label(group.spread.label, domain)
    return format_label(*group.within) if group.within else "The fleet"


def _reason(group: NodeGroup, barred: int, explanation: Explanation | None) -> str:
    if barred:
        hosts = "the one host that has room is" if barred == 1 else f"the {barred} hosts that have room are"
        return f"max_per_host is {group.spread.max_per_host}, and {hosts} at that limit"
    return explanation.in_words() if explanation else "no host has room"
