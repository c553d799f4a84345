"""Ranks some hosts for a request, for a scheduler that has filtered them and will claim by itself."""

from collections.abc import Sequence
from typing import NamedTuple

from placement.db.core.transaction import Transaction
from placement.db.index import snapshots
from placement.engine.scheduler.best_first import BestFirst
from placement.engine.state.state import State
from placement.engine.state.workloads import Binding, Spec, Workload
from placement.model.tree import Tree
from placement.services import anchors
from placement.services.context import Context


class Ranked(NamedTuple):
    hosts: Sequence[Tree]
    """Those that have room, best first."""
    best: Binding | None
    """What a claim would take on the first host."""


def rank(tx: Transaction, context: Context, request: str, host_uuids: Sequence[str], strategy: str) -> Ranked:
    """Ranks these hosts as a claim would if the fleet had no others. A UUID that names no host is left out."""
    query, snapshot = anchors.checked(tx, context.parse(tx, request)), snapshots.whole_fleet(tx)
    hosts = list(dict.fromkeys(filter(None, map(snapshot.tree_with, host_uuids))))
    whole = context.scheduler(tx, snapshot)
    scheduler = whole.on(State(whole.state.fleet, hosts=hosts))
    order = BestFirst(scheduler, query, strategy)
    viable = [host for host, _, _ in order.search.viable(order.hosts(len(hosts)))]
    choice = next(scheduler.choices(Workload("", Spec(query, strategy))), None)
    if not choice:
        return Ranked(viable, None)
    return Ranked([choice.binding.host, *(host for host in viable if host is not choice.binding.host)], choice.binding)
