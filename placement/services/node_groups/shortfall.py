"""Says where a group's members found no room, and why."""

from collections.abc import Sequence
from typing import NamedTuple

from placement.db.core.transaction import Transaction
from placement.engine.budget import Budget
from placement.engine.explain.explanation import Explanation, explain
from placement.engine.spreading import Growth, Share
from placement.model.errors import NoRoom
from placement.model.labels import format_label
from placement.model.node_groups import Domain, NodeGroup
from placement.model.tree import Pool
from placement.services import insight
from placement.services.node_groups.supply import Supply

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

    def __init__(self, detail: str, reports: Sequence[DomainReport]) -> None:
        super().__init__(detail)
        self.reports = reports


def refusal(tx: Transaction, group: NodeGroup, supply: Supply, growth: Growth) -> Shortfall:
    short = [domain for domain, share in growth.shares.items() if share.shortfall]
    explanations = _explanations(tx, supply, growth, short[:_MAX_EXPLAINED])
    reports = [
        DomainReport(domain, share.wanted, len(share.bookings), share.shortfall, reason, explanation)
        for domain, share in growth.shares.items()
        for explanation in [explanations.get(domain)]
        for reason in [_reason(group, share, explanation) if share.shortfall else None]
    ]
    wanted = sum(report.wanted for report in reports)
    sentences = [f"No room for {growth.shortfall} of {wanted} new members; nothing was claimed."]
    sentences += [
        f"{_place(group, report.domain)} takes {report.placed} of {report.wanted}: {report.reason}."
        for report in reports
        if report.explanation
    ]
    if len(short) > _MAX_EXPLAINED:
        sentences.append(f"{len(short) - _MAX_EXPLAINED} more domains fall short.")
    return Shortfall(" ".join(sentences), reports)


def _explanations(
    tx: Transaction, supply: Supply, growth: Growth, domains: Sequence[Domain]
) -> dict[Domain, Explanation]:
    """For one more member, with those that did fit counted as usage."""
    query, budget = supply.search.compiled.query, Budget(supply.budget)
    booked = {pool.tree: growth.ledger.as_booked(pool.tree) for pool in supply.pools}
    pools = [Pool(booked[tree], position) for tree, position in supply.pools]
    notes = insight.notes(tx, query)
    return {
        domain: explain(query, map(growth.ledger.as_booked, trees), pools, budget)._replace(notes=notes)
        for domain, trees in supply.trees_in(domains).items()
    }


def _place(group: NodeGroup, domain: Domain) -> str:
    return format_label(group.spread.label, domain) if group.spread.label and domain else "The fleet"


def _reason(group: NodeGroup, share: Share, explanation: Explanation | None) -> str:
    if barred := share.barred_by_limit:
        hosts = "the one host that has room is" if barred == 1 else f"the {barred} hosts that have room are"
        return f"max_per_host is {group.spread.max_per_host}, and {hosts} at that limit"
    if explanation and not explanation.trees:
        return "it has no hosts"
    if not explanation or not explanation.conflict:
        return "no host has room"
    unmet = " with ".join(map(str, explanation.conflict))
    reason = f"no host can meet {unmet}" if explanation.verdict == "impossible" else f"no room is left for {unmet}"
    for near in explanation.nearest[:1]:
        reason += f" (nearest is {near.tree.root.name}: {'; '.join(near.reasons)})"
    return reason
