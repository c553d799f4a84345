"""Says whether the fleet survives the loss of each host or domain: as it is, and after a plan."""

from collections.abc import Mapping, Sequence, Set
from typing import NamedTuple

from placement.db.database import Database
from placement.engine.planners.resilience import Resilience
from placement.engine.planners.survive import FailureDomain, Failures, Survival, displaced_by, failure_domains
from placement.model.errors import BadQueryValue, Invalid
from placement.model.records import Consumer
from placement.model.topology import LabelKeys, Topology
from placement.services.context import Context
from placement.services.plans.setting import Setting, Terms, planned

HOST = "host"
"""In place of a label key, it stands for each host."""
_HOSTS_FOR_A_WARNING = 48


class Domain(NamedTuple):
    name: str
    consumers: int
    survival: Survival


class Survivals(NamedTuple):
    domains: Sequence[Domain]
    consumers: Mapping[str, Consumer]
    notes: Sequence[str]


def survive(database: Database, context: Context, terms: Terms, label: LabelKeys) -> Survivals:
    """Judges the loss of each host, or of each domain of a label with its pools."""

    def judge(setting: Setting) -> Survivals:
        state, domains, notes = setting.scheduler.state, _domains(setting, label), list(setting.notes)
        hosts = sum([not tree.root.is_pool for tree in state.snapshot.trees])
        if outside := hosts - sum([len(one.hosts) for one in domains]):
            notes.append(f"Hosts without the label {Topology({}, label)} are in no domain: {outside:,}.")
        failures, displaced = Failures(setting.scheduler), zip(domains, displaced_by(state, domains), strict=True)
        judged = [Domain(one.name, len(some), failures.of(one.lost, some)) for one, some in displaced]
        return Survivals(judged, setting.workloads.consumers, notes)

    return planned(database, context, terms, judge, reads_everyone=True)


def resilience(setting: Setting, label: LabelKeys, most: int | None = None) -> Resilience:
    """Returns the check of the losses that `survive` names in a plan's body. `most` keeps it to the hardest."""
    state, units = setting.scheduler.state, setting.world.fleet.units

    def held(domain: FailureDomain) -> float:
        providers = (one for host in domain.hosts for one in host.providers)
        return sum(
            [state.stocks.stock(one, name).used * units.get(name, 0) for one in providers for name in one.stocks]
        )

    domains = sorted(_domains(setting, None if label == HOST else label), key=held, reverse=True)
    return Resilience(setting.scheduler, domains[:most])


def warnings(setting: Setting, label: LabelKeys, switched_off: Set[int] = frozenset()) -> list[str]:
    """Returns a note if the state's changes end the fleet's ability to survive some loss.

    Of hosts, it tries only those that hold most, so that the cost stays in proportion to the plan.
    """
    if not (label and (setting.scheduler.state.changes or switched_off)):
        return []
    check = resilience(setting, label, _HOSTS_FOR_A_WARNING if label == HOST else None)
    if lost := check.first_proven_lost(switched_off):
        return [
            f"The fleet can survive the loss of {lost} now. After this plan, the fleet would not survive that loss."
        ]
    return []


def _domains(setting: Setting, label: LabelKeys) -> list[FailureDomain]:
    snapshot = setting.world.snapshot
    topology = Topology(snapshot.labels, label)
    if unknown := topology.unknown():
        raise BadQueryValue(unknown)
    domains = failure_domains(snapshot, topology)
    if label and not any(one.hosts for one in domains):
        raise Invalid(f"No host has a label with the key {topology}. Only the labels of a host's root provider count.")
    return domains
