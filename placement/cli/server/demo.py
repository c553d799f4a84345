"""The sample fleet and usage behind `placement serve --demo`."""

import itertools
import uuid
from collections.abc import Iterator, Mapping, Sequence
from importlib import resources

from placement.cli.output import terminal
from placement.client.http import LOOPBACK_TOKEN, MICROVERSION
from placement.db.core import locks
from placement.db.core.transaction import Transaction
from placement.db.index import shards
from placement.db.store import providers, quotas
from placement.fleet import DEFAULT_LIMITS, ProviderSpec, read_fleet
from placement.model.claims import CONSUMER_TYPE, ClaimOrder
from placement.model.jobs import Terms
from placement.model.quotas import Quota
from placement.model.records import Claim, Owner
from placement.services import allocations
from placement.services.context import Context
from placement.services.fleet import apply_in
from placement.services.queue import waiting

_FILE = "demo-fleet.yaml"
_NAMESPACE = uuid.UUID("b7d1a0c4-2e69-4f35-8c1b-6a90d3e5f478")
_LOADS = (7, 2, 0, 5, 3, 7, 1, 4, 0, 6, 2)
"""Instances on each cell of a host, for the hosts in turn. Seven leave a cell nearly full."""
_INSTANCE = {"VCPU": 16, "MEMORY_MB": 16384}
_FROM_POOLS = {"DISK_GB": 200, "IPV4_ADDRESS": 1}
_TASK = {"VCPU": 4, "MEMORY_MB": 4096}
_CELLS_WITH_TASKS = [f"compute-c0{host}_NUMA{cell}" for host in (2, 3) for cell in (0, 1)]
_PROJECTS = ("web", "analytics", "research")
_QUERY = "resources_CPU=VCPU:8,MEMORY_MB:16384&resources_GPU=PGPU:1&same_subtree=_CPU,_GPU&group_policy=none"
_TEAMS = ("analytics", "research")
_LINE = (("research", 2, Terms(5, duration=8 * 3600)), ("analytics", 1, Terms()), ("research", 1, Terms(duration=3600)))
"""Each job's project, GPUs and terms. They wait for quota, so that no room is held for them."""

METRICS_OPTIONS = {
    "label_keys": ["zone", "rack"],
    "max_hosts": 100,
    "request": ["small: resources=VCPU:4,MEMORY_MB:8192,DISK_GB:50", f"gpu: {_QUERY}"],
}


def seed(tx: Transaction) -> None:
    """Only fills a database that has no providers, so that a restart keeps what the user changed."""
    locks.lock_catalog(tx)
    if providers.everyone(tx):
        return
    shards.change_line(tx)
    fleet = read_fleet([(_FILE, resources.files(__package__).joinpath(_FILE).read_bytes())])
    specs = [spec._replace(uuid=_uuid(spec.name)) for spec in fleet.providers]
    apply_in(tx, fleet._replace(providers=specs), DEFAULT_LIMITS.max_depth)
    claims = [*_instances(specs), *_tasks()]
    allocations.apply(tx, claims, allocations.lock(tx, (), allocations.providers_named(claims)))
    _share(tx)


def introduce(url: str) -> None:
    terminal.note(f"Console: {url}/ui/ (token: {LOOPBACK_TOKEN})")
    terminal.note("Find 8 VCPUs, 16 GiB and a GPU under one NUMA cell:")
    terminal.note(
        f"  curl -H 'X-Auth-Token: {LOOPBACK_TOKEN}' -H 'OpenStack-API-Version: placement {MICROVERSION}' "
        f"'{url}/allocation_candidates?{_QUERY}&limit=3'"
    )


def _share(tx: Transaction) -> None:
    """Guarantees two teams the GPUs that they hold, lets them borrow four more, and puts jobs into the line."""
    for team, usage in quotas.usage_of(tx, _TEAMS).items():
        held, others = usage.total["PGPU"], {"VCPU": 2048, "MEMORY_MB": 2**21}
        quotas.replace(tx, team, None, Quota(team, {"PGPU": held + 4, **others}, {"PGPU": held, **others}, 10))
    context = Context(max_groups=1, budget=0)  # Nothing is placed here.
    for number, (team, gpus, terms) in enumerate(_LINE):
        request = f"resources_GPU=PGPU:{gpus}" + (f"&can_split_GPU={gpus}" if gpus > 1 else "")
        order = ClaimOrder(request, {}, Owner(team, "demo"), CONSUMER_TYPE, _uuid(f"job/{number}"), None, terms)
        waiting.join(tx, context, order, {"PGPU": gpus})


def _uuid(name: str) -> str:
    """The same in every demo, so that examples can quote it."""
    return str(uuid.uuid5(_NAMESPACE, name))


def _instances(specs: Sequence[ProviderSpec]) -> Iterator[Claim]:
    """Yields servers, which have no type, as Nova's have none."""

    def under(parent: str | None) -> list[ProviderSpec]:
        return [spec for spec in specs if spec.parent == parent]

    pools = [root for root in under(None) if root.inventories]
    hosts = [root for root in under(None) if not root.inventories]
    projects = itertools.cycle(_PROJECTS)
    for host, load in zip(hosts, itertools.cycle(_LOADS)):
        in_zone = [pool for pool in pools if (pool.labels or {}).items() <= (host.labels or {}).items()]
        for cell, number in itertools.product(under(host.name), range(load)):
            gpus = [device for device in under(cell.name) if "PGPU" in (device.inventories or ())]
            allocations = {
                **_take([cell], _INSTANCE),
                **_take(in_zone, _FROM_POOLS),
                **_take(under(cell.name)[:1], {"SRIOV_NET_VF": 2}),
                # The second and fifth instances of a cell take its GPUs.
                **_take(gpus[number // 3 :][:1] if number % 3 == 1 else [], {"PGPU": 1}),
            }
            yield Claim(_uuid(f"{cell.name}/{number}"), allocations, Owner(next(projects), "demo"))


def _tasks() -> Iterator[Claim]:
    """Consumers that are not Nova's, so that a plan can be applied to them."""
    for cell in _CELLS_WITH_TASKS:
        yield Claim(_uuid(f"{cell}/task"), {_uuid(cell): _TASK}, Owner("research", "demo"), "TASK")


def _take(specs: Sequence[ProviderSpec], amounts: Mapping[str, int]) -> dict[str, dict[str, int]]:
    """From each provider, those of the amounts that it offers."""
    return {_uuid(spec.name): {name: amounts[name] for name in spec.inventories or ()} for spec in specs}
